"""What the author of a custom op hands in: a unit test and, for a new op, a package to build."""

import json
import keyword
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import decode_text, digest
from opkit.base.messages import Message, lines, listed
from opkit.base.process import run_program
from opkit.base.results import Progress, Verdict
from opkit.base.writing import write_together
from opkit.build.custom_sources import custom_units, include_folders
from opkit.build.interpreter import WITHOUT_WORKING_DIRECTORY
from opkit.check.examples import ExampleSource
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.emit.custom import returned_outputs
from opkit.source.custom_ops import registrations_of
from opkit.source.python_excerpts import excerpt
from opkit.spec.folder import NUMPY, OpFolder
from opkit.spec.op_spec import OpSpec
from opkit.upstream import style
from opkit.upstream.export.contents import ExportContents
from opkit.upstream.export.destinations import Destinations, tree_with_test
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject
from opkit.upstream.export.verdicts import verdict_on_check
from opkit.upstream.notes import Note
from opkit.upstream.patch import Proposal, Verification
from opkit.upstream.tree import OWN_FOLDER, Tree
from opkit.upstream.unfinished import undo_unfinished

_SETUP = "setup.py"
_BUILD_SECONDS = 1200
_LINES_SHOWN = 15
_NEEDS_GPU_BUILD = Verdict("skip", Message("a .cu file needs a GPU build of Paddle"))


def plan_custom_export(
    folder: OpFolder, to: Destinations, *, verify: bool, progress: Progress
) -> Proposal:
    """Return the export, of which nothing is written yet. Raises `OpkitError` or `BuildError`."""
    name, module = folder.spec.name, to.module or f"{folder.spec.name}_ops"
    _refuse_unfit(to, module)
    trees, verifications = [], []
    with closing(ExampleSource(folder)) as examples:
        progress(Message("building"))
        contents = ExportContents(Subject.of(folder), examples, progress)
        contents.require_built()
        if verify:
            # The check comes first, as the failures that it shrinks go into the test.
            checked = check_folder(folder, CheckOptions(), progress)
            verifications.append(
                Verification(Message("check"), partial(verdict_on_check, checked, None))
            )
        progress(Message("writing tests"))
        texts = _Texts(contents, module)
        if to.unittest:
            tree, path = tree_with_test(to.unittest.absolute(), name, texts.test(name))
            run = partial(contents.runner_in(module).test, tree.read(path), to.unittest.name)
            trees.append(tree)
            verifications.append(Verification(Message("unit test"), run))
        if to.paddle:
            files = texts.package()
            trees.append(_tree_with_package(to.paddle.absolute(), name, files))
            if verify:
                verifications += texts.verifications_of(files)
        notes = [*map(Note, _remarks(folder.spec, to, module)), *dict.fromkeys(contents.notes)]
    summary = Message("{op}: a custom op, imported from {module}", op=name, module=module)
    return Proposal(name, summary, trees, notes, verifications if verify else ())


def _refuse_unfit(to: Destinations, module: str) -> None:
    if to.docs or to.community:
        raise OpkitError(Message("A custom op is no part of Paddle, so it has no page and no RFC."))
    if not (to.paddle or to.unittest):
        raise OpkitError(
            Message("Say where to export: --to a folder for a setup.py, or as one --unittest file.")
        )
    parts = module.split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise OpkitError(
            Message("{module!r} is no name of a module, such as my_project.ops.", module=module)
        )
    if to.paddle and len(parts) > 1:
        raise OpkitError(
            Message(
                "Paddle's setup() cannot build {module}. Give a name with no dot.", module=module
            )
        )


def _remarks(spec: OpSpec, to: Destinations, module: str) -> Iterator[Message]:
    if not (to.module or to.paddle):
        yield Message("The test imports {module}. Name your own with --module.", module=module)
    if to.paddle and spec.setup.absent_headers:
        yield Message(
            "The sources include {headers}, which the package lacks. Add their folders to "
            "include_dirs in setup.py.",
            headers=listed(spec.setup.absent_headers),
        )


@dataclass
class _Texts:
    contents: ExportContents
    module: str

    @cached_property
    def _registered(self) -> str:
        """The name that Paddle's own loader gives the op's function."""
        name, texts = self.contents.subject.name, self.contents.sources.texts
        is_static = any(each.is_static for _, each in registrations_of(texts, name))
        return f"static_op_{name}" if is_static else name

    def test(self, function: str) -> str:
        """Return a test that imports the op under this name."""
        contents, spec = self.contents, self.contents.subject.spec
        test = contents.plain_test
        reference = excerpt(contents.reference_module, NUMPY, f"ref_{spec.name}")
        if not any(sample.is_as_numpy for sample in test.samples):
            reference = None
        written = {alias.output: alias.input for alias in spec.forward.inplace}
        positions = {output.name: at for at, output in enumerate(spec.forward.output)}
        return render(
            "custom_test.py",
            spec=spec,
            test=test,
            samples=[each for each in test.samples if each.kind != "either"],
            class_name=test.stem,
            module=self.module,
            registered=function,
            reference=reference,
            excerpts=[each for each in (reference, test.verify) if each],
            has_bfloat16=test.has_bfloat16,
            written=written,
            returned={each.name: positions[each.name] for each in returned_outputs(spec.forward)},
            intact=[arg.name for arg in spec.forward.inputs if arg.name not in written.values()],
        )

    def package(self) -> dict[str, str]:
        """Return the files that build and test the op with Paddle alone."""
        op, sources = self.contents.op, self.contents.sources
        has_gpu_code = sources.has_gpu_kernels or op.is_for_gpu_alone
        setup = render(
            "setup.py",
            name=op.spec.name,
            module=self.module,
            on_cpu=[] if op.is_for_gpu_alone else custom_units(sources, "CPU"),
            on_gpu=custom_units(sources, "GPU") if has_gpu_code else [],
            folders=include_folders(sources),
            flags=[f"-D{each}" for each in op.spec.setup.defines],
        )
        with tempfile.TemporaryDirectory() as scratch:
            python = {_SETUP: setup, self._test_file: self.test(self._registered)}
            files = {k: style.formatted(Tree(Path(scratch)), k, text) for k, text in python.items()}
        for name, data in sources.files.items():
            files[name] = decode_text(data, sources.location / name, errors="surrogateescape")
        return files

    @property
    def _test_file(self) -> str:
        return f"test_{self.contents.subject.name}.py"

    def verifications_of(self, files: Mapping[str, str]) -> list[Verification]:
        found = [Verification("setup.py", partial(self._built_by_paddle, files))]
        if self.contents.op.is_for_gpu_alone:
            runner = self.contents.runner_in(self.module)
            run = partial(runner.test, files[self._test_file], self._test_file)
            found.append(Verification(Message("unit test"), run))
        elif self.contents.sources.has_gpu_kernels and not self._paddle_has_cuda:
            found.append(Verification(Message("setup.py for GPUs"), lambda: _NEEDS_GPU_BUILD))
        return found

    @cached_property
    def _paddle_has_cuda(self) -> bool:
        question = "import paddle; exit(not paddle.is_compiled_with_cuda())"
        command = [self.contents.paddle.python, "-c", WITHOUT_WORKING_DIRECTORY + question]
        return run_program(command, timeout=_BUILD_SECONDS).status == 0

    def _built_by_paddle(self, files: Mapping[str, str]) -> Verdict:
        """Build a copy with Paddle's own tools, and run the test on that."""
        python = self.contents.paddle.python
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            write_together({root / name: text for name, text in files.items()})
            site = root / "site"
            run = partial(
                run_program,
                cwd=root,
                env=os.environ | {"PYTHONPATH": str(site)},
                timeout=_BUILD_SECONDS,
            )
            if run([python, "-c", "import setuptools"]).status:
                return Verdict("skip", Message("it needs setuptools: pip install setuptools"))
            if self.contents.op.is_for_gpu_alone and not self._paddle_has_cuda:
                return _NEEDS_GPU_BUILD
            site.mkdir()
            for step in (["setup.py", "install", f"--install-lib={site}"], [self._test_file]):
                done = run([python, *step])
                if done.status:
                    said = (done.output + done.error_output).splitlines()
                    errors = [line for line in said if "error" in line.lower()] or said
                    failed = Message("`python {script}` fails:", script=step[0])
                    return Verdict("fail", lines(failed, *errors[-_LINES_SHOWN:]))
        count = files[self._test_file].count("    def test_")
        detail = Message("Paddle builds it, and {count} tests pass on that", count=count)
        return Verdict("pass", detail, compared=count)


def _tree_with_package(root: Path, op: str, files: Mapping[str, str]) -> Tree:
    """Plan these files. Only what an earlier export wrote, and nobody has changed, is replaced."""
    undo_unfinished(root)
    tree, record = Tree(root), f"{op}-package.json"
    try:
        earlier = dict(json.loads(tree.before(f"{OWN_FOLDER}/{record}") or "{}"))
    except (ValueError, TypeError):
        earlier = {}
    for path, text in files.items():
        before = tree.before(path)
        if before not in (None, text) and digest(before or "") != earlier.get(path):
            raise OpkitError(
                Message(
                    "{file} is there already, and is not as an export left it. Move it away, or "
                    "choose another folder. Nothing was written.",
                    file=root / path,
                )
            )
        tree.write(path, text)
    tree.keep(record, json.dumps({path: digest(text) for path, text in files.items()}, indent=2))
    return tree
