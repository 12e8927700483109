"""The changes that ninja cannot see, because CMake alone looks at them.

While it configures, Paddle's CMake globs the kernels, declares what they register, and
runs most of the YAML generators. Only on Windows does it tell ninja to watch the YAML files.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from opkit.upstream.checkout import KERNELS
from opkit.upstream.rebuild.changes import Change, Level
from opkit.upstream.rebuild.evidence import Evidence
from opkit.upstream.rebuild.folder import arrived, emptied, modified, text_of
from opkit.upstream.rebuild.sources import COMPILED, HEADERS, is_cmake, is_mirrored

_GENERATOR_FOLDERS = ("paddle/", "cmake/", "patches/")
_GENERATOR_PARTS = (".py", ".j2", ".in", ".sh", ".patch", ".proto")
_PROSE = (".md", ".rst")
_UNUSED = "changed, but this build does not use it"


def changes_for_cmake(evidence: Evidence) -> Iterator[Change]:
    """Also those that turn out to need less, so that the plan can say why."""
    folder, record = evidence.folder, evidence.record
    if modified(folder.path / "CMakeCache.txt") > evidence.configured:
        yield Change("CMakeCache.txt", "changed, and CMake has not finished since", Level.CMAKE)
    # Configuring takes minutes, in which a file that CMake has read may be saved again.
    began = record.cmake_began if record.cmake_ended == evidence.configured else evidence.configured
    for path in sorted(evidence.sources.paths):
        if is_mirrored(path):
            continue
        # Other kinds may be what a generator has written since CMake began.
        since = began if is_cmake(path) or "/yaml/" in path else evidence.configured
        file = folder.root / path
        is_unknown_source = path.endswith(COMPILED) and str(file) not in evidence.used
        time = arrived(file) if is_unknown_source else modified(file)
        change = _judge(evidence, path) if time > since else None
        if change and (change.needs or modified(file) > evidence.built):
            yield change
    for path in evidence.sources.removed:
        is_recent = emptied(folder.root / path) > evidence.configured
        if is_recent and not is_mirrored(path) and _may_feed_a_generator(evidence, path):
            yield Change(path, "was deleted", Level.CMAKE)


def _judge(evidence: Evidence, path: str) -> Change | None:
    """For a file that is newer than the configuration."""
    file, graph = evidence.absolute(path), evidence.graph
    if file in graph.makers and graph.makers[file].rule != "phony":
        return None
    if is_cmake(path):
        if graph.edges and file not in graph.read_by_cmake:
            return Change(path, _UNUSED, Level.NOTHING)
        return Change(path, "changed", Level.CMAKE)
    if path.endswith(_PROSE):
        return Change(path, _UNUSED, Level.NOTHING)
    if not graph.edges:
        is_newer = modified(file) > evidence.built and path.startswith("paddle/")
        return Change(path, "changed", Level.NINJA) if is_newer else None
    if file in graph.read_by_cmake:
        return Change(path, "changed, and ninja will run CMake for it", Level.NINJA)
    if file in evidence.used:
        return _judge_watched(evidence, path)
    if path.endswith(COMPILED):
        if _may_be_globbed(evidence, path):
            return Change(path, "is new to the build", Level.CMAKE)
    elif path.endswith(HEADERS):
        if not evidence.history.includes and modified(file) > evidence.built:
            return Change(path, "changed", Level.NINJA)
    elif _may_feed_a_generator(evidence, path):
        return Change(path, "changed, and ninja does not watch it", Level.CMAKE)
    return Change(path, _UNUSED, Level.NOTHING)


def _judge_watched(evidence: Evidence, path: str) -> Change | None:
    """What CMake must do for a file beyond what ninja will."""
    if path.endswith(".yaml"):
        # op_compat.yaml is an input of one ninja command, and of several that CMake runs itself.
        for text in _naming(evidence, path):
            if "execute_process" in text and "add_custom_" not in text:
                return Change(path, "changed, and CMake runs a generator on it", Level.CMAKE)
    if path.startswith(KERNELS) and path.endswith(COMPILED):
        # CMake declares one kernel of each file, which is what makes the linker keep that file.
        declared = text_of(evidence.folder.path / KERNELS / "declarations.h.tmp")
        source = text_of(evidence.absolute(path))
        names = re.findall(r"PD_REGISTER_KERNEL\w*\(\s*([a-z0-9_]+),", source)
        if declared and names and not any(f"({name}," in declared for name in names):
            return Change(path, f"registers {names[0]}, which CMake has not seen", Level.CMAKE)
    return None


def _may_be_globbed(evidence: Evidence, path: str) -> bool:
    """Not if the build leaves out its whole kind, as a CPU build does gpu/ and xpu/."""
    file = evidence.folder.root / path
    kind = {each for each in evidence.used if each.endswith(file.suffix)}
    siblings = list(file.parent.glob(f"*{file.suffix}"))
    if not kind.isdisjoint(map(str, siblings)):
        return True
    return bool(kind) and all(arrived(each) > evidence.configured for each in siblings)


def _may_feed_a_generator(evidence: Evidence, path: str) -> bool:
    if path.startswith(_GENERATOR_FOLDERS) and path.endswith((".yaml", *_GENERATOR_PARTS)):
        # The build touches empty __init__.py files into the source.
        return not path.endswith("/__init__.py") or bool(text_of(evidence.absolute(path)))
    return any(_naming(evidence, path))


def _naming(evidence: Evidence, path: str) -> Iterator[str]:
    name = re.compile(rf"(?<![\w.]){re.escape(PurePosixPath(path).name)}(?![\w.])")
    return filter(name.search, evidence.cmake_texts)
