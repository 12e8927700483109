"""Judging the gradients of one backward run.

There are two independent sources for a gradient, and neither is enough alone.

- torch's autograd gives every element at once. But there may be no torch_reference, it may be
  wrong, and at a kink it picks one of several right answers: relu's slope at 0 may be 0 or 1.
- Finite differences need no derivative to be written, and they can tell a kink from a smooth
  point. But they cost four runs of the reference for each element.

So torch screens all elements, and one that equals torch's passes. Finite differences look at a few:
those that torch objects to, and a fixed sample. Without torch, those are all that is judged. Each
is then decided by the kind of its slope:

    the slope is           an element that torch does not vouch for fails
    a kink                 never. A difference from torch becomes a note.
    vague                  if torch has another value for it.
    sound, and torch's     always. torch is the more exact of the two.
    sound, not torch's     if it is not the slope either. If it is, a note says that torch differs.

Where the op and torch agree, a sound slope that differs is only a note. Cholesky's gradient is such
a case: it is made symmetric by convention, and a change of one element is not.

Take y = x * x at x = [3, -2] with cotangents of 1, and a kernel that gives [6, 4]. torch gives
[6, -4], and objects to the second element. The slope there is sound, and is -4 like torch's, so the
element fails. If the op were abs and x were 0, the slope would be a kink, and any value passes.

Two more rules hold false alarms back. The first element to fail gets a closer look for a kink.
And nothing fails at all if an input is not finite, or a value is near the end of the dtype's range.
"""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.arrays import are_finite, dtype_and_shape, largest_finite, widened
from opkit.check.cases.case import Case
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle.finite_differences import Element, Slope, SlopeKind
from opkit.check.oracle.mismatch import Mismatch
from opkit.check.oracle.tolerance import (
    MOST_OWN_SCALE,
    SHORT_SUM,
    Tolerance,
    coarsest,
    is_close_to_any,
    off_by_a_factor,
    overflowed,
)
from opkit.check.verdicts import GradientVerdict
from opkit.run.tensors import GradientRef, TensorRef
from opkit.spec.dtypes import DTYPES, Array

_MOST_SUSPECTS = 24
"""Of the elements that torch objects to, about so many get finite differences."""
_MOST_PROBED = 64
_MOST_SETTLED = 512
SETTLED_PRECISION = 1e-7
"""Finite differences know a gradient no better than this."""

_NO_GRADIENT = Message(
    "The op gives this input no gradient at all. If it is to have none, say `grad: false` for it "
    "in `cases`."
)
_AT_KINKS = Message("gradients differ at kinks, ties or non-finite points, which were not judged")
_NOT_A_NUMBER = Message(
    "a gradient is NaN or infinite at a kink, although inputs and outputs are finite"
)
_TORCH_DIFFERS = Message("torch's gradient differs from finite differences, which decide")
_BOTH_DIFFER = Message(
    "finite differences disagree with a gradient on which the op and torch agree"
)


class GradientEvidence(Protocol):
    """What is known of the right gradients. `GradientOracle` gets it from the references."""

    @property
    def inputs(self) -> dict[TensorRef, Array]:
        """The tensors that are differentiated."""

    @property
    def autograd(self) -> list[dict[TensorRef, Array]]:
        """torch's gradients at the case's dtype, then in float64. It is empty without torch."""

    def sample(self) -> list[Element]:
        """Return the elements that get finite differences whatever torch says."""

    def slopes(self, elements: Sequence[Element]) -> dict[Element, Slope]: ...

    def hides_kink(self, element: Element) -> bool: ...

    def sensitivity(self, ref: TensorRef) -> Array | float:
        """Return how far each element of a gradient moves with the rounding of the inputs."""

    def sum_lengths(self, ref: TensorRef) -> Array | int:
        """Return the most terms that each element of a gradient can be a sum of."""


class _Authority(enum.Enum):
    """The source by which an element is found wrong."""

    TORCH = Message("torch's autograd")
    DIFFERENCES = Message("finite differencing")


@dataclass(frozen=True)
class _Screened:
    """One input's gradient, after it has been compared with torch's."""

    ref: TensorRef
    got: Array
    tolerance: Tolerance
    by_torch: Array | None
    objected: Array
    """A mask of the elements that differ from torch's. Without torch, those that are not finite."""
    overflowed: Array
    """A mask of the elements where torch overflows at the case's dtype. They are not judged."""


def is_in_safe_range(dtype: str, inputs: Sequence[Array], outputs: Sequence[Array] = ()) -> bool:
    """Return whether a gradient can be judged. Near a dtype's limit, any formula may overflow."""
    return are_finite(*inputs) and largest_finite(*inputs, *outputs) <= DTYPES[dtype].largest / 16


class GradientJudge:
    def __init__(
        self,
        case: Case,
        evidence: GradientEvidence,
        outputs: Sequence[Array],
        expected_outputs: Sequence[Array],
        length: int,
    ) -> None:
        """`outputs` are the op's, and `length` is the most terms in the sum behind an element."""
        self._case = case
        self._evidence = evidence
        self._outputs = outputs
        self._length = length
        inputs = list(case.tensors.values())
        self._is_finite = are_finite(*inputs, *outputs, *expected_outputs)
        self._can_fail = is_in_safe_range(case.dtype, inputs, outputs)
        self._compared = Counter[TensorRef]()
        self._notes: set[Message] = set()

    def judge(self, gradients: Mapping[TensorRef, Array | None]) -> Verdict:
        """Return the verdict on the op's gradients. One that is missing counts as zeros."""
        inputs = self._evidence.inputs
        asked = frozenset(ref.name for ref, array in inputs.items() if array.size)
        for ref, array in inputs.items():
            given = gradients.get(ref)
            got = np.zeros_like(array) if given is None else given
            if (got.shape, got.dtype) != (array.shape, array.dtype):
                return _unlike_its_input(ref, got, array)
            if mismatch := self._mismatch(self._screen(ref, got)):
                failure = mismatch.failure(self._case)
                if given is None:
                    return replace(failure, cause=_NO_GRADIENT, may_be_convention=True)
                return failure
        judged = frozenset(ref.name for ref in +self._compared)
        verdict = GradientVerdict(
            "pass",
            compared=self._compared.total(),
            notes=tuple(sorted(self._notes)),
            asked=asked,
            judged=judged,
        )
        if asked and not judged:
            return replace(
                verdict, status="skip", detail=Message("no element has a sound gradient here")
            )
        return verdict

    def has_kinks(self) -> bool:
        """Return whether `judge` met a kink, or one lies at any of the first elements."""
        inputs = self._evidence.inputs.items()
        first = [(ref, at) for ref, array in inputs for at in range(min(array.size, _MOST_PROBED))]
        return _AT_KINKS in self._notes or any(
            slope.is_kink for slope in self._evidence.slopes(first).values()
        )

    def _tolerance(self, ref: TensorRef, got: Array) -> Tolerance:
        # What cancels in a gradient, as in 1 - t * t, may then be multiplied by an input. The
        # gradient's own input counts only up to 64, where such terms are exactly 0. Otherwise
        # log's 1 / x would be lost in the floor for a large x.
        sizes = {each: largest_finite(array) for each, array in self._case.tensors.items()}
        own_size = min(sizes.pop(ref, 1.0), MOST_OWN_SCALE)
        scale = max([1.0, own_size, *sizes.values()])
        return Tolerance(coarsest(got, *self._outputs), min(self._length, SHORT_SUM), scale)

    def _screen(self, ref: TensorRef, got: Array) -> _Screened:
        """Compare every element with torch's, by the same rules as an output."""
        tolerance, nowhere = self._tolerance(ref, got), np.zeros(got.shape, bool)
        candidates = [each[ref] for each in self._evidence.autograd]
        if not candidates:
            not_finite = np.asarray(~np.isfinite(widened(got)))
            return _Screened(ref, got, tolerance, None, not_finite, nowhere)

        def sensitivity() -> Array | float:
            return self._evidence.sensitivity(ref)

        lost = overflowed(*candidates) if len(candidates) == 2 else nowhere
        objected = ~is_close_to_any(got, candidates, tolerance) & ~lost
        if objected.any():
            measured = replace(tolerance, length=self._evidence.sum_lengths(ref))
            objected &= ~is_close_to_any(got, candidates, measured, sensitivity())
        if not objected.any():
            objected = off_by_a_factor(got, candidates, tolerance, sensitivity) & ~lost
        if self._is_finite:
            self._compared[ref] += int((~objected & ~lost).sum())
        return _Screened(ref, got, tolerance, widened(candidates[-1]), objected, lost)

    def _mismatch(self, gradient: _Screened) -> Mismatch | None:
        """Take finite differences at the suspects and the sample, and return what is wrong."""
        ref, got, objected = gradient.ref, gradient.got, gradient.objected
        if not self._can_fail:
            if objected.any():
                self._notes.add(_AT_KINKS)
            return None
        all_suspects = np.flatnonzero(objected)
        suspects = all_suspects[:: 1 + len(all_suspects) // _MOST_SUSPECTS].tolist()
        elements = [(ref, index) for index in suspects]
        elements += [element for element in self._evidence.sample() if element[0] == ref]

        expected = np.array(widened(got) if gradient.by_torch is None else gradient.by_torch)
        wrong = np.zeros(got.shape, bool)
        first_authority: _Authority | None = None
        for element, slope in self._evidence.slopes(elements).items():
            index = element[1]
            if gradient.overflowed.flat[index]:
                continue
            authority = self._decide(gradient, index, slope)
            if authority is None:
                if objected.flat[index] and slope.kind is not SlopeKind.SOUND:
                    self._note_unjudged(got, index)
            elif first_authority is None and self._evidence.hides_kink(element):
                self._note_unjudged(got, index)
            else:
                # One wrong element proves the fault. Those after it only fill in the picture.
                first_authority = first_authority or authority
                wrong.flat[index] = True
                if authority is _Authority.DIFFERENCES:
                    expected.flat[index] = _like(got, slope.value)
        if first_authority is None:
            return None
        if len(suspects) < len(all_suspects) and wrong.sum() >= len(suspects):
            wrong |= objected  # The suspects that were tried stand for the rest.
        return Mismatch(GradientRef(ref), got, expected, wrong, first_authority.value)

    def _decide(self, gradient: _Screened, index: int, slope: Slope) -> _Authority | None:
        """Apply the table at the top of this file. Return None if the element does not fail."""
        if slope.is_kink:
            return None
        by_torch = None if gradient.by_torch is None else gradient.by_torch.flat[index]
        torch_objects = (
            by_torch is not None and gradient.objected.flat[index] and np.isfinite(by_torch)
        )
        if slope.kind is SlopeKind.VAGUE:
            return _Authority.TORCH if torch_objects and self._is_finite else None

        def is_the_slope(value: complex, *, measuring: bool = False) -> bool:
            tolerance, sensitivity = gradient.tolerance, 0.0
            if measuring:
                evidence, shape = self._evidence, gradient.got.shape
                length = np.broadcast_to(evidence.sum_lengths(gradient.ref), shape).flat[index]
                sensitivity = np.broadcast_to(evidence.sensitivity(gradient.ref), shape).flat[index]
                tolerance = replace(tolerance, length=length)
            allowed = tolerance.around(np.array(slope.value), sensitivity)
            return bool(abs(value - slope.value) <= slope.error + allowed)

        torch_has_the_slope = by_torch is not None and is_the_slope(by_torch)
        # An output that is NaN or infinite does not move, yet may depend on this input. The slope
        # then counts only if torch confirms it, and it is not the 0 that such an output leaves.
        if not self._is_finite and not (torch_has_the_slope and slope.value != 0):
            return None
        if by_torch is None or not self._is_finite:
            self._compared[gradient.ref] += 1  # The screening has not counted it.
        if torch_has_the_slope:
            return _Authority.TORCH if torch_objects else None

        got = widened(gradient.got).flat[index]
        if is_the_slope(got) or is_the_slope(got, measuring=True):
            if torch_objects:
                self._notes.add(_TORCH_DIFFERS)
            return None
        if by_torch is not None and not gradient.objected.flat[index]:
            self._notes.add(_BOTH_DIFFER)
            return None
        return _Authority.DIFFERENCES

    def _note_unjudged(self, got: Array, index: int) -> None:
        if self._is_finite and not np.isfinite(widened(got).flat[index]):
            self._notes.add(_NOT_A_NUMBER)
        else:
            self._notes.add(_AT_KINKS)


def settled_gradient(case: Case, evidence: GradientEvidence, ref: TensorRef) -> Array:
    """Return the gradient that the table above would ask of an op, masked where it asks nothing.

    This is for a test that has to hold the expected numbers. Where torch and a slope differ, either
    passes, so nothing is asked. Without torch, a slope must be known to `SETTLED_PRECISION`.
    """
    array = case.tensors[ref]
    values = np.full_like(widened(array), np.nan)
    if is_in_safe_range(case.dtype, list(case.tensors.values())):
        if evidence.autograd:
            values = np.array(widened(evidence.autograd[-1][ref]))
        elements = [(ref, index) for index in range(min(array.size, _MOST_SETTLED))]
        for (_, index), slope in evidence.slopes(elements).items():
            value = _like(values, slope.value)
            torch_has_the_slope = abs(values.flat[index] - value) <= slope.error
            if slope.is_kink:
                values.flat[index] = np.nan
            elif slope.kind is SlopeKind.SOUND and not torch_has_the_slope:
                is_precise = slope.error < SETTLED_PRECISION * max(1, abs(value))
                values.flat[index] = value if is_precise and not evidence.autograd else np.nan
    is_known = np.isfinite(values)
    return np.ma.array(np.where(is_known, values, 0), mask=~is_known)


def _like(array: Array, value: complex) -> complex:
    return value if np.iscomplexobj(array) else value.real


def _unlike_its_input(ref: TensorRef, got: Array, array: Array) -> Failure:
    detail = Message(
        "the gradient of {input} is {got}, and {input} is {expected}",
        input=ref.title,
        got=dtype_and_shape(got),
        expected=dtype_and_shape(array),
    )
    cause = Message("A gradient is like its input. That of a broadcast input is summed back.")
    return Failure(detail, Symptom.WRONG_SHAPE, cause=cause)
