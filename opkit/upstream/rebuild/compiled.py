"""The changes that ninja would act on, found as it finds them: by comparing times."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from opkit.base.messages import Message, template
from opkit.upstream.rebuild.changes import CHANGED, DELETED, Change, Level, make_change
from opkit.upstream.rebuild.folder import modified
from opkit.upstream.rebuild.graph import Edge
from opkit.upstream.rebuild.sources import is_mirrored
from opkit.upstream.rebuild.state import BuildState


@dataclass(frozen=True)
class StaleEdge:
    """A command that ninja would run."""

    edge: Edge
    because: tuple[str, ...]
    """The inputs that are newer or gone. There are none if the output was never made."""


def find_stale(state: BuildState) -> list[StaleEdge]:
    time_of, logs = cache(modified), state.logs
    header_times = [time_of(file) or sys.maxsize for file in logs.files]
    stale = []
    for edge in state.graph.needed:
        output = edge.outputs[0]
        made = min(map(time_of, edge.outputs))
        if edge.is_custom:
            # A custom command that never writes its output runs in every build, as Paddle's
            # packing does. One that leaves an unchanged output alone is dated by the log.
            made = (logs.made.get(output) or made) if made else state.built
        else:
            made = min(made, logs.made.get(output, 0))
        if not made:
            stale.append(StaleEdge(edge, ()))
            continue
        newer = [
            file
            for file in edge.inputs
            if time_of(file) > made and not is_mirrored(state.relative(file) or "")
        ]
        headers = logs.includes.get(output, ())
        newer += [logs.files[each] for each in headers if header_times[each] > made]
        if newer:
            stale.append(StaleEdge(edge, tuple(newer)))
    return stale


def changes_for_ninja(state: BuildState, stale: list[StaleEdge]) -> Iterator[Change]:
    causes = {file for each in stale for file in each.because}
    paths = sorted(filter(None, map(state.relative, causes)))
    for path in paths:
        exists = modified(state.absolute(path))
        yield make_change(path, CHANGED if exists else DELETED, Level.NINJA)
    if state.wheel is None:
        sentence = template("{subject} has not been built")
        yield make_change(Message("the wheel"), sentence, Level.NINJA)
    elif state.configured > state.built:
        sentence = template("{subject} has run since the last whole build")
        yield make_change("CMake", sentence, Level.NINJA)
    elif state.record.ninja_stopped >= state.built:
        sentence = template("{subject} did not finish")
        yield make_change(Message("the last build"), sentence, Level.NINJA)
    elif stale and not paths:
        output = os.path.relpath(stale[0].edge.outputs[0], state.folder.path)
        subject = Message("the build's {output}", output=output)
        yield make_change(subject, template("{subject} is out of date"), Level.NINJA)


def missing_inputs(state: BuildState) -> list[str]:
    """Return the sources that are gone, for which ninja would stop until CMake has run again."""
    graph = state.graph
    files = (graph.read_by_ninja - graph.makers.keys()) | graph.read_by_cmake
    return sorted(filter(None, (state.relative(file) for file in files if not modified(file))))
