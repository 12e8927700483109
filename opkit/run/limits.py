"""How large a case may be. One that is larger is refused before it is made."""

import resource

from opkit.base.machine import available_memory
from opkit.base.messages import Message

MOST_ELEMENTS = 2**25
REFERENCE_BYTES = 4 * 2**30

_ALWAYS_FITS = 2**18
BYTES_PER_ELEMENT = 320
"""A case is held several times over: in float64, by each reference, and in each run's results."""


def why_too_large(elements: int) -> str | None:
    """Return this size together with the limit that it is above, or None if it fits."""
    if elements > MOST_ELEMENTS:
        return Message(
            "{elements:,} elements, and the limit is {limit:,}",
            elements=elements,
            limit=MOST_ELEMENTS,
        )
    if elements > _ALWAYS_FITS and elements > (room := available_memory() // BYTES_PER_ELEMENT):
        return Message(
            "{elements:,} elements, and the free memory allows {room:,}",
            elements=elements,
            room=room,
        )
    return None


def limit_own_memory() -> None:
    """Make a vast allocation in this process fail at once, so that it cannot end the notebook."""
    import psutil  # Only references call this, and they run in the kit's own environment.

    wanted = psutil.Process().memory_info().data + min(REFERENCE_BYTES, available_memory())
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY or wanted < most:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, most))


def unlimit_own_memory() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
