"""Whether a number is close enough to the expected one.

The error that an element may have is the sum of three terms, each for one source of rounding:

1. A share of the expected value. It is 16 eps for the steps of a formula, and grows with the
   length of the sum behind the element. That is taken to be at most `SHORT_SUM` until an element
   fails, and sum_lengths.py then measures it.
2. A floor, which is the same for all elements: 4 eps of the largest expected value, or of `scale`
   if that is larger. A small result is often the difference of larger terms, as in `exp(x) - 1`,
   and keeps their error.
3. A multiple of the element's sensitivity, which is how far the reference itself moves when its
   inputs are rounded differently. It costs more runs of the reference, so callers measure it only
   once an element has failed without it.

For a float32 element of 2.0, among 100 that reach 3.0, the first two come to 1.3e-5 + 1.4e-6.

The floor would hide any error in values that are all tiny. `off_by_a_factor` closes that gap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.check.arrays import largest_finite, widened
from opkit.spec.dtypes import DTYPES, Array, DType, dtype_of

SHORT_SUM = 256
MOST_OWN_SCALE = 64.0
"""An element's own input scales what has cancelled only this far. Beyond, such terms are 0."""

_WITHOUT_WIDER = 16
_FEWEST_FOR_A_PATTERN = 4


@dataclass(frozen=True)
class Tolerance:
    dtype: DType
    """The coarsest dtype that the values have passed through."""
    length: int | Array
    """The most terms that a value may be a sum of, for all of them or for each."""
    scale: float = 1.0
    """The size of what may have cancelled on the way, as the 1 in `exp(x) - 1`. With 0, nothing."""

    def around(self, expected: Array, sensitivity: Array | float = 0.0) -> Array:
        """Return the greatest error that passes, for each element."""
        eps = self.dtype.eps
        # Random errors add up as the root of their number. Equal terms round alike, and do worse.
        roundings = np.maximum(4 * np.sqrt(self.length), self.length / 8)
        floor = 4 * eps * max(self.scale, largest_finite(expected)) if self.scale else 0.0
        if self.dtype.is_half:
            # A long sum must be kept in float32, so its length buys little. And one eps is so
            # much here that the margins of the wider types would pass wrong formulas.
            share = 4 * eps + roundings * DTYPES["float32"].eps
            floor, multiple = floor / 2, np.asarray(3.0)
        else:
            share = (16 + roundings) * eps
            multiple = 4 + roundings / 8
        size = np.abs(expected)
        size = np.where(np.isfinite(size), size, 0)
        allowed = np.asarray(share * size + floor + multiple * sensitivity)
        # No reference is wider than float64, so there its own error is as large as the op's.
        return _WITHOUT_WIDER * allowed if eps == DTYPES["float64"].eps else allowed


def coarsest(*arrays: Array) -> DType:
    return max(map(dtype_of, arrays), key=lambda dtype: dtype.eps)


def _as_wide(array: Array) -> Array:
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def is_close(
    got: Array, expected: Array, tolerance: Tolerance, sensitivity: Array | float = 0.0
) -> Array:
    """Return for each element whether it passes. NaN equals NaN, and integers must be equal."""
    kind = dtype_of(got)
    if not kind.is_floating:
        return np.asarray(got == expected)
    with np.errstate(all="ignore"):
        actual = widened(got)
        wanted = _as_wide(expected)
        close = np.abs(actual - wanted) <= tolerance.around(wanted, sensitivity)
        if kind.is_complex or np.iscomplexobj(wanted):
            return np.asarray(close | (~np.isfinite(actual) & ~np.isfinite(wanted)))
        # Rounded to the op's dtype, a finite result may rightly be an infinity.
        same = actual == widened(wanted.astype(kind.numpy))
        return np.asarray(
            (close & np.isfinite(actual)) | same | (np.isnan(actual) & np.isnan(wanted))
        )


def is_close_to_any(
    got: Array, candidates: Sequence[Array], tolerance: Tolerance, sensitivity: Array | float = 0.0
) -> Array:
    close = np.zeros(got.shape, bool)
    for candidate in candidates:
        close |= is_close(got, candidate, tolerance, sensitivity)
        if close.all():
            break
    return close


def off_by_a_factor(
    got: Array,
    candidates: Sequence[Array],
    tolerance: Tolerance,
    sensitivity: Callable[[], Array | float],
) -> Array:
    """Return where values, however small, are all wrong by one factor. Rounding never does that.

    `sensitivity` is called only if there is such a pattern.
    """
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
    return np.asarray(far & ~is_close_to_any(got, candidates, relative, sensitivity()))


def overflowed(narrow: Array, wide: Array) -> Array:
    """Return where a reference's result is lost at the case's dtype, and is there in float64."""
    with np.errstate(all="ignore"):
        if dtype_of(narrow).is_floating:
            return np.asarray(~np.isfinite(widened(narrow)) & np.isfinite(wide))
        if narrow.dtype.kind not in "iu" or wide.dtype.kind != "f":
            return np.zeros(narrow.shape, bool)
        limits = np.iinfo(narrow.dtype)
        # The true result is out of range, and not merely rounded to the limit as a double.
        is_lost = np.abs(wide - narrow) > 0.25 * limits.max
        return np.asarray(np.isfinite(wide) & is_lost)


def same_results(left: Array, right: Array, length: int | Array) -> Array:
    """Compare two runs of one op, which may differ by the order of a sum and no more."""
    return is_close(left, right, Tolerance(dtype_of(left), length))
