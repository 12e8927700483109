"""From what has changed to the steps that it needs. Planning writes nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.upstream.rebuild import mirror, steps
from opkit.upstream.rebuild.changes import Change, Level
from opkit.upstream.rebuild.compiled import Stale, changes_for_ninja, find_stale, missing_inputs
from opkit.upstream.rebuild.configured import changes_for_cmake
from opkit.upstream.rebuild.evidence import Evidence
from opkit.upstream.rebuild.folder import modified, text_of
from opkit.upstream.rebuild.request import Request
from opkit.upstream.rebuild.result import Rebuild, Step
from opkit.upstream.rebuild.sources import is_mirrored


@dataclass(frozen=True)
class Plan:
    request: Request
    evidence: Evidence
    stale: Sequence[Stale]
    copies: Sequence[mirror.Copy]
    preview: Rebuild


def make_plan(request: Request) -> Plan:
    _check_python_version(request)
    evidence, environment = Evidence(request.folder), request.environment
    stale = find_stale(evidence)
    copies = list(mirror.copies_for_build(evidence))
    changes = [*_changes_to_build(request, evidence, stale), *(copy.change for copy in copies)]
    changes += _deletions(evidence, _level_of(changes))
    level = _level_of(changes)

    reinstall = "the wheel is built anew" if level >= Level.NINJA else None
    if environment and evidence.wheel and not reinstall:
        synced = {*mirror.mirrored(evidence), *evidence.record.mirrored}
        synced.update(copy.change.subject for copy in copies)
        if lacking := environment.lacks(evidence.wheel, synced):
            reinstall = f"{environment.prefix} lacks this build's {lacking}"
        else:
            copies += [*mirror.copies_for_site(evidence, environment.site, evidence.wheel, copies)]
            changes += [copy.change for copy in copies]
    changes = _strongest(changes)

    older = {copy.change.subject: copy.target for copy in copies}
    edited = {change.subject: older.get(change.subject) for change in changes if change.needs}
    if not evidence.built or (environment and reinstall and not edited):
        # There is no earlier build to compare with, or none that the environment has seen.
        edited = dict.fromkeys(evidence.sources.uncommitted()) | edited
    chosen: list[Step] = [
        *steps.to_sync(request, copies),
        *steps.to_build(request, changes),
        steps.to_install(request, evidence.wheel, reinstall),
        *steps.to_test(request, edited, evidence.record.tests_owed),
    ]
    notes = tuple(_notes(request, level))
    preview = Rebuild(_level_of(changes), tuple(changes), tuple(chosen), notes, dry_run=True)
    return Plan(request, evidence, stale, copies, preview)


def _changes_to_build(request: Request, evidence: Evidence, stale: list[Stale]) -> Iterator[Change]:
    folder = request.folder
    if request.reconfigure:
        yield Change("CMake", "was asked for", Level.CMAKE)
    if not (evidence.configured and folder.cache):
        missing = "CMakeCache.txt" if evidence.configured else "build.ninja"
        yield Change(str(folder.path), f"has no {missing}", Level.CMAKE)
        for path in evidence.sources.uncommitted():
            yield Change(path, "differs from the last commit", Level.NINJA)
        return
    for option in request.options:
        if not option.is_in(folder.cache):
            was = folder.cache.get(option.name) or "unset"
            yield Change(option.name, f"goes from {was} to {option.value}", Level.CMAKE)
    yield from changes_for_cmake(evidence)
    yield from changes_for_ninja(evidence, stale)


def _deletions(evidence: Evidence, level: Level) -> list[Change]:
    """Some Python files are globbed too. That matters only once ninja has to run."""
    gone = missing_inputs(evidence)
    if level < Level.NINJA and all(map(is_mirrored, gone)):
        return []
    return [Change(path, "was deleted", Level.CMAKE) for path in gone]


def _level_of(changes: Iterable[Change]) -> Level:
    return max((change.needs for change in changes), default=Level.NOTHING)


def _strongest(changes: Iterable[Change]) -> list[Change]:
    """One for each subject, with those that need most first."""
    by_subject: dict[str, Change] = {}
    for change in sorted(changes, key=lambda change: -change.needs):
        by_subject.setdefault(change.subject, change)
    return list(by_subject.values())


def _check_python_version(request: Request) -> None:
    version, environment = request.setting("PY_VERSION"), request.environment
    built_for = re.match(r"\d+\.\d+", version)
    if environment and built_for and built_for[0] != environment.version:
        raise OpkitError(
            f"{request.folder.path} builds for Python {version}, and {environment.prefix} has "
            f"{environment.version}. Name another --env, or a new --build-dir."
        )


def _notes(request: Request, level: Level) -> Iterator[str]:
    root = request.folder.root
    if request.environment and request.environment.is_the_kits:
        yield (
            "warning: that is opkit's own environment. This replaces the Paddle wheel that opkit "
            "compiles ops against. To undo it, install opkit again."
        )
    listed = re.findall(r"^\s*path *= *(.+)", text_of(root / ".gitmodules"), re.MULTILINE)
    empty = [path for path in listed if not modified(root / path / ".git")]
    if level == Level.CMAKE and empty and (root / ".git").exists():
        yield (
            f"note: {len(empty)} of {len(listed)} submodules are not checked out. Paddle's CMake "
            "fetches them, which needs the network."
        )
