"""Finding the calls of a function or a method in C++, and how many arguments each has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from opkit.source.brackets import end_of_block
from opkit.source.cpp import (
    code_of,
    split_arguments,
    without_cuda_syntax,
    without_template_arguments,
)
from opkit.source.overloads import overloads_in
from opkit.source.spans import line_at


@dataclass(frozen=True)
class Call:
    line: int
    count: int


def calls_of(text: str, owner: str, function: str) -> list[Call]:
    """Return the calls of a function, or of a method on an object whose class is written out.

    `owner` is the method's class, or else the function's name again. An object whose class is a
    template's parameter cannot be told from any other.
    """
    code = without_template_arguments(without_cuda_syntax(code_of(text)))
    declared = {each.parameters_span[0] for each in overloads_in(text, owner)}
    return [
        Call(line_at(text, opening), len(spans))
        for opening in sorted(set(_openings(code, owner, function)) - declared)
        if (spans := split_arguments(code, opening)) is not None
    ]


def calls_matching(text: str, callee: str) -> list[Call]:
    """Return the calls whose callee matches a pattern."""
    code = code_of(text)
    return [
        Call(line_at(text, match.start()), len(spans))
        for match in re.finditer(rf"(?:{callee})\s*\(", code)
        if (spans := split_arguments(code, match.end() - 1)) is not None
    ]


def _openings(code: str, owner: str, function: str) -> Iterator[int]:
    """Yield the offset of the parenthesis that opens the arguments of each call."""
    if function == owner:  # It is a plain function, or a constructor.
        yield from (m.end() - 1 for m in re.finditer(rf"\b{owner}\b\s*(?:\w+\s*)?\(", code))
        return
    if function == "operator()":
        member, on_temporary = "", r"(?:\(\)|\{\})\s*"
    else:
        member, on_temporary = rf"(?:\.|->|::)\s*{re.escape(function)}\s*", r"(?:\(\)|\{\})?\s*"
    yield from (m.end() - 1 for m in re.finditer(rf"\b{owner}\b\s*{on_temporary}{member}\(", code))
    # A variable is called within the block that declares it.
    for variable in re.finditer(rf"\b{owner}\b[\s&*]+(\w+)\s*[;(=]", code):
        end = end_of_block("{" + code[variable.end() :], 0) or len(code)
        use = re.compile(rf"\b{variable[1]}\s*{member}\(")
        yield from (m.end() - 1 for m in use.finditer(code, variable.end(), variable.end() + end))
