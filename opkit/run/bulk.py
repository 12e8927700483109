"""Inputs too large to send. Each process makes them itself, and answers with samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opkit.run.calls import Args, tensors_of, with_tensors
from opkit.spec.dtypes import Array

PERIOD = 1021
"""A prime, so that an index which has wrapped around by a power of 2 meets another value."""

_STRETCH = 1024


@dataclass(frozen=True)
class Sample:
    shape: tuple[int, ...]
    places: Array
    values: Array


@dataclass(frozen=True)
class Bulk:
    args: Args
    """Each tensor's values are repeated to fill its shape."""
    shapes: dict[str, tuple[int, ...]]
    cotangents: tuple[Array | None, ...] = ()
    """Repeated likewise. With these, it is the gradients that are sampled."""
    wrt: tuple[str, ...] = ()

    def expanded(self) -> Args:
        tensors = tensors_of(self.args)
        return with_tensors(self.args, {k: _tiled(v, self.shapes[k]) for k, v in tensors.items()})

    def samples(
        self,
        forward: Callable[[Args], Sequence[Array]],
        backward: Callable[[Args, tuple[Array | None, ...]], Sequence[Array | None]],
    ) -> list[Sample | None]:
        args = self.expanded()
        if not self.cotangents:
            return [_sample(output) for output in forward(args)]
        shapes = [output.shape for output in forward(args)]
        pairs = zip(self.cotangents, shapes, strict=True)
        cotangents = tuple(None if each is None else _tiled(each, shape) for each, shape in pairs)
        return [None if each is None else _sample(each) for each in backward(args, cotangents)]


def _tiled(array: Array, shape: tuple[int, ...]) -> Array:
    return np.resize(array.ravel()[:PERIOD], shape)


def _sample(array: Array) -> Sample:
    """Both ends, where 32-bit counts of bytes or elements give out, and evenly in between."""
    marks = [0, array.size, *(2**power for power in range(28, 33))]
    around = [np.arange(mark - _STRETCH, mark + _STRETCH) for mark in marks]
    places = np.unique(np.concatenate([*around, np.linspace(0, array.size, 4099, dtype=np.int64)]))
    places = places[(places >= 0) & (places < array.size)]
    return Sample(array.shape, places, array.ravel()[places])
