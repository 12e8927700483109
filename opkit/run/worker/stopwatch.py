"""Timing one call, of a microsecond or of a second."""

import timeit
from collections.abc import Callable

_BATCH_SECONDS = 0.03
_BATCHES = 3
_MOST_RUNS = 20_000


def best_seconds(mean_of: Callable[[int], float]) -> float:
    """The fastest of a few batches. `mean_of` makes so many calls, and gives their mean time."""
    mean_of(1)  # The first call may import, or fill a cache.
    once = mean_of(1)
    if once > _BATCHES * _BATCH_SECONDS:
        return once
    runs = max(1, min(_MOST_RUNS, round(_BATCH_SECONDS / max(once, 1e-9))))
    return min(mean_of(runs) for _ in range(_BATCHES))


def mean_seconds(action: Callable[[], object], runs: int) -> float:
    return timeit.timeit(action, number=runs) / runs
