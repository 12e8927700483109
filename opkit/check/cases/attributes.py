"""The values to try for an op's attributes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opkit.check.cases.constraints import Constraints, Shape
from opkit.run.tensors import Args, TensorRef
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_WITHOUT_DEFAULT = (-2, 8)
_LIST_LENGTHS = (1, 3)
_MOST_COMBINATIONS = 40


def list_lengths(spec: OpSpec, name: str) -> range:
    low, high = spec.domain(name).length or _LIST_LENGTHS
    return range(low, high + 1)


def depends_on_sizes(spec: OpSpec, arg: Arg) -> bool:
    return bool(spec.domain(arg.name).expressions(arg))


def takes_whole_numbers(arg: Arg, dtype: str) -> bool:
    """A Scalar is cast to the dtype under check, and so takes its kind of number."""
    kind = arg.type.kind
    return kind == "int" or (kind == "scalar" and not DTYPES[dtype].is_floating)


class Attributes:
    """The choices for some attributes, given one dtype and one set of input shapes."""

    def __init__(
        self,
        args: Sequence[Arg],
        constraints: Constraints,
        dtype: str,
        shapes: dict[TensorRef, Shape],
        rng: np.random.Generator,
    ) -> None:
        self._spec = spec = constraints.spec
        self._constraints = constraints
        self._dtype = dtype
        self._ranks = {ref.name: len(shape) for ref, shape in shapes.items()}
        self._rng = rng
        self.choices = {arg.name: self._choices(arg) for arg in args}
        self.axis_names = [name for name in self.choices if spec.domain(name).axis_of]

    def sample(self, fixed: Args | None = None) -> Args:
        """Draw the attributes that are not fixed. Two axes of one input differ, if they can."""
        chosen = dict(fixed or {})
        for name, choices in self.choices.items():
            if name in chosen:
                continue
            if name in self.axis_names:
                taken = [
                    self._place(other, chosen[other])
                    for other in self.axis_names
                    if other in chosen
                ]
                choices = [c for c in choices if self._place(name, c) not in taken] or choices
            chosen[name] = choices[self._rng.integers(len(choices))]
        return {name: chosen[name] for name in self.choices}

    def every_choice(self) -> Iterator[Args]:
        """Yield every combination if they are few. Otherwise each value once, then random ones."""
        if math.prod(map(len, self.choices.values())) <= _MOST_COMBINATIONS:
            for values in itertools.product(*self.choices.values()):
                yield dict(zip(self.choices, values, strict=True))
            return
        each = [{name: value} for name, values in self.choices.items() for value in values]
        yield from each
        yield from ({} for _ in range(_MOST_COMBINATIONS - len(each)))

    def is_doubtful(self, args: Args) -> bool:
        """Return whether an axis of a 0-d tensor is given. Only some libraries take 0 and -1."""
        return any(self._rank_for(name) == 0 and args[name] is not None for name in self.axis_names)

    def _rank_for(self, name: str) -> int:
        return self._ranks.get(self._spec.domain(name).axis_of or "", 0)

    def _place(self, name: str, axis: Any) -> object:
        rank = max(1, self._rank_for(name))
        return self._spec.domain(name).axis_of, axis % rank if isinstance(axis, int) else axis

    def _choices(self, arg: Arg) -> list[Any]:
        domain, kind = self._spec.domain(arg.name), arg.type.kind
        given = self._constraints.choices(arg.name)
        if domain.axis_of:
            return self._axes(arg) + given
        if given:
            return given
        if arg.type.is_list and (domain.range or domain.length):
            items = [False, True] if kind == "bool" else self._numbers(arg)
            return [
                arg.type.coerce([items[i] for i in self._rng.integers(len(items), size=length)])
                for length in list_lengths(self._spec, arg.name)
                for _ in range(2)
            ]
        if kind == "bool" and not arg.type.is_list:
            return [False, True]
        if kind == "dtype" and (arg.default is None or self._decides_dtype(arg)):
            return [self._dtype]
        if arg.type.is_list and arg.default is None:
            return [[]]  # Its choices name only the sizes of an absent input.
        if domain.range or arg.default is None:
            return [arg.type.coerce(number) for number in self._numbers(arg)]
        return [arg.default_value]

    def _decides_dtype(self, arg: Arg) -> bool:
        forward = self._spec.forward
        selector = (forward.kernel and forward.kernel.data_type) or ""
        return not forward.inputs or selector.partition(">")[0].strip() == arg.name

    def _numbers(self, arg: Arg) -> list[Any]:
        low, high = self._constraints.range(arg.name) or _WITHOUT_DEFAULT
        if math.isinf(low):
            low = min(high, 0) - 10
        if math.isinf(high):
            high = max(low, 0) + 10
        high = max(low, high)  # The sizes may leave no value, as 1 to n does when n is 0.
        default = arg.default_value if arg.default is not None and not arg.type.is_list else None
        has_whole_number = arg.type.kind == "int" or math.ceil(low) <= high
        if takes_whole_numbers(arg, self._dtype) and has_whole_number:
            low, high = math.ceil(low), max(math.ceil(low), math.floor(high))
            drawn = self._rng.integers(low, high, 6, endpoint=True).tolist()
            numbers = [*range(low, high + 1)] if high - low <= 12 else [low, high, -1, 0, 1, *drawn]
        else:
            drawn = self._rng.uniform(low, high, 3).tolist()
            numbers = [float(low), float(high), 0.0, 1.0, *drawn]
            if arg.type_name.startswith("float"):
                numbers = [_rounded_inward(number, low, high) for number in numbers]
        candidates = numbers if default is None else [default, *numbers]
        return [n for n in dict.fromkeys(candidates) if low <= n <= high] or [low]

    def _axes(self, arg: Arg) -> list[Any]:
        rank = self._rank_for(arg.name)
        if not arg.type.is_list:
            return list(range(-rank, rank)) or [0, -1]
        found = []
        for length in list_lengths(self._spec, arg.name):
            for axes in itertools.combinations(range(rank), length):
                mixed = [axis - rank * int(self._rng.integers(2)) for axis in axes]
                found += [list(axes), [axis - rank for axis in axes], mixed[::-1]]
        return [list(axes) for axes in dict.fromkeys(map(tuple, found))] or [list(range(rank))]


def _rounded_inward(number: float, low: float, high: float) -> float:
    """Round a number to float32, without leaving the range."""
    rounded = np.float32(number)
    if not low <= float(rounded) <= high and low <= number <= high:
        rounded = np.nextafter(rounded, np.float32((low + high) / 2))
    return float(rounded)
