"""The least build that a checkout needs. Planning writes nothing."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opkit.build.runner import available_memory
from opkit.upstream.rebuild.changes import Change, Level, changes_since_record, stamp_sources

_BYTES_PER_JOB = 2 * 2**30


@dataclass(frozen=True)
class Plan:
    level: Level
    reasons: tuple[str, ...]
    changes: tuple[Change, ...]


def plan(root: Path, build: Path, options: Mapping[str, str]) -> Plan:
    changes = changes_since_record(build, stamp_sources(root, build))
    needs = [(change.level, f"{change.path}: {change.how}") for change in changes or ()]
    if not (build / "build.ninja").is_file():
        needs.append((Level.CMAKE, "the build folder has no build.ninja"))
    elif changes is None:
        needs.append((Level.CMAKE, "no finished rebuild is on record"))
    cached = _cached_options(build)
    needs += [
        (Level.CMAKE, f"{name} becomes {value}")
        for name, value in options.items()
        if cached.get(name) != value
    ]
    level = max((need for need, _ in needs), default=Level.NOTHING)
    return Plan(level, tuple(why for need, why in needs if need == level), tuple(changes or ()))


def job_count() -> int:
    return max(1, min(len(os.sched_getaffinity(0)), available_memory() // _BYTES_PER_JOB))


def _cached_options(build: Path) -> dict[str, str]:
    cache = build / "CMakeCache.txt"
    text = cache.read_text(errors="replace") if cache.is_file() else ""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))
