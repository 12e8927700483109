"""An export from start to end: what goes where, and what is left to the author."""

import ast
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.results import Progress, Verdict
from opkit.check.examples import ExampleSource
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.report import text
from opkit.report.summary import Summary
from opkit.spec.folder import SPEC, OpFolder
from opkit.spec.origin import ORIGIN
from opkit.upstream import style
from opkit.upstream.checkout import Checkout
from opkit.upstream.export.docs.pages import page_pieces
from opkit.upstream.export.docs.writeups import RFCS, Writeups
from opkit.upstream.export.ledger import Ledger
from opkit.upstream.export.material import Material
from opkit.upstream.export.pull_request import PullRequest
from opkit.upstream.export.subject import Subject
from opkit.upstream.notes import Note
from opkit.upstream.patch import Proposal, Verification
from opkit.upstream.tree import OWN_FOLDER, Tree

_MARK = "# Written by `opkit export --unittest`, which may write over it.\n"


@dataclass(frozen=True, kw_only=True)
class Destinations:
    paddle: Path | None = None
    docs: Path | None = None
    community: Path | None = None
    unittest: Path | None = None


def plan_export(
    folder: OpFolder, to: Destinations, *, verify: bool, progress: Progress = lambda _: None
) -> Proposal:
    """Nothing is written yet. Raises `OpkitError` if it cannot be, or `BuildError`."""
    subject = Subject.of(folder)
    _refuse_unfit(subject, to)
    checkout = Checkout.open(to.paddle) if to.paddle else None
    with closing(ExampleSource(folder)) as examples:
        progress("building")
        material, trees, notes = Material(subject, examples), list[Tree](), list[Note]()
        material.require_built()
        ledgers: list[Ledger] = []
        verifications: list[Verification] = []
        request = PullRequest(material, checkout) if checkout else None
        if request:
            request.refuse_clashes()
        # First, as the failures that it shrinks go into the tests.
        checked = check_folder(folder, CheckOptions(), progress) if verify and request else None
        progress("writing tests")
        if request:
            notes += request.plan()
            trees.append(request.tree)
            ledgers.append(request.ledger)
            verifications += (
                [Verification("check", partial(_verdict_on, checked))] if checked else []
            )
            verifications += request.verifications()
        if to.docs:
            trees.append(tree := Tree(to.docs.resolve()))
            pieces = list(page_pieces(subject, material.parameters, tree))
            ledgers.append(ledger := Ledger(tree, subject, {}))
            notes += ledger.place(pieces)
        if to.unittest:
            tree, judge = _plain_test(material, to.unittest.absolute())
            trees.append(tree)
            verifications.append(Verification("plain test", judge))
        notes += _write_up(material, request, to.community, checked, trees)
        notes += [*map(Note, dict.fromkeys(material.notes)), *_unsaid(subject, to, request)]
    earlier = [note for ledger in ledgers for note in ledger.history.notes]
    for ledger in ledgers:
        said = {note.text for note in notes}
        notes += [
            note for note in ledger.history.lasting_notes(ledger.tree) if note.text not in said
        ]
    for ledger in ledgers:
        ledger.record(notes)
    kind = "a new op" if subject.is_new else "a fix" if subject.origin else "tests of a built-in"
    summary = f"{subject.name}: {kind}, for {', '.join(str(tree.root) for tree in trees)}"
    summary += f" (Paddle at {checkout.revision})" if checkout else ""
    return Proposal(subject.name, summary, trees, notes, verifications if verify else (), earlier)


def _refuse_unfit(subject: Subject, to: Destinations) -> None:
    if not any(vars(to).values()):
        raise OpkitError("Say where to export: --to a Paddle checkout, or as one --unittest file.")
    if to.paddle and subject.origin and subject.name not in subject.origin.entries:
        raise OpkitError(
            f"{subject.folder.path} was adopted as {next(iter(subject.origin.entries))}, and is "
            f"now called {subject.name}. For a fix, give it that name again. For a new op, remove "
            f"its {ORIGIN}."
        )
    if not subject.is_new and (to.docs or to.community):
        raise OpkitError(f"Paddle has {subject.name} already, so it needs no page and no RFC.")
    if to.community and not (to.community / RFCS).is_dir():
        raise OpkitError(
            f"{to.community} is no checkout of PaddlePaddle/community: it needs {RFCS}/. Name the "
            "top folder of one."
        )


def _verdict_on(checked: CheckedOp) -> Verdict:
    if checked.passed:
        return Verdict("pass", Summary(checked).headline, compared=checked.compared)
    lines = [line for finding in checked.findings[:2] for line in text.describe_finding(finding)]
    return Verdict("fail", "\n".join([*lines, *checked.errors]))


def _plain_test(material: Material, file: Path) -> tuple[Tree, Callable[[], Verdict]]:
    root = next(each for each in file.parents if each.is_dir())  # The formatter runs there.
    tree, path, test = Tree(root), file.relative_to(root).as_posix(), material.plain_test
    if file.suffix != ".py":
        raise OpkitError(
            f"{file} is to hold Python. Give it a name such as test_{test.subject.name}.py."
        )
    if not (tree.before(path) or _MARK).startswith(_MARK):
        raise OpkitError(f"{file} is there already, and is not an export. Choose another name.")
    tree.set_original(path, None)
    tree.write(path, style.formatted(tree, path, f"{_MARK}\n{test}"))
    test_runner = material.test_runner(None if test.api else material.api)
    return tree, lambda: test_runner.test(tree.read(path), file.name)


def _write_up(
    material: Material,
    request: PullRequest | None,
    community: Path | None,
    checked: CheckedOp | None,
    trees: list[Tree],
) -> Iterator[Note]:
    name = material.subject.name
    writeups = Writeups(
        material, request.test_file if request else f"test/legacy_test/test_{name}_op.py"
    )
    if community:
        trees.append(tree := Tree(community.resolve()))
        tree.set_original(path := writeups.write_rfc(tree, RFCS), None)
        yield _to_fill_in(tree, path, "RFC")
    if request:
        tree = request.tree
        yield _to_fill_in(tree, writeups.write_description(tree, checked), "pull request's text")
        if material.subject.is_new and not community:
            yield _to_fill_in(tree, writeups.write_rfc(tree, f"{OWN_FOLDER}/{name}"), "RFC")


def _to_fill_in(tree: Tree, path: str, title: str) -> Note:
    file = tree.root / path
    if "TODO" in tree.read(path):
        text = f"Write the parts marked TODO in {file}"
    else:
        text = f"The {title} has no TODO left. Read it once more: {file}"
    if tree.before(path) is None:
        return Note(text, (file,), f"A real run also drafts the {title}.")
    return Note(text, (file,))


def _unsaid(subject: Subject, to: Destinations, request: PullRequest | None) -> Iterator[Note]:
    api, function = subject.spec.api, subject.own_function(subject.name)
    spec_file = subject.folder.path / SPEC
    if request and subject.is_new and not (function and ast.get_docstring(function)):
        text = "The docstring does not say what the arguments mean. Say so in the checkout."
        files = (request.tree.root / request.docstring_file,)
        if request.tree.is_continued:
            yield Note(text, files)
        else:
            yield Note(
                text, files, "After a real run, say in the docstring what the arguments mean."
            )
        if not api.summary:
            text = f"The docstring has no first line. Give one under `api: summary` in {SPEC}."
            yield Note(text, (spec_file,))
    if to.docs and not api.summary_cn:
        text = f"The page has no summary in Chinese. Give one under `api: summary_cn` in {SPEC}."
        yield Note(text, (spec_file,))
    if to.unittest and subject.is_new and subject.spec.kind.runs_its_entries:
        yield Note(f"{to.unittest} needs a Paddle that was built with {subject.name}.")
