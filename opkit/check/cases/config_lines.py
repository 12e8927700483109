"""Reading the config lines of PFCCLab/PaddleAPITest. They are parsed, and never evaluated."""

import ast
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.files import NOT_UTF8
from opkit.base.messages import Message, joined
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
class ConfigLine:
    number: int
    text: str
    api: str

    @property
    def title(self) -> str:
        return Message("line {number}: {text}", number=self.number, text=self.text[:300])

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """Return the positional arguments and the keyword ones. Raises `ValueError`."""
        if len(self.text) > _LONGEST:
            raise ValueError(Message("it is longer than {longest:,} characters", longest=_LONGEST))
        source = self.text
        for pattern, replacement in _SPELLINGS:
            source = re.sub(pattern, replacement, source)
        try:
            call = ast.parse(source, mode="eval").body
            if not isinstance(call, ast.Call) or ast.unparse(call.func) != self.api:
                raise ValueError(Message("it is not one call"))
            return [_value(a) for a in call.args], {
                str(k.arg): _value(k.value) for k in call.keywords
            }
        except (SyntaxError, RecursionError, MemoryError, TypeError) as error:
            reason = getattr(error, "msg", error)
            raise ValueError(Message("it does not parse: {reason}", reason=reason)) from None


def read_lines(path: Path, names: Collection[str]) -> Iterator[ConfigLine]:
    """Yield the lines that call a dense API by one of these names. A file may have millions."""
    pattern = re.compile(r"\s*(paddle\.(?!sparse\.)(?:[A-Za-z]\w*\.)*(\w+))\s*\(")
    count = 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, text in enumerate(file, start=1):
                if number == 1 and "\0" in text:
                    raise OpkitError(Message(NOT_UTF8, file=path))
                if (match := pattern.match(text)) and match[2] in names:
                    count += 1
                    yield ConfigLine(number, text.strip(), match[1])
    except OSError as error:
        raise OpkitError(
            Message("{path} cannot be read: {reason}.", path=path, reason=error.strerror)
        ) from None
    if not count:
        apis = joined(Message(" or "), sorted(names))
        raise OpkitError(
            Message(
                "{path} has no line that calls {apis}. If the API has another name than the "
                "op, give it as `same_as` in op.yaml.",
                path=path,
                apis=apis,
            )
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
    code = ast.unparse(node)[:60]
    raise ValueError(Message("{code} is no value that a config line may hold", code=code))


def _tensor(shape: Any, dtype: Any) -> TensorConfig:
    sizes = tuple(shape)
    if len(sizes) > MAX_RANK or not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(Message("{shape} is no shape", shape=shape))
    return TensorConfig(sizes, dtype_name(dtype))
