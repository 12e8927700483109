"""The questions that the reference worker answers. Each takes the module, then plain data."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import are_finite, largest_finite, widen_args, widened, without_half
from opkit.check.oracle.finite_differences import Element, Evaluate, FiniteDifferences, Slope
from opkit.check.oracle.reference_errors import (
    AbstainedError,
    FaultyReferenceError,
    LibraryRefusedError,
    RefusedError,
)
from opkit.check.oracle.reference_module import ReferenceModule, Rejection
from opkit.check.oracle.sensitivity import rounding_step, sensitivity
from opkit.run.calls import GradientQuery, fingerprint_of
from opkit.run.tensors import (
    Args,
    TensorRef,
    split_cotangents,
    tensors_of,
    with_cotangents,
    with_tensors,
)
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import PREPARE, TORCH, VERIFY

_NO_ANSWER = (RefusedError, AbstainedError, FaultyReferenceError)
_EXP_FITS = 300
"""exp of this, and of twice this, fits in float64."""
_VAST = 1e30


@dataclass(frozen=True)
class Opinion:
    """One reference's outputs at the case's dtype (float32 for a half type), and in float64."""

    source: str
    narrow: tuple[Array, ...]
    wide: tuple[Array, ...] | None = None


@dataclass(frozen=True)
class Refusal:
    """The error with which one reference refuses an input."""

    source: str
    error: str
    is_librarys: bool = False
    """Whether NumPy or torch raised it, and not a line of reference.py."""

    @property
    def title(self) -> Message:
        return Message("{source} raises {error}", source=self.source, error=self.error)

    @property
    def fingerprint(self) -> str:
        """It is equal for errors that begin with the same words, whatever their type or numbers."""
        return fingerprint_of(self.error.partition(": ")[2])[:20]


@dataclass(frozen=True)
class Expected:
    """What the references say of one input."""

    opinions: tuple[Opinion, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    abstentions: tuple[str, ...] = ()

    @property
    def is_refused(self) -> bool:
        return bool(self.refusals) and not self.opinions


@dataclass(frozen=True)
class RoundingEffects:
    """How rounding alone can change a reference's outputs."""

    sensitivity: list[Array]
    near_overflow: list[Array]
    """For each output, a mask of the elements that are within a factor of 16 of overflowing."""
    with_rounded_attributes: tuple[Array, ...] | None
    """The outputs when attributes are rounded to the case's dtype, as a kernel may round them."""
    lost_on_the_way: Sequence[Array] = ()
    """For each output, a mask of where a step overflows even float64, and the result would not."""


@dataclass(frozen=True)
class TimedAnswer:
    answer: Any
    seconds: float
    """The processor time that it took. A pause of the machine must not be kept with it."""
    may_be_kept: bool


def functions(module: ReferenceModule) -> set[str]:
    return {name for name in (*module.sources, VERIFY, PREPARE) if module.has(name)}


def to_keep(
    module: ReferenceModule,
    fingerprint: str,
    question: Callable[..., Any],
    arguments: Sequence[Any],
) -> TimedAnswer:
    """Return the answer to another question, for the store that has this fingerprint."""
    started, mishaps = time.process_time(), module.mishaps
    answer = question(module, *arguments)
    may_be_kept = module.mishaps == mishaps and module.is_repeatable_as(fingerprint)
    return TimedAnswer(answer, time.process_time() - started, may_be_kept)


def _with_dtype(args: Args, dtype: str, replacement: str) -> Args:
    """Change each attribute that names the dtype under check, so that it follows the tensors."""
    return {k: replacement if isinstance(v, str) and v == dtype else v for k, v in args.items()}


def _narrow(args: Args, dtype: str) -> Args:
    args = with_tensors(args, {k: without_half(v) for k, v in tensors_of(args).items()})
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
            refusals.append(Refusal(source, str(error), isinstance(error, LibraryRefusedError)))
        except AbstainedError:
            abstentions.append(Message("{source} abstains", source=source))
        except FaultyReferenceError:
            if not forgiving:
                raise
            abstentions.append(
                Message(
                    "{source} raises an error for an input that may not be valid", source=source
                )
            )
        else:
            if dtype not in ("float64", "complex128", "bool"):
                with contextlib.suppress(*_NO_ANSWER):
                    wide = module.outputs(source, wide_args)
            opinions.append(Opinion(source, narrow, wide))
    return Expected(tuple(opinions), tuple(refusals), tuple(abstentions))


def verify(
    module: ReferenceModule, outputs: tuple[Array, ...], args: Args, dtype: str
) -> Expected | Rejection:
    """Return why `verify` rejects the outputs, or whether it accepted, refused or abstained."""
    try:
        rejection = module.verify(tuple(map(without_half, outputs)), _narrow(args, dtype))
    except RefusedError as error:
        return Expected(refusals=(Refusal(VERIFY, str(error)),))
    except AbstainedError:
        return Expected(abstentions=(Message("{source} abstains", source=VERIFY),))
    return rejection or Expected((Opinion(VERIFY, outputs),))


def verify_looks_at(
    module: ReferenceModule, outputs: tuple[Array, ...], args: Args, dtype: str
) -> list[bool]:
    """Return for each output whether `verify` objects to some spoiled copy of it."""

    def objects(index: int, spoiled: Array) -> bool:
        changed = (*outputs[:index], spoiled, *outputs[index + 1 :])
        try:
            return bool(module.verify(tuple(map(without_half, changed)), _narrow(args, dtype)))
        except _NO_ANSWER:
            return True

    return [any(objects(i, each) for each in _spoiled(array)) for i, array in enumerate(outputs)]


def _spoiled(array: Array) -> Iterator[Array]:
    """Yield wrong values. None is NaN, for a test of that alone has looked at no value."""
    if array.dtype.kind == "b":
        yield np.asarray(~array)
    else:
        values = np.nan_to_num(widened(array), nan=0, posinf=0, neginf=0)
        yield np.asarray(values * 3 + 7).astype(array.dtype)
        for number in (10_000, -10_000):
            yield np.full(array.shape, number).astype(array.dtype)
    yield np.zeros_like(array)
    yield np.array(np.flip(array))


def _function(module: ReferenceModule, source: str) -> Evaluate:
    def evaluate(args: Args) -> Sequence[Array] | None:
        with contextlib.suppress(*_NO_ANSWER):
            return module.outputs(source, args)
        return None

    return evaluate


def rounding_effects(
    module: ReferenceModule, source: str, args: Args, dtype: str
) -> RoundingEffects:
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
    return RoundingEffects(
        sensitivity(evaluate, _wide(args, dtype), rounding_step(dtype)),
        near_overflow,
        tuple(evaluate(narrow | rounded) or ()) or None,
        _lost_on_the_way(evaluate, _wide(args, dtype)),
    )


def _lost_on_the_way(evaluate: Evaluate, args: Args) -> list[Array]:
    """Tell log(1 + exp(1000)), which is only 1000, from exp(1000), which is truly too large.

    Both overflow. With the input cut down to where exp still fits, only the second is vast.
    """
    real = {k: v for k, v in tensors_of(args).items() if v.dtype.kind == "f"}
    if largest_finite(*real.values()) <= _EXP_FITS or not are_finite(*real.values()):
        return []
    clipped = {ref: np.asarray(array.clip(-_EXP_FITS, _EXP_FITS)) for ref, array in real.items()}
    pairs = zip(evaluate(args) or (), evaluate(with_tensors(args, clipped)) or (), strict=False)
    return [
        ~np.isfinite(whole) & (np.abs(cut) < _VAST)
        for whole, cut in pairs
        if whole.shape == cut.shape
    ]


def autograd(
    module: ReferenceModule, args: Args, dtype: str, query: GradientQuery
) -> list[dict[TensorRef, Array]]:
    """Return torch's gradients at the case's dtype, then in float64, or none if it has none."""
    found = []
    with contextlib.suppress(*_NO_ANSWER):
        if TORCH in module.sources:
            found.append(module.gradients(_narrow(args, dtype), query.converted(without_half)))
            if dtype not in ("float64", "complex128"):
                found.append(module.gradients(_wide(args, dtype), query.converted(widened)))
    return found


def _gradient_function(module: ReferenceModule, query: GradientQuery) -> Evaluate:
    def evaluate(args: Args) -> Sequence[Array] | None:
        with contextlib.suppress(*_NO_ANSWER):
            own, cotangents = split_cotangents(args)
            return list(module.gradients(own, query.with_arrays(cotangents)).values())
        return None

    return evaluate


def gradient_sensitivity(
    module: ReferenceModule, args: Args, dtype: str, query: GradientQuery
) -> list[Array]:
    query = query.converted(widened)
    args = with_cotangents(_wide(args, dtype), query.arrays)
    return sensitivity(_gradient_function(module, query), args, rounding_step(dtype))


def _differences(
    module: ReferenceModule, source: str, args: Args, dtype: str, query: GradientQuery
) -> FiniteDifferences:
    args = _wide(args, dtype)
    if query.second is None:
        return FiniteDifferences(_function(module, source), args, query.cotangents)
    first = _gradient_function(module, replace(query, second=None))
    return FiniteDifferences(
        first, with_cotangents(args, query.cotangents), list(query.second.values())
    )


def slopes(
    module: ReferenceModule,
    source: str,
    args: Args,
    dtype: str,
    query: GradientQuery,
    elements: list[Element],
) -> list[Slope]:
    differences = _differences(module, source, args, dtype, query)
    return [differences.slope(element) for element in elements]


def hides_kink(
    module: ReferenceModule,
    source: str,
    args: Args,
    dtype: str,
    query: GradientQuery,
    element: Element,
) -> bool:
    return _differences(module, source, args, dtype, query).hides_kink(element, DTYPES[dtype].eps)
