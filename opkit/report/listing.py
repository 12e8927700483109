"""An op's source as the report shows it, with what was never run and what draws a warning."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from opkit.base.messages import Message, joined, sentences
from opkit.check.results import LineRemark, SourceCoverage

_WHOLE_FILE = 200
"""Of a longer file, only the lines around a remark are shown."""
_CONTEXT = 3


@dataclass(frozen=True)
class ListedLine:
    number: int
    code: str
    colour: Literal["fail", "skip"] | None
    remarks: str
    follows_gap: bool


@dataclass(frozen=True)
class Listing:
    file: str
    lines: list[ListedLine]
    remark_count: int


def position_of(remark: LineRemark) -> tuple[str, int]:
    return remark.file, remark.line


def share_reached(coverage: SourceCoverage) -> str:
    if not coverage.lines:
        return coverage.why_not or Message("The op has no lines of its own to measure.")
    share = Message(
        "{reached} of {lines} lines of C++ ({percent}%), and {taken} of {branches} branches.",
        reached=coverage.lines_reached,
        lines=coverage.lines,
        percent=100 * coverage.lines_reached // coverage.lines,
        taken=coverage.branches_taken,
        branches=coverage.branches,
    )
    return sentences(share, coverage.why_not)


def listings_of(coverage: SourceCoverage) -> list[Listing]:
    return [_listing(file, text, coverage) for file, text in coverage.texts.items()]


def _listing(file: str, text: str, coverage: SourceCoverage) -> Listing:
    remarks = defaultdict(list)
    for each in (
        *coverage.unreached,
        *coverage.untaken,
        *coverage.warnings,
        *coverage.unreached_edits,
    ):
        if each.file == file:
            remarks[each.line].append(each.text)
    unreached = {
        each.line for each in (*coverage.unreached, *coverage.unreached_edits) if each.file == file
    }
    codes = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    shown = set(range(1, len(codes) + 1))
    if len(codes) > _WHOLE_FILE:
        shown &= {line + step for line in remarks for step in range(-_CONTEXT, _CONTEXT + 1)}
    lines = []
    for number in sorted(shown):
        colour: Literal["fail", "skip"] | None = None
        if number in remarks:
            colour = "fail" if number in unreached else "skip"
        said = joined("; ", remarks.get(number, []))
        follows_gap = number > 1 and number - 1 not in shown
        lines.append(ListedLine(number, codes[number - 1], colour, said, follows_gap))
    return Listing(file, lines, len(remarks))
