"""Finding the statements that write a kernel's output, by reading its source.

Take a kernel whose output is `out`:

    T* data = dev_ctx.template Alloc<T>(out);  // `data` now stands for the output too.
    data[0] = 1;                               // This is a store.
    Fill(data, size);                          // The stores are in Fill, or else this is one.

So the output is followed through the pointers that are taken from it, and into the functions that
are handed one. All this goes by names. It points a reader at a line, and no verdict rests on it.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from opkit.source.cpp import Function, code_of, find_functions, parse, text_of, without_cuda_syntax
from opkit.source.spans import blanked, line_at

FileLine = tuple[str, int]

_MOST_CALLS_DEEP = 4
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_WRITES_NOTHING = re.compile(r"Alloc|Resize|PADDLE_\w+|VLOG")
_PROPERTIES = ("numel", "dims", "dtype")
"""Asking an output for one of these gives no way to its data."""
_STATEMENTS = ("expression_statement", "return_statement", "declaration")
_HEAD_FIELDS = ("initializer", "condition", "update")


@dataclass(frozen=True)
class _Assignment:
    target: Node
    value: Node
    variable: str | None
    """The variable that gets the value, if it may be a pointer or a view."""


@dataclass(frozen=True)
class _Call:
    function: str
    arguments: Sequence[Node]


@dataclass(frozen=True)
class _Body:
    file: str
    function: Function
    code: str
    first_line: int


def find_stores(texts: Mapping[str, str], function: str, output: str) -> list[FileLine]:
    """Return the places that write `output`, which names a parameter of `function`."""
    bodies: dict[str, list[_Body]] = {}
    for file, text in texts.items():
        code = without_cuda_syntax(code_of(text))
        for found in find_functions(code):
            if found.body_span:
                start, end = found.body_span
                body = _Body(file, found, code[start:end], line_at(code, start))
                bodies.setdefault(found.name, []).append(body)
    stores = [
        store for body in bodies.get(function, []) for store in _stores_in(body, output, bodies, 0)
    ]
    return list(dict.fromkeys(stores))


def _stores_in(
    body: _Body, output: str, bodies: Mapping[str, list[_Body]], depth: int
) -> Iterator[FileLine]:
    names = {output}
    for statement in _statements(body.code):
        place = body.file, body.first_line + line_at(body.code, statement.start_byte) - 1
        for effect in _effects(statement):
            if isinstance(effect, _Call):
                handed = [i for i, each in enumerate(effect.arguments) if _mentions(each, names)]
                if handed and not _WRITES_NOTHING.fullmatch(effect.function):
                    inner = list(_stores_in_callee(effect.function, handed, bodies, depth + 1))
                    yield from inner or [place]
            elif effect.variable:
                # `y = out[0]` copies an element, and so `y` does not stand for the output.
                if _mentions(effect.value, names, passing_over="subscript_expression"):
                    names.add(effect.variable)
            elif _mentions(effect.target, names):
                yield place


def _stores_in_callee(
    function: str, handed: list[int], bodies: Mapping[str, list[_Body]], depth: int
) -> Iterator[FileLine]:
    """Yield the stores through the parameters at the positions `handed`, in every overload."""
    if depth > _MOST_CALLS_DEEP:
        return
    for body in bodies.get(function, []):
        for position, parameter in enumerate(body.function.parameters):
            if position in handed and parameter.name:
                yield from _stores_in(body, parameter.name, bodies, depth)


def _statements(body: str) -> Iterator[Node]:
    """Yield the simple statements at any depth, in order. The head of a loop or an `if` is none."""
    # Without the directives, the branches of an #if are read one after the other.
    pending = [parse(_DIRECTIVE.sub(lambda match: blanked(match[0]), body))]
    while pending:
        node = pending.pop()
        if node.type in _STATEMENTS:
            yield node
        head = [node.child_by_field_name(field) for field in _HEAD_FIELDS]
        pending += [child for child in reversed(node.named_children) if child not in head]


def _effects(statement: Node) -> Iterator[_Assignment | _Call]:
    if statement.type == "declaration":
        for declarator in statement.children_by_field_name("declarator"):
            yield from _effects_of_declarator(statement, declarator)
        return
    for expression in statement.named_children:
        left, right = (expression.child_by_field_name(side) for side in ("left", "right"))
        if expression.type == "assignment_expression" and left and right:
            is_rebound = left.type == "identifier" and expression.children[1].type == "="
            yield _Assignment(left, right, text_of(left) if is_rebound else None)
        elif expression.type == "call_expression":
            callee, arguments = expression.children[0], expression.children[-1]
            yield _Call(_last_name(callee), arguments.named_children)


def _effects_of_declarator(declaration: Node, declarator: Node) -> Iterator[_Assignment | _Call]:
    name = declarator.child_by_field_name("declarator")
    # In `Functor f(x, out);` the arguments look like the parameters of a function.
    value = declarator.child_by_field_name("value") or declarator.child_by_field_name("parameters")
    if name is None or value is None:
        return
    if not any(child.type == "=" for child in declarator.children):
        yield _Call(_last_name(name), value.named_children)
        return
    head = text_of(declaration)[: name.end_byte - declaration.start_byte]
    if re.search(r"[*&]|\bauto\b", head) and name.type != "array_declarator":
        yield _Assignment(name, value, _last_name(name))


def _last_name(node: Node) -> str:
    """Return the name that is called or declared: `f` of `ns::f<T>`, `x.f`, `f<T>()` and `*f`."""
    while node.named_children:
        inner = (node.child_by_field_name(field) for field in ("name", "field", "function"))
        node = next(filter(None, inner), node.named_children[-1])
    return text_of(node)


def _mentions(root: Node, names: Collection[str], *, passing_over: str = "") -> bool:
    """Return whether an expression has one of these names, outside nodes of type `passing_over`."""
    pending = [root]
    while pending:
        node = pending.pop()
        field = node.child_by_field_name("field")
        # The statements in a lambda are looked at one by one, as any others are.
        if node.type in (passing_over, "lambda_expression"):
            continue
        if field and text_of(field) in _PROPERTIES:
            continue
        if not node.children and text_of(node) in names:
            return True
        pending += node.named_children
    return False
