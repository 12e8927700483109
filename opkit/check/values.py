"""Values for tensors. Each flavour aims at one kind of fault, and none leaves a given `range`.

Huge values are never mixed with zeros or tiny ones, and a dtype's extreme stands alone in its
tensor: whether a sum or product of such a mix overflows depends on the order, which is the
kernel's to choose.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.spec.dtypes import Array, DType


@dataclass(frozen=True)
class Canvas:
    """One tensor that is to be filled."""

    rng: np.random.Generator
    size: int
    dtype: DType
    range: tuple[float, float] | None
    position: int
    """Among the op's tensors."""
    thresholds: tuple[float, ...]
    """The op's numeric attributes, at which its behaviour is likely to change."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest finite value that is allowed."""
        low, high = self.range or (-math.inf, math.inf)
        if self.dtype.is_floating:
            return max(low, -self.dtype.largest), min(high, self.dtype.largest)
        least, most = 0, 1
        if self.dtype.name != "bool":
            least, most = np.iinfo(self.dtype.name).min, np.iinfo(self.dtype.name).max
        return math.ceil(min(max(low, least), most)), math.floor(max(min(high, most), least))

    def allowed(self, values: Sequence[float]) -> list[float]:
        if self.dtype.is_floating:
            low, high = self.range or (-math.inf, math.inf)
            finite_only = self.dtype.is_complex  # Libraries disagree about complex infinities.
            return [
                value
                for value in values
                if (low <= value <= high or (math.isnan(value) and not self.range))
                and not (finite_only and math.isinf(value))
            ]
        low, high = self.bounds
        return [int(v) for v in values if math.isfinite(v) and v == int(v) and low <= v <= high]

    def between(self, start: float, stop: float) -> Array:
        """Uniform there, as far as the range allows, and failing that near its closest end."""
        low, high = self.bounds
        if not self.dtype.is_floating:
            start, stop = math.ceil(start), math.floor(stop)
        first, last = max(start, low), min(stop, high)
        if first >= last:
            width = max(6, min(abs(low), abs(high)))
            first, last = (
                (low, min(high, low + width)) if low >= start else (max(low, high - width), high)
            )
        if self.dtype.is_floating:
            share = self.rng.random(self.size)
            return first * (1 - share) + last * share
        kind = np.uint64 if first >= 0 else np.int64
        drawn = self.rng.integers(int(first), int(last), self.size, kind, endpoint=True)
        return drawn.astype(self.dtype.numpy)

    def ordinary(self) -> Array:
        return self.between(-3, 3) if self.dtype.is_floating else self.between(-9, 9)

    def nonzero(self) -> Array:
        """Ordinary, but no integer is 0, which would have a whole division refused."""
        values = self.ordinary()
        if not self.dtype.is_floating and self.dtype.name != "bool" and not self.range:
            values[values == 0] = 7
        return values

    def put(self, values: Array, where: Array | slice, choices: Sequence[float]) -> Array:
        if choices := self.allowed(choices):
            order = self.rng.permutation(np.array(choices, values.dtype))
            values[where] = np.resize(order, values[where].shape)
        return values

    def some(self, share: float) -> Array:
        """About that share of the positions, and at least one."""
        return self.rng.permutation(self.size)[: max(1, round(share * self.size))]

    def around(self, magnitude: float) -> Array:
        values = self.nonzero()
        drawn = (
            magnitude * self.rng.uniform(0.7, 1.4, self.size) * self.rng.choice((-1, 1), self.size)
        )
        low, high = self.bounds
        fits = (low <= drawn) & (drawn <= high)
        values[fits] = drawn[fits].astype(values.dtype)
        return values


Flavour = Callable[[Canvas], Array]
_EVERYWHERE = slice(None)


def _sprinkled(share: float, *choices: float) -> Flavour:
    return lambda canvas: canvas.put(canvas.nonzero(), canvas.some(share), choices)


def _at(where: slice, *choices: float) -> Flavour:
    return lambda canvas: canvas.put(canvas.nonzero(), where, choices)


def _ties(canvas: Canvas) -> Array:
    return canvas.put(canvas.nonzero(), _EVERYWHERE, (-2, -1, 1, 2))


def _boundaries(canvas: Canvas) -> Array:
    """Where rounding, clipping and thresholds change their minds."""
    exact = [
        sign * value
        for value in (*canvas.thresholds, 0.5, 1, 1.5, 2.5, 3, 6)
        for sign in (1, -1)
        if not canvas.dtype.is_floating or _cast(np.array([value]), canvas.dtype)[0].item() == value
    ]
    return canvas.put(canvas.nonzero(), _EVERYWHERE, exact)


def _range_ends(canvas: Canvas) -> Array:
    ends = [end for end in canvas.range or () if math.isfinite(end)]
    if not canvas.dtype.is_floating:
        ends = list(canvas.bounds) if ends else []
    return canvas.put(canvas.nonzero(), canvas.some(0.5), ends)


def _whole_range(canvas: Canvas) -> Array:
    is_bounded = canvas.range and all(map(math.isfinite, canvas.range))
    return canvas.between(*canvas.bounds) if is_bounded else canvas.nonzero()


def _pairs_of(choose: Callable[[Canvas], Sequence[float]]) -> Flavour:
    """Neighbouring inputs meet in every pair of these values."""

    def fill(canvas: Canvas) -> Array:
        values, choices = canvas.nonzero(), canvas.allowed(choose(canvas))
        if not choices:
            return values
        index = np.arange(canvas.size) // len(choices) ** (canvas.position % 2)
        return np.asarray(
            np.array(choices, values.dtype).take(index + canvas.position // 2, mode="wrap")
        )

    return fill


def _near_hundred(canvas: Canvas) -> Array:
    return canvas.put(canvas.around(100), canvas.some(0.4), (100, -100, 1, -0.5))


def _huge(canvas: Canvas) -> Array:
    if not canvas.dtype.is_floating:
        return canvas.around(canvas.bounds[1] / 2**7)  # For int64, beyond what a double holds.
    return canvas.around(1e20 if canvas.dtype.largest > 1e30 else 1e4)


def _tiny(canvas: Canvas) -> Array:
    return canvas.around(1e-20 if canvas.dtype.smallest_normal < 1e-30 else 1e-3)


def _extreme(end: int) -> Flavour:
    def fill(canvas: Canvas) -> Array:
        # No reference is wider than float64, so there it stops short, where a cube still fits.
        chosen = [] if canvas.position else [min(max(canvas.bounds[end], -1e100), 1e100)]
        return canvas.put(canvas.nonzero(), canvas.some(0), chosen)

    return fill


ORDINARY: Flavour = Canvas.nonzero

FOR_ALL_DTYPES: dict[str, Flavour] = {
    "positive": lambda canvas: canvas.between(0.1, 3 if canvas.dtype.is_floating else 9),
    "negative": lambda canvas: canvas.between(-3 if canvas.dtype.is_floating else -9, -0.1),
    "one zero": _sprinkled(0, 0),
    "some zeros": _sprinkled(0.6, 0),
    "all zeros": _at(_EVERYWHERE, 0),
    "ties": _ties,
    "all equal": _at(_EVERYWHERE, 1),
    "boundaries": _boundaries,
    "near 100": _near_hundred,
    "huge": _huge,
}
FOR_RANGES: dict[str, Flavour] = {"range ends": _range_ends, "whole range": _whole_range}
FOR_FLOATS: dict[str, Flavour] = {
    "below 1": lambda canvas: canvas.between(0.05, 0.95),
    "near 15": lambda canvas: canvas.around(15),
    "near 40": lambda canvas: canvas.around(40),
    "near 1000": lambda canvas: canvas.around(1000),
    "tiny": _tiny,
    "greatest": _extreme(1),
    "least": _extreme(0),
    "signed zeros": _sprinkled(0.7, 0.0, -0.0),
    "NaN first": _at(slice(1), math.nan),
    "NaN last": _at(slice(-1, None), math.nan),
    "some NaN": _sprinkled(0.3, math.nan),
    "all NaN": _at(_EVERYWHERE, math.nan),
    "one inf": _sprinkled(0, math.inf),
    "one -inf": _sprinkled(0, -math.inf),
    "both infinities": _sprinkled(0.5, math.inf, -math.inf),
    "all inf": _at(_EVERYWHERE, math.inf),
    "all -inf": _at(_EVERYWHERE, -math.inf),
}
FLOAT_PAIRS: dict[str, Flavour] = {
    "special pairs": _pairs_of(lambda _: (math.nan, math.inf, -math.inf, 0.0, -0.0, 1, -1.5)),
    "finite pairs": _pairs_of(lambda _: (0.0, -0.0, 1, -1, 2, -2, 0.5)),
}
INTEGER_PAIRS: dict[str, Flavour] = {
    "extreme pairs": _pairs_of(lambda canvas: (*canvas.bounds, canvas.bounds[1] - 1, -1, 1, 2, -3)),
    "extreme pairs with 0": _pairs_of(lambda canvas: (*canvas.bounds, -1, 0, 1)),
}
PAIR_COUNT = 49
"""A tensor needs this many elements to hold every pair."""


def paint(flavour: Flavour, canvas: Canvas) -> Array:
    """A flat array of the canvas's dtype."""
    dtype, values = canvas.dtype, flavour(canvas)
    if not dtype.is_floating:
        return values
    if not dtype.is_complex:
        return _within(_cast(values, dtype), canvas)
    result = np.empty(canvas.size, dtype.numpy)
    result.real, result.imag = values, canvas.rng.permutation(flavour(canvas))
    result.real, result.imag = _within(result.real, canvas), _within(result.imag, canvas)
    return result


def _cast(values: Array, dtype: DType) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(dtype.numpy)


def _within(values: Array, canvas: Canvas) -> Array:
    """Rounding may have carried a value just outside the range. One step brings it back."""
    if canvas.range is None:
        return values
    low, high = canvas.range
    exact, infinity = values.astype(np.float64), np.array(np.inf, values.dtype)
    with np.errstate(over="ignore"):
        values = np.where(exact < low, np.nextafter(values, infinity), values)
        return np.where(exact > high, np.nextafter(values, -infinity), values)
