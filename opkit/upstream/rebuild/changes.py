"""What differs from the last good build. Files are compared, so commits make no difference."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

RECORD = "opkit-rebuild.json"
Stamps = dict[str, str]


class Level(IntEnum):
    NOTHING = 0
    SYNC = 1
    NINJA = 2
    CMAKE = 3


@dataclass(frozen=True)
class Change:
    path: str
    how: str

    @property
    def level(self) -> Level:
        path = Path(self.path)
        if path.suffix in (".md", ".rst"):
            return Level.NOTHING
        if path.suffix == ".py" and self.path.startswith(("python/paddle/", "test/")):
            return Level.SYNC
        if path.suffix in (".cc", ".cu", ".h", ".cuh", ".kps") and self.how == "changed":
            return Level.NINJA
        # Paddle globs its kernels, and runs its YAML generators, while CMake configures.
        return Level.CMAKE


def stamp_sources(root: Path, build: Path) -> Stamps:
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "ls-files", "-z", "-co", "--exclude-standard"]
        listing = subprocess.run(command, cwd=root, capture_output=True, check=False).stdout
    else:
        listing = b""
    paths = [root / os.fsdecode(name) for name in listing.split(b"\0") if name]
    return {
        str(path.relative_to(root)): f"{path.stat().st_ctime_ns} {path.stat().st_size}"
        for path in paths or root.rglob("*")
        if path.is_file()
        and not path.is_relative_to(build)
        and {".git", ".venv", "__pycache__"}.isdisjoint(path.relative_to(root).parts)
    }


def changes_since_record(build: Path, now: Stamps) -> list[Change] | None:
    """`None` if nothing says what the build folder was made from."""
    try:
        then = json.loads((build / RECORD).read_text())
    except (OSError, ValueError):
        return None
    return [
        Change(path, "new" if path not in then else "changed" if path in now else "deleted")
        for path in sorted({*then, *now})
        if then.get(path) != now.get(path)
    ]
