"""Numerical probes of any function of a case: finite differences, and sensitivity to rounding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from opkit.run.calls import Args, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of

Evaluate = Callable[[Args], Sequence[Array] | None]
"""Gives `None` where the function refuses."""
Point = tuple[str, int]
"""A tensor's label, and an index into it when flat."""

_EPS = DTYPES["float64"].eps
_STEP = 2.0**-14
_RATIO = 2.7
"""Between the two steps. Not a power of two, so that their rounding errors are unrelated."""
_MOST_TWINS = 64


def widened(array: Array) -> Array:
    """In the widest floating dtype of its kind. Integers stay as they are."""
    dtype = dtype_of(array)
    return (
        array.astype(np.complex128 if dtype.is_complex else np.float64)
        if dtype.is_floating
        else array
    )


def widen_args(args: Args) -> Args:
    return with_tensors(args, {label: widened(array) for label, array in tensors_of(args).items()})


def largest_finite(*arrays: Array) -> float:
    with np.errstate(all="ignore"):
        sizes = [np.abs(widened(array)) for array in arrays if dtype_of(array).is_floating]
    return max((float(size[np.isfinite(size)].max(initial=0)) for size in sizes), default=0.0)


@dataclass(frozen=True)
class Slope:
    kind: Literal["sound", "vague", "kink"]
    """Vague: smooth for all that shows, but lost in rounding. A kink is any point with no slope."""
    value: complex = 0.0
    error: float = 0.0


class Differences:
    """Slopes of the sum of each output times its cotangent, in float64."""

    def __init__(self, evaluate: Evaluate, args: Args, cotangents: Sequence[Array | None]) -> None:
        self._evaluate = evaluate
        self._args = widen_args(args)
        self._tensors = tensors_of(self._args)
        outputs = evaluate(self._args) or ()
        self._weighted = [
            (index, widened(output), np.conj(widened(cotangent)))
            for index, (output, cotangent) in enumerate(zip(outputs, cotangents, strict=False))
            if cotangent is not None and output.shape == cotangent.shape
        ]
        # A small change can be absorbed by anything large on the way, input or output.
        used = [outputs[index] for index, _, _ in self._weighted]
        self._magnitude = largest_finite(*self._tensors.values(), *used)
        self._eps = max([_EPS, *(dtype_of(output).eps for output in used)])

    def slope(self, point: Point) -> Slope:
        x = self._tensors[point[0]].flat[point[1]]
        if not self._weighted or not np.isfinite(x):
            return Slope("kink")
        size = abs(x) or 1.0
        slope = self._slope([point], _STEP * min(size, 1.0))
        if slope.kind == "vague" and size > 1 and self._slope([point], _STEP * size).kind == "kink":
            return Slope("kink")
        return slope

    def hides_kink(self, point: Point, eps: float) -> bool:
        """A closer look, for a point that is about to fail.

        A kink may lie within rounding of the point at the case's precision. Or it may show only
        when equal elements move together: one alone does not move the median of three.
        """
        x = self._tensors[point[0]].flat[point[1]]
        if 4 * eps > _STEP and x != 0 and self._slope([point], 4 * eps * abs(x)).kind == "kink":
            return True
        twins = [
            (label, int(index))
            for label, array in self._tensors.items()
            if dtype_of(array).is_floating
            for index in np.flatnonzero(array == x)
        ]
        if not 1 < len(twins) <= _MOST_TWINS:
            return len(twins) > 1
        step = _STEP * (abs(x) or 1.0)
        together = self._slope(twins, step)
        apart = [self._slope([twin], step) for twin in twins]
        if any(slope.kind == "kink" for slope in (together, *apart)):
            # A kink in a twin is the twin's own affair, as when it belongs to another input.
            return together.kind == "kink" and all(slope.kind != "kink" for slope in apart)
        gap = abs(together.value - sum(slope.value for slope in apart))
        return gap > 4 * (together.error + sum(slope.error for slope in apart))

    def _slope(self, points: Sequence[Point], step: float) -> Slope:
        is_complex = any(np.iscomplexobj(self._tensors[label]) for label, _ in points)
        parts = [self._along(points, unit, step) for unit in ((1, 1j) if is_complex else (1,))]
        if any(part.kind == "kink" for part in parts):
            return Slope("kink")
        value = parts[0].value + (1j * parts[1].value if is_complex else 0)
        error = sum(part.error for part in parts)
        return Slope("sound" if error <= 1e-4 * max(1, abs(value)) else "vague", value, error)

    def _along(self, points: Sequence[Point], unit: complex, step: float) -> Slope:
        steps = (step, -step, step / _RATIO, -step / _RATIO)
        changes = [self._change(points, unit * each) for each in steps]
        right, left, near_right, near_left = (
            c / h for (c, _), h in zip(changes, steps, strict=True)
        )
        noise = 8 * self._eps * (max(size for _, size in changes) + self._magnitude) / steps[2]
        far, near = (right + left) / 2, (near_right + near_left) / 2
        # Where a function is smooth, the gap between its one-sided slopes shrinks with the step.
        gap, near_gap = right - left, near_right - near_left
        slack = 4 * noise + 1e-9 * max(1.0, abs(near))
        is_smooth = (
            abs(near_gap * _RATIO - gap) <= 0.1 * abs(gap) + slack
            and abs(far - near) <= 0.01 * abs(near) + abs(gap) + slack
        )
        if not is_smooth:  # As it never is for NaN.
            return Slope("kink")
        return Slope("sound", near + (near - far) / (_RATIO**2 - 1), noise + abs(far - near))

    def _change(self, points: Sequence[Point], step: complex) -> tuple[float, float]:
        """How much the weighted sum changes, and the size of the terms that did."""
        moved = {label: self._tensors[label].copy() for label in {label for label, _ in points}}
        for label, index in points:
            moved[label].flat[index] += step if np.iscomplexobj(moved[label]) else step.real
        outputs = self._evaluate(with_tensors(self._args, moved))
        change = size = 0.0
        for index, before, weight in self._weighted:
            if outputs is None or len(outputs) <= index or outputs[index].shape != before.shape:
                return np.nan, np.nan
            after = widened(outputs[index])
            # Differences are taken before the sum, so that what did not change cancels exactly.
            changed = (after != before) & ~(np.isnan(after) & np.isnan(before))
            change += float(((after[changed] - before[changed]) * weight[changed]).real.sum())
            size += float(np.abs(before[changed] * weight[changed]).sum())
        return change, size


def wobble(evaluate: Evaluate, args: Args, eps: float) -> list[Array]:
    """How far each element of each output moves when the inputs move by a few roundings.

    This is what cancellation and ill conditioning entitle a correct kernel to. The smaller of two
    opposite moves counts, so that a step, as in floor, entitles it to nothing.
    """
    rng = np.random.default_rng(0)
    floating = {k: v for k, v in tensors_of(args).items() if dtype_of(v).is_floating}
    base = [widened(output) for output in evaluate(args) or ()]
    found = [np.zeros(output.shape) for output in base]
    for _ in range(6 if floating else 0):
        noise = {label: rng.uniform(-eps, eps, array.shape) for label, array in floating.items()}
        sides = []
        for sign in (1, -1):
            moved = {
                label: np.asarray(widened(array) * (1 + sign * noise[label])).astype(array.dtype)
                for label, array in floating.items()
            }
            sides.append(evaluate(with_tensors(args, moved)) or ())
        for index, (before, *after) in enumerate(zip(base, *sides, strict=False)):
            if dtype_of(before).is_floating and all(each.shape == before.shape for each in after):
                moves = np.fmin(*(np.abs(widened(each) - before) for each in after))
                found[index] = np.fmax(found[index], np.where(np.isfinite(moves), moves, 0))
    return found
