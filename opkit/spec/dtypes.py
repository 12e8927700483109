"""The element types that an op can be checked in, under their NumPy, PHI and C++ names.

NumPy is imported only once an array is needed, which reading and writing an op folder never is.
"""

import importlib.util
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from opkit.base.messages import Message, listed
from opkit.spec.slips import refuse_lookalikes

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    Array = npt.NDArray[Any]
else:
    Array = Any


@dataclass(frozen=True)
class DType:
    name: str
    code: int
    """Its value in `phi::DataType`."""
    cpp: str
    eps: float = 0.0
    largest: float = 0.0
    smallest_normal: float = 0.0

    @property
    def is_floating(self) -> bool:
        """Whether it is real or complex floating point. Only those dtypes have gradients."""
        return self.eps > 0

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")

    @property
    def is_half(self) -> bool:
        return self.name.endswith("float16")

    @cached_property
    def numpy(self) -> "np.dtype[Any]":
        import numpy as np

        return _bfloat16() if self.name == "bfloat16" else np.dtype(self.name)


def _bfloat16() -> "np.dtype[Any]":
    import numpy as np

    if importlib.util.find_spec("ml_dtypes") is None:
        # A worker in another environment only passes these on, so two opaque bytes will do.
        # NumPy names such a dtype after its class and its number of bits.
        return np.dtype((type("bfloat", (np.void,), {}), [("bits", np.uint16)]))
    import ml_dtypes  # It takes a second, so only an op that has bfloat16 pays for it.

    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def added(first: Array, second: Array) -> Array:
    """Return the sum of two arrays of one dtype, which may be the opaque form of bfloat16."""
    import numpy as np

    if first.dtype.names is None:
        return np.asarray(first + second)
    # A bfloat16 is the upper half of a float32. The sum is rounded to nearest, and ties to even.
    wide = [(each["bits"].ravel().astype(np.uint32) << 16) for each in (first, second)]
    bits = (wide[0].view(np.float32) + wide[1].view(np.float32)).view(np.uint32)
    rounded: Array = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return rounded.astype(np.uint16).view(first.dtype).reshape(first.shape)


def _limits(exponent_bits: int, fraction_bits: int) -> tuple[float, float, float]:
    """Return the eps, the largest value and the smallest normal one of an IEEE 754 format."""
    eps, bias = 2.0**-fraction_bits, 2 ** (exponent_bits - 1) - 1
    return eps, (2 - eps) * 2.0**bias, 2.0 ** (1 - bias)


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", 10, "float", *_limits(8, 23)),
        DType("float64", 11, "double", *_limits(11, 52)),
        DType("float16", 15, "phi::dtype::float16", *_limits(5, 10)),
        DType("bfloat16", 16, "phi::dtype::bfloat16", *_limits(8, 7)),
        DType("complex64", 12, "phi::dtype::complex<float>", *_limits(8, 23)),
        DType("complex128", 13, "phi::dtype::complex<double>", *_limits(11, 52)),
        DType("int32", 7, "int"),
        DType("int64", 9, "int64_t"),
        DType("int16", 5, "int16_t"),
        DType("int8", 3, "int8_t"),
        DType("uint8", 2, "uint8_t"),
        DType("uint16", 4, "uint16_t"),
        DType("uint32", 6, "uint32_t"),
        DType("uint64", 8, "uint64_t"),
        DType("bool", 1, "bool"),
    )
}
DTYPE_OF_CODE = {dtype.code: dtype for dtype in DTYPES.values()}

_OTHER_NAMES = {
    **{"fp32": "float32", "float": "float32", "fp64": "float64", "double": "float64"},
    **{"fp16": "float16", "half": "float16", "bf16": "bfloat16"},
    **{"int": "int32", "int64_t": "int64", "long": "int64"},
}


def dtype_name(value: object) -> str:
    """Return the NumPy name of a dtype given as text, or as a NumPy or Paddle dtype."""
    if isinstance(value, type):
        import numpy as np

        value = np.dtype(value).name
    name = str(value).strip().lower().replace("::", ".").rpartition(".")[2]
    name = _OTHER_NAMES.get(name, name)
    if name not in DTYPES:
        refuse_lookalikes(name)
        raise ValueError(
            Message(
                "{value!r} is not a dtype. Use one of: {names}", value=value, names=listed(DTYPES)
            )
        )
    return name


def dtype_of(array: Array) -> DType:
    return _by_numpy_dtype(array.dtype)


@cache
def _by_numpy_dtype(dtype: "np.dtype[Any]") -> DType:
    return DTYPES[dtype.name]  # NumPy computes `name` in Python, slowly, on every use.
