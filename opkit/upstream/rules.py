"""Rules that upstream enforces by scripts which need its CI, or which an older checkout lacks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from opkit.base.messages import Message
from opkit.source.cpp import code_of
from opkit.source.spans import line_at
from opkit.upstream.checkout import KERNELS, find_entries
from opkit.upstream.style import has_licence
from opkit.upstream.tools import LINTED_CPP_SUFFIXES

_SHORTEST_MESSAGE = 21
_A_SIZE = r"(?:\.|->)(?:numel\(\)|(?:dims|shape|strides)(?:\(\))?\[[^;\]]*\])"
_NARROW = re.compile(rf"\bint(?:32_t)?\s+\w+\s*(?:=\s*|\()[\w.\[\]()*>-]+{_A_SIZE}\)?\s*[;,]")
_WIDE_INDEX = re.compile(r"\b(?:int64_t|size_t|IndexType)\s+\w+\s*=([^;]*);")
_THREAD = r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\.[xyz]\b"


@dataclass(frozen=True)
class Complaint:
    line: int
    message: str


def text_rules(path: str, text: str) -> Iterator[Complaint]:
    for match in re.finditer(r"[ \t\r]+$", text, re.MULTILINE):
        yield Complaint(line_at(text, match.start()), Message("the line ends in a blank or a CR"))
    if not text.endswith("\n") or text.endswith("\n\n"):
        yield Complaint(0, Message("the file does not end in one newline"))
    if path.endswith((*LINTED_CPP_SUFFIXES, ".py")):
        for match in re.finditer(r"\t+", text):
            yield Complaint(
                line_at(text, match.start()), Message("there is a tab. Use spaces, or \\t")
            )
        if not has_licence(text):
            yield Complaint(0, Message("there is no licence header"))


def yaml_order(path: str, text: str) -> Iterator[Complaint]:
    starts = [span[0] for _, _, span in find_entries(text)]
    heads = [(text[start : text.index("\n", start)], start) for start in starts]
    for (above, _), (head, start) in pairwise(heads):
        if head < above:
            yield Complaint(
                line_at(text, start), Message("this entry sorts before the one above it")
            )


def narrow_indices(path: str, text: str) -> Iterator[Complaint]:
    if not path.startswith(f"{KERNELS}/"):
        return
    code = code_of(text)
    for match in _NARROW.finditer(code):
        yield Complaint(
            line_at(code, match.start()), Message("a size may pass 2^31. Hold it in an int64_t")
        )
    for match in _WIDE_INDEX.finditer(code):
        # Arithmetic inside a subscript or a call does not count, and `->` is no minus.
        value = re.sub(r"\[[^\]]*\]|\w\([^()]*\)|->", " ", match[1])
        if re.search(_THREAD, value) and re.search(r"[-+*]", value) and "static_cast" not in value:
            message = Message(
                "this is computed in 32 bits, then widened. Begin with static_cast<int64_t>"
            )
            yield Complaint(line_at(code, match.start()), message)


def error_messages(path: str, text: str) -> Iterator[Complaint]:
    code = code_of(text)
    checks = r"(?<!define )\bPADDLE_(?:THROW|ENFORCE(?:_(?:EQ|NE|GT|GE|LT|LE|NOT_NULL))?)\s*\("
    for match in re.finditer(checks, code):
        line, call = line_at(code, match.start()), code[match.start() :].partition(";")[0]
        message = re.search(r'errors::\w+\(\s*((?:"[^"]*"\s*)*)', call)
        if re.match(r"PADDLE_ENFORCE\s*\(", call):
            # A GPU thread has no other way to stop.
            if not _is_device_code(text, match.start()):
                yield Complaint(
                    line, Message("use PADDLE_ENFORCE_EQ or its like, not bare PADDLE_ENFORCE")
                )
        elif message is None:
            yield Complaint(
                line, Message("give the error a type, as with common::errors::InvalidArgument")
            )
        elif sum(map(len, re.findall(r'"([^"]*)"', message[1]))) < _SHORTEST_MESSAGE:
            yield Complaint(
                line, Message("say what is wrong in a literal of more than 20 characters")
            )


def _is_device_code(text: str, at: int) -> bool:
    definition = text[text.rfind("\n}", 0, at) + 1 : at]
    return bool(re.search(r"__(?:global|device)__|\b(?:HOST)?DEVICE\b", definition))
