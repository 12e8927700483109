"""Keeping the copies of the Python files level with the source, in the build and where installed.

The build copies python/paddle and test with `cp -r`, which never removes a file, and packs the
wheel from that copy.
"""

import glob
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from opkit.base.messages import template
from opkit.base.writing import write_if_changed
from opkit.upstream.rebuild.changes import CHANGED, DELETED, Change, Level, make_change
from opkit.upstream.rebuild.folder import arrived, emptied, modified, text_of
from opkit.upstream.rebuild.sources import is_mirrored
from opkit.upstream.rebuild.state import BuildState

_PYTHON = "python/"
_NEW = template("{subject} is new")


@dataclass(frozen=True)
class Copy:
    change: Change
    source: Path | None
    """`None` removes the target."""
    target: Path


def mirrored(state: BuildState) -> list[str]:
    return sorted(filter(is_mirrored, state.sources.paths))


def copies_for_build(state: BuildState) -> Iterator[Copy]:
    root, build = state.folder.root, state.folder.path
    for path in mirrored(state):
        source, target = root / path, build / path
        if not target.exists():
            # Until a first build has got that far, copying is ninja's work.
            if state.built and (target.parent.is_dir() or arrived(source) > state.built):
                yield Copy(make_change(path, _NEW, Level.SYNC), source, target)
        # A copy that is the newer was edited in place, by a person or by the build.
        elif arrived(source) >= modified(target) and _differ(source, target):
            yield Copy(make_change(path, CHANGED, Level.SYNC), source, target)
    for path in _deleted(state):
        yield Copy(make_change(path, DELETED, Level.SYNC), None, build / path)


def copies_for_site(
    state: BuildState, site: Path, wheel: Path, pending: Iterable[Copy] = ()
) -> Iterator[Copy]:
    """Yield what brings an installed wheel level with the build's copy, once `pending` is done."""
    root, build = state.folder.root, state.folder.path
    coming = {copy.change.subject: copy.source for copy in pending}
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    for path in sorted({*mirrored(state), *state.record.mirrored, *coming}):
        if not path.startswith(_PYTHON):
            continue
        name = path.removeprefix(_PYTHON)
        source, target = coming.get(path, build / path), site / name
        if source is None or not source.exists():
            if target.exists() and not (root / path).exists():
                yield Copy(make_change(path, DELETED, Level.SYNC), None, target)
        elif target.exists():
            if _differ(source, target):
                yield Copy(make_change(path, CHANGED, Level.SYNC), source, target)
        # What a wheel was packed without stays out, or a package missing from setup.py.in would
        # pass here and fail upstream.
        elif name in packed or (name.endswith(".py") and arrived(root / path) > modified(wheel)):
            yield Copy(make_change(path, _NEW, Level.SYNC), source, target)


def apply_copies(copies: Iterable[Copy], build: Path) -> None:
    for copy in copies:
        target = copy.target
        # Python trusts bytecode whose source has the same size and was written in the same second.
        for bytecode in target.parent.glob(f"__pycache__/{glob.escape(target.stem)}.*.pyc"):
            bytecode.unlink()
        # setuptools packs whatever an earlier run left in its staging folder.
        for staging in build.glob("python/build/lib*"):
            (staging / copy.change.subject.removeprefix(_PYTHON)).unlink(missing_ok=True)
        if copy.source:
            write_if_changed(target, copy.source.read_bytes())
            continue
        target.unlink(missing_ok=True)
        # An empty folder would still import, as a namespace package.
        for folder in (target.parent / "__pycache__", *target.parents):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()


def _deleted(state: BuildState) -> list[str]:
    """Return the copies whose source is gone. The files that the build generates are left out."""
    root, build, known = state.folder.root, state.folder.path, state.record.mirrored
    found = (file for top in ("python/paddle", "test") for file in (build / top).rglob("*.py"))
    orphans = [
        path
        for path in {*known, *(str(file.relative_to(build)) for file in found)}
        if path not in state.sources.paths
        and not (root / path).exists()
        and 0 < modified(build / path) <= emptied(root / path)
    ]
    doubtful = [path for path in orphans if path not in known]
    if not doubtful:
        return sorted(orphans)
    recipes = state.graph.commands + text_of(build / "python/setup.py")
    generated = state.sources.ignored(doubtful)
    generated.update(path for path in doubtful if _is_generated(state, path, recipes))
    return sorted(set(orphans) - generated)


def _is_generated(state: BuildState, path: str, recipes: str) -> bool:
    copy, name = str(state.folder.path / path), Path(path.removeprefix(_PYTHON))
    if state.absolute(path) in state.graph.read_by_ninja:
        return False
    if copy in state.graph.makers or path.endswith("_pb2.py") or str(name) in recipes:
        return True
    if name.name != "__init__.py" and any(f"/{name.name}" in each for each in state.cmake_texts):
        return True
    return not (state.folder.root / path).parent.exists() and str(name.parent) in recipes


def _differ(one: Path, other: Path) -> bool:
    return one.read_bytes() != other.read_bytes()
