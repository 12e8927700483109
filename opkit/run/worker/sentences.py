"""Reading the sentences that the kit's C++ makes with `Sentence`, in native/faults.h.

One is written as START template SEPARATOR name SEPARATOR value ... END. A value may hold further
sentences, and plain text may stand around them.
"""

import re
from collections.abc import Iterator

from opkit.base.messages import Message, joined

_START, _SEPARATOR, _END = "\x02", "\x1f", "\x03"
_TOKEN = re.compile(f"[{_START}{_SEPARATOR}{_END}]|[^{_START}{_SEPARATOR}{_END}]+")


def read_sentences(text: str) -> str:
    """Return the text as a message that can be translated. Plain text comes back as it is."""
    if _START not in text:
        return text
    try:
        return _fields(iter(_TOKEN.findall(text)))[0]
    except (ValueError, LookupError):
        return text  # The op's own error may hold any characters.


def _fields(tokens: Iterator[str]) -> list[Message]:
    """Read up to the end of the sentence that has begun, and return what its separators divide."""
    fields: list[list[str]] = [[]]
    for token in tokens:
        if token == _END:
            break
        if token == _SEPARATOR:
            fields.append([])
        elif token == _START:
            template, *rest = _fields(tokens)
            values = dict(zip(map(str, rest[::2]), rest[1::2], strict=True))
            fields[-1].append(Message(str(template), **values))
        else:
            fields[-1].append(token)
    return [joined("", parts) for parts in fields]
