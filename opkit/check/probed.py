"""A copy of an op's sources with probes in it, and what those have recorded."""

import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.source.probes import Probe, with_probes
from opkit.spec.original import edited_lines
from opkit.spec.sources import OpSources

COMPILED, REACHED = 1, 2
"""The bits of a probe's byte, as in native/include/opkit/probes.h."""


@dataclass(frozen=True)
class EditedLine:
    """A line of a statement that is new or changed since the op was adopted."""

    file: str
    line: int
    is_compiled: bool
    """A template that nothing instantiates is not, nor is code for another device."""
    is_reached: bool


class ProbedSources:
    def __init__(self, sources: OpSources, stack: ExitStack) -> None:
        self._plain = sources
        self.probes: list[tuple[str, Probe]] = []
        """Each probe with its file, in the order of their bytes in `marks`."""
        files = {}
        for name, text in sources.texts.items():
            probed, found = with_probes(text, len(self.probes))
            files[name] = probed.encode()
            self.probes += [(name, probe) for probe in found]
        self.sources = replace(sources, files=files)
        self.marks = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "probes"
        self.marks.write_bytes(bytes(len(self.probes) + 1))  # An empty file cannot be mapped.

    def edited_lines(self) -> list[EditedLine]:
        """Return the edited lines that can run. One is reached once all its statements are."""
        edited, marks = edited_lines(self._plain), self.marks.read_bytes()
        over: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
        for (file, probe), mark in zip(self.probes, marks, strict=False):
            if probe.outcome is None:
                for line in edited.get(file, set()) & {*range(probe.line, probe.last_line + 1)}:
                    over[file, line].append((probe.line, mark))
        found = []
        for (file, line), statements in sorted(over.items()):
            # A statement may hold others, in a lambda. The line belongs to the innermost.
            start = max(first for first, _ in statements)
            own = [mark for first, mark in statements if first == start]
            is_reached = any(own) and all(mark & REACHED for mark in own if mark)
            if self._plain.locate(file, line).code.partition("//")[0]:
                found.append(EditedLine(file, line, any(own), is_reached))
        return found
