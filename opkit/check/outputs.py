"""Judging the values of one set of outputs."""

from collections.abc import Sequence

import numpy as np

from opkit.check import answers
from opkit.check.answers import Opinion
from opkit.check.comparison import Tolerance, coarsest, is_close, is_close_to_any, overflowed
from opkit.check.mismatch import Mismatch
from opkit.check.numerics import widened
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.spec.dtypes import DTYPES, Array, dtype_of


def matching_opinions(trial: Trial) -> list[Opinion]:
    shapes = [output.shape for output in trial.forward.outputs]
    return [o for o in trial.expected.opinions if [each.shape for each in o.narrow] == shapes]


def compare_outputs(trial: Trial, opinions: list[Opinion]) -> Verdict:
    """An element passes if it is close to any of the results."""
    compared, notes = 0, set()
    for index, got in enumerate(trial.forward.outputs):
        floating = [a for a in trial.case.tensors.values() if dtype_of(a).is_floating]
        tolerance = Tolerance(coarsest(got, *floating), trial.length)
        candidates = [opinion.narrow[index] for opinion in opinions]
        if not all(is_close(candidates[0], other, tolerance).all() for other in candidates[1:]):
            notes.add("references disagree with each other")
        unjudged = np.zeros(got.shape, bool)
        for opinion in opinions:
            if (
                opinion.wide
                and len(opinion.wide) > index
                and opinion.wide[index].shape == got.shape
            ):
                narrow, wide = opinion.narrow[index], opinion.wide[index]
                unjudged |= overflowed(narrow, wide)
                # An integer case's float64 run says where it overflows, and nothing else.
                if DTYPES[trial.case.dtype].is_floating:
                    candidates.append(wide)
        wrong = ~is_close_to_any(got, candidates, tolerance)
        if (wrong & ~unjudged).any():
            wrong &= ~_excused(trial, index, candidates, tolerance)
        if (wrong & unjudged).any():
            notes.add("a reference overflows at this dtype, so some elements were not judged")
        if (wrong := wrong & ~unjudged).any():
            name, source = trial.output_name(index), opinions[0].source
            return Mismatch(name, got, candidates[0], wrong, source).verdict(trial.case)
        notes |= _fine_points(got, candidates)
        compared += int(got.size - unjudged.sum())
    return Verdict("pass", compared=compared, notes=tuple(sorted(notes)))


def _excused(trial: Trial, index: int, candidates: list[Array], tolerance: Tolerance) -> Array:
    """Where rounding can account for what looks wrong."""
    case, got, references = trial.case, trial.forward.outputs[index], trial.bench.references
    opinions = matching_opinions(trial)
    if not opinions:
        return np.zeros(got.shape, bool)
    look = references.remembered(
        case,
        "second look",
        lambda: references.ask(answers.second_look, opinions[0].source, case.args, case.dtype),
    )

    def fitting(arrays: Sequence[Array] | None) -> list[Array]:
        return [array for array in (arrays or ())[index : index + 1] if array.shape == got.shape]

    candidates = candidates + fitting(look.rounded_attributes)
    excused = is_close_to_any(got, candidates, tolerance, *fitting(look.wobble))
    for near_overflow in fitting(look.near_overflow):
        excused |= near_overflow & ~np.isfinite(widened(got)) & np.isfinite(widened(candidates[0]))
    return excused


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
