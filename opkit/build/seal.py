"""Telling whether files in the cache are still what was written, so that a damaged one is rebuilt.

ninja looks at time stamps alone, and would take a truncated library for a finished one. A file is
read only if its status has changed since it was sealed, as it has after a copy or an accident.
"""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opkit.files import write_if_changed

Stamp = tuple[int, int]
"""A size, and the time of the last change of status, which no program can set."""

_CONTENTS = TypeAdapter(dict[str, tuple[Stamp, int]])


class Seal:
    """Over files in the folder of `record`, by their paths from there."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self._sealed: dict[str, tuple[Stamp, int]] = {}
        with suppress(OSError, ValidationError):
            self._sealed = _CONTENTS.validate_json(record.read_bytes())

    @property
    def names(self) -> list[str]:
        return list(self._sealed)

    def damaged(self) -> list[str]:
        """Those that are gone, or hold something else."""
        found = []
        for name, (_, checksum) in self._sealed.items():
            if (state := self._state(name)) and state[1] == checksum:
                self._sealed[name] = state
            else:
                found.append(name)
        return found

    def close(self, names: Iterable[str]) -> None:
        """Vouch for these as they are now."""
        self._sealed = {name: state for name in names if (state := self._state(name))}
        write_if_changed(self._record, _CONTENTS.dump_json(self._sealed))

    def _state(self, name: str) -> tuple[Stamp, int] | None:
        file = self._record.parent / name
        try:
            status = file.stat()
            stamp, checksum = (status.st_size, status.st_ctime_ns), 0
            if name in self._sealed and self._sealed[name][0] == stamp:
                return self._sealed[name]
            with file.open("rb") as stream:
                while chunk := stream.read(2**20):
                    checksum = zlib.crc32(chunk, checksum)
        except OSError:
            return None
        return stamp, checksum
