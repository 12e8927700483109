"""One call of an ATen function as data, from which both C++ and a trial on torch are made."""

import enum
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from opkit.compat.missing import MissingApi
from opkit.compat.signatures import AtenOverload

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
"""torch's name for each dtype, by ATen's."""
FLOATING = ("Float", "Double", "ComplexFloat")


@dataclass(frozen=True)
class TensorSpec:
    """How to make a tensor, in C++ and in Python alike."""

    shape: Shape
    dtype: str
    values: Values
    """These repeat until the tensor is full. With none, each matrix is positive definite."""
    is_transposed: bool = False
    """Whether it is stored with its first and last sizes exchanged, and so is not contiguous."""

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
    """A constant of ATen's, by its name without the k: `Float` for at::kFloat."""

    name: str


@dataclass(frozen=True)
class Default:
    """Stands for an argument that is left out."""


Value = bool | int | float | str | TensorSpec | Constant | Default | tuple["Value", ...] | None
CallStyle = Literal["function", "method"]


@dataclass(frozen=True)
class AtenCall:
    overload: AtenOverload
    style: CallStyle
    arguments: Mapping[str, Value]
    """The arguments by the names of their parameters, with the outs among them."""

    @property
    def tensors(self) -> list[TensorSpec]:
        lists = (each if isinstance(each, tuple) else (each,) for each in self.arguments.values())
        return [each for values in lists for each in values if isinstance(each, TensorSpec)]

    @property
    def api(self) -> str:
        return ("at::" if self.style == "function" else "at::Tensor::") + self.overload.cpp_name


class RefusalCause(enum.Enum):
    EXCEPTION = enum.auto()
    NO_CPU_KERNEL = enum.auto()
    """torch raised, and would do so for any other arguments too."""
    CRASH = enum.auto()
    # The rest are the kit's own refusals: a test could not make the call, or write its result.
    INPUT_TOO_LARGE = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    RESULT_NOT_DENSE = enum.auto()
    RESULT_TOO_LARGE = enum.auto()
    RESULT_DTYPE = enum.auto()


@dataclass(frozen=True)
class TorchRefusal:
    """Why a call gave no result. Two refusals are equal if the call failed in the same way."""

    cause: RefusalCause
    reason: str = field(compare=False)
    fingerprint: Hashable = None
    """What tells apart refusals of one cause: torch's words without their numbers, or a signal."""


@dataclass(frozen=True)
class TorchAnswer:
    """What torch makes of a call."""

    refusal: TorchRefusal | None = None
    tensors: tuple[TensorSpec, ...] = ()
    """The shape and dtype of each tensor that the call returns."""
    is_finite: bool = True

    @property
    def has_no_kernel(self) -> bool:
        return self.refusal is not None and self.refusal.cause is RefusalCause.NO_CPU_KERNEL

    @property
    def is_testable(self) -> bool:
        """Whether a test can make the call: it returns what can be written, or it throws."""
        throwing = (RefusalCause.EXCEPTION, RefusalCause.NO_CPU_KERNEL)
        return self.refusal is None or self.refusal.cause in throwing


@dataclass(frozen=True)
class PlannedCase:
    label: str
    call: AtenCall
    answer: TorchAnswer
    lacking: MissingApi | None = None
    """What the Paddle at hand would need in order to compile the call."""
