"""Judging the values of one run's outputs.

Each reference gives its outputs twice: at the case's dtype, and in float64. An element passes if it
is close to any of these, since a kernel may rightly be more exact than a reference, or follow
either of two that disagree. Where a reference overflows at the case's dtype and not in float64,
the element is not judged: whether a step on the way overflows is the formula's choice. Nor is it
where a large input makes the reference overflow even in float64, and the op gives a number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.arrays import largest_finite, widened
from opkit.check.cases.case import Case
from opkit.check.oracle.answers import Opinion, RoundingEffects
from opkit.check.oracle.mismatch import Mismatch
from opkit.check.oracle.tolerance import (
    MOST_OWN_SCALE,
    SHORT_SUM,
    Tolerance,
    coarsest,
    is_close,
    is_close_to_any,
    off_by_a_factor,
    overflowed,
)
from opkit.check.verdicts import OutputVerdict
from opkit.run.tensors import OutputRef
from opkit.spec.dtypes import DTYPES, Array, dtype_of

_DISAGREE = Message("references disagree with each other")
_OVERFLOWS = Message("a reference overflows at this dtype, so some elements were not judged")
_ZERO_SIGN = Message("the sign of a zero differs")
_FLUSHED = Message("a subnormal is flushed to zero")
_LOST = Message("a tiny result is lost, and comes out as 0")


@dataclass(frozen=True)
class OutputJudge:
    case: Case
    outputs: dict[OutputRef, Array]
    length: int
    """The most terms that an element can be a sum of."""
    rounding_effects: Callable[[], RoundingEffects]
    """It runs the references again, so it is called only once an element looks wrong."""
    sum_lengths: Callable[[OutputRef], Array | int]
    """It gives `length` for each element. It runs the op again, and is called as seldom."""

    def compare(self, opinions: Sequence[Opinion]) -> Verdict:
        """Judge the outputs by opinions of their shapes. A failure shows the first opinion."""
        compared, notes, do_agree = 0, set[str](), True
        floating = [array for array in self.case.tensors.values() if dtype_of(array).is_floating]
        for ref, got in self.outputs.items():
            tolerance = Tolerance(coarsest(got, *floating), self.length)
            first, *others = (opinion.narrow[ref.position] for opinion in opinions)
            if not all(is_close(first, other, tolerance).all() for other in others):
                do_agree = False
                notes.add(_DISAGREE)
            candidates, unjudged = self._candidates(opinions, ref)
            short = replace(tolerance, length=min(self.length, SHORT_SUM))
            wrong = self._wrong(ref, candidates, unjudged, short)
            if (wrong & ~unjudged).any():
                expected = self._to_show(opinions[0], ref)
                mismatch = Mismatch(ref, got, expected, wrong & ~unjudged, opinions[0].source)
                return mismatch.failure(self.case)
            if wrong.any():
                notes.add(_OVERFLOWS)
            notes |= _fine_points(got, candidates)
            compared += int(got.size - unjudged.sum())
        return OutputVerdict(
            "pass", compared=compared, notes=tuple(sorted(notes)), references_agree=do_agree
        )

    def _candidates(self, opinions: Sequence[Opinion], ref: OutputRef) -> tuple[list[Array], Array]:
        """Return every right answer for one output, and where a reference has overflowed."""
        candidates = [opinion.narrow[ref.position] for opinion in opinions]
        unjudged = np.zeros(candidates[0].shape, bool)
        got, largest_input = self.outputs[ref], largest_finite(*self.case.tensors.values())
        for opinion in opinions:
            narrow, wide = opinion.narrow[ref.position], self._pick(opinion.wide, ref)
            if wide is not None:
                unjudged |= overflowed(narrow, wide) & ~_misses_an_overflow(got, wide)
                # An integer case's float64 run says where it overflows, and nothing else.
                if DTYPES[self.case.dtype].is_floating:
                    candidates.append(wide)
            # Nothing is wider than float64 to tell a true infinity from an overflow on the way.
            if largest_input > DTYPES["float32"].largest:
                unjudged |= ~np.isfinite(widened(narrow))
        return candidates, unjudged

    def _to_show(self, opinion: Opinion, ref: OutputRef) -> Array:
        """Return the expected values from float64. At the case's dtype they may overflow."""
        narrow, wide = opinion.narrow[ref.position], self._pick(opinion.wide, ref)
        if wide is None:
            return narrow
        if DTYPES[self.case.dtype].is_floating and dtype_of(narrow).is_floating:
            return wide
        return wide if overflowed(narrow, wide).any() else narrow

    def _wrong(
        self, ref: OutputRef, candidates: list[Array], unjudged: Array, tolerance: Tolerance
    ) -> Array:
        got = self.outputs[ref]
        wrong = ~is_close_to_any(got, candidates, tolerance)
        if (wrong & ~unjudged).any():
            wrong &= ~self._explained_by_rounding(ref, candidates, tolerance)
        if wrong.any():
            return wrong
        wrong = off_by_a_factor(got, candidates, tolerance, lambda: self._sensitivity(ref))
        if wrong.any():
            wrong &= ~self._explained_by_rounding(ref, candidates, replace(tolerance, scale=0))
        return wrong

    def _explained_by_rounding(
        self, ref: OutputRef, candidates: list[Array], tolerance: Tolerance
    ) -> Array:
        got, effects = self.outputs[ref], self.rounding_effects()
        tolerance = replace(tolerance, length=self.sum_lengths(ref))
        if (rounded := self._pick(effects.with_rounded_attributes, ref)) is not None:
            candidates = [*candidates, rounded]
        explained = is_close_to_any(got, candidates, tolerance, self._sensitivity(ref))
        if tolerance.scale and not tolerance.dtype.is_half:
            # What cancels may then be multiplied by the element's own input, as in mish.
            for array in self.case.tensors.values():
                if array.shape == got.shape and dtype_of(array).is_floating:
                    own = np.minimum(np.nan_to_num(np.abs(widened(array))), MOST_OWN_SCALE)
                    moved = tolerance.dtype.eps * own / 4  # A sensitivity counts 4 times or more.
                    explained |= is_close_to_any(got, candidates, tolerance, moved)
        if (near_overflow := self._pick(effects.near_overflow, ref)) is not None:
            overflows = ~np.isfinite(widened(got)) & np.isfinite(widened(candidates[0]))
            explained |= near_overflow & overflows
        if (lost := self._pick(effects.lost_on_the_way, ref)) is not None:
            explained |= lost & _is_moderate(got)
        return explained

    def _sensitivity(self, ref: OutputRef) -> Array | float:
        found = self._pick(self.rounding_effects().sensitivity, ref)
        return 0.0 if found is None else found

    def _pick(self, arrays: Sequence[Array] | None, ref: OutputRef) -> Array | None:
        """Return the array that goes with one output, if it is there and has the output's shape."""
        if arrays is None or len(arrays) <= ref.position:
            return None
        array = arrays[ref.position]
        return array if array.shape == self.outputs[ref].shape else None


def _is_moderate(array: Array) -> Array:
    """Return where values are far from the end of their dtype's range. No integer counts."""
    kind = dtype_of(array)
    if not kind.is_floating:
        return np.zeros(array.shape, bool)
    return np.asarray(np.abs(widened(array)) < kind.largest / 16)


def _misses_an_overflow(got: Array, wide: Array) -> Array:
    """Return where the true result is beyond the dtype, and the op gives an ordinary number."""
    if not dtype_of(got).is_floating:
        return np.zeros(got.shape, bool)
    return np.asarray(_is_moderate(got) & (np.abs(wide) > dtype_of(got).largest))


def _fine_points(got: Array, candidates: list[Array]) -> set[Message]:
    """Return notes on differences that are worth knowing of, and fail nothing."""
    kind = dtype_of(got)
    if not kind.is_floating or kind.is_complex or any(map(np.iscomplexobj, candidates)):
        return set()
    if got.all():
        return set()  # Each note is about a zero.
    actual, wanted = widened(got), np.array([each.astype(np.float64) for each in candidates])
    is_normal = np.abs(wanted) >= kind.smallest_normal
    is_subnormal = (wanted.astype(kind.numpy) != 0) & (np.abs(wanted) < kind.smallest_normal)
    has_other_sign = (wanted == 0) & (np.signbit(wanted) != np.signbit(actual))
    masks = {_ZERO_SIGN: has_other_sign, _FLUSHED: is_subnormal, _LOST: is_normal}
    return {note for note, mask in masks.items() if ((actual == 0) & mask.all(axis=0)).any()}
