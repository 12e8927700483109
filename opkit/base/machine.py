"""The cores and the memory that this process may use, and so how many jobs it can run at once."""

import math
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
    return max(1, min(core_count(), available_memory() // bytes_per_job))


def core_count(system: Path = Path("/")) -> int:
    """Return the cores that this process may use. A container may get a share of many more."""
    counts = [len(os.sched_getaffinity(0))]
    for folder in _cgroup_folders(system, ""):
        counts += _cores_in(*text_or_nothing(folder / "cpu.max").split())
    for folder in _cgroup_folders(system, "cpu"):
        names = "cpu.cfs_quota_us", "cpu.cfs_period_us"
        counts += _cores_in(*(text_or_nothing(folder / name).strip() for name in names))
    return min(counts)


def _cores_in(quota: str = "", period: str = "") -> list[int]:
    """Without a limit the quota is "max" or -1."""
    return [math.ceil(int(quota) / int(period))] if quota.isdigit() and period.isdigit() else []


def available_memory(system: Path = Path("/")) -> int:
    """The least that the machine, and each control group around this process, has left."""
    free = re.search(
        r"^MemAvailable: *(\d+)", text_or_nothing(system / "proc/meminfo"), re.MULTILINE
    )
    return min([int(free[1]) * 1024 if free else _ASSUMED_FREE, *_room_in_cgroups(system)])


def _cgroup_folders(system: Path, controller: str) -> list[Path]:
    """Return this process's control group and those around it. Version 2's controller is ""."""
    listing = text_or_nothing(system / "proc/self/cgroup")
    groups = re.findall(r"^\d+:([\w,]*):/(.*)", listing, re.MULTILINE)
    own = Path(next((path for names, path in groups if controller in names.split(",")), ""))
    return [system / "sys/fs/cgroup" / controller / group for group in (own, *own.parents)]


def _room_in_cgroups(system: Path) -> Iterator[int]:
    for controller, (limit_file, usage_file, reclaimable) in _CGROUP_FILES.items():
        for folder in _cgroup_folders(system, controller):
            if (limit := text_or_nothing(folder / limit_file).strip()).isdigit():
                cached = re.search(
                    rf"^{reclaimable} (\d+)", text_or_nothing(folder / "memory.stat"), re.M
                )
                used = int(text_or_nothing(folder / usage_file) or 0) - (
                    int(cached[1]) if cached else 0
                )
                yield max(0, int(limit) - used)
