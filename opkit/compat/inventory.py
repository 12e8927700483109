"""Which of ATen's functions a Paddle offers, by its headers, and which of them have a test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.compat.frameworks import Framework, find_paddle
from opkit.compat.signatures import all_functions, camel_case, function_under_test
from opkit.compat.sources import CppTestFile, call_pattern, closing_brace
from opkit.source.cpp import code_of

_TENSOR_CLASS = re.compile(r"\bclass\s+(?:\w+\s+)?Tensor(?:Base)?\b[^;{]*\{")
# A type and then a name: neither a call, nor a method defined outside its class.
_DECLARED = re.compile(r"(?:\b(?!return\b|else\b)\w+\s|[\w>]\s?[&*]|>\s)\s*(\w+)\s*\(")


@dataclass(frozen=True)
class Function:
    name: str
    forms: tuple[str, ...]
    """Such as `at::sum_out` and `Tensor::sum`. Paddle offers none of one that only has a test."""
    tests: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Inventory:
    paddle: str
    functions: tuple[Function, ...]
    has_searched: bool

    def __repr__(self) -> str:
        offered = [each for each in self.functions if each.forms]
        rows = [("function", "offered as", "tested in" * self.has_searched)]
        for each in self.functions:
            tests = ", ".join(Path(test).name for test in each.tests) or "-" * self.has_searched
            rows.append((each.name, ", ".join(each.forms) or "not offered", tests))
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        summary = f"{self.paddle} offers {len(offered)} of ATen's functions"
        if self.has_searched:
            summary += f", and {sum(bool(each.tests) for each in offered)} of them have a test"
        if lacking := len(self.functions) - len(offered):
            summary += f". It lacks {lacking} more for which there is a test"
        lines = (f"{a:<{first}}  {b:<{second}}  {c}".rstrip() for a, b, c in rows)
        return "\n".join([*lines, "", f"{summary}."])


def take_inventory(sources: Sequence[CppTestFile]) -> Inventory:
    paddle = find_paddle()
    functions, methods = _declared(paddle)
    named = set(map(function_under_test, sources))
    found = []
    for name in sorted(all_functions()):
        spellings = (name, f"{name}_", f"{name}_out")
        forms = [f"at::{each}" for each in spellings if each in functions]
        forms += [f"Tensor::{each}" for each in spellings if each in methods]
        if forms or name in named:
            tests = tuple(source.title for source in sources if _tests(source, name))
            found += [Function(name, tuple(forms), tests)] * bool(forms or tests)
    return Inventory(str(paddle), tuple(found), bool(sources))


def _declared(paddle: Framework) -> tuple[set[str], set[str]]:
    functions, methods = set(), set()
    for header in [*paddle.aten.glob("ops/*.h"), *paddle.aten.glob("core/Tensor*.h")]:
        code = code_of(header.read_text(errors="replace"))
        for match in re.finditer(r"\bnamespace\s+at\s*\{", code):
            functions |= set(_DECLARED.findall(_outer_level(code, match.end() - 1)))
        for match in _TENSOR_CLASS.finditer(code):
            methods |= set(_DECLARED.findall(_outer_level(code, match.end() - 1)))
    return functions, methods


def _outer_level(code: str, opening: int) -> str:
    """What lies between this brace and its mate, less all that is in further braces."""
    inside, count = code[opening + 1 : closing_brace(code, opening)], 1
    while count:
        inside, count = re.subn(r"\{[^{}]*\}", ";", inside)
    return inside


def _tests(source: CppTestFile, function: str) -> bool:
    """Calling it is not enough, for nearly every file calls at::zeros. A name must say so too."""
    call = call_pattern(function)
    if (own := function_under_test(source)) == function:
        return True
    word = re.compile(rf"{camel_case(function)}(?![a-z])")
    find = word.match if own else word.search
    return any(
        (find(suite) or (find(name) and not own)) and call.search(source.code, *block.span)
        for block in source.blocks
        for suite, _, name in [block.name.partition(".")]
    )
