"""Which rows of the checklist were covered, going by what the cases really held."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.base.messages import Message
from opkit.base.results import Result
from opkit.check.arrays import widened
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import LARGE
from opkit.check.options import CheckOptions
from opkit.check.results import Coverage, CoverageRow
from opkit.spec.dtypes import DTYPES, Array, DType, dtype_of
from opkit.spec.op_spec import OpSpec

_BY_SHAPE = Message("the shapes in `cases` allow none")
_BY_RANGE = Message("the dtypes get none, or `range` or `prepare` rules them out")
_AXIS_NAME = re.compile("ax[ie]s|dim")


@dataclass(frozen=True)
class _Facts:
    """What the rows are told of one case."""

    spec: OpSpec
    case: Case
    arrays: list[Array]
    """Its tensors, with the half types widened."""


@dataclass(frozen=True, eq=False)
class _Row:
    name: str
    holds: Callable[[_Facts], object]
    """Whether a valid case is of this row."""
    why_not: str
    """Why a full check may have no such case."""
    applies: Callable[[OpSpec], object] = lambda spec: True
    """Whether an op's arguments allow such a case at all, whatever `cases` says."""
    is_of_tensors: bool = False
    check: str | None = None
    """If given, the row counts the cases that this check judged, whatever they held."""


def _input_dtypes(spec: OpSpec) -> list[DType]:
    own = [spec.domain(arg.name).dtype for arg in spec.forward.inputs]
    return [DTYPES[name] for fixed in own for name in ([fixed] if fixed else spec.dtypes)]


def _has_floats(spec: OpSpec) -> bool:
    return any(dtype.is_floating for dtype in _input_dtypes(spec))


def _has_integers(spec: OpSpec) -> bool:
    return any(dtype.numpy.kind in "iu" for dtype in _input_dtypes(spec))


def _has_several_tensors(spec: OpSpec) -> bool:
    return len(spec.forward.inputs) > 1 or any(arg.type.is_list for arg in spec.forward.inputs)


def _has_axis(spec: OpSpec) -> bool:
    # An axis that lacks its `axis_of` is a real gap, so the name counts too.
    attributes = spec.forward.attributes
    return any(spec.domain(arg.name).axis_of or _AXIS_NAME.search(arg.name) for arg in attributes)


def _tries_attributes(facts: _Facts) -> bool:
    return facts.case.kind is CaseKind.ATTRIBUTES and bool(facts.spec.forward.attributes)


def _tries_axes(facts: _Facts) -> bool:
    return _tries_attributes(facts) and any(each.axis_of for each in facts.spec.cases.values())


def _is_extreme_integer(array: Array) -> bool:
    if array.dtype.kind not in "iu":
        return False
    return bool((array == np.iinfo(array.dtype).max).any())


def _has_ties(array: Array) -> bool:
    head = array.ravel()[:64]
    return len(np.unique(head)) < len(head)


def _sizes(array: Array) -> Array:
    return np.asarray(np.abs(array[np.isfinite(array)]))


def _broadcasts_both_ways(facts: _Facts) -> bool:
    """Return whether two inputs each have a size of 1 where another has more."""
    tensors, axes = facts.case.tensors, facts.case.axes
    if facts.case.unprepared and any(len(axes[ref]) != tensors[ref].ndim for ref in axes):
        return False
    sizes = [dict(zip(axes[ref], tensors[ref].shape, strict=False)) for ref in axes]
    long = {name for own in sizes for name, size in own.items() if name and size > 1}
    stretched = [own for own in sizes if any(own.get(name) == 1 for name in long)]
    return len(stretched) > 1


def _of_tensors(
    name: str,
    holds: Callable[[Array], object],
    why_not: str = _BY_RANGE,
    applies: Callable[[OpSpec], object] = _input_dtypes,
) -> _Row:
    """Return the row of the cases in which any one tensor is of some sort."""
    return _Row(
        name, lambda facts: any(map(holds, facts.arrays)), why_not, applies, is_of_tensors=True
    )


_ROWS = (
    _of_tensors(Message("0-d"), lambda a: a.ndim == 0, _BY_SHAPE),
    _of_tensors(Message("small"), lambda a: 1 < a.size <= 64, _BY_SHAPE),
    _of_tensors(Message("10,000 elements or more"), lambda a: a.size >= LARGE, _BY_SHAPE),
    _of_tensors(Message("empty"), lambda a: a.size == 0, _BY_SHAPE),
    _of_tensors(Message("all dimensions 1"), lambda a: a.ndim > 0 and a.size == 1, _BY_SHAPE),
    _of_tensors(Message("positive"), lambda a: (a.real > 0).any()),
    _of_tensors(Message("negative"), lambda a: (a.real < 0).any()),
    _of_tensors(Message("zeros"), lambda a: (a == 0).any()),
    _of_tensors(Message("ties"), _has_ties),
    _of_tensors(
        Message("signed zeros"),
        lambda a: ((a == 0) & np.signbit(a.real)).any(),
        applies=_has_floats,
    ),
    _of_tensors(Message("NaN"), lambda a: np.isnan(a).any(), applies=_has_floats),
    _of_tensors(Message("infinities"), lambda a: np.isinf(a).any(), applies=_has_floats),
    _of_tensors(Message("large magnitudes"), lambda a: (_sizes(a) >= 1e4).any()),
    _of_tensors(
        Message("tiny magnitudes"),
        lambda a: ((_sizes(a) > 0) & (_sizes(a) < 2e-3)).any(),
        applies=_has_floats,
    ),
    _of_tensors(Message("integer extremes"), _is_extreme_integer, applies=_has_integers),
    _Row(
        Message("two-way broadcast"),
        _broadcasts_both_ways,
        Message("no two shapes in `cases` have a # that lets them broadcast"),
        _has_several_tensors,
    ),
    _Row(
        Message("not contiguous"),
        lambda facts: False,
        Message("only the full check on the target paddle tries views"),
        _input_dtypes,
        check="strided",
    ),
    _Row(Message("every axis"), _tries_axes, Message("no attribute has `axis_of`"), _has_axis),
    _Row(
        Message("every attribute choice"),
        _tries_attributes,
        Message("the op has no attributes"),
        lambda spec: spec.forward.attributes,
    ),
    _Row(
        Message("invalid input"),
        lambda facts: False,
        Message("the references refused nothing"),
        check="refusal",
    ),
)


def _of_dtype(dtype: str) -> _Row:
    return _Row(dtype, lambda facts: facts.case.dtype == dtype, Message("every case was dropped"))


class CoverageCounter:
    def __init__(self, spec: OpSpec) -> None:
        self._spec = spec
        self._rows = (*_ROWS, *map(_of_dtype, dict.fromkeys(spec.dtypes)))
        self._cases = 0
        self._refused = 0
        self._judged: Counter[_Row] = Counter()
        self._unjudged: Counter[_Row] = Counter()

    def count(self, case: Case, results: Sequence[Result], *, is_refused: bool) -> None:
        self._cases += 1
        if is_refused:
            self._refused += 1
        judged_by = {result.check for result in results if result.status != "skip"}
        self._judged.update(row for row in self._rows if row.check in judged_by)
        if case.validity == "invalid":
            return
        arrays = [widened(a) if dtype_of(a).is_half else a for a in case.tensors.values()]
        facts = _Facts(self._spec, case, arrays)
        with np.errstate(all="ignore"):
            rows = [row for row in self._rows if row.holds(facts)]
        (self._judged if "forward" in judged_by else self._unjudged).update(rows)

    def summary(self, options: CheckOptions, *, dropped: int) -> Coverage:
        rows = []
        for row in self._rows:
            if count := self._judged[row]:
                rows.append(CoverageRow(row.name, count))
            else:
                applies = bool(self._unjudged[row] or row.applies(self._spec))
                rows.append(CoverageRow(row.name, 0, self._why_not(row, options), applies))
        return Coverage(tuple(rows), self._cases, self._refused, dropped)

    def _why_not(self, row: _Row, options: CheckOptions) -> str:
        if self._unjudged[row]:
            return Message("the references refused those cases, or none could be judged")
        if not options.is_generated:
            return Message("the given cases have none")
        if options.quick:
            return Message("the quick check has none")
        if row.is_of_tensors and not self._spec.forward.inputs:
            return Message("the op has no tensor input")
        return row.why_not
