"""How much memory this process may still use, and so how many jobs it can run at once."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from opkit.base.files import text_or_nothing

_ASSUMED_FREE = 2**30
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""The limit, the usage and its reclaimable part, for version 2 and version 1."""


def job_count(bytes_per_job: int) -> int:
    """One for each core, unless memory would run out first."""
    return max(1, min(len(os.sched_getaffinity(0)), available_memory() // bytes_per_job))


def available_memory(system: Path = Path("/")) -> int:
    """The least that the machine, and each control group around this process, has left."""
    free = re.search(
        r"^MemAvailable: *(\d+)", text_or_nothing(system / "proc/meminfo"), re.MULTILINE
    )
    return min([int(free[1]) * 1024 if free else _ASSUMED_FREE, *_room_in_cgroups(system)])


def _room_in_cgroups(system: Path) -> Iterator[int]:
    groups = dict(
        re.findall(r"^\d+:(\w*):/(.*)", text_or_nothing(system / "proc/self/cgroup"), re.M)
    )
    for controller, (limit_file, usage_file, reclaimable) in _CGROUP_FILES.items():
        own = Path(groups.get(controller, ""))
        for group in (own, *own.parents):
            folder = system / "sys/fs/cgroup" / controller / group
            if (limit := text_or_nothing(folder / limit_file).strip()).isdigit():
                cached = re.search(
                    rf"^{reclaimable} (\d+)", text_or_nothing(folder / "memory.stat"), re.M
                )
                used = int(text_or_nothing(folder / usage_file) or 0) - (
                    int(cached[1]) if cached else 0
                )
                yield max(0, int(limit) - used)
