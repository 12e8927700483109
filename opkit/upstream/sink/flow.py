"""What a function does in one graph mode, once the other modes' branches are cut away."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeGuard

from opkit.source.python import names_read, nodes_in

Mode = Literal["dynamic", "static"]

_TRUE_IN = {
    "in_dynamic_mode": ("dynamic",),
    "in_dygraph_mode": ("dynamic",),
    "in_pir_mode": ("static",),
    "in_dynamic_or_pir_mode": ("dynamic", "static"),
}
"""The modes in which each of Paddle's tests of the mode is true."""
_IGNORED = {"check_variable_and_dtype", "check_dtype", "check_type", "check_shape", "LayerHelper"}
"""These checks return at once in the dynamic graph, and a helper serves the legacy one only."""


@dataclass(frozen=True)
class Flow:
    """The statements of a function that run in one graph mode, and have some effect there."""

    body: Sequence[ast.stmt]

    @classmethod
    def of(cls, function: ast.FunctionDef, mode: Mode) -> "Flow":
        body = _pruned(copy.deepcopy(function.body), mode, set(_IGNORED))
        # An inner function stays only if the other statements, or a later such function, use it.
        used = names_read(each for each in body if not isinstance(each, ast.FunctionDef))
        for each in reversed(body):
            if isinstance(each, ast.FunctionDef) and each.name in used:
                used |= names_read([each])
        body = [each for each in body if not _is_dead(each, body)]
        return cls([e for e in body if not isinstance(e, ast.FunctionDef) or e.name in used])

    @property
    def calls(self) -> list[ast.Call]:
        """The calls of `_C_ops`."""
        return [node for node in nodes_in(self.body) if _is_op_call(node)]

    @property
    def ops(self) -> list[str]:
        return sorted({_called(call) for call in self.calls})

    @property
    def logic(self) -> list[ast.stmt]:
        """The statements, without the `return` of the op that ends them."""
        is_plain = self.body and _returns_op(self.body[-1])
        return list(self.body[:-1] if is_plain else self.body)

    @property
    def indirect_result(self) -> str | None:
        """A line of code by which the result is anything but what the op returned."""
        for node in _own_nodes(self.body):
            is_statement = isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)
            if isinstance(node, ast.Return) and not _returns_op(node):
                return ast.unparse(node)
            if is_statement and any(map(_is_op_call, ast.walk(node))):
                return ast.unparse(node)
        returns = [node for node in _own_nodes(self.body) if _returns_op(node)]
        return None if len(returns) == len(self.calls) else ast.unparse(self.calls[0])

    @property
    def assigned(self) -> set[str]:
        """The variables that some statement sets or may change."""
        return {name for name, _ in self._assignments()}

    def origins(self, value: ast.expr, known: set[str]) -> set[str]:
        """Return the variables that flow into an expression, but not by way of `known` ones."""
        found = names_read([value])
        assignments = [each for each in self._assignments() if each[0] not in known]
        while True:
            reached = {each for name, used in assignments if name in found for each in used}
            if reached <= found:
                return found
            found |= reached

    @property
    def code(self) -> str:
        return "\n".join(ast.unparse(each) for each in self.body)

    def _assignments(self) -> Iterator[tuple[str, set[str]]]:
        """Yield each variable that is set, with those that its value is made of.

        A method that is called for its effect, as in `axes.append(axis)`, sets its object.
        """
        for node in _own_nodes(self.body):
            match node:
                case ast.Assign(targets=targets, value=value):
                    yield from ((name, names_read([value])) for name in names_read(targets))
                case (
                    ast.AugAssign(target=target, value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                    | ast.NamedExpr(target=target, value=value)
                    | ast.For(target=target, iter=value)
                    | ast.Expr(value=ast.Call(func=ast.Attribute(value=target)) as value)
                ):
                    yield from ((name, names_read([value])) for name in names_read([target]))


def _pruned(body: list[ast.stmt], mode: Mode, ignored: set[str]) -> list[ast.stmt]:
    """Return the statements that can run in a mode, without calls of the `ignored` functions.

    The nodes are changed in place. An inner function of which nothing is left joins `ignored`.
    """
    kept: list[ast.stmt] = []
    for node in body:
        match node:
            case ast.If():
                test = _decided(node.test, mode)
                node.body = _pruned(node.body, mode, ignored)
                node.orelse = _pruned(node.orelse, mode, ignored)
                if isinstance(test, bool):
                    kept += node.body if test else node.orelse
                elif node.body or node.orelse:
                    kept.append(ast.If(test, node.body or [ast.Pass()], node.orelse))
            case ast.FunctionDef() | ast.For():
                node.body = _pruned(node.body, mode, ignored)
                if node.body:
                    kept.append(node)
                elif isinstance(node, ast.FunctionDef):
                    ignored.add(node.name)
            case ast.Expr(value=ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(value=ast.Call() as call) | ast.Assign(value=ast.Call() as call) if (
                _called(call) in ignored
            ):
                pass
            case _:
                kept.append(node)
        _join_return(kept)
        if kept and isinstance(kept[-1], ast.Return | ast.Raise):
            break
    return kept


def _is_dead(node: ast.stmt, body: list[ast.stmt]) -> bool:
    """Return whether a statement sets a constant that only another mode reads."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant()):
            return name not in names_read(each for each in body if each is not node)
    return False


def _join_return(body: list[ast.stmt]) -> None:
    """Turn a final `out = f(); return out` into `return f()`."""
    match body[-2:]:
        case [ast.Assign(targets=[target], value=value), ast.Return(value=ast.expr() as result)]:
            if ast.unparse(target) == ast.unparse(result):
                body[-2:] = [ast.Return(value)]


def _decided(test: ast.expr, mode: Mode) -> bool | ast.expr:
    """Return the truth of a condition in a mode, or else the part that is still to be tested."""
    match test:
        case ast.Call() if _called(test) in _TRUE_IN:
            return mode in _TRUE_IN[_called(test)]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            inner = _decided(operand, mode)
            return not inner if isinstance(inner, bool) else ast.UnaryOp(ast.Not(), inner)
        case ast.BoolOp(op=op, values=values):
            parts = [_decided(each, mode) for each in values]
            decisive = isinstance(op, ast.Or)  # One True decides an `or`, and one False an `and`.
            if decisive in parts:
                return decisive
            left = [each for each in parts if not isinstance(each, bool)]
            if not left:
                return not decisive
            return left[0] if len(left) == 1 else ast.BoolOp(op, left)
    return test


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes and all that is inside them, except for inner functions."""
    for node in nodes:
        if not isinstance(node, ast.FunctionDef):
            yield node
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _is_op_call(node: ast.AST | None) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-2:-1] == ["_C_ops"]


def _returns_op(node: ast.AST) -> bool:
    return isinstance(node, ast.Return) and _is_op_call(node.value)
