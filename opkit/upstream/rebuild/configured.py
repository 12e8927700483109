"""The changes that ninja cannot see, because CMake alone looks at them.

While it configures, Paddle's CMake globs the kernels, declares what they register, and
runs most of the YAML generators. Only on Windows does it tell ninja to watch the YAML files.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from opkit.base.messages import template
from opkit.upstream.checkout import KERNELS
from opkit.upstream.rebuild.changes import CHANGED, DELETED, Change, Level, make_change
from opkit.upstream.rebuild.folder import arrived, emptied, modified, text_of
from opkit.upstream.rebuild.sources import COMPILED, HEADERS, is_cmake, is_mirrored
from opkit.upstream.rebuild.state import BuildState

_GENERATOR_FOLDERS = ("paddle/", "cmake/", "patches/")
_GENERATOR_PARTS = (".py", ".j2", ".in", ".sh", ".patch", ".proto")
_PROSE = (".md", ".rst")
_UNUSED = template("{subject} changed, but this build does not use it")
_UNFINISHED = template("{subject} changed, and CMake has not finished since")
_RERUNS_CMAKE = template("{subject} changed, and ninja will run CMake for it")
_NEW_TO_BUILD = template("{subject} is new to the build")
_UNWATCHED = template("{subject} changed, and ninja does not watch it")
_FEEDS_GENERATOR = template("{subject} changed, and CMake runs a generator on it")
_NEW_KERNEL = template("{subject} registers {kernel}, which CMake has not seen")


def changes_for_cmake(state: BuildState) -> Iterator[Change]:
    """Yield the changes since CMake ran, even those that need less, so that the plan can say so."""
    folder, record = state.folder, state.record
    if modified(folder.path / "CMakeCache.txt") > state.configured:
        yield make_change("CMakeCache.txt", _UNFINISHED, Level.CMAKE)
    # Configuring takes minutes, in which a file that CMake has read may be saved again.
    began = record.cmake_began if record.cmake_ended == state.configured else state.configured
    for path in sorted(state.sources.paths):
        if is_mirrored(path):
            continue
        # Any other kind of file may be one that a generator has written since CMake began.
        since = began if is_cmake(path) or "/yaml/" in path else state.configured
        file = folder.root / path
        is_unknown_source = path.endswith(COMPILED) and str(file) not in state.used
        time = arrived(file) if is_unknown_source else modified(file)
        change = _judge(state, path) if time > since else None
        if change and (change.needs or modified(file) > state.built):
            yield change
    for path in state.sources.removed:
        is_recent = emptied(folder.root / path) > state.configured
        if is_recent and not is_mirrored(path) and _may_feed_a_generator(state, path):
            yield make_change(path, DELETED, Level.CMAKE)


def _judge(state: BuildState, path: str) -> Change | None:
    """Return what is needed for a file that is newer than the configuration."""
    file, graph = state.absolute(path), state.graph
    if file in graph.makers and graph.makers[file].rule != "phony":
        return None
    if is_cmake(path):
        if graph.edges and file not in graph.read_by_cmake:
            return make_change(path, _UNUSED, Level.NOTHING)
        return make_change(path, CHANGED, Level.CMAKE)
    if path.endswith(_PROSE):
        return make_change(path, _UNUSED, Level.NOTHING)
    if not graph.edges:
        is_newer = modified(file) > state.built and path.startswith("paddle/")
        return make_change(path, CHANGED, Level.NINJA) if is_newer else None
    if file in graph.read_by_cmake:
        return make_change(path, _RERUNS_CMAKE, Level.NINJA)
    if file in state.used:
        return _judge_watched(state, path)
    if path.endswith(COMPILED):
        if _may_be_globbed(state, path):
            return make_change(path, _NEW_TO_BUILD, Level.CMAKE)
    elif path.endswith(HEADERS):
        if not state.logs.includes and modified(file) > state.built:
            return make_change(path, CHANGED, Level.NINJA)
    elif _may_feed_a_generator(state, path):
        return make_change(path, _UNWATCHED, Level.CMAKE)
    return make_change(path, _UNUSED, Level.NOTHING)


def _judge_watched(state: BuildState, path: str) -> Change | None:
    """Return what CMake must do for a file that ninja watches, beyond what ninja will do."""
    if path.endswith(".yaml"):
        # op_compat.yaml is an input of one ninja command, and of several that CMake runs itself.
        for text in _cmake_texts_naming(state, path):
            if "execute_process" in text and "add_custom_" not in text:
                return make_change(path, _FEEDS_GENERATOR, Level.CMAKE)
    if path.startswith(KERNELS) and path.endswith(COMPILED):
        # CMake declares one kernel of each file, which is what makes the linker keep that file.
        declared = text_of(state.folder.path / KERNELS / "declarations.h.tmp")
        source = text_of(state.absolute(path))
        names = re.findall(r"PD_REGISTER_KERNEL\w*\(\s*([a-z0-9_]+),", source)
        if declared and names and not any(f"({name}," in declared for name in names):
            return make_change(path, _NEW_KERNEL, Level.CMAKE, kernel=names[0])
    return None


def _may_be_globbed(state: BuildState, path: str) -> bool:
    """Return whether CMake may pick up a source that the build does not know.

    It will not if the build leaves out the files beside it, as a CPU build does gpu/ and xpu/.
    """
    file = state.folder.root / path
    kind = {each for each in state.used if each.endswith(file.suffix)}
    siblings = list(file.parent.glob(f"*{file.suffix}"))
    if not kind.isdisjoint(map(str, siblings)):
        return True
    return bool(kind) and all(arrived(each) > state.configured for each in siblings)


def _may_feed_a_generator(state: BuildState, path: str) -> bool:
    if path.startswith(_GENERATOR_FOLDERS) and path.endswith((".yaml", *_GENERATOR_PARTS)):
        # The build touches empty __init__.py files into the source.
        return not path.endswith("/__init__.py") or bool(text_of(state.absolute(path)))
    return any(_cmake_texts_naming(state, path))


def _cmake_texts_naming(state: BuildState, path: str) -> Iterator[str]:
    name = re.compile(rf"(?<![\w.]){re.escape(PurePosixPath(path).name)}(?![\w.])")
    return filter(name.search, state.cmake_texts)
