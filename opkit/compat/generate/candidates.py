"""The values worth trying for a parameter, likeliest first, given the call's main input.

A parameter's list is as long for one input as for another, so that a position in it which has
proved good can be tried first for the next.
"""

import ast
import math
import re
from dataclasses import replace
from typing import cast

from opkit.compat.generate.calls import (
    FLOATING,
    Constant,
    Default,
    Shape,
    TensorSpec,
    Value,
    Values,
)
from opkit.compat.signatures import OPTIONS, AtenOverload, AtenParameter

# Multiples of 1/8, so that a sum is exact in whatever order it is taken. Their counts are prime, so
# that the rows of a large input differ.
MIXED = (1.5, -2.0, 3.25, -4.5, 0.75, 6.0, -1.25)
POSITIVE = (1.5, 2.0, 3.25, 4.5, 0.75, 6.0, 1.25)
FRACTIONS = (0.25, 0.5, 0.75, 0.125, 0.625)
DEFINITE = ()
"""No values, which stands for positive definite matrices."""
SMALL_SHAPES: tuple[Shape, ...] = (
    *((2, 3), (3, 3), (4,), (3,), (), (3, 2)),
    *((2, 3, 4), (2, 3, 3), (1, 2, 4, 4), (1, 4, 2, 2), (1, 2, 3, 3, 3)),
)

_DIM = re.compile(r"(?:\w+_)?dims?\d?|axis\d?|dimension|source|destination")
_SECOND_DIM = re.compile(r"dim[12]|axis1|end_dim|destination")
_INDEX = re.compile(r"index|indices|repeats|sorter|offsets|(?:LU_)?pivots|\w*lengths")
_MASK = re.compile(r"mask|condition")
_STRINGS = {
    "reduce": ("sum", "add", "amax"),
    "rounding_mode": ("floor",),
    "norm": ("ortho",),
    "interpolation": ("nearest",),
    "side": ("right",),
    "UPLO": ("U",),
    "padding": ("same", "valid"),
    "approximate": ("tanh",),
    "mode": ("reflect", "complete"),
    "equation": ("...,...->...",),
    "indexing": ("ij",),
    "ord": ("fro",),
    "p": ("fro",),
}
_CONSTANTS = {"MemoryFormat": "Contiguous", "Layout": "Strided", "Device": "CPU"}


def is_dim(parameter: AtenParameter) -> bool:
    return parameter.type in ("int", "int[]") and bool(_DIM.fullmatch(parameter.name))


def main_parameter_of(overload: AtenOverload) -> AtenParameter | None:
    """Return the parameter whose shape the checklist varies: a tensor, or else a factory's size."""
    required = [each for each in overload.parameters if not each.is_optional]
    tensors = [each for each in required if each.holds_tensors]
    leading = [each for each in tensors if each.name in ("self", "input")]
    sizes = [each for each in required if (each.name, each.type) == ("size", "int[]")]
    return next(iter([*leading, *tensors, *sizes]), None)


def default_of(parameter: AtenParameter) -> Value:
    named = {"Mean": 1, "long": Constant("Long"), "contiguous_format": Constant("Contiguous")}
    if parameter.default in named:
        return cast(Value, named[parameter.default])
    value = ast.literal_eval(parameter.default)
    if parameter.type == "int[]" and isinstance(value, int):
        return (value,) * (parameter.length or 1)
    return tuple(value) if isinstance(value, list) else cast(Value, value)


def shape_of(value: Value) -> Shape:
    return cast(Shape, value)


def with_shape(value: Value, shape: Value) -> Value:
    """Return a tensor, or each of a list of tensors, with another shape."""
    if isinstance(value, tuple):
        return tuple(with_shape(each, shape) for each in value)
    assert isinstance(value, TensorSpec)
    return replace(value, shape=shape_of(shape))


def fitted(tensor: TensorSpec) -> TensorSpec:
    """Return the tensor with values that its dtype holds.

    Rounding is away from 0, so that no divisor becomes 0.
    """
    values: Values = tensor.values
    if tensor.dtype == "Bool":
        values = tuple(int(value > 0) for value in values)
    elif tensor.dtype not in FLOATING:
        values = tuple(math.ceil(value) if value > 0 else math.floor(value) for value in values)
        values = tuple(map(abs, values)) if tensor.dtype == "Byte" else values
    return replace(tensor, values=values[: max(tensor.numel, 1)])


def choices(
    overload: AtenOverload, parameter: AtenParameter, main_input: TensorSpec
) -> list[Value]:
    """Return the values to try for a parameter. There are none for a type that cannot be made."""
    is_main = parameter == main_parameter_of(overload)
    if parameter.type == OPTIONS and not any(each.holds_tensors for each in overload.parameters):
        return [Constant(main_input.dtype)]
    if is_main and parameter.type == "int[]":
        return [main_input.shape]
    if is_main:
        tensor, other = fitted(main_input), fitted(_with_other_values(main_input))
        return [tensor] if parameter.type == "Tensor" else [(tensor, other), (tensor,)]
    has_main_parameter = main_parameter_of(overload) is not None
    values = _values_by_type(parameter, main_input, has_main_parameter=has_main_parameter)
    if parameter.has_default:
        return [Default(), *values]
    if parameter.is_optional:
        return [*values[:1], None, *values[1:]]
    return values


def _with_other_values(main_input: TensorSpec) -> TensorSpec:
    """Return a tensor like this one, with another value in each place."""
    values = main_input.values
    return replace(main_input, values=(*values[2:], *values[:2]), is_transposed=False)


def _values_by_type(
    parameter: AtenParameter, main_input: TensorSpec, *, has_main_parameter: bool
) -> list[Value]:
    shape, name = main_input.shape, parameter.name
    first, last = (shape[0], shape[-1]) if shape else (1, 1)
    if parameter.holds_tensors:
        tensors = [fitted(each) for each in _tensors(name, main_input)]
        return [each if parameter.type == "Tensor" else (each,) for each in tensors]
    if not has_main_parameter and parameter.type in ("int", "Scalar"):
        # These numbers decide the size of the result, as in arange or eye.
        return [1, 0, 2] if name in ("start", "step") else [first, main_input.numel, 4, 1]
    match parameter.type:
        case "int" if is_dim(parameter):
            return [1, -1, 0] if _SECOND_DIM.fullmatch(name) else [0, -1, 1]
        case "int":
            small = (1, 0, 2) if re.search("start|index|low|groups|reduction", name) else (2, 1, 0)
            return [*small, 3, last, first, math.prod(shape[2:]), shape[1] if shape[1:] else 1]
        case "int[]":
            return [*_integer_lists(parameter, shape)]
        case "Scalar":
            return [-1, 1, 0.5] if name.startswith("min") else [2, 0.5, 1]
        case "float":
            return [0.5, 2.0, 1.0]
        case "float[]" | "Scalar[]":
            return [(2.0,), (2.0, 2.0), (2.0, 2.0, 2.0), (0.0, 4.0)]
        case "bool":
            return [False, True]
        case "bool[]":
            return [(True,) * (parameter.length or 1)]
        case "str":
            return [*_STRINGS.get(name, ())]
        case "ScalarType" | "TensorOptions":
            return [Constant("Double"), Constant("Float"), Constant("Long"), Constant("Int")]
    return [Constant(_CONSTANTS[parameter.type])] if parameter.type in _CONSTANTS else []


def _integer_lists(parameter: AtenParameter, shape: Shape) -> list[Shape]:
    rank, count, name = len(shape), parameter.length or 1, parameter.name
    if is_dim(parameter):
        lead = (1,) if _SECOND_DIM.fullmatch(name) else (0,)
        return [lead, tuple(reversed(range(rank))), (0, 1), (-1,), (-2, -1)]
    first = shape[0] if shape else 1
    usual = {"stride": 1, "dilation": 1, "padding": 0, "output_padding": 0}.get(name, 2)
    lists: list[Shape] = [(usual,) * count, (1,) * count, (usual,) * rank, (1,) * rank, (1, 1)]
    shapes = [shape[::-1], (math.prod(shape),), (2, *shape), shape, shape[-1:], (1, first - 1)]
    return [*shapes, *lists] if name in ("size", "shape", "sizes") else [*lists, *shapes]


def _tensors(name: str, main_input: TensorSpec) -> list[TensorSpec]:
    """Return tensors to go with the main input: operands, weights, indices and masks."""
    shape, other = main_input.shape, _with_other_values(main_input)
    first, second, last = shape[:1], shape[1:2], shape[-1:]
    swapped = (*shape[:-2], *shape[-2:][::-1])
    kernel = (2, *second, *(min(size, 2) for size in shape[2:]))
    shapes = [shape, swapped, last, first, (), second, last * 2, first * 2, kernel, (1, *shape)]
    shapes += [(1, *swapped), (2, *shape[1:]), (*first, 2, 2, 2), second * 2 + kernel[2:]]
    alike = [replace(other, shape=each) for each in shapes]
    alike += [replace(other, values=FRACTIONS), replace(other, values=DEFINITE, shape=first * 2)]
    positions = (1.0, 0.0) if min(shape, default=1) > 1 else (0.0,)
    indices = [TensorSpec(each, "Long", positions) for each in (shape, (2,), first, last, ())]
    indices += [TensorSpec(each, "Int", (1.0,)) for each in (first, last)]
    masks = [TensorSpec(shape, "Bool", (1.0, 0.0, 0.0, 1.0, 1.0))]
    if _INDEX.fullmatch(name):
        return [*indices, *masks, *alike]
    return [*masks, *alike] if _MASK.fullmatch(name) else [*alike, *indices, *masks]
