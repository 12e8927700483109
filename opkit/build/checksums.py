"""Telling whether files in the cache are still what was written, so that a damaged one is rebuilt.

ninja looks at time stamps alone, and would take a truncated library for a finished one. A file is
read only if its status has changed since its checksum was taken, as after a copy or an accident.
"""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opkit.base.writing import write_if_changed

Stamp = tuple[int, int]
"""A size, and the time of the last change of status, which no program can set."""

_CONTENTS = TypeAdapter(dict[str, tuple[Stamp, int]])


class ChecksumManifest:
    """A file that holds the checksums of others, by their paths from its own folder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._recorded: dict[str, tuple[Stamp, int]] = {}
        with suppress(OSError, ValidationError):
            self._recorded = _CONTENTS.validate_json(path.read_bytes())

    @property
    def is_empty(self) -> bool:
        return not self._recorded

    def damaged(self) -> list[str]:
        """Return the recorded files that are gone, or now hold something else."""
        found = []
        for name, (_, checksum) in self._recorded.items():
            state = self._state(name)
            if state and state[1] == checksum:
                self._recorded[name] = state
            else:
                found.append(name)
        return found

    def record(self, names: Iterable[str]) -> None:
        """Save the checksums of these files as they are now, in place of all earlier ones."""
        self._recorded = {name: state for name in names if (state := self._state(name))}
        write_if_changed(self._path, _CONTENTS.dump_json(self._recorded))

    def _state(self, name: str) -> tuple[Stamp, int] | None:
        file = self._path.parent / name
        try:
            status = file.stat()
            stamp, checksum = (status.st_size, status.st_ctime_ns), 0
            if name in self._recorded and self._recorded[name][0] == stamp:
                return self._recorded[name]
            with file.open("rb") as stream:
                while chunk := stream.read(2**20):
                    checksum = zlib.crc32(chunk, checksum)
        except OSError:
            return None
        return stamp, checksum
