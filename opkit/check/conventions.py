"""Telling a fault from a *difference*, for an op that is not `strict`.

Its reference is another framework, and no specification. So it fails only where no reasonable
specification would allow what it does. Each function here returns why a failure is no more than a
difference, or None if it is a fault.
"""

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import are_finite, widened
from opkit.check.case_run import CaseRun
from opkit.check.cases.case import Case
from opkit.check.failure import Failure, Symptom
from opkit.spec.dtypes import DTYPES, Array

_LARGE_CASE = 4096
_LONG_HALF_SUM = 200
_EXTREME = 1e15
"""The square of a larger number overflows float32 or nearly so, and that of its inverse is lost."""
_FEW_ELEMENTS = 2


def why_only_a_difference(
    run: CaseRun, failure: Failure, *, follows_references: bool
) -> str | None:
    case, request = run.case, run.last_request
    if failure.timed_out and case.size > _LARGE_CASE:
        return Message("it is slow for a large input")
    if failure.status == "crash":
        return None
    if failure.symptom is Symptom.RAISED and not follows_references:
        # The usual call has worked. Only a view may be refused where its dense copy is not.
        is_on_views = request is not None and request.mode in ("strided", "inplace on views")
        if not is_on_views:
            return None
    if failure.may_be_convention:
        return Message("frameworks may differ in this")
    if request and request.same and request.is_in_place:
        return Message("in place, a result is not defined if two inputs are one tensor")
    if failure.wrong_values and failure.wrong_values.are_close:
        return Message("it is only less exact")
    if failure.wrong_values is None or not follows_references:
        return None
    if not run.matching_opinions:
        return Message("no reference judges this input")
    return _why_values_may_differ(case, failure)


def _why_values_may_differ(case: Case, failure: Failure) -> str | None:
    assert failure.wrong_values
    values, inputs = failure.wrong_values, list(case.tensors.values())
    if _has_extremes(case):
        return Message("an input is so large or so small that a step may overflow")
    if DTYPES[case.dtype].is_half and (case.size >= _LONG_HALF_SUM or not values.are_finite):
        return Message("a step may be kept in the half type")
    if not are_finite(*inputs) and DTYPES[case.dtype].is_complex:
        return Message("complex arithmetic on NaN and infinities is not defined")
    if any(map(_has_complex_negative_zero, inputs)):
        return Message("on a branch cut, the sign of a zero may or may not choose the side")
    has_nan = any(np.isnan(widened(array)).any() for array in inputs)
    if has_nan and values.are_nan:
        return Message("a NaN in the input may reach any result")
    if values.expect_nan and not has_nan:
        return Message("the reference has no number for this input")
    if values.are_infinite and values.least_expected > _EXTREME:
        return Message("at a pole, the result may be an infinity or only vast")
    return None


def why_only_a_difference_when_shrunk(case: Case, failure: Failure) -> str | None:
    """Return why a failure is no fault, given its smallest input.

    What relu makes of a NaN is plain, and so is the logsumexp of [-inf]. Which elements of a
    factorisation or of a Fourier transform a NaN reaches depends on the order of the steps. The two
    are told apart by how many elements it takes to show the failure.
    """
    inputs = list(case.tensors.values())
    if (
        failure.wrong_values is None
        or failure.symptom is Symptom.UNLIKE_OTHER_RUN
        or are_finite(*inputs)
    ):
        return None
    if case.line or case.size <= _FEW_ELEMENTS:
        return None
    return Message("how far a NaN or an infinity spreads depends on the order of the steps")


def _has_complex_negative_zero(array: Array) -> bool:
    parts = (array.real, array.imag) if np.iscomplexobj(array) else ()
    return any(((part == 0) & np.signbit(part)).any() for part in parts)


def _has_extremes(case: Case) -> bool:
    for array in case.tensors.values():
        sizes = np.abs(widened(array).astype(np.complex128))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        if ((sizes > _EXTREME) | (sizes < 1 / _EXTREME)).any():
            return True
    return False
