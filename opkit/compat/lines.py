"""The lines that a test writes, and the fields in which two of them differ.

A line is `Label ndim numel sizes... values...` by convention only: each file has its own writer.
"""

import enum
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from opkit.base.messages import Message, joined, template

_WITHHELD = "\0opkit-what\0"
"""native/file_manager.cc writes this in place of an exception's text."""

_THROWN = re.compile(r"(?:\w+_)?exception:?")
# A text that was kept in a string and written after its handler has no known end.
_QUOTED = re.compile(rf"(?<!\S)((?:\w+_)?exception):(?! *{_WITHHELD}).*")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_NUMBER = re.compile(r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|nan|inf)")
_DTYPE = re.compile(r"Bool|Byte|Char|Short|Int|Long|Half|BFloat16|(?:Complex)?(?:Float|Double)")
_LONGEST_FIELD = 60
_FIELDS_IN_EXCERPT = 12
_MOST_FIELDS_BEFORE_TENSOR = 2
_MOST_DIGITS_IN_COUNT = 18


@dataclass(frozen=True)
class OutputLine:
    label: str
    fields: tuple[str, ...]
    text: str
    """The whole line, with its spacing."""
    is_labelled: bool
    """Whether the label was written. If it was not, it is the test's."""
    quotes_exception: bool
    """Whether the line holds an exception's text, which may run on over the next lines."""

    def excerpt(self, around: int = 0) -> str:
        """Return a few fields, among them the one with the index `around`."""
        start = 0 if around < _FIELDS_IN_EXCERPT else around - _FIELDS_IN_EXCERPT // 2
        end = start + _FIELDS_IN_EXCERPT
        shown = [shortened(field) for field in self.fields[start:end]]
        if start:
            shown.insert(0, "...")
        if end < len(self.fields):
            shown.append(Message("... ({count} more)", count=len(self.fields) - end))
        return joined(" ", shown)


class _Role(enum.Enum):
    """What a field says of a tensor. Each value is the template that names such a field."""

    DTYPE = template("field {number} (dtype)")
    NDIM = template("field {number} (ndim)")
    NUMEL = template("field {number} (numel)")
    SIZE = template("field {number} (size {position})")
    VALUE = template("field {number} (value {position})")


_Meaning = tuple[_Role, int]
"""A field's role and, for a size or a value, which one it is."""


def is_thrown(field: str) -> bool:
    """Return whether this is the word that a test writes for an exception that it caught."""
    return bool(_THROWN.fullmatch(field))


def shortened(field: str) -> str:
    half = _LONGEST_FIELD // 2
    return field if len(field) <= _LONGEST_FIELD else f"{field[:half]}...{field[-half:]}"


def printable(text: str) -> str:
    """Return the text with escapes for its control characters, which XML and terminals refuse."""
    if not _CONTROL.search(text):
        return text  # A message stays one, and can be translated.
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def parse_lines(text: str, default_label: str) -> list[OutputLine]:
    """Return the lines that are not blank, without the text of any exception."""
    lines = []
    for written in text.split("\n"):
        kept, quotes = _QUOTED.subn(r"\1", written) if "exception:" in written else (written, 0)
        kept = printable(kept.replace(_WITHHELD, " "))
        if words := kept.split():
            is_labelled = not (_NUMBER.fullmatch(words[0]) or is_thrown(words[0]))
            label = words.pop(0) if is_labelled else default_label
            lines.append(OutputLine(label, tuple(words), kept, is_labelled, bool(quotes)))
    return lines


def differing_fields(left: OutputLine, right: OutputLine) -> list[int]:
    """Return the indices at which two lines differ. Any two exceptions count as the same."""
    pairs = enumerate(zip_longest(left.fields, right.fields, fillvalue=""))
    return [i for i, (a, b) in pairs if a != b and not (is_thrown(a) and is_thrown(b))]


def name_field(line: OutputLine, index: int) -> Message:
    """Return a field's number, from 1 after the label, with its meaning if that can be told."""
    if meaning := _meaning_at(line.fields, index):
        role, position = meaning
        return Message(role.value, number=index + 1, position=position)
    return Message("field {number}", number=index + 1)


def _meaning_at(fields: Sequence[str], index: int) -> _Meaning | None:
    if index >= len(fields):
        return None
    # A test may write a flag or a count of its own before its tensors.
    for skipped in range(_MOST_FIELDS_BEFORE_TENSOR + 1):
        if meanings := _read_as_tensors(fields[skipped:]):
            if skipped <= index:
                return meanings[index - skipped]
            break
    return (_Role.DTYPE, 0) if _DTYPE.fullmatch(fields[index]) else None


def _read_as_tensors(fields: Sequence[str]) -> list[_Meaning] | None:
    """Return the meaning of each field, or None unless they are exactly one tensor or several.

    A tensor is `[dtype] ndim numel [sizes...] [values...]`. The fields after `numel` are taken for
    sizes if their product is `numel`. But if exactly `numel` fields are left, as in `1 1 1`, they
    are taken for values, unless the line has a dtype: a writer of dtypes writes sizes too.
    """
    meanings: list[_Meaning] = []
    has_dtype = False
    while len(meanings) < len(fields):
        if _DTYPE.fullmatch(fields[len(meanings)]):
            meanings.append((_Role.DTYPE, 0))
            has_dtype = True
        head = fields[len(meanings) : len(meanings) + 2]
        if len(head) < 2 or not all(map(_is_count, head)):
            return None
        ndim, numel = map(int, head)
        meanings += [(_Role.NDIM, 0), (_Role.NUMEL, 0)]
        sizes, left = fields[len(meanings) : len(meanings) + ndim], len(fields) - len(meanings)
        has_sizes = all(map(_is_count, sizes)) and math.prod(map(int, sizes)) == numel
        if has_sizes and left >= ndim and (left != numel or not ndim or has_dtype):
            meanings += [(_Role.SIZE, axis) for axis in range(ndim)]
        elif left != numel:
            return None
        # The values of a random result are not written.
        if len(meanings) < len(fields) and not _DTYPE.fullmatch(fields[len(meanings)]):
            meanings += [(_Role.VALUE, i) for i in range(min(numel, len(fields)))]
    return meanings if len(meanings) == len(fields) else None


def _is_count(field: str) -> bool:
    return field.isascii() and field.isdigit() and len(field) <= _MOST_DIGITS_IN_COUNT
