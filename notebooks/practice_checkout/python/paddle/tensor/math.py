from __future__ import annotations

from typing import TYPE_CHECKING

from paddle import _C_ops

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def argmax(x: Tensor, axis: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the largest element along an axis, or among all."""
    flatten = axis is None
    return _C_ops.argmax(x, 0 if flatten else axis, keepdim, flatten)


def cross(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """The cross products of the vectors along an axis of size 3."""
    return _C_ops.cross(x, y, axis)


def frac(x: Tensor) -> Tensor:
    """What is left of each element without its whole part."""
    return _C_ops.subtract(x, _C_ops.trunc(x))


def log2(x: Tensor, name: str | None = None) -> Tensor:
    """
    The logarithm of each element to the base 2.

    Args:
        x (Tensor): The input.
        name (str|None, optional): A name for the operation.

    Returns:
        Tensor: The logarithms, in the shape of x.
    """
    return _C_ops.log2(x)


def logsumexp(
    x: Tensor,
    axis: Sequence[int] | None = None,
    keepdim: bool = False,
) -> Tensor:
    """The logarithm of the sum of exponentials along some axes, or all."""
    return _C_ops.logsumexp(x, axis or [], keepdim, not axis)
