"""What `cases` in op.yaml allows, worked out for the sizes and attributes of one case."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from opkit.check.arrays import widened
from opkit.run.tensors import Args, TensorRef, items_of, tensors_of
from opkit.spec.domain import NUMERIC_KINDS
from opkit.spec.dtypes import Array
from opkit.spec.expressions import Names, value_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.shapes import Dim

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Constraints:
    """An expression whose names have no value here, as for an absent input, limits nothing."""

    spec: OpSpec
    names: Names

    @classmethod
    def of(cls, spec: OpSpec, args: Args) -> "Constraints":
        """Return those of a finished case. Its sizes are read off its tensors."""
        tensors = tensors_of(args)
        attributes = {arg.name: args.get(arg.name) for arg in spec.forward.attributes}
        sizes: dict[str, Any] = {}
        for ref, array in tensors.items():
            for dim, size in _sizes_in(spec.domain(ref.name).shape or (), array.shape, args):
                if dim.is_free and sizes.get(dim.text, 1) == 1:  # A 1 may be only a broadcast.
                    sizes[dim.text] = size
        return cls(spec, attributes | sizes)

    def range(self, name: str) -> tuple[float, float] | None:
        written = self.spec.domain(name).range
        if written is None:
            return None
        bounds = [-math.inf, math.inf]
        for end, bound in enumerate(written):
            with suppress(ValueError):
                bounds[end] = value_of(bound, self.names)
        return bounds[0], bounds[1]

    def choices(self, name: str) -> list[Any]:
        """Return the values that are listed for an attribute, or for each element of a tensor."""
        arg, found = self.spec.forward.arg(name), []
        assert arg
        for choice in self.spec.domain(name).choices or ():
            with suppress(ValueError):
                value = value_of(choice, self.names) if arg.type.kind in NUMERIC_KINDS else choice
                found.append(value if value is None or arg.is_tensor else arg.type.coerce(value))
        return found

    def allows(self, name: str, value: Any) -> bool:
        """Return whether an argument's value is within its `range` and among its `choices`."""
        domain, choices = self.spec.domain(name), self.choices(name)
        if arrays := tensors_of({name: value}).values():
            return all(self._allows_elements(name, array) for array in arrays)
        if value is None or domain.axis_of:
            return True
        if choices:
            return value in choices
        bounds = self.range(name)
        return not bounds or all(bounds[0] <= item.real <= bounds[1] for item in items_of(value))

    def _allows_elements(self, name: str, array: Array) -> bool:
        if choices := self.choices(name):
            with np.errstate(all="ignore"):
                return bool(np.isin(array, np.array(choices).astype(array.dtype)).all())
        low, high = self.range(name) or (-math.inf, math.inf)
        values = widened(array)
        parts = (values.real, values.imag) if np.iscomplexobj(values) else (values,)
        return not any(((part < low) | (part > high)).any() for part in parts)

    def fitted(self, dim: Dim, size: int) -> int:
        """Return a size that keeps the rules of a dimension. One that does so stays as it is."""
        rules = {"min": 0, "max": 2**63, "multiple_of": 1}
        for rule, text in dim.rules:
            with suppress(ValueError):
                rules[rule] = int(value_of(text, self.names))
        if size < rules["min"]:
            # Sizes stay apart, for with h at its least a convolution has one row of outputs.
            size = rules["min"] + max(size - 1, 0)
        step = max(1, rules["multiple_of"])
        rounded_up = size + -size % step
        return max(0, min(rounded_up, rules["max"] - rules["max"] % step))


def broken_by(spec: OpSpec, args: Args) -> set[str]:
    """Return the arguments with a value, or a size with rules, that `cases` does not allow."""
    constraints = Constraints.of(spec, args)
    broken = {name for name, value in args.items() if not constraints.allows(name, value)}
    for ref, array in tensors_of(args).items():
        if not _keeps_rules(constraints, ref, array.shape, args):
            broken.add(ref.name)
    return broken


def _keeps_rules(constraints: Constraints, ref: TensorRef, shape: Shape, args: Args) -> bool:
    for dim, size in _sizes_in(constraints.spec.domain(ref.name).shape or (), shape, args):
        if dim.along and not dim.is_anonymous and len(size) != len(constraints.names[dim.text]):
            return False
        if dim.rules and any(constraints.fitted(dim, each) != each for each in items_of(size)):
            return False
    return True


def _sizes_in(pattern: tuple[Dim, ...], shape: Shape, args: Args) -> Iterator[tuple[Dim, Any]]:
    """Yield each dimension of a pattern with its size, or with a list of them for a group."""
    spare = len(shape) - sum(not dim.variadic for dim in pattern)
    if spare < 0 or (spare and not any(dim.variadic for dim in pattern)):
        return
    sizes = iter(shape)
    for dim in pattern:
        yield dim, [next(sizes) for _ in range(spare)] if dim.variadic else next(sizes)
        if dim.along and (at := place_of_axis(args.get(dim.along[0]), len(shape))) is not None:
            yield dim.along[1], shape[at]


def place_of_axis(axis: object, rank: int) -> int | None:
    """Return an axis counted from the start, or None if it is no axis of that rank."""
    return axis % rank if isinstance(axis, int) and -rank <= axis < rank else None
