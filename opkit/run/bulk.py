"""Inputs too large to send. Each process makes them itself, and answers with samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.run.calls import GradientQuery
from opkit.run.tensors import Args, TensorRef, tensors_of, with_tensors
from opkit.spec.dtypes import Array

PERIOD = 1021
"""A prime, so that an index which has wrapped around by a power of 2 meets another value."""

_STRETCH = 1024


@dataclass(frozen=True)
class ArraySample:
    shape: tuple[int, ...]
    places: Array
    values: Array


@dataclass(frozen=True)
class Bulk:
    args: Args
    """Each tensor's values are repeated to fill its shape."""
    shapes: dict[TensorRef, tuple[int, ...]]
    backward: GradientQuery | None = None
    """With this, the gradients are sampled. Its cotangents are repeated to fill the outputs."""

    def expanded(self) -> Args:
        tensors = tensors_of(self.args)
        return with_tensors(self.args, {k: _tiled(v, self.shapes[k]) for k, v in tensors.items()})

    def samples(
        self,
        forward: Callable[[Args], Sequence[Array]],
        backward: Callable[[Args, GradientQuery], Sequence[Array | None]],
    ) -> list[ArraySample | None]:
        args = self.expanded()
        if self.backward is None:
            return [_sample(output) for output in forward(args)]
        shapes = [output.shape for output in forward(args)]
        pairs = zip(self.backward.cotangents, shapes, strict=True)
        cotangents = tuple(None if each is None else _tiled(each, shape) for each, shape in pairs)
        gradients = backward(args, replace(self.backward, cotangents=cotangents))
        return [None if each is None else _sample(each) for each in gradients]


def _tiled(array: Array, shape: tuple[int, ...]) -> Array:
    return np.resize(array.ravel()[:PERIOD], shape)


def _sample(array: Array) -> ArraySample:
    """Take both ends, the places where 32-bit counts overflow, and points evenly in between."""
    marks = [0, array.size, *(2**power for power in range(28, 33))]
    around = [np.arange(mark - _STRETCH, mark + _STRETCH) for mark in marks]
    places = np.unique(np.concatenate([*around, np.linspace(0, array.size, 4099, dtype=np.int64)]))
    places = places[(places >= 0) & (places < array.size)]
    return ArraySample(array.shape, places, array.ravel()[places])
