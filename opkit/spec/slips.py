"""What an input method, a web page or a chat leaves in op.yaml, and YAML then misreads."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from opkit.base.messages import Message

_PROSE = re.compile(
    r"""(?:^|(?<=\s))#.*|(?<![\w\\])(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*')"""
    r"|^(?P<indent> *)(?:- *)*(?:summary|summary_cn|reason) *: .*(?:\n(?P=indent) .*)*"
    r"|\b(?:summary|summary_cn|reason) *: .*",
    re.MULTILINE,
)
"""Comments, quoted text and sentences, in which any character is allowed."""
_LOOKALIKES = {
    "\N{IDEOGRAPHIC COMMA}": ",",
    "\N{IDEOGRAPHIC FULL STOP}": ".",
    "\N{LEFT BLACK LENTICULAR BRACKET}": "[",
    "\N{RIGHT BLACK LENTICULAR BRACKET}": "]",
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT DOUBLE ANGLE BRACKET}": ">",
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{MINUS SIGN}": "-",
    "\N{RIGHTWARDS ARROW}": "->",
    "\N{FULLWIDTH COLON}": ": ",
}
_PATTERNS = (
    (r"^(?:```|~~~).*", "", Message("this is a fence from Markdown. Remove the line")),
    (r"^ *\t\s*", "  ", Message("this line is indented with a tab. Use spaces")),
    (
        r"(?<=^)([ -]*\w+ *:)(?=[^\s:])",
        r"\1 ",
        Message("there is no space after the colon. Add one"),
    ),
)
"""Slips of a whole line: the pattern, its replacement, and what the user is told."""


@dataclass(frozen=True)
class YamlSlip:
    line: int
    message: str


def find_slips(text: str) -> tuple[list[YamlSlip], str]:
    """Return the first slip in each line, and the text as it would be without any."""
    slips, lines = [], []
    codes = _PROSE.sub(lambda match: re.sub(".", " ", match[0]), text).split("\n")
    for number, (line, code) in enumerate(zip(text.split("\n"), codes, strict=True), start=1):
        found = list(_lookalikes(code))
        messages = [_describe(line[at], plain) for at, plain in found]
        for at, plain in reversed(found):
            line = line[:at] + plain + line[at + 1 :]
        for pattern, replacement, message in _PATTERNS:
            line, count = re.subn(pattern, replacement, line)
            if count:
                messages.append(message)
        if messages:
            slips.append(YamlSlip(number, messages[0]))
        lines.append(line)
    return slips, "\n".join(lines)


def refuse_lookalikes(text: str) -> None:
    """Raise `ValueError` if a value of one line has a character that only looks like ASCII."""
    for at, plain in _lookalikes(_PROSE.sub(lambda match: " " * len(match[0]), text)):
        raise ValueError(_describe(text[at], plain))


def _lookalikes(code: str) -> Iterator[tuple[int, str]]:
    """Yield the index of each character that is not what it seems, with the ASCII for it."""
    for at, character in enumerate(code):
        is_invisible = unicodedata.category(character) == "Cf"
        plain = _LOOKALIKES.get(character, unicodedata.normalize("NFKC", character))
        if not character.isascii() and (is_invisible or plain.isascii()):
            yield at, "" if is_invisible else plain


def _describe(character: str, plain: str) -> Message:
    named = f"{character!r} (U+{ord(character):04X} {unicodedata.name(character, '').lower()})"
    if not plain:
        return Message(
            "{character} cannot be seen, and is in the way. Retype the line", character=named
        )
    return Message(
        "{character} is not ASCII. Type {plain!r} in its place, in English mode",
        character=named,
        plain=plain,
    )
