"""An op's arguments, and references to the tensors among them and among its results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.spec.dtypes import Array

Args = dict[str, Any]
"""By name: an array, a list of arrays, `None` for an absent input, or an attribute's value."""

COTANGENTS = "<cotangents>"
"""The argument under which the outputs' gradients join the op's own, when a gradient is treated
as a function of both. No argument of an op can have this name."""


@dataclass(frozen=True, slots=True)
class TensorRef:
    """One tensor of an argument or of an output."""

    name: str
    index: int | None = None
    """Its place in a list of tensors. It is None if the argument is a single tensor."""

    @classmethod
    def to_cotangent(cls, output: int) -> "TensorRef":
        return cls(COTANGENTS, output)

    @property
    def title(self) -> str:
        """What a message calls it."""
        if self.name == COTANGENTS:
            return Message("the gradient of output {index}", index=self.index)
        return self.name if self.index is None else f"{self.name}[{self.index}]"

    def __str__(self) -> str:
        return str(self.title)


@dataclass(frozen=True, slots=True)
class OutputRef:
    """One of the outputs of a run, in which lists are spread out."""

    position: int
    tensor: TensorRef | None = None
    """The output in op.yaml, if it can be told which one this is."""

    @property
    def title(self) -> str:
        return self.tensor.title if self.tensor else Message("output {index}", index=self.position)


@dataclass(frozen=True, slots=True)
class GradientRef:
    """The gradient that a run gives for one tensor."""

    tensor: TensorRef

    @property
    def title(self) -> str:
        return Message("the gradient of {tensor}", tensor=self.tensor.title)


ResultRef = OutputRef | GradientRef


def tensors_of(args: Mapping[str, Any]) -> dict[TensorRef, Array]:
    """Return every array among the arguments, in order."""
    found = {}
    for name, value in args.items():
        if isinstance(value, np.ndarray):
            found[TensorRef(name)] = value
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, np.ndarray):
                    found[TensorRef(name, index)] = item
    return found


def with_tensors(args: Args, replacements: Mapping[TensorRef, Any]) -> Args:
    """Return a copy of `args` with other values in the places of these tensors."""
    copy = {name: list(value) if isinstance(value, list) else value for name, value in args.items()}
    for ref, value in replacements.items():
        if ref.index is None:
            copy[ref.name] = value
        else:
            copy[ref.name][ref.index] = value
    return copy


def with_cotangents(args: Args, cotangents: Sequence[Array | None]) -> Args:
    return args | {COTANGENTS: list(cotangents)}


def split_cotangents(args: Args) -> tuple[Args, tuple[Array | None, ...]]:
    """Undo `with_cotangents`."""
    own = {name: value for name, value in args.items() if name != COTANGENTS}
    return own, tuple(args[COTANGENTS])


def items_of(value: Any) -> list[Any]:
    """Return the tensors of one argument or output, whether it is a list, a tensor or absent."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def regroup(like: Args, flat: Iterable[Any]) -> Args:
    """Return the items of `flat`, laid out as the tensors of `like` are."""
    items = iter(flat)
    grouped: Args = {}
    for name, value in like.items():
        if isinstance(value, list | tuple):
            grouped[name] = [next(items) for _ in value]
        else:
            grouped[name] = None if value is None else next(items)
    return grouped


def spread(returned: Any) -> list[Any]:
    """Return what a function returned, as a flat list."""
    if isinstance(returned, tuple | list):
        return [item for part in returned for item in spread(part)]
    return [returned]


def present(items: Iterable[Any]) -> list[Any]:
    return [item for item in items if item is not None]
