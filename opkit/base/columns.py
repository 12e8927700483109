"""Laying out text for a terminal, where a Chinese character takes two columns."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

LINE_WIDTH = 100

_WIDE = "\u2e80-\ua4cf\uff00-\uff60"
_CLOSING = "\u3001\u3002\uff09\uff0c\uff1a\uff1b\u201d"
_OPENING = "\uff08\u201c"
_UNBREAKABLE = re.compile(rf" *[{_OPENING}]*(?:[{_WIDE}]|[^ {_WIDE}]+)[{_CLOSING}]*")
"""A line may end after any Chinese character, unless that would part it from its punctuation."""


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def table_lines(rows: Sequence[Sequence[str]], gap: int) -> list[str]:
    """Return a line for each row, with `gap` spaces between the columns."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    return [(" " * gap).join(map(padded, row, widths)).rstrip() for row in rows]


def paragraph(text: str, first: str = "", indent: str = "") -> str:
    """Return text in lines that fit. The first begins with `first`, and the rest with `indent`."""
    if not re.search(f"[{_WIDE}]", first + text):
        return textwrap.fill(
            text, LINE_WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
        )
    lines = [first]
    for piece in _UNBREAKABLE.findall(text.replace("\n", " ")):
        if width_of(lines[-1] + piece) <= LINE_WIDTH or lines[-1] == first:
            lines[-1] += piece
        else:
            lines.append(indent + piece.lstrip())
    return "\n".join(lines)
