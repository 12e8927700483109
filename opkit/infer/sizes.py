"""Which sizes of a sample are free, which go together, and which bound an index or an attribute.

A sample has only numbers: `linear` on x [3, 3] and weight [3, 4] does not say which 3s are one.
So each size is changed, alone at first and then with more and more of its equals, until both
frameworks take the call. The least such set gets a name. Here the first 3 can change alone, the
second only with the third, and the 4 alone: x is "m n", and weight is "n k". A size that cannot
change stays a number. An attribute can be in a set too, as the shape that `layer_norm` is given.

A size must go both up and down, or a bound such as `k <= n` would pass for no rule at all.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.infer.description import Description, UndescribedError, is_tensor
from opkit.infer.probing import Prober
from opkit.infer.samples import ordinary
from opkit.run.tensors import Args, items_of

Slot = tuple[str, int]
"""An argument, and the place of a size in its shape or among its items."""

_NAMES = "m n k p q r s t u v w a b c d e f g h i j".split()  # noqa: SIM905
_RANGES: tuple[list[float] | None, ...] = (None, [0, np.inf], [0, 1], [-1, 1])
_MOST_TRIES = 200
_LARGER = 9
"""A size that is tried beside the least of all others, to see whether it has an upper limit."""


@dataclass
class Sizes:
    """The named sizes of a sample."""

    slots: dict[str, list[Slot]] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)
    """By how much each can grow."""
    rules: dict[str, str] = field(default_factory=dict)
    pinned: set[str] = field(default_factory=set)
    """Those that an attribute or an index refers to."""

    def name_at(self, slot: Slot) -> str | None:
        return next((name for name, slots in self.slots.items() if slot in slots), None)


def with_value_ranges(prober: Prober, description: Description) -> Description:
    """Give each floating tensor the widest range that both frameworks take."""
    for name in description.tensors:
        array = items_of(description.sample[name])[0]
        adapted = description.reference.adapter.cases.get(name, {})
        if array.dtype.kind not in "fc" or adapted.keys() & {"range", "choices"}:
            continue
        for bounds in _RANGES:
            candidate = description.with_cases({name: {"range": bounds}})
            if prober.probe(candidate, {name: _filled(candidate, name, array.shape)}).is_valid:
                description = candidate
                break
        else:
            raise UndescribedError(
                Message("{input} must have values of a kind that no range describes", input=name)
            )
    return description


def _filled(description: Description, name: str, shape: tuple[int, ...]) -> Any:
    value = description.sample[name]
    domain = description.cases.get(name, {}) | description.reference.adapter.cases.get(name, {})
    like = items_of(value)[0]
    if like.dtype.kind in "iu" and "dtype" in domain:
        array = np.full(shape, min(like.min(), 1), like.dtype)  # Any size allows such an index.
    elif "choices" in domain:
        array = np.resize(np.array(domain["choices"], like.dtype), shape)
    else:
        bounds = [each for each in domain.get("range", ()) if not isinstance(each, str)]
        array = ordinary(shape, like.dtype, *bounds)
    return [array] * len(value) if isinstance(value, list) else array


class SizeSearch:
    def __init__(self, prober: Prober, description: Description) -> None:
        self._prober = prober
        self.description = description
        self.sizes = Sizes()
        self._numbers: dict[Slot, int] = {}
        self._lower_attributes()
        for each in description.signature:
            value = self.description.sample[each.name]
            if is_tensor(value):
                numbers = list(items_of(value)[0].shape)
            else:
                numbers = [] if each.is_axis else items_of(value)
            self._numbers |= {(each.name, i): n for i, n in enumerate(numbers) if type(n) is int}

    def run(self) -> None:
        tensors = self.description.tensors
        if not self._takes({}):
            raise UndescribedError(
                Message("its tensors are valid only with their example's values")
            )
        free_names = (name for name in _NAMES if name not in self.description.sample)
        for slot in self._numbers:
            if slot[0] in tensors and not self.sizes.name_at(slot) and (tied := self._tied(slot)):
                name = next(free_names, f"size{len(self.sizes.slots)}")
                self.sizes.slots[name], self.sizes.steps[name] = tied
                self.sizes.values[name] = self._numbers[slot]
        for name, value in self.description.sample.items():
            if name not in tensors:
                self._relate_attribute(name, value)
            elif "dtype" in self.description.cases.get(name, {}):
                self._bound_elements(name)
        self._find_rules()

    def _lower_attributes(self) -> None:
        """An attribute that equals a size by chance would seem to go with it."""
        sample = self.description.sample
        sizes = {n for name in self.description.tensors for n in items_of(sample[name])[0].shape}
        for each in self.description.signature:
            value, lowered = sample[each.name], {each.name: 1}
            is_like_size = type(value) is int and value > 1 and value in sizes and not each.is_axis
            if is_like_size and self._prober.probe(self.description, lowered).agrees:
                changed = self.description.with_cases({each.name: {"choices": [1]}})
                self.description = replace(changed, sample=changed.sample | lowered)

    def _args(self, changed: dict[Slot, int]) -> Args:
        numbers, args = self._numbers | changed, {}
        for name, value in self.description.sample.items():
            own = [number for (owner, _), number in numbers.items() if owner == name]
            if is_tensor(value):
                args[name] = _filled(self.description, name, tuple(own))
            elif own and len(own) == len(items_of(value)):
                args[name] = own if isinstance(value, list) else own[0]
        return args

    def _takes(self, changed: dict[Slot, int], **values: Any) -> bool:
        args = self._args(changed)
        for name, value in values.items():
            args[name] = np.full_like(args[name], value) if is_tensor(args[name]) else value
        return self._prober.probe(self.description, args).is_valid

    def _setting(self, values: dict[str, int]) -> dict[Slot, int]:
        return {slot: value for name, value in values.items() for slot in self.sizes.slots[name]}

    def _tied(self, slot: Slot) -> tuple[list[Slot], int] | None:
        """Return the least set of sizes that can change with this one, and by how much."""
        size = self._numbers[slot]
        equals = [
            other
            for other, number in self._numbers.items()
            if number == size and other != slot and not self.sizes.name_at(other)
        ]
        ways = [(1, [size + 1, size - 1 if size > 2 else size + 2])]
        ways += [(1, [size + 1, size + 2]), (size, [2 * size, 3 * size])]
        for step, others in ways:
            for subset in itertools.islice(_subsets(equals), _MOST_TRIES):
                tied = [slot, *subset]
                if all(self._takes(dict.fromkeys(tied, other)) for other in others):
                    return tied, step
        return None

    def _relate_attribute(self, name: str, value: Any) -> None:
        named = [self.sizes.name_at((name, index)) for index in range(len(items_of(value)))]
        if any(named):
            items = [size or item for size, item in zip(named, items_of(value), strict=True)]
            choice = items if isinstance(value, list) else items[0]
            self.description = self.description.with_cases({name: {"choices": [choice]}})
            self.sizes.pinned.update(filter(None, named))
        elif type(value) is int and (name, 0) in self._numbers and (bound := self._bound(name)):
            low = next(each for each in (0, 1, value) if self._takes({}, **{name: each}))
            domain = {"choices": None, "range": [low, bound]}
            self.description = self.description.with_cases({name: domain})
            self._numbers[name, 0] = min(value, 1)

    def _bound(self, name: str) -> str | None:
        """Return the greatest value of an argument, if that follows a size."""
        for size, value in self.sizes.values.items():
            for below in (0, 1):
                if all(
                    self._takes(self._setting({size: each}), **{name: each - below})
                    and not self._takes(self._setting({size: each}), **{name: each - below + 1})
                    for each in (value, value + self.sizes.steps[size])
                ):
                    self.sizes.pinned.add(size)
                    return f"{size}-1" if below else size
        return None

    def _bound_elements(self, name: str) -> None:
        value = self.description.sample[name]
        if isinstance(value, list) or value.dtype.kind not in "iu":
            return
        if bound := self._bound(name):
            bounds: list[Any] = [0 if self._takes({}, **{name: 0}) else 1, bound]
        else:
            taken = [each for each in range(-3, 5) if self._takes({}, **{name: each})]
            low = max(min(taken, default=0), min(0, int(value.min())))
            bounds = [low, max([low, *taken])]
        self.description = self.description.with_cases({name: {"range": bounds}})

    def _find_rules(self) -> None:
        least = dict(self.sizes.values)
        for name, value in self.sizes.values.items():
            tried = [*range(1, min(value, 17)), value]
            taken = (each for each in tried if self._takes(self._setting(least | {name: each})))
            least[name] = next(taken, value)
        for name, value in least.items():
            if self.sizes.steps[name] > 1:
                self.sizes.rules[name] = f"multiple_of={value}"
            elif not self._takes(self._setting(least | {name: value + _LARGER})):
                self.sizes.rules[name] = f"max={self.sizes.values[name]}"
            elif value > 1:
                self.sizes.rules[name] = f"min={value}"


def _subsets(items: list[Slot]) -> Iterator[tuple[Slot, ...]]:
    """Yield the smallest first."""
    for count in range(len(items) + 1):
        yield from itertools.combinations(items, count)
