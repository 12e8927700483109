"""Measuring how many input elements lie behind each element of a result.

A sum of a million terms may be off by a thousand roundings, and an element of `x * 2` by one,
however large x is. So the tolerance must know the length of each element's sum, and op.yaml does
not say it.

It is found by changing a random share of the inputs, and seeing which elements move. One that
depends on k inputs nearly always moves when more than 1 in k have changed. The share starts at 1
in 16 and is quartered each time. If the smallest share that moves an element is 1 in m, its length
is taken to be 64 m. That errs upwards on purpose: it is too short only if none of the 16 or more
changes that were to be expected among the element's inputs took place.
"""

import numpy as np

from opkit.check.arrays import widened
from opkit.check.oracle.finite_differences import Evaluate
from opkit.check.oracle.tolerance import SHORT_SUM
from opkit.run.tensors import Args, tensors_of, with_tensors
from opkit.spec.dtypes import Array, dtype_of

_MARGIN = 64


def sum_lengths(evaluate: Evaluate, args: Args, longest: int) -> list[Array] | None:
    """Return a length for each element of each result, or None if that cannot be measured."""
    tensors = tensors_of(args)
    # An index is left alone, unless integers are all that there is to sum.
    terms = {ref: a for ref, a in tensors.items() if dtype_of(a).is_floating} or tensors
    results = evaluate(args) if terms else None
    if results is None:
        return None
    lengths = [np.full(array.shape, SHORT_SUM) for array in results]
    rng, one_in = np.random.default_rng(0), 16
    while _MARGIN * one_in // 4 < longest:
        changed = {k: _with_changes(a, rng.random(a.shape) < 1 / one_in) for k, a in terms.items()}
        moved = evaluate(with_tensors(args, changed))
        if moved is None or [a.shape for a in moved] != [a.shape for a in results]:
            return None
        for length, before, after in zip(lengths, results, moved, strict=True):
            # A long sum can absorb a few changes, so a reduction gets at least its share of inputs.
            found = max(_MARGIN * one_in, longest // max(1, before.size))
            length[widened(before) != widened(after)] = found
        one_in *= 4
    return [np.minimum(length, longest) for length in lengths]


def _with_changes(array: Array, where: Array) -> Array:
    """The changes are large, so that a long sum in float32 does not absorb them."""
    if not dtype_of(array).is_floating:
        return np.where(where, np.where(array == 1, 0, 1), array).astype(array.dtype)
    values = widened(array)
    return np.where(where, np.where(values == 0, 0.25, values * 0.75), values).astype(array.dtype)
