"""Inputs made invalid on purpose, each by one change to a valid case."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message
from opkit.check.cases.case import Case, CaseKind
from opkit.run.tensors import Args, with_tensors
from opkit.spec.op_spec import OpSpec

_Defect = tuple[Message, list[Args]]
"""One way of being invalid, with the arguments that are invalid in that way."""


def invalid_cases(spec: OpSpec, valid: Case) -> Iterator[list[Case]]:
    """Yield the cases for each way in which an argument can be invalid."""
    for title, variants in (*_bad_axes(spec, valid), *_bad_shapes(spec, valid)):
        blank = Case(CaseKind.INVALID, title, valid.dtype, {}, "invalid", seed=valid.seed)
        yield [replace(blank, args=args, is_structural=False) for args in variants]


def _bad_axes(spec: OpSpec, valid: Case) -> Iterator[_Defect]:
    ranks = {ref.name: array.ndim for ref, array in valid.tensors.items()}
    for arg in spec.call_args:
        rank = ranks.get(spec.domain(arg.name).axis_of or "")
        if rank is not None:
            axes = [[axis] if arg.type.is_list else axis for axis in (rank, -rank - 1, rank + 7)]
            title = Message("{axis} out of range", axis=arg.name)
            yield title, [valid.args | {arg.name: axis} for axis in axes]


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
