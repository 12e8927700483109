"""The RFC and the pull request's text. The author finishes both, so an edit there stays."""

import ast
import datetime
import re
from dataclasses import dataclass

from opkit.base.files import digest
from opkit.check.examples import Case
from opkit.check.results import CheckedOp
from opkit.emit.sources import signatures_preview
from opkit.source.python import parse
from opkit.spec.folder import NUMPY, TORCH
from opkit.upstream.export.contents import ExportContents
from opkit.upstream.export.op.entries import entry_text
from opkit.upstream.export.rendering import render
from opkit.upstream.python_slots import PyDefinition
from opkit.upstream.tree import OWN_FOLDER, Tree

RFCS = "rfcs/APIs"
_MOST_FAILURES = 3
_LARGEST_FAILURE = 64
"""The most elements of an input that the pull request's text shows."""
_TARGETS = {
    "cpu": "the CPU kernels, called directly",
    "paddle": "Paddle's dynamic and static graph, on the CPU",
    "emulated": "the GPU kernels in an emulator, which is not a GPU",
    "cuda": "the GPU kernels on a GPU",
}


@dataclass(frozen=True)
class Writeups:
    contents: ExportContents
    test_file: str

    def write_rfc(self, tree: Tree, folder: str) -> str:
        """Draft the RFC, and return its path. It keeps the date of the first export."""
        subject = self.contents.subject
        ending = f"_api_design_for_{subject.name}.md"
        earlier = sorted((tree.root / folder).glob(f"{'[0-9]' * 8}{ending}"))
        file = earlier[-1].name if earlier else f"{datetime.date.today():%Y%m%d}{ending}"
        reference = self.contents.reference_module
        spans = {"NumPy": NUMPY, "PyTorch": TORCH}
        found = {
            library: PyDefinition("", name).find(reference.text) for library, name in spans.items()
        }
        text = render(
            "rfc.md",
            **self._common(),
            file=file,
            date=datetime.datetime.strptime(file[:8], "%Y%m%d").date(),
            parameters=self.contents.parameters,
            references=[
                (name, reference.text[slice(*span)]) for name, span in found.items() if span
            ],
            entries="\n\n".join(map(entry_text, subject.spec.entries)),
            signatures=signatures_preview(subject.spec),
        )
        self._offer(tree, f"{folder}/{file}", text)
        return f"{folder}/{file}"

    def write_description(self, tree: Tree, checked: CheckedOp | None) -> str:
        contents = self.contents
        failures = [_described(case) for case in contents.failures if case.size <= _LARGEST_FAILURE]
        text = render(
            "pull_request.md",
            **self._common(),
            dtypes=contents.dtypes,
            failures=failures[:_MOST_FAILURES] if not contents.subject.is_new else [],
            checked=checked and _account_of(checked),
        )
        path = f"{OWN_FOLDER}/{contents.subject.name}/pull_request.md"
        self._offer(tree, path, text)
        return path

    def _common(self) -> dict[str, object]:
        subject, api = self.contents.subject, self.contents.api
        body = parse(api.module(), "").body if api else []
        functions = [each for each in body if isinstance(each, ast.FunctionDef)]
        signatures = [ast.unparse(e.args) for e in functions if e.name == subject.name]
        return {
            "subject": subject,
            "spec": subject.spec,
            "signature": re.sub(
                r"(: [^:=]+)=", r"\1 = ", f"{subject.dotted}({''.join(signatures[-1:])})"
            ),
            "test": self.contents.test,
            "test_file": self.test_file,
        }

    def _offer(self, tree: Tree, path: str, text: str) -> None:
        """Write a draft, unless the author has begun to edit the last one."""
        mark = f"{self.contents.subject.name}/{digest(path)}.written"
        present = tree.before(path)
        if present is None or digest(present) == tree.before(f"{OWN_FOLDER}/{mark}"):
            tree.write(path, text)
            tree.keep(mark, digest(text))


def _described(failure: Case) -> str:
    frozen = f"\nwith stop_gradient=True for {', '.join(failure.frozen)}" if failure.frozen else ""
    return f"{failure.in_full()}{frozen}"


def _account_of(checked: CheckedOp) -> str:
    ran = dict.fromkeys(each.target for each in checked.results if each.compared)
    where = [_TARGETS[target] for target in ran]
    verdict = "passed" if checked.passed else "**FAILED**"
    return (
        f"`opkit check` {verdict} against the references, on generated cases, without a build of "
        f"Paddle. It ran {'; '.join(where) or 'nothing'}."
    )
