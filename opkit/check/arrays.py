"""Small operations on arrays of any of Paddle's dtypes."""

import math
from collections.abc import Iterable

import numpy as np

from opkit.base.files import digest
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
    largest = 0.0
    for array in arrays:
        if array.size and dtype_of(array).is_floating:
            with np.errstate(all="ignore"):
                sizes = np.abs(array if array.dtype.kind == "f" else widened(array))
            own = float(sizes.max())
            if not math.isfinite(own):
                own = float(sizes[np.isfinite(sizes)].max(initial=0))
            largest = max(largest, own)
    return largest


def are_finite(*arrays: Array) -> bool:
    return all(np.isfinite(without_half(array)).all() for array in arrays)


def digest_of_arrays(arrays: Iterable[Array | None]) -> str:
    """Return a name for the dtypes, shapes and bits of arrays."""
    parts: list[str | bytes] = []
    for array in arrays:
        if array is None:
            parts.append("")
        else:
            parts += [f"{dtype_of(array).name} {array.shape}", array.tobytes()]
    return digest(*parts)


def dtype_and_shape(array: Array) -> str:
    return f"{array.dtype.name} {list(array.shape)}"
