"""Drawing a case again and again until the references accept it."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from opkit.check.cases.case import Case
from opkit.check.oracle.references import References

_MOST_OUTPUTS = 64
_MOST_GROWTH = 12
"""Where a medium case's outputs outgrow its inputs by more, a large one may not fit in memory."""


class Fate(enum.Enum):
    """What became of a case that the checklist asked for."""

    KEPT = enum.auto()
    DROPPED_BY_PREPARE = enum.auto()
    REFUSED = enum.auto()
    ABSTAINED = enum.auto()


@dataclass
class Search:
    """How a search for a valid case went."""

    found: Case | None = None
    first_refused: Case | None = None
    dropped: int = 0
    """How many candidates `prepare` dropped."""


def search_valid(
    references: References,
    candidates: Iterable[Case],
    is_suitable: Callable[[Case], bool] | None = None,
) -> Search:
    """Prepare each candidate in turn, and stop at the first that not every reference refuses.

    `is_suitable` may ask more of a case than that.
    """
    search = Search()
    for candidate in candidates:
        case = references.prepare(candidate)
        if case is None:
            search.dropped += 1
        elif case.validity == "invalid" or references.expect(case).is_refused:
            search.first_refused = search.first_refused or case
        elif is_suitable is None or is_suitable(case):
            search.found = case
            break
    return search


def outputs_outgrow(references: References, case: Case) -> bool:
    """Return whether a far larger case like this one would have outputs too large to hold."""
    opinions = references.expect(case).opinions
    outputs = opinions[0].narrow if opinions else ()
    size = sum(array.size for array in outputs)
    return size > _MOST_GROWTH * case.size or len(outputs) > _MOST_OUTPUTS


def is_scalable(references: References, case: Case) -> bool:
    """Return whether a reference answers a case, and a far larger one would fit in memory."""
    return bool(references.expect(case).opinions) and not outputs_outgrow(references, case)
