"""The questions that the reference worker answers. Each takes the module, then plain data."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.check import numerics
from opkit.check.numerics import Differences, Evaluate, Point, Slope, widen_args, widened
from opkit.check.reference_module import (
    TORCH,
    VERIFY,
    AbstainedError,
    FaultyReferenceError,
    ReferenceModule,
    RefusedError,
    Weights,
)
from opkit.run.calls import Args, cotangent_label, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of

_NO_ANSWER = (RefusedError, AbstainedError, FaultyReferenceError)


@dataclass(frozen=True)
class Opinion:
    """One reference's outputs at the case's dtype (float32 for a half type), and in float64."""

    source: str
    narrow: tuple[Array, ...]
    wide: tuple[Array, ...] | None = None


@dataclass(frozen=True)
class Expected:
    opinions: tuple[Opinion, ...] = ()
    refusals: tuple[str, ...] = ()
    abstentions: tuple[str, ...] = ()

    @property
    def is_refused(self) -> bool:
        return bool(self.refusals) and not self.opinions


@dataclass(frozen=True)
class SecondLook:
    """What is worth computing only once an output looks wrong."""

    wobble: list[Array]
    near_overflow: list[Array]
    rounded_attributes: tuple[Array, ...] | None
    """The outputs when attributes are rounded to the case's dtype, as a kernel may round them."""


def functions(module: ReferenceModule) -> set[str]:
    return {name for name in (*module.sources, VERIFY, "prepare") if module.has(name)}


def _narrow_array(array: Array) -> Array:
    return array.astype(np.float32) if dtype_of(array).is_half else array


def _with_dtype(args: Args, dtype: str, replacement: str) -> Args:
    """An attribute that names the dtype under check follows the tensors."""
    return {k: replacement if isinstance(v, str) and v == dtype else v for k, v in args.items()}


def _narrow(args: Args, dtype: str) -> Args:
    args = with_tensors(args, {k: _narrow_array(v) for k, v in tensors_of(args).items()})
    return _with_dtype(args, dtype, "float32") if DTYPES[dtype].is_half else args


def _wide(args: Args, dtype: str) -> Args:
    if not DTYPES[dtype].is_floating:
        return widen_args(args)
    return _with_dtype(
        widen_args(args), dtype, "complex128" if DTYPES[dtype].is_complex else "float64"
    )


def expect(module: ReferenceModule, args: Args, dtype: str, forgiving: bool) -> Expected:
    """`forgiving` is for an input outside what op.yaml allows, which a reference may trip over."""
    opinions, refusals, abstentions = [], [], []
    wide_args = _wide(args, dtype)
    if DTYPES[dtype].numpy.kind in "iu":
        # Only to see where the integer result has overflowed.
        own = {
            k: v.astype(np.float64) for k, v in tensors_of(args).items() if v.dtype.name == dtype
        }
        wide_args = with_tensors(wide_args, own)
    for source in module.sources:
        try:
            narrow, wide = module.outputs(source, _narrow(args, dtype)), None
        except RefusedError as error:
            refusals.append(f"{source} raises {error}")
        except AbstainedError:
            abstentions.append(f"{source} abstains")
        except FaultyReferenceError:
            if not forgiving:
                raise
            abstentions.append(f"{source} raises an error for an input that may not be valid")
        else:
            if dtype not in ("float64", "complex128", "bool"):
                with contextlib.suppress(*_NO_ANSWER):
                    wide = module.outputs(source, wide_args)
            opinions.append(Opinion(source, narrow, wide))
    return Expected(tuple(opinions), tuple(refusals), tuple(abstentions))


def verify(
    module: ReferenceModule, outputs: tuple[Array, ...], args: Args, dtype: str
) -> Expected | str:
    """A complaint, or else whether `verify` accepted, refused or abstained."""
    try:
        complaint = module.verify(tuple(map(_narrow_array, outputs)), _narrow(args, dtype))
    except RefusedError as error:
        return Expected(refusals=(f"{VERIFY} raises {error}",))
    except AbstainedError:
        return Expected(abstentions=(f"{VERIFY} abstains",))
    return complaint or Expected((Opinion(VERIFY, outputs),))


def _function(module: ReferenceModule, source: str) -> Evaluate:
    def evaluate(args: Args) -> Sequence[Array] | None:
        with contextlib.suppress(*_NO_ANSWER):
            return module.outputs(source, args)
        return None

    return evaluate


def wobble_step(dtype: str) -> float:
    return DTYPES[dtype].eps * (1 if DTYPES[dtype].is_half else 4)


def second_look(module: ReferenceModule, source: str, args: Args, dtype: str) -> SecondLook:
    evaluate, narrow, kind = _function(module, source), _narrow(args, dtype), DTYPES[dtype]
    floating = {k: v for k, v in tensors_of(narrow).items() if dtype_of(v).is_floating}
    near_overflow = []
    if kind.is_floating:
        # An input that is itself too large to scale must not turn into an infinity here.
        limit = DTYPES["float32" if kind.is_half else dtype].largest / 16
        scaled = {k: np.where(np.abs(v) < limit, v * 16, v) for k, v in floating.items()}
        larger = evaluate(with_tensors(narrow, scaled)) or ()
        near_overflow = [
            ~(np.abs(widened(after)) < kind.largest) | (np.abs(widened(before)) > kind.largest / 16)
            for before, after in zip(evaluate(narrow) or (), larger, strict=False)
            if before.shape == after.shape
        ]
    rounded = {
        name: float(np.array(value).astype(kind.numpy).real)
        for name, value in narrow.items()
        if isinstance(value, float) and kind.is_floating
    }
    return SecondLook(
        numerics.wobble(evaluate, _wide(args, dtype), wobble_step(dtype)),
        near_overflow,
        tuple(evaluate(narrow | rounded) or ()) or None,
    )


def _map_weights(weights: Weights, convert: Callable[[Array], Array]) -> Weights:
    return replace(
        weights,
        cotangents=tuple(None if c is None else convert(c) for c in weights.cotangents),
        second=weights.second and {k: convert(v) for k, v in weights.second.items()},
    )


def autograd(
    module: ReferenceModule, args: Args, dtype: str, weights: Weights
) -> list[dict[str, Array]]:
    """torch's gradients at the case's dtype, then in float64. Empty if it has none."""
    found = []
    with contextlib.suppress(*_NO_ANSWER):
        if TORCH in module.sources:
            found.append(
                module.gradients(_narrow(args, dtype), _map_weights(weights, _narrow_array))
            )
            if dtype not in ("float64", "complex128"):
                found.append(module.gradients(_wide(args, dtype), _map_weights(weights, widened)))
    return found


def with_cotangents(args: Args, weights: Weights) -> Args:
    """A gradient is a function of the cotangents too, so they join the arguments."""
    return args | {cotangent_label(i): c for i, c in enumerate(weights.cotangents) if c is not None}


def split_cotangents(args: Args, weights: Weights) -> tuple[Args, Weights]:
    labels = [cotangent_label(index) for index in range(len(weights.cotangents))]
    own = {name: value for name, value in args.items() if name not in labels}
    return own, replace(weights, cotangents=tuple(args.get(label) for label in labels))


def _gradient_function(module: ReferenceModule, weights: Weights) -> Evaluate:
    def evaluate(args: Args) -> Sequence[Array] | None:
        with contextlib.suppress(*_NO_ANSWER):
            return list(module.gradients(*split_cotangents(args, weights)).values())
        return None

    return evaluate


def gradient_wobble(
    module: ReferenceModule, args: Args, dtype: str, weights: Weights
) -> list[Array]:
    weights = _map_weights(weights, widened)
    joined = with_cotangents(_wide(args, dtype), weights)
    return numerics.wobble(_gradient_function(module, weights), joined, wobble_step(dtype))


def _differences(
    module: ReferenceModule, source: str, args: Args, dtype: str, weights: Weights
) -> Differences:
    args = _wide(args, dtype)
    if weights.second is None:
        return Differences(_function(module, source), args, weights.cotangents)
    first = _gradient_function(module, replace(weights, second=None))
    return Differences(first, with_cotangents(args, weights), list(weights.second.values()))


def slopes(
    module: ReferenceModule,
    source: str,
    args: Args,
    dtype: str,
    weights: Weights,
    points: list[Point],
) -> list[Slope]:
    differences = _differences(module, source, args, dtype, weights)
    return [differences.slope(point) for point in points]


def hides_kink(
    module: ReferenceModule, source: str, args: Args, dtype: str, weights: Weights, point: Point
) -> bool:
    return _differences(module, source, args, dtype, weights).hides_kink(point, DTYPES[dtype].eps)
