"""The parameter lists that a name has in a file: a function's, or those of a class's methods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from opkit.source.cpp import (
    Definition,
    Function,
    code_of,
    find_definitions,
    find_functions,
    without_cuda_syntax,
    without_template_arguments,
)
from opkit.source.spans import Span, blanked, line_at


@dataclass(frozen=True)
class Overload:
    """One declaration or definition of a function."""

    function: str
    """Its name, such as `operator()`."""
    types: tuple[str, ...]
    """Those of its parameters, spelt so that the same function on two devices has the same."""
    required: int
    """How many of the parameters have no default."""
    line: int
    parameters_span: Span
    body_span: Span | None

    @property
    def count(self) -> int:
        return len(self.types)

    def accepts(self, count: int) -> bool:
        return self.required <= count <= self.count

    def can_stand_for(self, other: "Overload") -> bool:
        """Return whether the other's callers can call this. No pointer or vector converts."""
        pairs = zip(self.types, other.types, strict=False)
        types_fit = all(own == theirs for own, theirs in pairs if re.search(r"\*|vector<", theirs))
        return self.function == other.function and self.accepts(other.count) and types_fit


def overloads_in(text: str, name: str) -> list[Overload]:
    if name not in text:
        return []
    return [
        overload
        for definition in find_definitions(text)
        if definition.name == name
        for overload in _overloads_of(definition, text)
    ]


def _overloads_of(definition: Definition, text: str) -> Iterator[Overload]:
    start, end = definition.span
    code = without_cuda_syntax(code_of(text[start:end]))
    head = without_template_arguments(code).partition("{")[0]
    if re.search(r"\b(?:class|struct)\b", head) and "(" not in head:
        # Without the class around them, its methods are read as functions.
        members = blanked(code[: len(head) + 1]) + code[len(head) + 1 : code.rfind("}")]
        code = re.sub(r"\b(?:public|protected|private):", lambda label: blanked(label[0]), members)
    for function in find_functions(code):
        opening, closing = function.parameters_span
        body = function.body_span
        yield Overload(
            _name_before(code, opening),
            tuple(canonical_type(each.type) for each in function.parameters),
            _required(function),
            line_at(text, start + opening),
            (start + opening, start + closing),
            (start + body[0], start + body[1]) if body else None,
        )


def _name_before(code: str, opening: int) -> str:
    head = without_template_arguments(code[max(0, opening - 300) : opening])
    found = re.search(r"(operator\W+?|\w+)\s*\Z", head)
    return found[1] if found else ""


def _required(function: Function) -> int:
    return len([each for each in function.parameter_texts if "=" not in each])


def canonical_type(cpp: str) -> str:
    if "Context" in cpp:
        return "Context"
    bare = re.sub(r"\b(?:phi|paddle|common|std|dtype)::|::|\s", "", cpp)
    # To a caller, `const int` is `int`.
    return bare if bare.endswith(("&", "*")) else bare.removeprefix("const")
