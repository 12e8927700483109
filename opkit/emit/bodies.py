"""Replacing the body of one C++ function, so that the same body can be found again.

A body ends at the brace that pairs with its first. A body whose own brackets do not pair would move
that end, and the next replacement would cut the file in the wrong place. Such a body is therefore
written as comments, with an #error at the line of the fault: the file keeps its shape and the
user's text, and it does not build until the body is mended.
"""

from dataclasses import dataclass

from opkit.emit.brackets import Unbalanced, pair_brackets
from opkit.emit.cpp_source import Span, code_of, find_functions, line_at


@dataclass(frozen=True)
class Slip:
    """Why some C++ would run on into whatever follows it."""

    line: int
    message: str


def find_slip(text: str, *, take_else: bool = False) -> Slip | None:
    try:
        pair_brackets(code_of(text), take_else=take_else)
    except Unbalanced as error:
        return Slip(line_at(text, error.offset), str(error))
    return None


def find_slip_in_body(body: str) -> Slip | None:
    """A body must be sound whichever way its #ifs go, and must not swallow the line after it."""
    if body.rstrip().endswith("\\"):
        return Slip(line_at(body, len(body.rstrip())), "the last line must not end in a backslash")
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


def find_body(text: str, function: str) -> Span | None:
    """Return where the body of `function` is, with its braces. `text` must have no slip."""
    spans = (found.body_span for found in find_functions(text) if found.name == function)
    return next(filter(None, spans), None)


def all_bodies(text: str) -> list[str]:
    return [text[slice(*found.body_span)] for found in find_functions(text) if found.body_span]
