"""Values as Python source, in upstream's style, for tests and examples."""

import math
import textwrap
from typing import Any

import numpy as np

from opkit.spec.dtypes import Array, dtype_of

_DIGITS = 10
"""The digits of an expected value, which is compared with a tolerance. An input is exact."""
_WIDTH = 68


def python(value: Any) -> str:
    """Return a value as source, on one line unless it is an array. No text can end a docstring."""
    if isinstance(value, np.ndarray):
        return array(value)
    if isinstance(value, list):
        return f"[{', '.join(map(python, value))}]"
    if isinstance(value, tuple):
        items = ", ".join(map(python, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, complex):
        is_plain = math.isfinite(value.real) and math.isfinite(value.imag)
        return repr(value).strip("()") if is_plain else f"complex{python((value.real, value.imag))}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value).replace('""', '"\\x22')


def numbers(values: Array, *, exact: bool = True) -> Any:
    """Return nested lists. Each number has the fewest digits that give it back at its dtype."""

    def shortest(part: Array) -> Array:
        narrow = part.astype(np.float32) if part.dtype.name == "bfloat16" else part
        texts = [str(each) if exact else f"{float(str(each)):.{_DIGITS}g}" for each in narrow.flat]
        return np.array(texts, np.float64).reshape(part.shape)

    kind = dtype_of(values)
    if not kind.is_complex:
        return (shortest(values) if kind.is_floating else values).tolist()
    result = np.empty(values.shape, np.complex128)
    result.real, result.imag = shortest(values.real), shortest(values.imag)
    return result.tolist()


def array(values: Array, *, exact: bool = True) -> str:
    if np.ma.is_masked(values):
        data, mask = np.ma.filled(values, 0), np.ma.getmaskarray(values)
        return f"np.ma.array({array(data, exact=exact)}, mask={_listed(mask.astype(np.int8))})"
    values, name = np.asarray(values), values.dtype.name
    if name == "bfloat16":
        return f"self.bfloat16({array(values.astype(np.float32), exact=exact)})"
    if values.size == 0:
        return f"np.zeros({values.shape}, '{name}')"
    if values.size > 2 and values.tobytes() == np.resize(values.flat[:1], values.size).tobytes():
        return f"np.full({values.shape}, {_listed(values.ravel()[0, ...], exact)}, '{name}')"
    if values.size > 24 and values.ndim > 1:
        return f"{array(values.ravel(), exact=exact)}.reshape{values.shape}"
    return f"np.array({_listed(values, exact)}, '{name}')"


def _listed(values: Array, exact: bool = True) -> str:
    text = python(numbers(values, exact=exact))
    text = text.replace("float('-inf')", "-np.inf").replace("float('inf')", "np.inf")
    text = text.replace("float('nan')", "np.nan")
    if values.size <= 24:
        return text
    # A formatter would give each of these numbers a line to itself.
    lines = textwrap.wrap(text[1:-1] + ",", _WIDTH, break_on_hyphens=False)
    return "\n".join(["[", *(f"    {line}" for line in lines), "]"])


def statement(text: str) -> str:
    return f"{text}  # fmt: skip" if "\n" in text else text
