"""Replacing the body of one C++ function, so that the same body can be found again.

A body ends at the brace that pairs with its first. A body whose own brackets do not pair would move
that end, and the next replacement would cut the file in the wrong place. Such a body is therefore
written as comments, with an #error at the line of the fault: the file keeps its shape and the
user's text, and it does not build until the body is mended.
"""

import contextlib
from dataclasses import dataclass

from opkit.base.messages import Message, message_of
from opkit.source.brackets import Unbalanced, has_unpaired_macro, pair_brackets
from opkit.source.cpp import code_of, find_functions, functions_named
from opkit.source.spans import Span, line_at


@dataclass(frozen=True)
class BracketSlip:
    """Why some C++ would run on into whatever follows it."""

    line: int
    message: str


def find_slip(text: str, *, take_else: bool = False) -> BracketSlip | None:
    try:
        pair_brackets(code_of(text), take_else=take_else)
    except Unbalanced as error:
        return BracketSlip(line_at(text, error.offset), message_of(error))
    return None


def find_slip_in_file(text: str) -> BracketSlip | None:
    """Return a slip of a whole file, unless one of its macros may account for it."""
    return None if has_unpaired_macro(code_of(text)) else find_slip(text)


def find_slip_in_body(body: str) -> BracketSlip | None:
    """Return a slip in either branch of an #if, or a backslash that would swallow the next line."""
    if body.rstrip().endswith("\\"):
        last_line = line_at(body, len(body.rstrip()))
        return BracketSlip(last_line, Message("the last line must not end in a backslash"))
    return find_slip(body) or find_slip(body, take_else=True)


def block_of(body: str) -> str:
    """Return the text that stands for `body` in a file, with its braces on lines of their own."""
    lines = body.rstrip().split("\n")
    if slip := find_slip_in_body(body):
        # After a backslash, a comment would run on into the next line.
        lines = [
            f"// {line} //" if line.rstrip().endswith("\\") else f"// {line}" for line in lines
        ]
        lines.insert(slip.line - 1, f'#error "{slip.message}"')
    return "\n".join(["{", *lines, "}"])


def find_bodies(text: str, function: str) -> list[Span]:
    """Return where `function` has a body, with its braces. Those under `#if 0` are left out."""
    code, compiled = code_of(text), set[int]()
    for take_else in (False, True):
        with contextlib.suppress(Unbalanced):
            compiled.update(pair_brackets(code, take_else=take_else))
    spans = (found.body_span for found in functions_named(text, [function]))
    return [span for span in spans if span and span[0] in compiled]


def all_bodies(text: str) -> list[str]:
    return [text[slice(*found.body_span)] for found in find_functions(text) if found.body_span]
