"""Whether numbers are close enough: by dtype, by the length of a sum, and by cancellation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.check.numerics import largest_finite, widened
from opkit.spec.dtypes import DTYPES, Array, DType, dtype_of

_FEWEST_FOR_A_PATTERN = 4


@dataclass(frozen=True)
class Tolerance:
    dtype: DType
    """The coarsest that the values have passed through."""
    length: int
    """The most terms that one of them may be a sum of."""
    scale: float = 1.0
    """The size of what may have cancelled on the way, as the 1 in `exp(x) - 1`. With 0, nothing."""

    @property
    def _roundings(self) -> float:
        # Random errors add up as the root of their number. Equal terms round alike, and do worse.
        return max(4 * math.sqrt(self.length), self.length / 8)

    def around(self, expected: Array, wobble: Array | float = 0.0) -> Array:
        """The greatest error that passes, for each element."""
        eps, floor = self.dtype.eps, self.scale and max(self.scale, largest_finite(expected))
        if self.dtype.is_half:
            # A long sum must be kept in float32, so its length buys little.
            relative, floor, shaken = (
                4 * eps + self._roundings * DTYPES["float32"].eps,
                floor / 2,
                3.0,
            )
        else:
            relative, shaken = (16 + self._roundings) * eps, 4 + self._roundings / 8
        size = np.abs(expected)
        allowed = (
            relative * np.where(np.isfinite(size), size, 0) + 4 * eps * floor + shaken * wobble
        )
        return np.asarray(allowed)


def coarsest(*arrays: Array) -> DType:
    return max(map(dtype_of, arrays), key=lambda dtype: dtype.eps)


def _as_wide(array: Array) -> Array:
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def is_close(
    got: Array, expected: Array, tolerance: Tolerance, wobble: Array | float = 0.0
) -> Array:
    """For each element. NaN equals NaN, and integers must be equal."""
    kind = dtype_of(got)
    if not kind.is_floating:
        return np.asarray(got == expected)
    with np.errstate(all="ignore"):
        actual = widened(got)
        wanted = _as_wide(expected)
        close = np.abs(actual - wanted) <= tolerance.around(wanted, wobble)
        if kind.is_complex or np.iscomplexobj(wanted):
            return np.asarray(close | (~np.isfinite(actual) & ~np.isfinite(wanted)))
        # Rounded to the op's dtype, a finite result may rightly be an infinity.
        same = actual == widened(wanted.astype(kind.numpy))
        return np.asarray(
            (close & np.isfinite(actual)) | same | (np.isnan(actual) & np.isnan(wanted))
        )


def is_close_to_any(
    got: Array, candidates: Sequence[Array], tolerance: Tolerance, wobble: Array | float = 0.0
) -> Array:
    close = np.zeros(got.shape, bool)
    for candidate in candidates:
        close |= is_close(got, candidate, tolerance, wobble)
        if close.all():
            break
    return close


def off_by_a_factor(
    got: Array,
    candidates: Sequence[Array],
    tolerance: Tolerance,
    wobble: Callable[[], Array | float],
) -> Array:
    """Where values, however small, are all wrong by one factor. Rounding never does that."""
    nowhere, kind = np.zeros(got.shape, bool), dtype_of(got)
    if not kind.is_floating:
        return nowhere
    relative, actual = replace(tolerance, scale=0), widened(got)
    wanted = _as_wide(candidates[-1])
    with np.errstate(all="ignore"):
        ratios = np.asarray(actual / wanted)
        far = np.isfinite(ratios) & (np.abs(ratios - 1) > 0.005)
        far &= np.minimum(np.abs(actual), np.abs(wanted)) >= kind.smallest_normal
        if far.sum() >= _FEWEST_FOR_A_PATTERN:
            far &= ~is_close_to_any(got, candidates, relative)
        if len(np.unique(wanted[far])) < _FEWEST_FOR_A_PATTERN:
            return nowhere
        if not np.allclose(ratios[far], ratios[far][0], rtol=max(1e-3, 4 * kind.eps), atol=0):
            return nowhere
    # An ill-conditioned result does scale as a whole, as an inverse with its determinant.
    return np.asarray(far & ~is_close_to_any(got, candidates, relative, wobble()))


def overflowed(narrow: Array, wide: Array) -> Array:
    """Where a result is lost at the case's dtype, and is there in float64."""
    with np.errstate(all="ignore"):
        if dtype_of(narrow).is_floating:
            return np.asarray(~np.isfinite(widened(narrow)) & np.isfinite(wide))
        if narrow.dtype.kind not in "iu" or wide.dtype.kind != "f":
            return np.zeros(narrow.shape, bool)
        limits = np.iinfo(narrow.dtype)
        # The true result is out of range, and not merely rounded to the limit as a double.
        is_lost = np.abs(wide - narrow) > 0.25 * limits.max
        return np.asarray(np.isfinite(wide) & is_lost)


def same_results(left: Array, right: Array, length: int) -> Array:
    """For two runs of one op, which may differ by the order of a sum and no more."""
    return is_close(left, right, Tolerance(dtype_of(left), length))
