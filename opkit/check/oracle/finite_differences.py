"""Finite differences that say how far they can be trusted.

To find the slope at one element, the function is evaluated in float64 with that element moved by
+h, -h, +h/r and -h/r. That gives a central difference at each of two steps, and they are used in
three ways:

- Richardson extrapolation combines them into the slope.
- The distance between them, plus the noise of rounding, bounds its error. If that is too large
  to be of use, the slope is vague.
- They tell a smooth point from a kink. Take the gap between the slopes to the right and to the
  left. At a smooth point it is curvature times the step, so it shrinks by r with the smaller step.
  For abs at 0 it is 2 at both steps.
"""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.check.arrays import largest_finite, widen_args, widened
from opkit.run.tensors import Args, TensorRef, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of

Evaluate = Callable[[Args], Sequence[Array] | None]
"""A function from arguments to outputs. It gives `None` where it refuses the arguments."""
Element = tuple[TensorRef, int]
"""A tensor, and an index into it when it is flat."""

_EPS = DTYPES["float64"].eps
_STEP = 2.0**-14
"""The larger step, relative to the element. Rounding then costs about eps / step, which is 4e-12,
and truncation about step squared, which is 4e-9."""
_RATIO = 2.7
"""The ratio of the two steps. It is no power of two, so their rounding errors are unrelated."""
_SOUND_ERROR = 1e-4
_MOST_TWINS = 64


class SlopeKind(enum.Enum):
    SOUND = enum.auto()
    """The function is smooth here, and the slope is known to about four digits or more."""
    VAGUE = enum.auto()
    """The function looks smooth, but the slope is lost in rounding."""
    KINK = enum.auto()
    """There is no slope: the point is a corner, a jump, a tie or the edge of a domain."""


@dataclass(frozen=True)
class Slope:
    kind: SlopeKind
    value: complex = 0.0
    error: float = 0.0
    """A bound on the error of `value`."""

    @property
    def is_kink(self) -> bool:
        return self.kind is SlopeKind.KINK


_KINK = Slope(SlopeKind.KINK)


class FiniteDifferences:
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

    def slope(self, element: Element) -> Slope:
        x = self._tensors[element[0]].flat[element[1]]
        if not self._weighted or not np.isfinite(x):
            return _KINK
        size = abs(x) or 1.0
        slope = self._slope([element], _STEP * min(size, 1.0))
        # Beside a large x that step is lost in rounding, and so is a kink. A longer one shows it.
        if (
            slope.kind is SlopeKind.VAGUE
            and size > 1
            and self._slope([element], _STEP * size).is_kink
        ):
            return _KINK
        return slope

    def hides_kink(self, element: Element, eps: float) -> bool:
        """Look more closely for a kink, at an element whose gradient is about to fail.

        A kink may lie within rounding of the element at the case's precision, `eps`. Or it may show
        only when equal elements move together: one alone does not move the median of three.
        """
        x = self._tensors[element[0]].flat[element[1]]
        if 4 * eps > _STEP and x != 0 and self._slope([element], 4 * eps * abs(x)).is_kink:
            return True
        twins = [
            (ref, int(index))
            for ref, array in self._tensors.items()
            if dtype_of(array).is_floating
            for index in np.flatnonzero(array == x)
        ]
        if not 1 < len(twins) <= _MOST_TWINS:
            return len(twins) > 1
        step = _STEP * (abs(x) or 1.0)
        together = self._slope(twins, step)
        apart = [self._slope([twin], step) for twin in twins]
        if any(slope.is_kink for slope in (together, *apart)):
            # A kink in a twin is the twin's own affair, as when it belongs to another input.
            return together.is_kink and all(not slope.is_kink for slope in apart)
        # Where a function is smooth, the slope of moving them all is the sum of their own.
        gap = abs(together.value - sum(slope.value for slope in apart))
        return gap > 4 * (together.error + sum(slope.error for slope in apart))

    def _slope(self, elements: Sequence[Element], step: float) -> Slope:
        is_complex = any(np.iscomplexobj(self._tensors[ref]) for ref, _ in elements)
        parts = [self._along(elements, unit, step) for unit in ((1, 1j) if is_complex else (1,))]
        if any(part.is_kink for part in parts):
            return _KINK
        value = parts[0].value + (1j * parts[1].value if is_complex else 0)
        error = sum(part.error for part in parts)
        is_sound = error <= _SOUND_ERROR * max(1, abs(value))
        return Slope(SlopeKind.SOUND if is_sound else SlopeKind.VAGUE, value, error)

    def _along(self, elements: Sequence[Element], unit: complex, step: float) -> Slope:
        steps = (step, -step, step / _RATIO, -step / _RATIO)
        changes = [self._change(elements, unit * each) for each in steps]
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
        if not is_smooth:  # A NaN comes here too, for it fails both comparisons.
            return _KINK
        return Slope(
            SlopeKind.SOUND, near + (near - far) / (_RATIO**2 - 1), noise + abs(far - near)
        )

    def _change(self, elements: Sequence[Element], step: complex) -> tuple[float, float]:
        """Return how much the weighted sum changes, and the size of the terms that changed."""
        moved = {ref: self._tensors[ref].copy() for ref in {ref for ref, _ in elements}}
        for ref, index in elements:
            moved[ref].flat[index] += step if np.iscomplexobj(moved[ref]) else step.real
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
