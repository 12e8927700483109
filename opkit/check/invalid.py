"""Inputs made invalid on purpose, each by one change to a valid case."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from opkit.check.case import Case
from opkit.run.calls import Args, name_of, with_tensors
from opkit.spec.op_spec import OpSpec


def invalid_cases(spec: OpSpec, valid: Case) -> Iterator[Case]:
    for title, args in (*_bad_axes(spec, valid), *_bad_shapes(spec, valid)):
        yield Case(title, valid.dtype, args, "invalid", seed=valid.seed, is_structural=False)


def _bad_axes(spec: OpSpec, valid: Case) -> Iterator[tuple[str, Args]]:
    ranks = {name_of(label): array.ndim for label, array in valid.tensors.items()}
    for arg in spec.call_args:
        if (rank := ranks.get(spec.domain(arg.name).axis_of or "")) is not None:
            for axis in (rank, -rank - 1, rank + 7):
                value = [axis] if arg.type.is_list else axis
                yield f"{arg.name} out of range", valid.args | {arg.name: value}


def _bad_shapes(spec: OpSpec, valid: Case) -> Iterator[tuple[str, Args]]:
    uses = Counter(name for names in valid.axes.values() for name in names)
    for label, array in valid.tensors.items():
        names = valid.axes.get(label, ())
        if len(names) != array.ndim or array.size == 0:
            continue
        # A size is constrained if it is fixed, or if another dimension has its name.
        for axis in [i for i, name in enumerate(names) if name is None or uses[name] > 1][-2:]:
            for change in (2, -1):
                if (size := array.shape[axis] + change) > 1:
                    resized = array.take(np.arange(size), axis, mode="wrap")
                    yield f"{label} does not match", with_tensors(valid.args, {label: resized})
        pattern = spec.domain(name_of(label)).shape
        if pattern is None:
            continue
        if least_rank := sum(not dim.variadic for dim in pattern):
            lower = np.array(array[(0,) * (array.ndim - least_rank + 1)])
            yield f"{label} has too few dimensions", with_tensors(valid.args, {label: lower})
