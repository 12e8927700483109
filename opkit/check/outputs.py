"""Judging the values of one set of outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.check import answers
from opkit.check.answers import Opinion
from opkit.check.comparison import (
    Tolerance,
    coarsest,
    is_close,
    is_close_to_any,
    off_by_a_factor,
    overflowed,
)
from opkit.check.mismatch import Mismatch
from opkit.check.numerics import largest_finite, widened
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.spec.dtypes import DTYPES, Array, dtype_of


def matching_opinions(trial: Trial) -> list[Opinion]:
    shapes = [output.shape for output in trial.forward.outputs]
    return [o for o in trial.expected.opinions if [each.shape for each in o.narrow] == shapes]


def compare_outputs(trial: Trial, opinions: list[Opinion]) -> Verdict:
    """An element passes if it is close to any of the results."""
    compared, notes = 0, set()
    floating = [array for array in trial.case.tensors.values() if dtype_of(array).is_floating]
    for index, got in enumerate(trial.forward.outputs):
        tolerance = Tolerance(coarsest(got, *floating), trial.length)
        first, *others = (opinion.narrow[index] for opinion in opinions)
        if not all(is_close(first, other, tolerance).all() for other in others):
            notes.add("references disagree with each other")
        candidates, unjudged = _candidates(trial, opinions, index)
        look = _SecondLook(trial, index)
        wrong = ~is_close_to_any(got, candidates, tolerance)
        if (wrong & ~unjudged).any():
            wrong &= ~look.excuses(candidates, tolerance)
        if not wrong.any():
            wrong = off_by_a_factor(got, candidates, tolerance, look.wobble)
            if wrong.any():
                wrong &= ~look.excuses(candidates, replace(tolerance, scale=0))
        if (wrong & unjudged).any():
            notes.add("a reference overflows at this dtype, so some elements were not judged")
        if (wrong := wrong & ~unjudged).any():
            name = trial.output_name(index)
            return Mismatch(name, got, first, wrong, opinions[0].source).verdict(trial.case)
        notes |= _fine_points(got, candidates)
        compared += int(got.size - unjudged.sum())
    return Verdict("pass", compared=compared, notes=tuple(sorted(notes)))


def _candidates(trial: Trial, opinions: list[Opinion], index: int) -> tuple[list[Array], Array]:
    """Every result for one output, and where a reference has overflowed."""
    dtype, candidates = DTYPES[trial.case.dtype], [opinion.narrow[index] for opinion in opinions]
    unjudged = np.zeros(candidates[0].shape, bool)
    for opinion in opinions:
        narrow = opinion.narrow[index]
        for wide in _fitting(opinion.wide, index, narrow):
            unjudged |= overflowed(narrow, wide)
            # An integer case's float64 run says where it overflows, and nothing else.
            candidates += [wide] * dtype.is_floating
        # Nothing is wider than float64 to tell a true infinity from an overflow on the way.
        if largest_finite(*trial.case.tensors.values()) > DTYPES["float32"].largest:
            unjudged |= ~np.isfinite(widened(narrow))
    return candidates, unjudged


def _fitting(arrays: Sequence[Array] | None, index: int, like: Array) -> list[Array]:
    """The array at `index`, if it is there and has the right shape."""
    return [array for array in (arrays or ())[index : index + 1] if array.shape == like.shape]


@dataclass(frozen=True)
class _SecondLook:
    """What rounding can account for in one output. The references are asked only if need be."""

    trial: Trial
    index: int

    def wobble(self) -> Array | float:
        return next(iter(self._fitting(self._answer.wobble)), 0.0)

    def excuses(self, candidates: list[Array], tolerance: Tolerance) -> Array:
        got = self.trial.forward.outputs[self.index]
        more = self._fitting(self._answer.rounded_attributes)
        excused = is_close_to_any(got, candidates + more, tolerance, self.wobble())
        overflows = ~np.isfinite(widened(got)) & np.isfinite(widened(candidates[0]))
        for near_overflow in self._fitting(self._answer.near_overflow):
            excused |= near_overflow & overflows
        return excused

    def _fitting(self, arrays: Sequence[Array] | None) -> list[Array]:
        return _fitting(arrays, self.index, self.trial.forward.outputs[self.index])

    @property
    def _answer(self) -> answers.SecondLook:
        case, references = self.trial.case, self.trial.bench.references
        if not (opinions := matching_opinions(self.trial)):
            return answers.SecondLook([], [], None)
        return references.remembered(
            case,
            "second look",
            lambda: references.ask(answers.second_look, opinions[0].source, case.args, case.dtype),
        )


def _fine_points(got: Array, candidates: list[Array]) -> set[str]:
    """Differences that are worth knowing of, and fail nothing."""
    kind = dtype_of(got)
    if not kind.is_floating or kind.is_complex or any(map(np.iscomplexobj, candidates)):
        return set()
    actual, wanted = widened(got), np.array([each.astype(np.float64) for each in candidates])
    zero = actual == 0
    found = {
        "the sign of a zero differs": (wanted == 0) & (np.signbit(wanted) != np.signbit(actual)),
        "a subnormal is flushed to zero": (wanted.astype(kind.numpy) != 0)
        & (np.abs(wanted) < kind.smallest_normal),
    }
    found["a tiny result is lost, and comes out as 0"] = np.abs(wanted) >= kind.smallest_normal
    return {note for note, mask in found.items() if (zero & mask.all(axis=0)).any()}
