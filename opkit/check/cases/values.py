"""Values for tensors. Each pattern aims at one kind of fault, and none leaves a given `range`.

Huge values are never mixed with zeros or tiny ones, and a dtype's extreme stands alone in its
tensor: whether a sum or product of such a mix overflows depends on the order, which is the
kernel's to choose.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.base.messages import Message
from opkit.check.cases.constraints import Constraints, Shape
from opkit.spec.domain import expressions_in
from opkit.spec.dtypes import Array, DType


@dataclass(frozen=True)
class TensorFill:
    """One tensor that is to be filled, with the ways of drawing values for it."""

    rng: np.random.Generator
    size: int
    dtype: DType
    range: tuple[float, float] | None
    position: int
    """Its position among the op's tensors."""
    thresholds: tuple[float, ...]
    """The op's numeric attributes, at which its behaviour is likely to change."""
    choices: Sequence[float] = ()
    """If there are any, every element is one of them."""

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
        """Draw evenly from an interval. If the range excludes that, draw near its closest end."""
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
        """Draw ordinary values but no integer 0, for which a whole division would be refused."""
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
        """Return about that share of the positions, and at least one."""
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


Filler = Callable[[TensorFill], Array]
_EVERYWHERE = slice(None)


@dataclass(frozen=True)
class ValuePattern:
    title: str
    fill: Filler
    is_quick: bool = False
    """Whether the quick check tries it too."""
    is_tried_alone: bool = False
    """Whether it is also tried in each input alone, while the others are ordinary."""


def _sprinkled(share: float, *choices: float) -> Filler:
    return lambda tensor: tensor.put(tensor.nonzero(), tensor.some(share), choices)


def _at(where: slice, *choices: float) -> Filler:
    return lambda tensor: tensor.put(tensor.nonzero(), where, choices)


def _ties(tensor: TensorFill) -> Array:
    return tensor.put(tensor.nonzero(), _EVERYWHERE, (-2, -1, 1, 2))


def _boundaries(tensor: TensorFill) -> Array:
    """Draw the values at which rounding, clipping and thresholds change their result."""
    exact = [
        sign * value
        for value in (*tensor.thresholds, 0.5, 1, 1.5, 2.5, 3, 6)
        for sign in (1, -1)
        if not tensor.dtype.is_floating or _cast(np.array([value]), tensor.dtype)[0].item() == value
    ]
    return tensor.put(tensor.nonzero(), _EVERYWHERE, exact)


def _range_ends(tensor: TensorFill) -> Array:
    ends = [end for end in tensor.range or () if math.isfinite(end)]
    if not tensor.dtype.is_floating:
        ends = list(tensor.bounds) if ends else []
    return tensor.put(tensor.nonzero(), tensor.some(0.5), ends)


def _whole_range(tensor: TensorFill) -> Array:
    is_bounded = tensor.range and all(map(math.isfinite, tensor.range))
    return tensor.between(*tensor.bounds) if is_bounded else tensor.nonzero()


def _pairs_of(choose: Callable[[TensorFill], Sequence[float]]) -> Filler:
    """Neighbouring inputs meet in every pair of these values."""

    def fill(tensor: TensorFill) -> Array:
        values, choices = tensor.nonzero(), tensor.allowed(choose(tensor))
        if not choices:
            return values
        index = np.arange(tensor.size) // len(choices) ** (tensor.position % 2)
        return np.asarray(
            np.array(choices, values.dtype).take(index + tensor.position // 2, mode="wrap")
        )

    return fill


def _near_hundred(tensor: TensorFill) -> Array:
    return tensor.put(tensor.around(100), tensor.some(0.4), (100, -100, 1, -0.5))


def _large_mean(tensor: TensorFill) -> Array:
    """Draw values that differ only from their fourth digit on, or their second in a half type.

    A variance that is taken as mean(x * x) - mean(x) ** 2 loses all its digits here.
    """
    low, high = tensor.bounds
    share = 1 / 16 if tensor.dtype.is_half else 1 / 1000
    most = 32 if tensor.dtype.is_half else 1000
    edge = max(min(high, most), max(low, -most), key=abs)
    return tensor.between(*sorted((edge, edge * (1 - 2 * share))))


def _huge(tensor: TensorFill) -> Array:
    if not tensor.dtype.is_floating:
        return tensor.around(tensor.bounds[1] / 2**7)  # For int64, beyond what a double holds.
    return tensor.around(1e20 if tensor.dtype.largest > 1e30 else 1e4)


def _tiny(tensor: TensorFill) -> Array:
    return tensor.around(1e-20 if tensor.dtype.smallest_normal < 1e-30 else 1e-3)


def _extreme(end: int) -> Filler:
    def fill(tensor: TensorFill) -> Array:
        # No reference is wider than float64, so there it stops short, where a cube still fits.
        chosen = [] if tensor.position else [min(max(tensor.bounds[end], -1e100), 1e100)]
        return tensor.put(tensor.nonzero(), tensor.some(0), chosen)

    return fill


ORDINARY = ValuePattern(Message("ordinary"), TensorFill.nonzero)
POSITIVE = ValuePattern(
    Message("positive"),
    lambda tensor: tensor.between(0.1, 3 if tensor.dtype.is_floating else 9),
    is_quick=True,
)
SOME_ZEROS = ValuePattern(
    Message("some zeros"), _sprinkled(0.6, 0), is_quick=True, is_tried_alone=True
)
BOUNDARIES = ValuePattern(Message("boundaries"), _boundaries, is_quick=True)
WHOLE_RANGE = ValuePattern(Message("whole range"), _whole_range)

FOR_ALL_DTYPES = (
    POSITIVE,
    ValuePattern(
        Message("negative"),
        lambda tensor: tensor.between(-3 if tensor.dtype.is_floating else -9, -0.1),
    ),
    ValuePattern(Message("one zero"), _sprinkled(0, 0)),
    SOME_ZEROS,
    ValuePattern(Message("all zeros"), _at(_EVERYWHERE, 0)),
    ValuePattern(Message("ties"), _ties),
    ValuePattern(Message("all equal"), _at(_EVERYWHERE, 1)),
    BOUNDARIES,
    ValuePattern(Message("near 100"), _near_hundred, is_quick=True, is_tried_alone=True),
    ValuePattern(Message("huge"), _huge),
)
FOR_RANGES = (ValuePattern(Message("range ends"), _range_ends), WHOLE_RANGE)
FOR_FLOATS = (
    ValuePattern(Message("below 1"), lambda tensor: tensor.between(0.05, 0.95)),
    ValuePattern(Message("near 15"), lambda tensor: tensor.around(15)),
    ValuePattern(Message("near 40"), lambda tensor: tensor.around(40)),
    ValuePattern(Message("near 1000"), lambda tensor: tensor.around(1000)),
    ValuePattern(Message("large mean"), _large_mean, is_tried_alone=True),
    ValuePattern(Message("tiny"), _tiny),
    ValuePattern(Message("greatest"), _extreme(1)),
    ValuePattern(Message("least"), _extreme(0)),
    ValuePattern(Message("signed zeros"), _sprinkled(0.7, 0.0, -0.0)),
    ValuePattern(Message("NaN first"), _at(slice(1), math.nan)),
    ValuePattern(Message("NaN last"), _at(slice(-1, None), math.nan)),
    ValuePattern(Message("some NaN"), _sprinkled(0.3, math.nan), is_tried_alone=True),
    ValuePattern(Message("all NaN"), _at(_EVERYWHERE, math.nan)),
    ValuePattern(Message("one inf"), _sprinkled(0, math.inf)),
    ValuePattern(Message("one -inf"), _sprinkled(0, -math.inf)),
    ValuePattern(
        Message("both infinities"), _sprinkled(0.5, math.inf, -math.inf), is_tried_alone=True
    ),
    ValuePattern(Message("all inf"), _at(_EVERYWHERE, math.inf)),
    ValuePattern(Message("all -inf"), _at(_EVERYWHERE, -math.inf)),
)
FLOAT_PAIRS = (
    ValuePattern(
        Message("special pairs"),
        _pairs_of(lambda _: (math.nan, math.inf, -math.inf, 0.0, -0.0, 1, -1.5)),
        is_quick=True,
    ),
    ValuePattern(Message("finite pairs"), _pairs_of(lambda _: (0.0, -0.0, 1, -1, 2, -2, 0.5))),
)
INTEGER_PAIRS = (
    ValuePattern(
        Message("extreme pairs"),
        _pairs_of(lambda tensor: (*tensor.bounds, tensor.bounds[1] - 1, -1, 1, 2, -3)),
    ),
    ValuePattern(
        Message("extreme pairs with 0"), _pairs_of(lambda tensor: (*tensor.bounds, -1, 0, 1))
    ),
)
PAIR_COUNT = 49
"""A tensor needs this many elements to hold every pair."""


def fill_input(
    pattern: ValuePattern,
    constraints: Constraints,
    name: str,
    shape: Shape,
    dtype: DType,
    rng: np.random.Generator,
    *,
    position: int = 0,
) -> Array:
    """Return a tensor for the input of this name, with the values that `cases` allows it."""
    bounds = constraints.range(name)
    if bounds:
        bounds = bounds[0], max(bounds)  # No index is below a size of 0. Such a case is invalid.
    is_index = not dtype.is_floating and expressions_in(constraints.spec.domain(name).range)
    if is_index and pattern in (ORDINARY, POSITIVE):
        pattern = WHOLE_RANGE  # Ordinary integers would reach only the first ten of many rows.
    numbers = constraints.names.values()
    thresholds = tuple(each for each in numbers if isinstance(each, float) and np.isfinite(each))
    choices = constraints.choices(name)
    tensor = TensorFill(rng, math.prod(shape), dtype, bounds, position, thresholds, choices)
    return _fill_with(pattern, tensor).reshape(shape)


def _fill_with(pattern: ValuePattern, tensor: TensorFill) -> Array:
    """Return a flat array of the tensor's dtype."""
    dtype, values = tensor.dtype, pattern.fill(tensor)
    if tensor.choices:
        # Equal values get the same choice, so a pattern such as "all equal" keeps its meaning.
        _, kinds = np.unique(values, return_inverse=True)
        return _cast(
            tensor.rng.permutation(np.array(tensor.choices)).take(kinds, mode="wrap"), dtype
        )
    if not dtype.is_floating:
        return values
    if not dtype.is_complex:
        return _within(_cast(values, dtype), tensor)
    result = np.empty(tensor.size, dtype.numpy)
    result.real, result.imag = values, tensor.rng.permutation(pattern.fill(tensor))
    result.real, result.imag = _within(result.real, tensor), _within(result.imag, tensor)
    return result


def _cast(values: Array, dtype: DType) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(dtype.numpy)


def _within(values: Array, tensor: TensorFill) -> Array:
    """Rounding may have carried a value just outside the range. One step brings it back."""
    if tensor.range is None:
        return values
    low, high = tensor.range
    exact, infinity = values.astype(np.float64), np.array(np.inf, values.dtype)
    with np.errstate(over="ignore"):
        values = np.where(exact < low, np.nextafter(values, infinity), values)
        return np.where(exact > high, np.nextafter(values, -infinity), values)
