"""Which rows of the checklist were covered, going by what the cases really held."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from opkit.check.case import Case
from opkit.check.checklist import LARGE
from opkit.check.numerics import widened
from opkit.check.result import Coverage, Row
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.op_spec import OpSpec

_BY_SHAPE = "the shapes in `cases` allow none"
_BY_RANGE = "the dtypes get none, or `range` or `prepare` rules them out"


def _is_extreme_integer(array: Array) -> bool:
    if array.dtype.kind not in "iu":
        return False
    return bool((array == np.iinfo(array.dtype).max).any())


def _has_ties(array: Array) -> bool:
    head = array.ravel()[:64]
    return len(np.unique(head)) < len(head)


def _sizes(array: Array) -> Array:
    return np.asarray(np.abs(array[np.isfinite(array)]))


_TENSOR_ROWS: dict[str, tuple[Callable[[Array], object], str]] = {
    "0-d": (lambda a: a.ndim == 0, _BY_SHAPE),
    "small": (lambda a: 1 < a.size <= 64, _BY_SHAPE),
    "10,000 elements or more": (lambda a: a.size >= LARGE, _BY_SHAPE),
    "empty": (lambda a: a.size == 0, _BY_SHAPE),
    "all dimensions 1": (lambda a: a.ndim > 0 and a.size == 1, _BY_SHAPE),
    "positive": (lambda a: (a.real > 0).any(), _BY_RANGE),
    "negative": (lambda a: (a.real < 0).any(), _BY_RANGE),
    "zeros": (lambda a: (a == 0).any(), _BY_RANGE),
    "ties": (_has_ties, _BY_RANGE),
    "signed zeros": (lambda a: ((a == 0) & np.signbit(a.real)).any(), _BY_RANGE),
    "NaN": (lambda a: np.isnan(a).any(), _BY_RANGE),
    "infinities": (lambda a: np.isinf(a).any(), _BY_RANGE),
    "large magnitudes": (lambda a: (_sizes(a) >= 1e4).any(), _BY_RANGE),
    "tiny magnitudes": (lambda a: ((_sizes(a) > 0) & (_sizes(a) < 2e-3)).any(), _BY_RANGE),
    "integer extremes": (_is_extreme_integer, _BY_RANGE),
}
_OTHER_ROWS = {
    "two-way broadcast": "no two shapes in `cases` have a # that lets them broadcast",
    "not contiguous": "only the full check on the target paddle tries views",
    "every axis": "no attribute has `axis_of`",
    "every attribute choice": "the op has no attributes",
    "invalid input": "the references refused nothing",
}
_FLOATING_ROWS = ("signed zeros", "NaN", "infinities", "tiny magnitudes")
_AXIS_NAME = re.compile("ax[ie]s|dim")


def _inapplicable_rows(spec: OpSpec) -> set[str]:
    """Return the rows for which the op's arguments allow no case, whatever `cases` says."""
    inputs, attributes = spec.forward.inputs, spec.forward.attributes
    dtypes = [DTYPES[name] for arg in inputs for name in _dtypes_of(spec, arg.name)]
    rows: set[str] = set()
    if not inputs:
        rows |= {*_TENSOR_ROWS, "not contiguous"}
    if not any(dtype.is_floating for dtype in dtypes):
        rows |= {*_FLOATING_ROWS}
    if not any(dtype.numpy.kind in "iu" for dtype in dtypes):
        rows.add("integer extremes")
    if len(inputs) < 2 and not any(arg.type.is_list for arg in inputs):
        rows.add("two-way broadcast")
    if not attributes:
        rows.add("every attribute choice")
    # An axis that lacks its `axis_of` is a real gap, so the name counts too.
    if not any(spec.domain(arg.name).axis_of or _AXIS_NAME.search(arg.name) for arg in attributes):
        rows.add("every axis")
    return rows


def _dtypes_of(spec: OpSpec, name: str) -> Sequence[str]:
    own = spec.domain(name).dtype
    return [own] if own else spec.dtypes


def _broadcasts_both_ways(case: Case) -> bool:
    if case.unprepared and any(
        len(names) != case.tensors[k].ndim for k, names in case.axes.items()
    ):
        return False
    sizes = [
        dict(zip(names, case.tensors[k].shape, strict=False)) for k, names in case.axes.items()
    ]
    stretched = [
        any(
            size == 1 and any(other.get(name, 1) > 1 for other in sizes)
            for name, size in own.items()
            if name
        )
        for own in sizes
    ]
    return sum(stretched) > 1


@dataclass
class Tally:
    spec: OpSpec
    dropped: int = 0
    _cases: int = 0
    _refused: int = 0
    _judged: Counter[str] = field(default_factory=Counter)
    _unjudged: Counter[str] = field(default_factory=Counter)

    def count(self, case: Case, *, judged_by: set[str], is_refused: bool) -> None:
        """`judged_by` names the checks that passed or failed it."""
        self._cases += 1
        self._refused += is_refused
        rows = set()
        if case.validity != "invalid":
            with np.errstate(all="ignore"):
                arrays = [widened(a) if dtype_of(a).is_half else a for a in case.tensors.values()]
                rows = {row for row, (holds, _) in _TENSOR_ROWS.items() if any(map(holds, arrays))}
            rows |= {case.dtype, *["two-way broadcast"] * _broadcasts_both_ways(case)}
        if case.title == "attributes" and self.spec.forward.attributes:
            has_axis = any(domain.axis_of for domain in self.spec.cases.values())
            rows |= {"every attribute choice", *["every axis"] * has_axis}
        (self._judged if "forward" in judged_by else self._unjudged).update(rows)
        self._judged["not contiguous"] += "strided" in judged_by
        self._judged["invalid input"] += "refusal" in judged_by

    def coverage(self, *, quick: bool, is_generated: bool) -> Coverage:
        no_tensors = "" if self.spec.forward.inputs else "the op has no tensor input"
        reasons = {row: no_tensors or reason for row, (_, reason) in _TENSOR_ROWS.items()}
        reasons |= _OTHER_ROWS | dict.fromkeys(self.spec.dtypes, "every case was dropped")

        def why_not(row: str) -> str:
            if self._unjudged[row]:
                return "the references refused those cases, or none could be judged"
            if not is_generated:
                return "the given cases have none"
            return "the quick check has none" if quick else reasons[row]

        rows, inapplicable = [], _inapplicable_rows(self.spec)
        for name in reasons:
            if count := self._judged[name]:
                rows.append(Row(name, count))
            else:
                applies = bool(self._unjudged[name]) or name not in inapplicable
                rows.append(Row(name, 0, why_not(name), applies))
        return Coverage(tuple(rows), self._cases, self._refused, self.dropped)
