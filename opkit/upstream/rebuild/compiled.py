"""The changes that ninja would act on, found as it finds them: by comparing times."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from opkit.upstream.rebuild.changes import Change, Level
from opkit.upstream.rebuild.evidence import Evidence
from opkit.upstream.rebuild.folder import modified
from opkit.upstream.rebuild.graph import Edge
from opkit.upstream.rebuild.sources import is_mirrored


@dataclass(frozen=True)
class Stale:
    edge: Edge
    because: tuple[str, ...]
    """The inputs that are newer or gone. None, if the output was never made."""


def find_stale(evidence: Evidence) -> list[Stale]:
    time_of, history = cache(modified), evidence.history
    header_times = [time_of(file) or sys.maxsize for file in history.files]
    stale = []
    for edge in evidence.graph.needed:
        output = edge.outputs[0]
        made = min(map(time_of, edge.outputs))
        if edge.is_custom:
            # One that never writes its output runs in every build, as Paddle's packing does. One
            # that leaves an unchanged output alone is dated by the log.
            made = (history.made.get(output) or made) if made else evidence.built
        else:
            made = min(made, history.made.get(output, 0))
        if not made:
            stale.append(Stale(edge, ()))
            continue
        newer = [
            file
            for file in edge.inputs
            if time_of(file) > made and not is_mirrored(evidence.relative(file) or "")
        ]
        headers = history.includes.get(output, ())
        newer += [history.files[each] for each in headers if header_times[each] > made]
        if newer:
            stale.append(Stale(edge, tuple(newer)))
    return stale


def changes_for_ninja(evidence: Evidence, stale: list[Stale]) -> Iterator[Change]:
    causes = {file for each in stale for file in each.because}
    paths = sorted(filter(None, map(evidence.relative, causes)))
    for path in paths:
        how = "changed" if modified(evidence.absolute(path)) else "was deleted"
        yield Change(path, how, Level.NINJA)
    if evidence.wheel is None:
        yield Change("the wheel", "has not been built", Level.NINJA)
    elif evidence.configured > evidence.built:
        yield Change("CMake", "has run since the last whole build", Level.NINJA)
    elif evidence.record.ninja_stopped >= evidence.built:
        yield Change("the last build", "did not finish", Level.NINJA)
    elif stale and not paths:
        output = os.path.relpath(stale[0].edge.outputs[0], evidence.folder.path)
        yield Change(f"the build's {output}", "is out of date", Level.NINJA)


def missing_inputs(evidence: Evidence) -> list[str]:
    """The sources that are gone, and that ninja would stop for until CMake has looked again."""
    graph = evidence.graph
    files = (graph.read_by_ninja - graph.makers.keys()) | graph.read_by_cmake
    return sorted(filter(None, (evidence.relative(file) for file in files if not modified(file))))
