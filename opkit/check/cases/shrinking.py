"""Making a failing case smaller and plainer while it still fails in the same way.

Dimensions are cut by name, in every tensor that has them, so each candidate still fits the
patterns in op.yaml. One that breaks a range or a rule there is passed over. Candidates start from
what `prepare` was given, and go through it again.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import widened
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.constraints import Constraints, broken_by
from opkit.run.tensors import tensors_of, with_tensors
from opkit.spec.dtypes import Array, dtype_of
from opkit.spec.op_spec import OpSpec

_FEW_ELEMENTS = 16


def shrink(spec: OpSpec, case: Case, still_fails: Callable[[Case], bool], budget: int) -> Case:
    """Return the simplest case that `still_fails` accepted, of at most `budget` candidates.

    The search is greedy. It tries each single step from the present case, those that remove the
    most coming first, and starts again from the first step that still fails. For x of shape
    [2, 3] with one NaN, it keeps the column with the NaN, then its row, and then drops both
    dimensions. No candidate is tried twice, so it ends when no new step still fails.
    """
    args = case.unprepared or case.args
    current = replace(
        case, kind=CaseKind.SHRUNK, title=Message("shrunk"), args=args, unprepared=None
    )
    seen, broken = {_fingerprint(current)}, broken_by(spec, args)
    has_progressed = True
    while has_progressed:
        has_progressed = False
        for candidate in itertools.chain(_smaller(spec, current), _plainer(spec, current)):
            fingerprint = _fingerprint(candidate)
            if fingerprint in seen or not broken_by(spec, candidate.args) <= broken:
                continue
            if len(seen) > budget:
                return current
            seen.add(fingerprint)
            if still_fails(candidate):
                current, has_progressed = candidate, True
                break
    return current


def with_ordinary_values(spec: OpSpec, case: Case) -> Case:
    """Return the case as it was before `prepare`, with 1 for each special or large value."""
    args, tensors = case.unprepared or case.args, {}
    constraints = Constraints.of(spec, args)
    for ref, array in tensors_of(args).items():
        if dtype_of(array).is_floating and constraints.allows(ref.name, np.ones(1)):
            tensors[ref] = np.where(np.abs(widened(array)) < 10, array, np.ones_like(array))
    return replace(case, args=with_tensors(args, tensors), unprepared=None)


def _fingerprint(case: Case) -> int:
    digests = {ref: (a.shape, hash(a.tobytes())) for ref, a in case.tensors.items()}
    return hash((repr(with_tensors(case.args, digests)), case.has_unit_cotangents))


def _smaller(spec: OpSpec, case: Case) -> Iterator[Case]:
    sizes: dict[str, int] = {}
    for ref, names in case.axes.items():
        for name, size in zip(names, case.tensors[ref].shape, strict=True):
            if name and (name not in sizes or size != 1):
                sizes[name] = size
    by_size = sorted(sizes.items(), key=lambda item: -item[1])
    for name, size in by_size:
        if size > 1:
            cuts = [(0, 1), (size - 1, size), (0, (size + 1) // 2), (size // 2, size)]
            cuts += [(0, size - 1), (1, size)] if size <= _FEW_ELEMENTS else [(0, size * 7 // 8)]
            yield from (_cut(case, name, slice(*cut)) for cut in cuts)
    # Only a dimension of a group such as *batch can go altogether.
    for name, size in by_size:
        if size == 1 and "." in name and (dropped := _drop(spec, case, name)):
            yield dropped


def _cut(case: Case, name: str, kept: slice) -> Case:
    def cut(array: Array, names: tuple[str | None, ...]) -> Array:
        pairs = zip(names, array.shape, strict=True)
        return np.array(
            array[tuple(kept if n == name and size != 1 else slice(None) for n, size in pairs)]
        )

    tensors = {ref: cut(case.tensors[ref], names) for ref, names in case.axes.items()}
    return replace(case, args=with_tensors(case.args, tensors))


def _drop(spec: OpSpec, case: Case, name: str) -> Case | None:
    """Remove a dimension of size 1, or return None if an axis attribute names it.

    The other axis attributes are renumbered, so that they name the dimensions that they named.
    """
    tensors, axes, args = {}, dict(case.axes), dict(case.args)
    for ref, names in case.axes.items():
        if name in names:
            tensors[ref] = case.tensors[ref].squeeze(names.index(name))
            axes[ref] = tuple(other for other in names if other != name)
    dims_of = {ref.name: names for ref, names in case.axes.items()}
    for attribute, value in case.args.items():
        names = dims_of.get(spec.domain(attribute).axis_of or "", ())
        if name not in names or value is None:
            continue
        gone, rank = names.index(name), len(names)
        old = value if isinstance(value, list) else [value]
        if any(axis % rank == gone for axis in old):
            return None
        new = [_renumbered(axis, gone, rank) for axis in old]
        args[attribute] = new if isinstance(value, list) else new[0]
    return replace(case, args=with_tensors(args, tensors), axes=axes)


def _renumbered(axis: int, gone: int, rank: int) -> int:
    if axis > gone:
        return axis - 1
    if axis < 0 and axis + rank < gone:
        return axis + 1
    return axis


def _plainer(spec: OpSpec, case: Case) -> Iterator[Case]:
    yield replace(case, has_unit_cotangents=True)
    for arg in spec.call_args:
        domain = spec.domain(arg.name)
        if arg.default is None or domain.axis_of or domain.range or arg.type.kind == "dtype":
            continue
        yield replace(case, args=case.args | {arg.name: arg.default_value})
    for ref, array in tensors_of(case.args).items():
        for plain in _plainer_arrays(array):
            yield replace(case, args=with_tensors(case.args, {ref: plain}))


def _plainer_arrays(array: Array) -> Iterator[Array]:
    ones = np.ones_like(array)
    yield ones
    if dtype_of(array).is_floating and not (array == ones).all():
        with np.errstate(all="ignore"):
            for rounded in (np.round(widened(array)), np.round(widened(array), 1)):
                yield np.asarray(np.where(np.isfinite(rounded), rounded, widened(array))).astype(
                    array.dtype
                )
    for index in range(array.size if array.size <= _FEW_ELEMENTS else 0):
        if array.flat[index] not in (0, 1):
            plain = array.copy()
            plain.flat[index] = 1
            yield plain
