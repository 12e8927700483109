"""One call of an ATen function as data, from which both C++ and a trial on torch are made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from opkit.compat.signatures import Overload

Shape = tuple[int, ...]
Values = tuple[float, ...]

TORCH_DTYPES = {
    "Float": "float32",
    "Double": "float64",
    "Int": "int32",
    "Long": "int64",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
"""By ATen's name."""
FLOATING = ("Float", "Double", "ComplexFloat")


@dataclass(frozen=True)
class TensorSpec:
    shape: Shape
    dtype: str
    values: Values
    """Repeated for as long as it takes. With none, each matrix is positive definite."""
    is_transposed: bool = False
    """Then it is made with its first and last sizes exchanged, and is not contiguous."""

    @property
    def stored_shape(self) -> Shape:
        if not self.is_transposed:
            return self.shape
        return (self.shape[-1], *self.shape[1:-1], self.shape[0])

    @property
    def numel(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Constant:
    """One of ATen's, by its name less the k: `Float` for at::kFloat."""

    name: str


@dataclass(frozen=True)
class Default:
    """The argument is left out."""


Value = bool | int | float | str | TensorSpec | Constant | Default | tuple["Value", ...] | None
CallStyle = Literal["function", "method"]


@dataclass(frozen=True)
class AtenCall:
    overload: Overload
    style: CallStyle
    arguments: Mapping[str, Value]
    """By parameter, the outs among them."""

    @property
    def tensors(self) -> list[TensorSpec]:
        lists = (each if isinstance(each, tuple) else (each,) for each in self.arguments.values())
        return [each for values in lists for each in values if isinstance(each, TensorSpec)]

    @property
    def api(self) -> str:
        return ("at::" if self.style == "function" else "at::Tensor::") + self.overload.cpp_name


@dataclass(frozen=True)
class TorchAnswer:
    """What torch makes of a call."""

    refusal: str = ""
    tensors: tuple[TensorSpec, ...] = ()
    """The shape and dtype of each that it returns."""
    is_finite: bool = True
    has_died: bool = False
    has_no_kernel: bool = False
    """For the CPU, so that no other arguments would do."""
    is_unwritable: bool = False
    """Then the refusal is the kit's: the result is too large, or is no dense tensor."""


@dataclass(frozen=True)
class PlannedCase:
    label: str
    call: AtenCall
    answer: TorchAnswer
    lacking: str = ""
    """What the Paddle at hand would need to compile it."""
