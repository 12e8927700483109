"""Inputs made invalid on purpose, each by one change to a valid case."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.check.cases.attributes import list_lengths, takes_whole_numbers
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.constraints import Constraints
from opkit.run.tensors import Args, items_of, present, tensors_of, with_tensors
from opkit.spec.domain import NUMERIC_KINDS
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_Defect = tuple[Message, list[Args]]
"""One way of being invalid, with the arguments that are invalid in that way."""


def invalid_cases(spec: OpSpec, valid: Case) -> Iterator[list[Case]]:
    """Yield the cases for each way in which an axis or a shape can be invalid."""
    for title, variants in (*_bad_axes(spec, valid), *_bad_shapes(spec, valid)):
        yield _cases(valid, title, variants)


def outside_cases(spec: OpSpec, valid: Case, args: Sequence[Arg]) -> Iterator[list[Case]]:
    """Yield the cases in which one of these is just outside what is valid. No float tensor is."""
    constraints = Constraints.of(spec, valid.args)
    for arg in args:
        if arg.is_tensor:
            values = list(_tensors_outside(constraints, arg, valid.args[arg.name]))
        else:
            values = list(_attributes_outside(constraints, arg, valid))
        title = Message("{name} outside what is valid", name=arg.name)
        yield _cases(valid, title, [valid.args | {arg.name: value} for value in values])


def _cases(valid: Case, title: str, variants: list[Args]) -> list[Case]:
    blank = Case(CaseKind.INVALID, title, valid.dtype, {}, "invalid", seed=valid.seed)
    return [replace(blank, args=args, is_structural=False) for args in variants]


def _numbers_outside(
    bounds: tuple[float, float] | None, choices: Sequence[float], *, is_whole: bool
) -> list[float]:
    """Return the neighbours of a range or of some choices, and 0 and -1 if these lie outside."""
    if choices:
        bounds = min(choices), max(choices)
    if bounds is None:
        return []
    low, high = bounds
    if is_whole:
        beside = [np.ceil(low) - 1, np.floor(high) + 1, *(each + 1 for each in choices[:1])]
    else:
        beside = [low - max(abs(low), 1) / 16, high + max(abs(high), 1) / 16]
    numbers = [int(n) if is_whole else float(n) for n in [*beside, 0, -1] if math.isfinite(n)]
    if choices:
        return [number for number in dict.fromkeys(numbers) if number not in choices]
    return [number for number in dict.fromkeys(numbers) if not low <= number <= high]


def _tensors_outside(constraints: Constraints, arg: Arg, value: Any) -> Iterator[Any]:
    domain = constraints.spec.domain(arg.name)
    if isinstance(value, list) and value and domain.length:
        yield from filter(None, _other_lengths(value, domain.length))
    for ref, array in list(tensors_of({arg.name: value}).items())[-1:]:
        if array.dtype.kind not in "iu" or array.size == 0:
            continue
        bounds, choices = constraints.range(arg.name), constraints.choices(arg.name)
        numbers = _numbers_outside(bounds, choices, is_whole=True)
        limits = np.iinfo(array.dtype)
        for number in dict.fromkeys(n for n in numbers if limits.min <= n <= limits.max):
            changed = array.copy()
            changed.flat[-1] = number
            yield with_tensors({arg.name: value}, {ref: changed})[arg.name]


def _attributes_outside(constraints: Constraints, arg: Arg, valid: Case) -> Iterator[Any]:
    domain, kind = constraints.spec.domain(arg.name), arg.type.kind
    value, is_whole = valid.args[arg.name], takes_whole_numbers(arg, valid.dtype)
    choices = present(constraints.choices(arg.name))
    if domain.axis_of:
        return  # `invalid_cases` has the axes.
    items = [item for choice in choices for item in items_of(choice)]
    others: Sequence[Any] = []
    if kind == "str" and items:
        others = ["no such choice"]
    elif kind == "bool" and len(set(items)) == 1:
        others = [not items[0]]
    elif kind in NUMERIC_KINDS and not any(isinstance(item, complex) for item in items):
        others = _numbers_outside(constraints.range(arg.name), items, is_whole=is_whole)
    candidates = list(others)
    if arg.type.is_list:
        candidates = [[*value[:-1], other] for other in others] if value else []
        lengths = [len(choice) for choice in choices] or [len(value or ())]
        if domain.length or domain.range:
            lengths = list(list_lengths(constraints.spec, arg.name))
        candidates += _other_lengths(value, lengths) if value else []
    for candidate in candidates:
        with suppress(ValueError):  # The attribute's type may not hold it.
            yield arg.type.coerce(candidate)


def _other_lengths(items: list[Any], lengths: Sequence[int]) -> list[list[Any]]:
    """Return the list with one item fewer than its least length, and one more than its greatest."""
    wanted = [length for length in (min(lengths) - 1, max(lengths) + 1) if length >= 0]
    return [list(itertools.islice(itertools.cycle(items), length)) for length in wanted]


def _bad_axes(spec: OpSpec, valid: Case) -> Iterator[_Defect]:
    ranks = {ref.name: array.ndim for ref, array in valid.tensors.items()}
    for arg in spec.call_args:
        rank = ranks.get(spec.domain(arg.name).axis_of or "")
        if rank is not None:
            far = rank + 7
            if arg.default is not None and arg.default_value == far:
                far += 1  # A default beyond any rank is a sentinel, as 9 is for cross.
            axes = [[axis] if arg.type.is_list else axis for axis in (rank, -rank - 1, far)]
            title = Message("{axis} out of range", axis=arg.name)
            yield title, [valid.args | {arg.name: axis} for axis in axes]
    single = [a.name for a in spec.call_args if spec.domain(a.name).axis_of and not a.type.is_list]
    for first, second in itertools.combinations(single, 2):
        if spec.domain(first).axis_of == spec.domain(second).axis_of:
            title = Message("{second} the same as {first}", first=first, second=second)
            yield title, [valid.args | {second: valid.args[first]}]


def _bad_shapes(spec: OpSpec, valid: Case) -> Iterator[_Defect]:
    uses = Counter(name for names in valid.axes.values() for name in names)
    for ref, array in valid.tensors.items():
        names = valid.axes.get(ref, ())
        if len(names) != array.ndim or array.size == 0:
            continue
        # A size is constrained if it is fixed, or if another dimension has its name.
        constrained = [axis for axis, name in enumerate(names) if name is None or uses[name] > 1]
        resized = [
            with_tensors(valid.args, {ref: array.take(np.arange(size), axis, mode="wrap")})
            for axis in constrained[-2:]
            for size in (array.shape[axis] + 2, array.shape[axis] - 1)
            if size > 1
        ]
        yield Message("{tensor} does not match", tensor=ref.title), resized
        least_rank = sum(not dim.variadic for dim in spec.domain(ref.name).shape or ())
        if least_rank > 0:
            lower = np.array(array[(0,) * (array.ndim - least_rank + 1)])
            title = Message("{tensor} has too few dimensions", tensor=ref.title)
            yield title, [with_tensors(valid.args, {ref: lower})]
