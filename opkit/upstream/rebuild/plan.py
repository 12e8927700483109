"""From what has changed to the steps that it needs. Planning writes nothing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, template
from opkit.upstream.rebuild import mirror, steps
from opkit.upstream.rebuild.changes import DELETED, Change, Level, make_change
from opkit.upstream.rebuild.compiled import StaleEdge, changes_for_ninja, find_stale, missing_inputs
from opkit.upstream.rebuild.configured import changes_for_cmake
from opkit.upstream.rebuild.folder import modified, text_of
from opkit.upstream.rebuild.request import RebuildRequest
from opkit.upstream.rebuild.result import Rebuild, RebuildStep
from opkit.upstream.rebuild.sources import is_mirrored
from opkit.upstream.rebuild.state import BuildState


@dataclass(frozen=True)
class RebuildPlan:
    request: RebuildRequest
    state: BuildState
    stale: Sequence[StaleEdge]
    copies: Sequence[mirror.Copy]
    preview: Rebuild


def make_plan(request: RebuildRequest) -> RebuildPlan:
    _check_python_version(request)
    state, environment = BuildState(request.folder), request.environment
    stale = find_stale(state)
    copies = list(mirror.copies_for_build(state))
    changes = [*_changes_to_build(request, state, stale), *(copy.change for copy in copies)]
    changes += _deletions(state, _level_of(changes))
    level = _level_of(changes)

    reinstall = Message("the wheel is built anew") if level >= Level.NINJA else None
    if environment and state.wheel and not reinstall:
        synced = {*mirror.mirrored(state), *state.record.mirrored}
        synced.update(copy.change.subject for copy in copies)
        if lacking := environment.first_missing(state.wheel, synced):
            reinstall = Message(
                "{environment} lacks this build's {file}",
                environment=environment.prefix,
                file=lacking,
            )
        else:
            copies += [*mirror.copies_for_site(state, environment.site, state.wheel, copies)]
            changes += [copy.change for copy in copies]
    changes = _strongest(changes)

    older = {copy.change.subject: copy.target for copy in copies}
    edited = {change.subject: older.get(change.subject) for change in changes if change.needs}
    if not state.built or (environment and reinstall and not edited):
        # There is no earlier build to compare with, or none that the environment has seen.
        edited = dict.fromkeys(state.sources.uncommitted()) | edited
    chosen: list[RebuildStep] = [
        *steps.to_sync(request, copies),
        *steps.to_build(request, changes),
        steps.to_install(request, state.wheel, reinstall),
        *steps.to_test(request, edited, state.record.tests_owed),
    ]
    notes = tuple(_notes(request, level))
    preview = Rebuild(_level_of(changes), tuple(changes), tuple(chosen), notes, dry_run=True)
    return RebuildPlan(request, state, stale, copies, preview)


def _changes_to_build(
    request: RebuildRequest, state: BuildState, stale: list[StaleEdge]
) -> Iterator[Change]:
    folder = request.folder
    if request.reconfigure:
        yield make_change("CMake", template("{subject} was asked for"), Level.CMAKE)
    if not (state.configured and folder.cache):
        missing = "CMakeCache.txt" if state.configured else "build.ninja"
        yield make_change(
            str(folder.path), template("{subject} has no {file}"), Level.CMAKE, file=missing
        )
        for path in state.sources.uncommitted():
            yield make_change(path, template("{subject} differs from the last commit"), Level.NINJA)
        return
    for option in request.options:
        if option.is_in(folder.cache):
            continue
        if old := folder.cache.get(option.name):
            sentence = template("{subject} goes from {old} to {new}")
            yield make_change(option.name, sentence, Level.CMAKE, old=old, new=option.value)
        else:
            sentence = template("{subject} goes from unset to {new}")
            yield make_change(option.name, sentence, Level.CMAKE, new=option.value)
    yield from changes_for_cmake(state)
    yield from changes_for_ninja(state, stale)


def _deletions(state: BuildState, level: Level) -> list[Change]:
    """Return the deleted sources that CMake has to hear of.

    CMake globs some Python files too, but their loss matters only once ninja has to run.
    """
    gone = missing_inputs(state)
    if level < Level.NINJA and all(map(is_mirrored, gone)):
        return []
    return [make_change(path, DELETED, Level.CMAKE) for path in gone]


def _level_of(changes: Iterable[Change]) -> Level:
    return max((change.needs for change in changes), default=Level.NOTHING)


def _strongest(changes: Iterable[Change]) -> list[Change]:
    """Return one change for each subject, with those that need most first."""
    by_subject: dict[str, Change] = {}
    for change in sorted(changes, key=lambda change: -change.needs):
        by_subject.setdefault(change.subject, change)
    return list(by_subject.values())


def _check_python_version(request: RebuildRequest) -> None:
    version, environment = request.setting("PY_VERSION"), request.environment
    built_for = re.match(r"\d+\.\d+", version)
    if environment and built_for and built_for[0] != environment.version:
        raise OpkitError(
            Message(
                "{folder} builds for Python {version}, and {environment} has {other_version}. "
                "Name another --env, or a new --build-dir.",
                folder=request.folder.path,
                version=version,
                environment=environment.prefix,
                other_version=environment.version,
            )
        )


def _notes(request: RebuildRequest, level: Level) -> Iterator[Message]:
    root = request.folder.root
    if request.environment and request.environment.is_the_kits:
        yield Message(
            "warning: that is opkit's own environment. This replaces the Paddle wheel that opkit "
            "compiles ops against. To undo it, install opkit again."
        )
    listed = re.findall(r"^\s*path *= *(.+)", text_of(root / ".gitmodules"), re.MULTILINE)
    empty = [path for path in listed if not modified(root / path / ".git")]
    if level == Level.CMAKE and empty and (root / ".git").exists():
        yield Message(
            "note: {count} of {total} submodules are not checked out. Paddle's CMake fetches "
            "them, which needs the network.",
            count=len(empty),
            total=len(listed),
        )
