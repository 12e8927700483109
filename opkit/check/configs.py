"""Reading the config lines of PFCCLab/PaddleAPITest. They are parsed, and never evaluated."""

import ast
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.errors import OpkitError
from opkit.files import NOT_UTF8
from opkit.spec.dtypes import dtype_name
from opkit.spec.shapes import MAX_RANK

_LONGEST = 100_000
_NAMED = {"math.inf": math.inf, "math.nan": math.nan, "inf": math.inf, "nan": math.nan}
_SPELLINGS = [
    (r'("(?:\\.|[^"\\])*")|\blist(?=\[)|\bpaddle\.Size(?=\()', r"\1"),
    (r"\bPlace\([\w:]*\)", "None"),
    (r"\b(Dtype|VarType|type)\((?:\w+\.)*(\w+)\)", r'Dtype("\2")'),
]


@dataclass(frozen=True)
class TensorConfig:
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    api: str

    def __str__(self) -> str:
        return f"line {self.number}: {self.text[:300]}"

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """By position and by keyword. Raises `ValueError`."""
        if len(self.text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        source = self.text
        for pattern, replacement in _SPELLINGS:
            source = re.sub(pattern, replacement, source)
        try:
            call = ast.parse(source, mode="eval").body
            if not isinstance(call, ast.Call) or ast.unparse(call.func) != self.api:
                raise ValueError("it is not one call")
            return [_value(a) for a in call.args], {
                str(k.arg): _value(k.value) for k in call.keywords
            }
        except (SyntaxError, RecursionError, MemoryError, TypeError) as error:
            raise ValueError(f"it does not parse: {getattr(error, 'msg', error)}") from None


def read_lines(path: Path, names: Collection[str]) -> Iterator[Line]:
    """Those that call a dense API of Paddle's by one of these names. A file may have millions."""
    pattern = re.compile(r"\s*(paddle\.(?!sparse\.)(?:[A-Za-z]\w*\.)*(\w+))\s*\(")
    count = 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, text in enumerate(file, start=1):
                if number == 1 and "\0" in text:
                    raise OpkitError(NOT_UTF8.format(file=path))
                if (match := pattern.match(text)) and match[2] in names:
                    count += 1
                    yield Line(number, text.strip(), match[1])
    except OSError as error:
        raise OpkitError(f"{path} cannot be read: {error.strerror}.") from None
    if not count:
        raise OpkitError(
            f"{path} has no line that calls {' or '.join(sorted(names))}. If the API has another "
            "name than the op, give it as `same_as` in op.yaml."
        )


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=bool() | int() | float() | complex() | str() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Tuple(elts=items) | ast.Call(func=ast.Name(id="tuple"), args=items):
            return tuple(map(_value, items))
        case ast.Call(func=ast.Name(id="complex"), args=items):
            return complex(*map(_value, items))
        case ast.Call(func=ast.Name(id="Dtype"), args=[name]):
            return dtype_name(_value(name))
        case ast.Call(func=ast.Name(id="Tensor"), args=[shape, dtype, *_]):
            return _tensor(_value(shape), _value(dtype))
        case ast.Name() | ast.Attribute() if ast.unparse(node) in _NAMED:
            return _NAMED[ast.unparse(node)]
    raise ValueError(f"{ast.unparse(node)[:60]} is no value that a config line may hold")


def _tensor(shape: Any, dtype: Any) -> TensorConfig:
    sizes = tuple(shape)
    if len(sizes) > MAX_RANK or not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(f"{shape} is no shape")
    return TensorConfig(sizes, dtype_name(dtype))
