"""Writing a test: plan it with torch, try it on Paddle's headers, and put it in its place."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.authoring.backups import BACKUPS, keep_copy
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import is_present, read_source
from opkit.base.results import Progress
from opkit.base.writing import write_if_changed
from opkit.compat.builder import build
from opkit.compat.frameworks import find_paddle
from opkit.compat.generate.cpp import render, tidy
from opkit.compat.generate.given import fitting
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.generate.plan import GROUPS, CasePlan, CasePlanner
from opkit.compat.harness import Harness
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

    def __str__(self) -> str:
        lines = [f"Wrote {self.generated.path}, with {self.generated.cases} cases."]
        if self.backup:
            lines.append(f"What it held is kept in {self.backup}.")
        return "\n".join([*lines, *self.generated.notes])


def generate(
    function: str,
    to: Path,
    arguments: Mapping[str, object],
    without: Iterable[str],
    progress: Progress = lambda _: None,
) -> GeneratedTest:
    """Nothing is written."""
    without = [without] if isinstance(without, str) else list(without)
    if unknown := [each for each in without if each not in GROUPS]:
        raise OpkitError(f"without has {unknown[0]!r}. Use any of: {', '.join(GROUPS)}.")
    overloads = fitting(find_overloads(function), arguments)
    path = _destination(to.expanduser(), _file_name(overloads[0].function))
    harness = Harness.of(find_paddle())
    with closing(TorchOracle()) as oracle:
        progress("trying calls on torch")
        planner = CasePlanner(oracle, overloads, arguments)
        draft = planner.plan(())
        progress("compiling the calls against Paddle")
        plan = _tried(draft, path.stem, harness)
        # Paddle may have the method and not the function, or one overload and not another.
        offered = [c.call for c in plan.cases if not c.lacking and not c.call.overload.outs]
        like = offered[0] if offered and plan.cases[0].lacking else None
        if like or without:
            plan = _tried(planner.plan(without, like), path.stem, harness)
    notes = [f"Not tested: {reason}." for reason in plan.left_out]
    lacking = ", ".join(dict.fromkeys(case.lacking for case in plan.cases if case.lacking))
    if all(case.lacking for case in plan.cases):
        notes.append(f"{harness.framework} lacks {lacking}, so the test needs a newer Paddle.")
        cases = [replace(case, lacking="") for case in plan.cases]
    else:
        guarded = (
            f"{harness.framework} lacks {lacking}: those cases are under #ifdef {NEWER_PADDLE}."
        )
        notes += [guarded] * bool(lacking)
        cases = sorted(plan.cases, key=lambda case: bool(case.lacking))
    text = tidy(render(replace(plan, cases=tuple(cases)), path.stem))
    return GeneratedTest(path, text, len(cases), tuple(notes))


def save(generated: GeneratedTest, *, force: bool = False) -> SavedTest:
    path, backup = generated.path, None
    if path.is_file() and (previous := read_source(path)) != generated.text:
        if not force:
            raise OpkitError(
                f"{path} exists, and is left as it is. Choose another name, such as "
                f"{path.with_stem(path.stem.removesuffix('Test') + 'MoreTest')}, or replace it "
                "and keep a copy (--force, or force=True)."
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
    return folder / ("test/ATen/ops" if checkout_of(folder) == folder.resolve() else "") / name


@explaining_os_errors()
def _destination(to: Path, name: str) -> Path:
    checkout = checkout_of(to)
    if to.suffix in SUFFIXES and not to.is_dir():
        path = to
    elif to.is_file():
        raise OpkitError(f"{to} is not a C++ file. Name a folder or a .cpp file.")
    else:
        path = _in_folder(to, name)
    twins = list((checkout / "test").rglob(path.name)) if checkout else []
    if (is_present(path) and path.is_dir()) or not re.fullmatch(
        r"[A-Z]\w*Test", path.stem, re.ASCII
    ):
        raise OpkitError(f"{path} names the test's class too. Give it a name such as {name}.")
    if twins and path.resolve() not in twins:
        raise OpkitError(
            f"The checkout has {twins[0]}, and CMake cannot build two tests of one name. "
            "Choose another."
        )
    return path


def _tried(plan: CasePlan, suite: str, harness: Harness) -> CasePlan:
    """With what Paddle lacks for each case. Only the compiler knows which overloads it has."""
    source = CppTestFile(harness.directory / "drafts" / f"{suite}.cpp", render(plan, suite))
    with harness.scratch() as scratch:
        built = build(source, harness, scratch)
    missing = {fault.block.label: fault.api for fault in reversed(built.faults) if fault.block}
    cases = []
    for case in plan.cases:
        if case.label in missing or not built.library:
            is_absent = missing.get(case.label) == case.call.api
            lacking = case.call.api if is_absent else f"an overload of {case.call.api}"
            case = replace(case, lacking=lacking)
        cases.append(case)
    return replace(plan, cases=tuple(cases))
