"""Places in a text, and edits that leave the rest of it as it is."""

import difflib
from collections.abc import Iterable, Sequence
from typing import AnyStr

Span = tuple[int, int]
"""The offset of a piece's first character, and the offset just after its last."""

Edit = tuple[Span, str]
"""A piece of a text, and what is to stand in its place."""


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Return the text with these edits made. Their spans must not overlap."""
    for (start, end), replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def line_at(text: str, offset: int) -> int:
    """Return the number of the line that holds this offset, counted from 1."""
    return text.count("\n", 0, offset) + 1


def blanked(text: str) -> str:
    """Return spaces in place of a text, so that all after it keeps its offset and its line."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_line(text: str, span: Span) -> str:
    """Return the text without the whole lines that a span touches."""
    return text[: text.rfind("\n", 0, span[0]) + 1] + text[span[1] :].partition("\n")[2]


def changed_lines(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> set[int]:
    """Return the numbers, from 1, of the new lines that are not among the old."""
    steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return {i + 1 for kind, _, _, start, end in steps if kind != "equal" for i in range(start, end)}
