"""Describing wrong values: where, what they are against what they should be, and likely why."""

from dataclasses import dataclass

import numpy as np

from opkit.check.case import Case, show_array
from opkit.check.error_map import ErrorMap
from opkit.check.numerics import largest_finite, widened
from opkit.check.result import Verdict
from opkit.spec.dtypes import DTYPES, Array, dtype_of

PLAINLY_WRONG = "values"
"""The symptom of wrong values that no special input accounts for."""
_WHOLE_ARRAY = 12
"""Up to this many elements, both arrays are shown."""


@dataclass(frozen=True)
class Mismatch:
    name: str
    got: Array
    expected: Array
    wrong: Array
    """A mask."""
    source: str

    def verdict(self, case: Case) -> Verdict:
        with np.errstate(all="ignore"):
            symptom, cause = self._diagnose(case)
            errors = ErrorMap.of(self.name, self.wrong, str(case))
            return Verdict("fail", self._describe(), symptom=symptom, cause=cause, errors=errors)

    def _describe(self) -> str:
        errors = np.nan_to_num(np.abs(_numbers(self.got) - _numbers(self.expected)), nan=np.inf)
        worst = np.unravel_index(np.where(self.wrong, errors, -1).argmax(), self.got.shape)
        shown = self.expected
        if dtype_of(self.got).is_floating and np.iscomplexobj(shown) == np.iscomplexobj(self.got):
            shown = shown.astype(self.got.dtype)  # More digits than the op has would only distract.
        place = f"[{', '.join(map(str, worst))}]" if worst else ""
        got, expected = (show_array(np.array(each[worst])) for each in (self.got, shown))
        text = f"{self.name}{place} is {got}, and {self.source} gives {expected}"
        if self.got.size > 1:
            text += f" ({self.wrong.sum()} of {self.got.size} elements differ)"
        if 1 < self.got.size <= _WHOLE_ARRAY:
            text += f"\ngot      {show_array(self.got)}\nexpected {show_array(shown)}"
        return text

    def _diagnose(self, case: Case) -> tuple[str, str]:
        got, expected = _numbers(self.got)[self.wrong], _numbers(self.expected)[self.wrong]
        inputs = [_numbers(array) for array in case.tensors.values()]
        if np.isnan(expected).all() and any(np.isnan(array).any() for array in inputs):
            return "lost NaN", (
                "A NaN in the input is lost. Every comparison with NaN is false, so std::max, "
                "std::min and `a > b ? a : b` can drop it."
            )
        if any(np.isinf(array).any() for array in inputs):
            return f"infinity, where {_kind(expected[0])} is right", (
                "An infinite input is mishandled. inf - inf, inf / inf and 0 * inf are NaN, "
                "and inf <= inf is true."
            )
        if any(array.size == 0 for array in inputs):
            return "empty", "An input is empty and the result is not: it still has to be filled in."
        if not np.isfinite(got).any() and np.isfinite(expected).all():
            if largest_finite(*inputs) > 50:
                return (
                    "overflow",
                    "A step on the way overflows, as exp(x) or x * x do for a large x.",
                )
            return "not finite", "Something is divided by zero, or leaves a function's domain."
        return PLAINLY_WRONG, self._cause_of_finite(got, expected, case)

    def _cause_of_finite(self, got: Array, expected: Array, case: Case) -> str:
        dtype = dtype_of(self.got)
        relative = float(np.median(np.abs(got - expected) / np.abs(expected)))
        ratios = got / expected
        if dtype.eps and dtype.eps < 1e-10 and relative < 8 * DTYPES["float32"].eps:
            return (
                "The error is that of float32. Look for a `float` variable, a cast, or a "
                "function such as expf where T should be used."
            )
        if dtype.is_half and case.size >= 200:
            return "A long sum seems to be kept in a half type. Accumulate in float32."
        if not got.any():
            return "The result is zero here: a term or a branch is missing."
        if len(got) > 1 and np.isfinite(ratios).all() and np.allclose(ratios, ratios[0], rtol=1e-3):
            is_flipped = np.isclose(ratios[0], -1)
            subject = "It is" if self.wrong.mean() > 0.9 else "Where it is wrong, it is"
            scaled = f"{subject} {ratios[0]:.4g} times the right value."
            return "The sign is wrong." if is_flipped else scaled
        ordered = [np.sort(_numbers(each), axis=None) for each in (self.got, self.expected)]
        if len(got) > 1 and np.allclose(ordered[0], ordered[1], rtol=1e-2, equal_nan=True):
            return "The right values are in the wrong places: check the index arithmetic."
        if largest_finite(*case.tensors.values()) > 50:
            return "It goes wrong for large inputs: look for clamping, or a step that overflows."
        if any(
            "ax" in name and np.any(np.array(value) < 0)
            for name, value in case.args.items()
            if isinstance(value, int)
        ):
            return "An axis is negative here: it counts from the end, so add the rank to it."
        return "The formula differs from the reference's for this input."


def _kind(value: complex) -> str:
    return "a number" if np.isfinite(value) else str(value)


def _numbers(array: Array) -> Array:
    return widened(array) if dtype_of(array).is_floating else array.astype(np.float64)
