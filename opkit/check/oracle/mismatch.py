"""Describing wrong values: where, what they are against what they should be, and likely why."""

from dataclasses import dataclass, replace

import numpy as np

from opkit.base.messages import Message, lines, listed, sentences
from opkit.check.arrays import largest_finite, widened
from opkit.check.cases.case import Case, show_array
from opkit.check.error_map import ErrorMap
from opkit.check.failure import Failure, Symptom, WrongValues
from opkit.run.calls import Stage
from opkit.run.tensors import GradientRef, ResultRef
from opkit.spec.dtypes import DTYPES, Array, dtype_of

_WHOLE_ARRAY = 12
"""Up to this many elements, both arrays are shown."""
_CLOSE = 2e-3
_LARGE_INPUT = 50
"""From about here on, exp of an input or of twice it overflows float32."""


@dataclass(frozen=True)
class Mismatch:
    result: ResultRef
    got: Array
    expected: Array
    wrong: Array
    """A mask of the elements that differ."""
    source: str
    """What gives the expected values."""
    setting: str = ""
    """How the run differs from the usual one, if it does."""

    @property
    def _subject(self) -> str:
        return listed(filter(None, [self.setting, self.result.title]))

    def failure(self, case: Case) -> Failure:
        with np.errstate(all="ignore"):
            failure = self._diagnosed(self._describe(), case)
            wrong_values = self._wrong_values()
        return replace(
            failure,
            stage=Stage.BACKWARD if isinstance(self.result, GradientRef) else Stage.FORWARD,
            result=self.result,
            errors=ErrorMap.of(self._subject, self.wrong, case.label),
            wrong_values=wrong_values,
        )

    def _wrong_values(self) -> WrongValues:
        got, expected = _numbers(self.got)[self.wrong], _numbers(self.expected)[self.wrong]
        dtype = dtype_of(self.got)
        # Near 0 no digit is right, and what is left is the rounding of the terms that cancelled.
        # Paddle keeps attributes and many constants in float32, even in a kernel for float64.
        eps = max(dtype.eps, DTYPES["float32"].eps)
        floor = min(64 * eps, _CLOSE) * max(1.0, largest_finite(self.expected))
        return WrongValues(
            are_close=dtype.is_floating and np.allclose(got, expected, rtol=_CLOSE, atol=floor),
            are_finite=bool(np.isfinite(got).all()),
            are_nan=bool(np.isnan(got).all()),
            expect_nan=bool(np.isnan(expected).any()),
            are_infinite=bool(np.isinf(got).all()),
            least_expected=float(np.abs(expected).min()) if np.isfinite(expected).all() else 0.0,
        )

    def _describe(self) -> str:
        errors = np.nan_to_num(np.abs(_numbers(self.got) - _numbers(self.expected)), nan=np.inf)
        worst = np.unravel_index(np.where(self.wrong, errors, -1).argmax(), self.got.shape)
        shown = self.expected
        if dtype_of(self.got).is_floating and np.iscomplexobj(shown) == np.iscomplexobj(self.got):
            shown = shown.astype(self.got.dtype)  # More digits than the op has would only distract.
        text = Message(
            "{result}{index} is {got}, and {source} gives {expected}",
            result=self._subject,
            index=f"[{', '.join(map(str, worst))}]" if worst else "",
            got=show_array(np.array(self.got[worst])),
            source=self.source,
            expected=show_array(np.array(shown[worst])),
        )
        if self.got.size == 1:
            return text
        share = Message(
            "({wrong} of {size} elements differ)", wrong=self.wrong.sum(), size=self.got.size
        )
        if self.got.size > _WHOLE_ARRAY:
            return sentences(text, share)
        both = Message(
            "got      {got}\nexpected {expected}",
            got=show_array(self.got),
            expected=show_array(shown),
        )
        return lines(sentences(text, share), both)

    def _diagnosed(self, detail: str, case: Case) -> Failure:
        got, expected = _numbers(self.got)[self.wrong], _numbers(self.expected)[self.wrong]
        inputs = [_numbers(array) for array in case.tensors.values()]
        if np.isnan(expected).all() and any(np.isnan(array).any() for array in inputs):
            cause = Message(
                "A NaN in the input is lost. Every comparison with NaN is false, so std::max, "
                "std::min and `a > b ? a : b` can drop it."
            )
            return Failure(detail, Symptom.LOST_NAN, cause=cause)
        if any(np.isinf(array).any() for array in inputs):
            cause = Message(
                "An infinite input is mishandled. inf - inf, inf / inf and 0 * inf are NaN, "
                "and inf <= inf is true."
            )
            # Missing a NaN, an infinity and a number are three faults.
            wanted = None if np.isfinite(expected[0]) else str(expected[0])
            return Failure(detail, Symptom.WRONG_FOR_INFINITY, variant=wanted, cause=cause)
        if any(array.size == 0 for array in inputs):
            cause = Message(
                "An input is empty and the result is not: it still has to be filled in."
            )
            return Failure(detail, Symptom.WRONG_FOR_EMPTY, cause=cause)
        if np.isfinite(got).any() or not np.isfinite(expected).all():
            cause = self._cause_of_finite(got, expected, case)
            # Missing the NaN of 0 / 0 is another fault than a wrong number, and must not hide it.
            wanted = None if np.isfinite(expected).any() else "not finite"
            return Failure(detail, Symptom.WRONG_VALUES, variant=wanted, cause=cause)
        if largest_finite(*inputs) > _LARGE_INPUT:
            cause = Message("A step on the way overflows, as exp(x) or x * x do for a large x.")
            return Failure(detail, Symptom.OVERFLOW, cause=cause)
        cause = Message("Something is divided by zero, or leaves a function's domain.")
        return Failure(detail, Symptom.NOT_FINITE, cause=cause)

    def _cause_of_finite(self, got: Array, expected: Array, case: Case) -> Message:
        dtype = dtype_of(self.got)
        relative = float(np.median(np.abs(got - expected) / np.abs(expected)))
        ratios = got / expected
        if 0 < dtype.eps < 1e-10 and relative < 8 * DTYPES["float32"].eps:
            return Message(
                "The error is that of float32. Look for a `float` variable, a cast, or a "
                "function such as expf where T should be used."
            )
        if dtype.is_half and case.size >= 200:
            return Message("A long sum seems to be kept in a half type. Accumulate in float32.")
        if not got.any():
            return Message("The result is zero here: a term or a branch is missing.")
        if len(got) > 1 and np.isfinite(ratios).all() and np.allclose(ratios, ratios[0], rtol=1e-3):
            return self._cause_of_factor(ratios[0])
        ordered = [np.sort(_numbers(each), axis=None) for each in (self.got, self.expected)]
        if len(got) > 1 and np.allclose(ordered[0], ordered[1], rtol=1e-2, equal_nan=True):
            return Message("The right values are in the wrong places: check the index arithmetic.")
        if largest_finite(*case.tensors.values()) > _LARGE_INPUT:
            return Message(
                "It goes wrong for large inputs: look for clamping, or a step that overflows."
            )
        axes = [value for name, value in case.args.items() if "ax" in name]
        if any(isinstance(axis, int) and axis < 0 for axis in axes):
            return Message(
                "An axis is negative here: it counts from the end, so add the rank to it."
            )
        return Message("The formula differs from the reference's for this input.")

    def _cause_of_factor(self, factor: complex) -> Message:
        if np.isclose(factor, -1):
            return Message("The sign is wrong.")
        if self.wrong.mean() > 0.9:
            return Message("It is {factor:.4g} times the right value.", factor=factor)
        return Message(
            "Where it is wrong, it is {factor:.4g} times the right value.", factor=factor
        )


def _numbers(array: Array) -> Array:
    return widened(array) if dtype_of(array).is_floating else array.astype(np.float64)
