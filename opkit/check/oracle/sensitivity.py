"""How much a result may rightly differ, because its inputs are only known to their last digit."""

import numpy as np

from opkit.check.arrays import widened
from opkit.check.oracle.finite_differences import Evaluate
from opkit.run.tensors import Args, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of

_TRIES = 6


def rounding_step(dtype: str) -> float:
    """Return the relative change of an input that a kernel's own roundings may amount to."""
    kind = DTYPES[dtype]
    # A kernel for a half type is expected to compute in float32, and so rounds only once.
    return kind.eps if kind.is_half else 4 * kind.eps


def sensitivity(evaluate: Evaluate, args: Args, eps: float) -> list[Array]:
    """Return how far each element of each output moves when the inputs change by `eps` of theirs.

    This is what cancellation and ill conditioning entitle a correct kernel to. The smaller of two
    opposite moves counts, so that a step, as in floor, entitles it to nothing.
    """
    rng = np.random.default_rng(0)
    floating = {k: v for k, v in tensors_of(args).items() if dtype_of(v).is_floating}
    base = [widened(output) for output in evaluate(args) or ()]
    found = [np.zeros(output.shape) for output in base]
    if not floating:
        return found
    for _ in range(_TRIES):
        noise = {ref: rng.uniform(-eps, eps, array.shape) for ref, array in floating.items()}
        sides = []
        for sign in (1, -1):
            moved = {
                ref: np.asarray(widened(array) * (1 + sign * noise[ref])).astype(array.dtype)
                for ref, array in floating.items()
            }
            sides.append(evaluate(with_tensors(args, moved)) or ())
        for index, (before, *after) in enumerate(zip(base, *sides, strict=False)):
            if dtype_of(before).is_floating and all(each.shape == before.shape for each in after):
                moves = np.fmin(*(np.abs(widened(each) - before) for each in after))
                found[index] = np.fmax(found[index], np.where(np.isfinite(moves), moves, 0))
    return found
