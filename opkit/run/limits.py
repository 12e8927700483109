"""How large a case may be. One that is larger is refused before it is made."""

import resource

import psutil

from opkit.machine import available_memory

MOST_ELEMENTS = 2**25
REFERENCE_BYTES = 4 * 2**30

_ALWAYS_FITS = 2**18
_BYTES_PER_ELEMENT = 320
"""A case is held several times over: in float64, by each reference, and in each run's results."""


def why_too_large(elements: int) -> str | None:
    """A clause that gives this size and the limit, if it is above that."""
    if elements > MOST_ELEMENTS:
        return f"{elements:,} elements, and the limit is {MOST_ELEMENTS:,}"
    if elements > _ALWAYS_FITS and elements > (room := available_memory() // _BYTES_PER_ELEMENT):
        return f"{elements:,} elements, and the free memory allows {room:,}"
    return None


def limit_own_memory() -> None:
    """So that a reference's vast allocation fails at once, and does not end the notebook too."""
    wanted = psutil.Process().memory_info().data + min(REFERENCE_BYTES, available_memory())
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY or wanted < most:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, most))


def unlimit_own_memory() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
