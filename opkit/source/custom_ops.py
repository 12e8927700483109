"""Finding the registrations of custom ops: PD_BUILD_OP, and the macros of its gradients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from opkit.source.brackets import closing_bracket
from opkit.source.conditions import without_other_hardware
from opkit.source.cpp import code_of, without_comments, without_directives
from opkit.source.spans import Span, line_at

GRAD, VECTOR, OPTIONAL, NEW = "@GRAD", "@VECTOR", "@OPTIONAL", "@NEW"
WRAPPERS = {"Grad": GRAD, "Vec": VECTOR, "Optional": OPTIONAL, "New": NEW}
"""Paddle's functions that mark a tensor's name, each with the suffix that it adds."""
MACROS = ("PD_BUILD_OP", "PD_BUILD_GRAD_OP", "PD_BUILD_DOUBLE_GRAD_OP")
LIST_METHODS = ("Inputs", "Outputs", "Attrs", "SetInplaceMap")
ENTRY_SUFFIXES = ("", "_grad", "_double_grad")
"""By order, what follows the op's name in the name of its entry in op.yaml."""

_HEAD = re.compile(
    r"\bPD_BUILD_(?P<static>STATIC_)?(?P<double>DOUBLE_)?(?P<grad>GRAD_)?OP"
    r"\s*\(\s*(?P<prefix>static_op_)?(?P<op>\w+)\s*\)"
)
_METHOD = re.compile(r"\s*\.\s*(\w+)\s*\(")
_NAME = re.compile(rf'((?:(?:paddle::)?(?:{"|".join(WRAPPERS)})\s*\(\s*)*)((?:"[^"]*"\s*)+)')


@dataclass(frozen=True)
class CustomSignature:
    """A registration's lists, as Paddle holds them. A name has its suffixes, as X@GRAD does."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: tuple[str, ...]
    """Each is like `axis: int`."""
    in_place: frozenset[tuple[str, str]]
    """Each is an input, and the output that is written over it."""


@dataclass(frozen=True)
class MethodCall:
    span: Span
    """It runs from the dot to the closing bracket."""
    argument: str


@dataclass(frozen=True)
class CustomRegistration:
    op: str
    order: int
    """0 for the op itself, and 1 and 2 for its gradients."""
    line: int
    span: Span
    name_span: Span
    calls: Mapping[str, MethodCall]
    """By the name of the builder's method."""
    is_static: bool
    """Whether Paddle knows the op under the prefix static_op_."""

    @property
    def entry(self) -> str:
        return self.op + ENTRY_SUFFIXES[self.order]

    def function(self, method: str = "SetKernelFn") -> str:
        """Return the name of the function that is given to a method, or "" if it has none."""
        argument = self.calls[method].argument if method in self.calls else ""
        named = re.search(r"\(\s*&?(?:\w*::)*(\w+)", argument)
        return named[1] if named else ""

    @property
    def signature(self) -> CustomSignature | None:
        """The signature, or None if something other than a string literal spells a name."""
        lists = []
        for method in LIST_METHODS:
            argument = self.calls[method].argument if method in self.calls else ""
            if re.search(r"\w", _NAME.sub("", argument)):
                return None
            lists.append(tuple(_name(*found) for found in _NAME.findall(argument)))
        inputs, outputs, attributes, paired = lists
        in_place = frozenset(zip(paired[::2], paired[1::2], strict=False))
        return CustomSignature(inputs, outputs, attributes, in_place)


def is_input(cpp_type: str) -> bool:
    """Return whether a parameter of an op's function takes an input, and not an attribute.

    Paddle counts the two sorts apart, so a function may have them in any mix.
    """
    return bool(re.search(r"\bTensor\b", cpp_type))


def _name(wrappers: str, literals: str) -> str:
    suffixes = [WRAPPERS[word] for word in re.findall(r"(\w+)\s*\(", wrappers)]
    return "".join([*re.findall(r'"([^"]*)"', literals), *reversed(suffixes)])


@lru_cache(maxsize=64)
def find_custom_registrations(text: str) -> tuple[CustomRegistration, ...]:
    if "PD_BUILD_" not in text:
        return ()
    text = without_directives(without_other_hardware(text))
    code, found = code_of(text), []
    for head in _HEAD.finditer(code):
        calls, end = {}, head.end()
        while method := _METHOD.match(code, end):
            closing = closing_bracket(code, method.end() - 1)
            if closing is None:
                break
            argument = without_comments(text[method.end() : closing])
            calls[method[1]] = MethodCall((code.index(".", end), closing + 1), argument)
            end = closing + 1
        if semicolon := re.compile(r"\s*;").match(code, end):
            end = semicolon.end()
        order = len([word for word in (head["grad"], head["double"]) if word])
        line, span = line_at(code, head.start()), (head.start(), end)
        is_static = bool(head["static"] or head["prefix"])
        found.append(
            CustomRegistration(head["op"], order, line, span, head.span("op"), calls, is_static)
        )
    return tuple(found)


def registrations_of(texts: Mapping[str, str], op: str) -> list[tuple[str, CustomRegistration]]:
    """Return one op's registrations by order, each after its file."""
    found = [
        (file, each)
        for file, text in texts.items()
        for each in find_custom_registrations(text)
        if each.op == op
    ]
    return sorted(found, key=lambda pair: pair[1].order)
