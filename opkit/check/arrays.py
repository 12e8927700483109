"""Small operations on arrays of any of Paddle's dtypes."""

import numpy as np

from opkit.run.tensors import Args, tensors_of, with_tensors
from opkit.spec.dtypes import Array, dtype_of


def widened(array: Array) -> Array:
    """Return the array in the widest floating dtype of its kind. Integers stay as they are."""
    dtype = dtype_of(array)
    if not dtype.is_floating:
        return array
    return array.astype(np.complex128 if dtype.is_complex else np.float64)


def widen_args(args: Args) -> Args:
    return with_tensors(args, {ref: widened(array) for ref, array in tensors_of(args).items()})


def without_half(array: Array) -> Array:
    """Return a half-precision array in float32, and any other as it is."""
    return array.astype(np.float32) if dtype_of(array).is_half else array


def largest_finite(*arrays: Array) -> float:
    """Return the greatest finite magnitude in the floating arrays, or 0 if there is none."""
    with np.errstate(all="ignore"):
        sizes = [np.abs(widened(array)) for array in arrays if dtype_of(array).is_floating]
    return max((float(size[np.isfinite(size)].max(initial=0)) for size in sizes), default=0.0)


def are_finite(*arrays: Array) -> bool:
    return all(np.isfinite(widened(array)).all() for array in arrays)


def dtype_and_shape(array: Array) -> str:
    return f"{array.dtype.name} {list(array.shape)}"
