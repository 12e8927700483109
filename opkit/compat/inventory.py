"""Which of ATen's functions a Paddle offers, by its headers, and which of them have a test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.columns import table_lines
from opkit.base.files import text_or_nothing
from opkit.base.messages import Message, sentences, translate
from opkit.compat.frameworks import Framework, find_paddle
from opkit.compat.signatures import all_functions, camel_case, function_under_test
from opkit.compat.sources import CppTestFile, call_pattern
from opkit.source.names import NameKind, declared_names

_TENSOR_CLASSES = (("Tensor",), ("TensorBase",))


@dataclass(frozen=True)
class ListedFunction:
    name: str
    forms: tuple[str, ...]
    """What Paddle offers of it, such as `at::sum_out` and `Tensor::sum`. That may be nothing."""
    tests: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Inventory:
    paddle: str
    functions: tuple[ListedFunction, ...]
    has_searched: bool
    """Whether any test files were given to look in."""

    def __repr__(self) -> str:
        headings = Message("function"), Message("offered as"), Message("tested in")
        table = [[translate(heading) for heading in headings]]
        for each in self.functions:
            forms = ", ".join(each.forms) or translate(Message("not offered"))
            tests = ", ".join(Path(test).name for test in each.tests) or "-"
            table.append([each.name, forms, tests])
        if not self.has_searched:
            table = [row[:2] for row in table]
        lines = table_lines(table, gap=2)
        return "\n".join([*lines, "", translate(self._summary())])

    def _summary(self) -> Message:
        offered = [each for each in self.functions if each.forms]
        if self.has_searched:
            summary = Message(
                "{paddle} offers {count} of ATen's functions, and {tested} of them have a test.",
                paddle=self.paddle,
                count=len(offered),
                tested=len([each for each in offered if each.tests]),
            )
        else:
            summary = Message(
                "{paddle} offers {count} of ATen's functions.",
                paddle=self.paddle,
                count=len(offered),
            )
        if lacking := len(self.functions) - len(offered):
            more = Message("It lacks {count} more for which there is a test.", count=lacking)
            return sentences(summary, more)
        return summary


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
            if forms or tests:
                found.append(ListedFunction(name, tuple(forms), tests))
    return Inventory(str(paddle), tuple(found), bool(sources))


def _declared(paddle: Framework) -> tuple[set[str], set[str]]:
    """Return the names of the functions in namespace `at`, and those of Tensor's methods."""
    functions, methods = set(), set()
    for header in [*paddle.aten.glob("ops/*.h"), *paddle.aten.glob("core/Tensor*.h")]:
        for each in declared_names(text_or_nothing(header)):
            if each.kind is not NameKind.FUNCTION or each.is_local:
                continue
            if each.classes in _TENSOR_CLASSES:
                methods.add(each.name)
            elif not each.classes and each.namespaces == ("at",):
                functions.add(each.name)
    return functions, methods


def _tests(source: CppTestFile, function: str) -> bool:
    """Return whether a file tests a function.

    Calling it is not enough, for nearly every file calls at::zeros. A name must say so too.
    """
    subject = function_under_test(source)
    if subject == function:
        return True
    call, word = call_pattern(function), re.compile(rf"{camel_case(function)}(?![a-z])")
    for test in source.blocks:
        suite, _, name = test.name.partition(".")
        # In a file that is named for another function, only the start of a suite's name counts.
        is_named = word.match(suite) if subject else word.search(suite) or word.search(name)
        if is_named and call.search(source.code, *test.span):
            return True
    return False
