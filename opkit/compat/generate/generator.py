"""Writing a test: plan it with torch, try it on Paddle's headers, and put it in its place."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.authoring.backups import BACKUPS, keep_copy
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import is_present, read_source
from opkit.base.messages import Message, lines, listed
from opkit.base.results import Progress, ignore_progress
from opkit.base.writing import write_if_changed
from opkit.compat.builder import build
from opkit.compat.frameworks import Framework, find_paddle
from opkit.compat.generate.calls import AtenCall
from opkit.compat.generate.cpp import render, tidy
from opkit.compat.generate.given import fitting_overloads
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.generate.plan import GROUPS, CasePlan, CasePlanner
from opkit.compat.harness import Harness
from opkit.compat.missing import MissingApi, MissingKind
from opkit.compat.signatures import camel_case, find_overloads
from opkit.compat.sources import NEWER_PADDLE, SUFFIXES, CppTestFile, backup_root, checkout_of


@dataclass(frozen=True)
class GeneratedTest:
    path: Path
    text: str
    cases: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SavedTest:
    generated: GeneratedTest
    backup: Path | None
    """A copy of the file that was replaced."""

    @property
    def summary(self) -> Message:
        test = self.generated
        said = [Message("Wrote {path}, with {count} cases.", path=test.path, count=test.cases)]
        if self.backup:
            said.append(Message("What it held is kept in {backup}.", backup=self.backup))
        return lines(*said, *test.notes)


def generate(
    function: str,
    to: Path,
    arguments: Mapping[str, object],
    without: Iterable[str],
    progress: Progress = ignore_progress,
) -> GeneratedTest:
    """Return a test of an ATen function, and the path for it under `to`. Nothing is written."""
    without = [without] if isinstance(without, str) else list(without)
    if unknown := [each for each in without if each not in GROUPS]:
        raise OpkitError(
            Message(
                "without has {group!r}. Use any of: {groups}.",
                group=unknown[0],
                groups=listed(GROUPS),
            )
        )
    overloads = fitting_overloads(find_overloads(function), arguments)
    path = _destination(to.expanduser(), _file_name(overloads[0].function))
    harness = Harness.of(find_paddle())
    with closing(TorchOracle()) as oracle:
        progress(Message("trying calls on torch"))
        planner = CasePlanner(oracle, overloads, arguments)
        draft = planner.plan(())
        progress(Message("compiling the calls against Paddle"))
        plan = _try_on_paddle(draft, path.stem, harness)
        like = _call_for_checklist(plan)
        if like or without:
            plan = _try_on_paddle(planner.plan(without, like), path.stem, harness)
    text = tidy(render(_in_file_order(plan), path.stem))
    return GeneratedTest(path, text, len(plan.cases), tuple(_notes(plan, harness.framework)))


def _call_for_checklist(plan: CasePlan) -> AtenCall | None:
    """Return a call to run the checklist on, if Paddle lacks the one that the plan runs it on.

    Paddle may have the method and not the function, or one overload and not another.
    """
    offered = [case.call for case in plan.cases if not case.lacking and not case.call.overload.outs]
    return offered[0] if offered and plan.cases[0].lacking else None


def _in_file_order(plan: CasePlan) -> CasePlan:
    """Put the cases that Paddle lacks last, where an #ifdef hides them, unless it lacks all."""
    if all(case.lacking for case in plan.cases):
        cases = [replace(case, lacking=None) for case in plan.cases]
    else:
        cases = sorted(plan.cases, key=lambda case: case.lacking is not None)
    return replace(plan, cases=tuple(cases))


def _notes(plan: CasePlan, paddle: Framework) -> Iterator[Message]:
    for reason in plan.left_out:
        yield Message("Not tested: {reason}.", reason=reason)
    lacking = dict.fromkeys(case.lacking for case in plan.cases if case.lacking)
    apis = listed(api.description for api in lacking)
    if all(case.lacking for case in plan.cases):
        yield Message(
            "{paddle} lacks {apis}, so the test needs a newer Paddle.", paddle=paddle, apis=apis
        )
    elif lacking:
        yield Message(
            "{paddle} lacks {apis}: those cases are under #ifdef {macro}.",
            paddle=paddle,
            apis=apis,
            macro=NEWER_PADDLE,
        )


def save(generated: GeneratedTest, *, force: bool = False) -> SavedTest:
    """Write the test. Only `force` replaces a file with other content, and a copy is then kept."""
    path, backup = generated.path, None
    if path.is_file() and (previous := read_source(path)) != generated.text:
        if not force:
            raise OpkitError(
                Message(
                    "{path} exists, and is left as it is. Choose another name, such as {other}, or "
                    "replace it and keep a copy (--force, or force=True).",
                    path=path,
                    other=path.with_stem(path.stem.removesuffix("Test") + "MoreTest"),
                )
            )
        backup = keep_copy(backup_root(path) / BACKUPS, path, previous)
    write_if_changed(path, generated.text)
    return SavedTest(generated, backup)


def existing_test(function: str, to: Path) -> Path:
    """Return the file that `to` names or, for a folder, the one that `generate` would put there."""
    to = to.expanduser()
    if to.suffix in SUFFIXES:
        return to
    return _in_folder(to, _file_name(find_overloads(function)[0].function))


def _file_name(function: str) -> str:
    return f"{camel_case(function)}Test.cpp"


def _in_folder(folder: Path, name: str) -> Path:
    if checkout_of(folder) == folder.resolve():
        return folder / "test/ATen/ops" / name
    return folder / name


@explaining_os_errors()
def _destination(to: Path, name: str) -> Path:
    checkout = checkout_of(to)
    if to.suffix in SUFFIXES and not to.is_dir():
        path = to
    elif to.is_file():
        raise OpkitError(
            Message("{path} is not a C++ file. Name a folder or a .cpp file.", path=to)
        )
    else:
        path = _in_folder(to, name)
    is_class_name = re.fullmatch(r"[A-Z]\w*Test", path.stem, re.ASCII)
    namesakes = list((checkout / "test").rglob(path.name)) if checkout else []
    if (is_present(path) and path.is_dir()) or not is_class_name:
        raise OpkitError(
            Message(
                "{path} names the test's class too. Give it a name such as {name}.",
                path=path,
                name=name,
            )
        )
    if namesakes and path.resolve() not in namesakes:
        raise OpkitError(
            Message(
                "The checkout has {path}, and CMake cannot build two tests of one name. "
                "Choose another.",
                path=namesakes[0],
            )
        )
    return path


def _try_on_paddle(plan: CasePlan, suite: str, harness: Harness) -> CasePlan:
    """Return the plan with what Paddle lacks for each case, which only the compiler can tell."""
    source = CppTestFile(harness.directory / "drafts" / f"{suite}.cpp", render(plan, suite))
    with harness.scratch() as scratch:
        built = build(source, harness, scratch)
    # Going backwards leaves each case with its first fault.
    missing = {fault.test.label: fault.missing for fault in reversed(built.faults) if fault.test}
    cases = []
    for case in plan.cases:
        if case.label in missing or not built.library:
            lacking = MissingApi(MissingKind.NAME, case.call.api)
            if missing.get(case.label) != lacking:
                lacking = MissingApi(MissingKind.OVERLOAD, case.call.api)
            case = replace(case, lacking=lacking)
        cases.append(case)
    return replace(plan, cases=tuple(cases))
