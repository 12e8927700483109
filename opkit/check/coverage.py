"""Which rows of the checklist were covered, going by what the cases really held."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.base.messages import Message, listed
from opkit.base.results import Verdict
from opkit.check.arrays import widened
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import LARGE
from opkit.check.cases.constraints import Constraints
from opkit.check.options import CheckOptions
from opkit.check.results import Coverage, CoverageRow
from opkit.check.verdicts import AllowedRefusal
from opkit.run.host.targets import Ability, Target
from opkit.run.tensors import items_of
from opkit.spec.dtypes import DTYPES, Array, DType, dtype_of
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_BY_SHAPE = Message("the shapes in `cases` allow none")
_BY_SHAPE_OR_TIME = Message("the shapes in `cases` allow none, or the references would be too slow")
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
    needs: Ability | None = None
    """If given, the row applies only where some target has this ability."""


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


def _has_large_mean(array: Array) -> bool:
    if array.dtype.kind != "f" or not 1 < array.size <= 1000:
        return False
    return bool(0 < 10 * array.std() < abs(array.mean()))


def _is_varied(facts: _Facts) -> bool:
    return facts.case.kind in (CaseKind.ATTRIBUTES, CaseKind.OFF_DEFAULT)


_EVERY_AXIS = _Row(
    Message("every axis"),
    lambda facts: _is_varied(facts) and any(each.axis_of for each in facts.spec.cases.values()),
    Message("no attribute has `axis_of`"),
    _has_axis,
)
_EVERY_CHOICE = _Row(
    Message("every attribute choice"),
    lambda facts: _is_varied(facts) and facts.spec.forward.attributes,
    Message("the op has no attributes"),
    lambda spec: spec.forward.attributes,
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
    _EVERY_AXIS,
    _EVERY_CHOICE,
    _Row(
        Message("invalid input"),
        lambda facts: False,
        Message("the references refused nothing"),
        check="refusal",
    ),
    _of_tensors(Message("rank 5 or more"), lambda a: a.ndim >= 5, _BY_SHAPE),
    _of_tensors(
        Message("sizes around multiples of 32"),
        lambda a: any(size >= 31 and size % 32 in (31, 0, 1) for size in a.shape),
        _BY_SHAPE,
    ),
    _of_tensors(
        Message("more than 65,536 elements"),
        lambda a: a.size > 2**16,
        _BY_SHAPE_OR_TIME,
    ),
    _Row(
        Message("more than 2^20 elements"),
        lambda facts: any(array.size > 2**20 for array in facts.arrays),
        _BY_SHAPE_OR_TIME,
        _input_dtypes,
        is_of_tensors=True,
        needs=Ability.LAUNCHES,  # It is there to show a capped grid.
    ),
    _of_tensors(Message("a large mean with a small spread"), _has_large_mean, applies=_has_floats),
    _Row(
        Message("mixed dtypes"),
        lambda facts: facts.case.kind is CaseKind.MIXED_DTYPES,
        Message("only the target paddle tries them, and the references must accept them"),
        lambda spec: (
            _has_several_tensors(spec) and len(spec.dtypes) > 1 and spec.kind.promotes_dtypes
        ),
    ),
    _Row(
        Message("one tensor as two inputs"),
        lambda facts: False,
        Message("no two inputs may be equal"),
        _has_several_tensors,
        check="shared_input",
    ),
    _Row(
        Message("sizes of -1"),
        lambda facts: False,
        Message("only the target paddle tries them, where the op has a static graph"),
        _input_dtypes,
        check="unknown_sizes",
    ),
)


def _of_dtype(dtype: str) -> _Row:
    return _Row(dtype, lambda facts: facts.case.dtype == dtype, Message("every case was dropped"))


class _AttributeTally:
    """The values of one attribute, by their repr, that were judged and that should have been."""

    def __init__(self, spec: OpSpec, arg: Arg) -> None:
        self.judged: set[str] = set()
        self.wanted = {repr(choice) for choice in Constraints(spec, {}).choices(arg.name)}
        # If op.yaml does not list the values, one alone shows nothing of the attribute.
        self._fewest = 1 if spec.domain(arg.name).choices else 2

    @property
    def is_complete(self) -> bool:
        return self.wanted <= self.judged and len(self.judged) >= self._fewest


class CoverageCounter:
    def __init__(self, spec: OpSpec, targets: Sequence[Target]) -> None:
        self._spec = spec
        self._targets = targets
        self._rows = (*_ROWS, *map(_of_dtype, dict.fromkeys(spec.dtypes)))
        self._cases = 0
        self._refused = 0
        self._judged: Counter[_Row] = Counter()
        self._unjudged: Counter[_Row] = Counter()
        self._attributes = {
            arg.name: _AttributeTally(spec, arg)
            for arg in spec.call_args
            if not arg.is_tensor and arg.type.kind != "dtype"
        }

    def count(
        self, case: Case, verdicts: Sequence[tuple[str, Verdict]], *, is_refused: bool
    ) -> None:
        """`verdicts` are those of the case on all targets, each after the name of its check."""
        self._cases += 1
        if is_refused:
            self._refused += 1
        judged_by = {
            check
            for check, verdict in verdicts
            if verdict.status != "skip" and not isinstance(verdict, AllowedRefusal)
        }
        self._judged.update(row for row in self._rows if row.check in judged_by)
        if case.validity == "invalid":
            return
        arrays = [widened(a) if dtype_of(a).is_half else a for a in case.tensors.values()]
        facts = _Facts(self._spec, case, arrays)
        with np.errstate(all="ignore"):
            rows = [row for row in self._rows if row.holds(facts)]
        (self._judged if "forward" in judged_by else self._unjudged).update(rows)
        self._count_attributes(case, is_judged="forward" in judged_by)

    def _count_attributes(self, case: Case, *, is_judged: bool) -> None:
        if case.off_default and case.off_default.is_ignored:
            return
        for name, tally in self._attributes.items():
            if is_judged:
                tally.judged.add(repr(case.args[name]))
            owner = case.args.get(self._spec.domain(name).axis_of or "")
            if case.kind is CaseKind.ATTRIBUTES and isinstance(case.args[name], int):
                for array in items_of(owner)[:1]:
                    tally.wanted |= {repr(axis) for axis in range(-array.ndim, array.ndim)}

    def summary(self, options: CheckOptions, *, dropped: int) -> Coverage:
        lacking = [name for name, tally in self._attributes.items() if not tally.is_complete]
        gaps = {
            _EVERY_CHOICE: lacking,
            _EVERY_AXIS: [name for name in lacking if self._spec.domain(name).axis_of],
        }
        rows = []
        for row in self._rows:
            count = self._judged[row]
            if count and gaps.get(row):
                why_not = Message("not every value of {names} was judged", names=listed(gaps[row]))
                rows.append(CoverageRow(row.name, 0, why_not))
            elif count:
                rows.append(CoverageRow(row.name, count))
            else:
                applies = bool(self._unjudged[row] or row.applies(self._spec))
                if row.needs and not any(row.needs in each.abilities for each in self._targets):
                    applies = False
                rows.append(CoverageRow(row.name, 0, self._why_not(row, options), applies))
        return Coverage(tuple(rows), self._cases, self._refused, dropped)

    def _why_not(self, row: _Row, options: CheckOptions) -> str:
        if self._unjudged[row]:
            return Message("the references or the op refused those cases, or none could be judged")
        if not options.is_generated:
            return Message("the given cases have none")
        if options.quick:
            return Message("the quick check has none")
        if row.is_of_tensors and not self._spec.forward.inputs:
            return Message("the op has no tensor input")
        return row.why_not
