"""One entry of `cases` in op.yaml: what counts as a valid value of an argument."""

import math
import re
import sys
from dataclasses import dataclass, fields
from typing import Annotated, Any

from opkit.base.messages import Message
from opkit.spec.dtypes import dtype_name
from opkit.spec.grammar import Arg
from opkit.spec.model import Model, from_text, parsed_by, printed_by
from opkit.spec.problems import Invalid
from opkit.spec.shapes import Dim, names_in, parse_shape

Bound = float | str
"""A number, or an expression of sizes and attributes such as `n-1`."""

NUMERIC_KINDS = ("tensor", "int", "float", "scalar")

_MOST_LENGTH = 256
_ANYTHING = ("any", "anything", "all", "none", "任意")
_WIDE_COMMA = re.compile("[!-~][\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}] ?[!-~]")


def means_anything(text: object) -> bool:
    """Return whether this is a word by which people say that they set no limit."""
    return isinstance(text, str) and text.strip().lower() in _ANYTHING


def expressions_in(value: object) -> list[str]:
    """Return the texts in a range or among numeric choices, at any depth."""
    if isinstance(value, list | tuple):
        return [text for item in value for text in expressions_in(item)]
    return [value] if isinstance(value, str) else []


def _is_bound(value: object) -> bool:
    if isinstance(value, str):
        return bool(names_in(value))
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max
    return isinstance(value, float) and not math.isnan(value)


def _parse_bounds(value: Any) -> tuple[Bound, Bound]:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    if not is_pair or not all(map(_is_bound, value)):
        raise ValueError(
            Message("should be two numbers, [low, high], not {given!r:.60}", given=value)
        )
    if not expressions_in(value) and value[0] > value[1]:
        raise ValueError(
            Message("{low} is above {high}. Write [low, high]", low=value[0], high=value[1])
        )
    return value[0], value[1]


def _parse_lengths(value: Any) -> tuple[int, int]:
    low, high = _parse_bounds(value)
    if not (isinstance(low, int) and isinstance(high, int) and low >= 0):
        raise ValueError(
            Message("should be two whole numbers from 0 up, not {given!r}", given=value)
        )
    if high > _MOST_LENGTH:
        raise ValueError(
            Message(
                "{length:,} is over the limit of {limit}. Try shorter lists",
                length=high,
                limit=_MOST_LENGTH,
            )
        )
    return low, high


DTypeName = Annotated[str, parsed_by(dtype_name), printed_by(str)]
ShapePattern = Annotated[
    tuple[Dim, ...], from_text(parse_shape), printed_by(lambda dims: " ".join(map(str, dims)))
]


@dataclass(frozen=True, kw_only=True)
class Domain(Model):
    shape: ShapePattern | None = None
    range: Annotated[tuple[Bound, Bound], parsed_by(_parse_bounds)] | None = None
    dtype: DTypeName | None = None
    grad: bool = True
    length: Annotated[tuple[int, int], parsed_by(_parse_lengths)] | None = None
    choices: tuple[Any, ...] | None = None
    axis_of: str | None = None

    @classmethod
    def tidied(cls, data: dict[Any, Any]) -> dict[Any, Any]:
        """Leave out a shape of `any`, which as a pattern would be one dimension of that name."""
        if means_anything(data.get("shape")):
            return {key: value for key, value in data.items() if key != "shape"}
        return data

    def require_consistent(self) -> None:
        if self.choices == ():
            raise Invalid("choices", message=Message("is empty. List at least one value"))
        for choice in self.choices or ():
            if isinstance(choice, str) and _WIDE_COMMA.search(choice):
                message = Message(
                    "{choice!r} is one value, as its comma is not ASCII. Type ','", choice=choice
                )
                raise Invalid("choices", message=message)

    @property
    def dims(self) -> list[Dim]:
        """The dimensions of `shape`, with any that stands along an axis."""
        return [part for dim in self.shape or () for part in dim.parts]

    def expressions(self, arg: Arg) -> list[str]:
        """Return those of `range` and `choices`. With any, the valid values vary by case."""
        is_numeric = arg.type.kind in NUMERIC_KINDS
        return expressions_in([self.range, self.choices if is_numeric else None])

    def to_dict(self) -> dict[str, Any]:
        # Dumped by hand: JSON has no infinity, and a range may.
        defaults = {each.name: each.default for each in fields(self)}
        data = {key: getattr(self, key) for key in defaults}
        data["shape"] = None if self.shape is None else " ".join(map(str, self.shape))
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in data.items()
            if value != defaults[key]
        }
