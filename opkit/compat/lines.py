"""The lines that a test writes, and the first field at which two of them part.

A line is `Label ndim numel sizes... values...` by convention only: each file has its own writer.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

_WITHHELD = "\0opkit-what\0"
"""native/file_manager.cc writes this in place of an exception's text."""

_THROWN = re.compile(r"(?:\w+_)?exception:?")
# A text that was kept in a string and written after its handler has no known end.
_QUOTED = re.compile(rf"(?<!\S)((?:\w+_)?exception):(?! *{_WITHHELD}).*")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_NUMBER = re.compile(r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|nan|inf)")
_DTYPE = re.compile(r"Bool|Byte|Char|Short|Int|Long|Half|BFloat16|(?:Complex)?(?:Float|Double)")
_LONGEST_FIELD = 60


@dataclass(frozen=True)
class OutputLine:
    label: str
    fields: tuple[str, ...]
    text: str
    """With its spacing."""
    is_labelled: bool
    quotes_exception: bool
    """Then the text that it quotes may run on over the next lines."""

    def excerpt(self, around: int = 0, width: int = 12) -> str:
        start = 0 if around < width else around - width // 2
        shown = [shortened(field) for field in self.fields[start : start + width]]
        rest = len(self.fields) - start - len(shown)
        return " ".join(["..."] * bool(start) + shown + [f"... ({rest} more)"] * bool(rest))


def is_thrown(field: str) -> bool:
    return bool(_THROWN.fullmatch(field))


def shortened(field: str) -> str:
    half = _LONGEST_FIELD // 2
    return field if len(field) <= _LONGEST_FIELD else f"{field[:half]}...{field[-half:]}"


def printable(text: str) -> str:
    """Neither a terminal nor XML can be given whatever a test writes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def parse_lines(text: str, default_label: str) -> list[OutputLine]:
    lines = []
    for written in text.split("\n"):
        kept, quotes = _QUOTED.subn(r"\1", written) if "exception:" in written else (written, 0)
        kept = printable(kept.replace(_WITHHELD, " "))
        if words := kept.split():
            is_labelled = not (_NUMBER.fullmatch(words[0]) or is_thrown(words[0]))
            label = words.pop(0) if is_labelled else default_label
            lines.append(OutputLine(label, tuple(words), kept, is_labelled, bool(quotes)))
    return lines


def differing(left: OutputLine, right: OutputLine) -> list[int]:
    """Which kind of exception was caught is as little compared as its text."""
    pairs = enumerate(zip_longest(left.fields, right.fields, fillvalue=""))
    return [i for i, (a, b) in pairs if a != b and not (is_thrown(a) and is_thrown(b))]


def name_field(line: OutputLine, index: int) -> str:
    """Counted from 1 after the label, with its meaning where the line follows the convention."""
    for skipped in range(3):
        if names := _meanings(line.fields[skipped:]):
            if skipped <= index < len(line.fields):
                return f"field {index + 1} ({names[index - skipped]})"
            break
    is_dtype = index < len(line.fields) and _DTYPE.fullmatch(line.fields[index])
    return f"field {index + 1}" + " (dtype)" * bool(is_dtype)


def _meanings(fields: Sequence[str]) -> list[str] | None:
    """If these fields are exactly one tensor or several."""
    names: list[str] = []
    while len(names) < len(fields):
        if _DTYPE.fullmatch(fields[len(names)]):
            names.append("dtype")
        head = fields[len(names) : len(names) + 2]
        if len(head) < 2 or not all(map(_is_count, head)):
            return None
        ndim, numel = map(int, head)
        names += ["ndim", "numel"]
        sizes, left = fields[len(names) : len(names) + ndim], len(fields) - len(names)
        has_sizes = all(map(_is_count, sizes)) and math.prod(map(int, sizes)) == numel
        if has_sizes and left >= ndim and (left != numel or not ndim or "dtype" in names):
            names += [f"size {axis}" for axis in range(ndim)]
        elif left != numel:
            return None
        # The values of a random result are not written.
        if len(names) < len(fields) and not _DTYPE.fullmatch(fields[len(names)]):
            names += [f"value {i}" for i in range(min(numel, len(fields)))]
    return names if len(names) == len(fields) else None


def _is_count(field: str) -> bool:
    return field.isascii() and field.isdigit() and len(field) < 19
