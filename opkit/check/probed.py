"""A copy of an op's sources with probes in it, and what those have recorded."""

import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.source.probes import LineProbe, with_probes
from opkit.source.reach import reached_blocks
from opkit.spec.folder import INFER_META
from opkit.spec.op_spec import OpSpec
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
        self.probes: list[tuple[str, LineProbe]] = []
        """Each probe with its file, in the order of their bytes in `marks`."""
        files = {}
        for name, text in sources.texts.items():
            probed, found = with_probes(text, len(self.probes))
            files[name] = probed.encode()
            self.probes += [(name, probe) for probe in found]
        self.sources = replace(sources, files=files)
        self.marks = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "probes"
        self.marks.write_bytes(bytes(len(self.probes) + 1))  # An empty file cannot be mapped.

    def own_lines(self, spec: OpSpec) -> dict[str, set[int]]:
        """Return the lines of each file that are the op's. An adopted file has other ops' too."""
        texts = self._plain.texts
        own = {name: set(range(1, text.count("\n") + 2)) for name, text in texts.items()}
        if self._plain.is_adopted or spec.is_custom:
            own = {name: lines if name == INFER_META else set() for name, lines in own.items()}
            for block in reached_blocks(texts, spec.kernel_entries):
                own[block.file] |= set(range(block.line, block.last_line + 1))
        return own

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
