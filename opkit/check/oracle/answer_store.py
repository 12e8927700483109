"""The answers of one reference.py, kept in the cache from one check to the next.

They lie in a SQLite file that is named for all that they depend on, so that after any change a
check starts with an empty one. purity.py says which references have their answers kept. The store
only ever saves time: if it is damaged, locked or cannot be written, the reference is asked.
"""

import functools
import hashlib
import io
import pickle
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.check.oracle.answers import TimedAnswer

_MOST_BYTES = 256 * 2**20
"""A store that other seeds and scales have filled beyond this starts again."""
_LARGEST_ANSWER = 16 * 2**20
_LOCK_SECONDS = 0.5


class AnswerStore:
    def __init__(self, reference: Path, fingerprint: str) -> None:
        """Open the store for this fingerprint, and remove any that an earlier one has left."""
        self._file: Path | None = None
        self._connection: sqlite3.Connection | None = None
        with suppress(OpkitError, OSError):
            folder = cache.lease("answers", digest(str(reference)))
            folder.mkdir(exist_ok=True)
            file = folder / f"{digest(fingerprint, _version_of_kit())}.sqlite"
            is_full = file.exists() and file.stat().st_size > _MOST_BYTES
            for old in folder.iterdir():
                if is_full or not old.name.startswith(file.name):
                    old.unlink()
            self._file = file

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_connection": None}

    @staticmethod
    def key_of(question: Callable[..., object], arguments: Sequence[object]) -> bytes:
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
        pickler.fast = True  # Equal values then give equal bytes, whether or not they are shared.
        pickler.dump((question, arguments))
        return hashlib.sha256(stream.getbuffer()).digest()

    def get(self, key: bytes) -> TimedAnswer | None:
        with self._forgiving():
            query = "SELECT checksum, content FROM answers WHERE key = ?"
            for checksum, content in self._execute(query, key):
                if isinstance(content, bytes) and checksum == zlib.crc32(content, zlib.crc32(key)):
                    kept: TimedAnswer = pickle.loads(content)
                    return kept
        return None

    def put(self, key: bytes, kept: TimedAnswer) -> None:
        content = pickle.dumps(kept, pickle.HIGHEST_PROTOCOL)
        with self._forgiving():
            if self._file and len(content) <= _LARGEST_ANSWER:
                checksum = zlib.crc32(content, zlib.crc32(key))
                self._execute("REPLACE INTO answers VALUES (?, ?, ?)", key, checksum, content)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _execute(self, statement: str, *values: object) -> list[Any]:
        if self._file is None:
            return []
        if self._connection is None:
            # One thread prefetches during the build, and another goes on after it.
            self._connection = sqlite3.connect(
                self._file, _LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(
                "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;"
                "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, checksum, content)"
            )
        return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """After an error this process does without the store. A damaged one is removed."""
        try:
            yield
        except sqlite3.Error as error:
            self.close()
            # Before Python 3.11, only its text tells that another process has the store.
            if self._file and str(error) != "database is locked":
                with suppress(OSError):
                    for file in self._file.parent.iterdir():
                        file.unlink()
            self._file = None


@functools.cache
def _version_of_kit() -> str:
    """Return a name for the kit's code that makes the answers, and for their classes."""
    package = Path(__file__).parents[2]
    files = [
        file for part in ("base", "check", "run", "spec") for file in (package / part).rglob("*.py")
    ]
    return digest(*(file.read_bytes() for file in sorted(files)))
