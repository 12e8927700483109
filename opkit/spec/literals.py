"""Values of the C++ expressions in ops.yaml, such as `1.0f/8`, `{1,1}` or `x.dims()[axis]`.

They go through Python's parser, which agrees with C++ on these operators once number suffixes are
dropped and `?:` is turned around. Nothing is ever executed.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from opkit.base.messages import Message

_CONSTANTS: dict[str, object] = {
    "true": True,
    "false": False,
    "INT_MAX": 2**31 - 1,
    "INT_MIN": -(2**31),
    "INT32_MAX": 2**31 - 1,
    "INT32_MIN": -(2**31),
    "INT64_MAX": 2**63 - 1,
    "INT64_MIN": -(2**63),
    "FLT_MAX": 3.4028234663852886e38,
    "DBL_MAX": 1.7976931348623157e308,
    "INFINITY": math.inf,
}
_SUFFIX = re.compile(
    r'("(?:\\.|[^"\\])*")|(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([fFlLuU]+)\b'
)
_ENUMERATOR = re.compile(r"(?:\w+::)*(?:DataType|DataLayout)::(\w+)")


def _divide(left: Any, right: Any) -> Any:
    """Divide as C++ does, which rounds a quotient of integers towards zero."""
    both_integers = isinstance(left, int) and isinstance(right, int)
    return int(left / right) if both_integers else left / right


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.FloorDiv: operator.floordiv,
    ast.LShift: lambda left, right: left << min(right, 64),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Mod: lambda left, right: left - right * _divide(left, right),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}
_METHODS: dict[str, Callable[[Any], Any]] = {
    "size": lambda items: len(items or ()),
    "dims": lambda tensor: list(tensor.shape),
    "shape": lambda tensor: list(tensor.shape),
    "numel": lambda tensor: math.prod(tensor.shape),
    "dtype": lambda tensor: tensor.dtype,
    "place": lambda tensor: None,
    "GetData": list,
    "to": lambda scalar: scalar,
}


def evaluate(text: str, names: Mapping[str, object] | None = None) -> Any:
    """Return the value of `text`. An enumerator gives its name, and a `Place` gives `None`."""
    text = text.strip()
    if enumerator := _ENUMERATOR.fullmatch(text):
        return enumerator[1]
    if re.fullmatch(r"(?:\w+::)*\w*Place\(\d*\)", text):
        return None
    source = _SUFFIX.sub(lambda match: match[1] or match[2], text)
    if names:
        source = _conditionals(re.sub(r"(?:\.|->)(\w+)(?:<\w+>)?\(\)", r".\1", source))
    if source.startswith("{") and source.endswith("}"):
        source = f"[{source[1:-1]}]"
    try:
        return _value(ast.parse(source, mode="eval").body, {**_CONSTANTS, **(names or {})})
    except (
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        MemoryError,  # Python's parser, on a long run of signs.
    ):
        if names:
            raise ValueError(
                Message("{text} cannot be worked out from the arguments", text=text)
            ) from None
        raise ValueError(
            Message(
                '{text} is not a C++ constant such as 1.0f, true, "mean", {{1, 1}} or '
                "DataType::INT64",
                text=text,
            )
        ) from None


def _conditionals(source: str) -> str:
    """Rewrite each `a ? b : c` as Python writes it, starting from the last."""
    while (mark := source.rfind("?")) >= 0 and '"' not in source:
        start, end = _operand_edge(source, mark, -1), _operand_edge(source, mark, 1)
        last = _operand_edge(source, end, 1)
        test, chosen, other = (
            source[start + 1 : mark],
            source[mark + 1 : end],
            source[end + 1 : last],
        )
        source = f"{source[: start + 1]}(({chosen}) if ({test}) else ({other})){source[last:]}"
    return source


def _operand_edge(source: str, at: int, step: int) -> int:
    """Return the index just outside the operand beside `at`: on its left if `step` is -1."""
    depth = 0
    at += step
    while 0 <= at < len(source):
        if source[at] in "([":
            depth += step
        elif source[at] in ")]":
            depth -= step
        if depth < 0 or (depth == 0 and source[at] in "?:"):
            break
        at += step
    return at


def _value(node: ast.expr, names: Mapping[str, object]) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() as value) if not isinstance(value, bool):
            return value
        case ast.Name(id=name):
            return names[name]
        case ast.List(elts=items):
            return [_value(item, names) for item in items]
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](_value(operand, names))
        case ast.BinOp(left=left, op=op, right=right):
            operands = _value(left, names), _value(right, names)
            if all(isinstance(operand, int | float) for operand in operands):
                return _OPERATORS[type(op)](*operands)
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            return _OPERATORS[type(comparison)](_value(left, names), _value(right, names))
        case ast.IfExp(test=test, body=chosen, orelse=other):
            return _value(chosen if _value(test, names) else other, names)
        case ast.Call(func=ast.Name(id=function), args=items):
            return _FUNCTIONS[function](*(_value(item, names) for item in items))
        case ast.Attribute(value=owner, attr=method):
            return _METHODS[method](_value(owner, names))
        case ast.Subscript(value=items_node, slice=index) if (at := _value(index, names)) >= 0:
            return _value(items_node, names)[at]
    raise ValueError(ast.dump(node))
