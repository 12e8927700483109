"""Where all that can be derived again is kept, and how that is held to a size.

An entry is a file or a folder, `KIND/<digest>`. Nothing else under the root is ever removed, as
OPKIT_CACHE may name a folder that holds other things. A process leases the entries that it used
last, by a shared lock on a file beside each, and a leased entry is never removed.
"""

import errno
import fcntl
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, get_args

import platformdirs

from opkit.base.errors import OpkitError
from opkit.base.messages import Message

Kind = Literal[
    "toolchains", "ops", "compat", "compilers", "answers", "failures", "apis", "cells", "demo"
]

_DEFAULT_GIGABYTES = 5
_MOST_LEASES = 32
_SECONDS_BETWEEN_TRIMS = 60
_LEASE = ".lease"

_leases: dict[Path, IO[bytes]] = {}
_leases_lock = threading.Lock()


@dataclass(frozen=True)
class CacheEntry:
    path: Path
    size: int
    last_used: float


def root() -> Path:
    chosen = os.environ.get("OPKIT_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("opkit")


def limit() -> int:
    """In bytes."""
    given = os.environ.get("OPKIT_CACHE_GB") or _DEFAULT_GIGABYTES
    with suppress(ValueError, OverflowError):
        if (gigabytes := float(given)) >= 0:
            return round(gigabytes * 10**9)
    raise OpkitError(
        Message("OPKIT_CACHE_GB is {given!r}. Give a number of gigabytes, such as 5.", given=given)
    )


def place_of(kind: Kind, key: str) -> Path:
    """Return the path of an entry, which need not exist. `key` is a `digest`."""
    return root() / kind / key


def lease(kind: Kind, key: str) -> Path:
    """Return the path of an entry, and keep it from being removed while this process uses it."""
    path, stamp = place_of(kind, key), root() / "trimmed"
    require_writable(path.parent)
    with _writing():
        with _leases_lock:
            held = _leases.pop(path, None)
            _leases[path] = held = held if held and _is_linked(held) else _hold(path)
            os.utime(held.fileno())
            for old in list(_leases)[:-_MOST_LEASES]:
                _leases.pop(old).close()
        is_recent = stamp.exists() and time.time() - stamp.stat().st_mtime < _SECONDS_BETWEEN_TRIMS
        if not is_recent or (kind in ("toolchains", "ops", "compat") and not path.exists()):
            stamp.touch()
            trim(limit())
    return path


def require_usable() -> None:
    """Raise `OpkitError` if the cache is read-only. Call this before a compiler is tried."""
    require_writable(root(), root() / "compilers")


def require_writable(*folders: Path) -> None:
    """Make these folders of the cache, and raise `OpkitError` if one of them takes no new file.

    A compiler that cannot write its output would otherwise be blamed, or the op would.
    """
    with _writing():
        for folder in folders:
            with suppress(FileExistsError):  # The next line says what is wrong with what is there.
                folder.mkdir(parents=True)
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def _writing() -> Iterator[None]:
    place = root()
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = Message("Run `opkit cache --clear`, or set OPKIT_CACHE to another folder.")
        else:
            remedy = Message("Make all of it writable, or set OPKIT_CACHE to another folder.")
        raise OpkitError(
            Message(
                "The cache {place} cannot be written: {reason}. {remedy}",
                place=place,
                reason=error.strerror,
                remedy=remedy,
            )
        ) from None


def entries() -> list[CacheEntry]:
    """The least recently used first."""
    found = []
    for kind in get_args(Kind):
        for path in {each.with_suffix("") for each in (root() / kind).glob("*")}:
            with suppress(FileNotFoundError):  # Another process is trimming too.
                if re.fullmatch(r"[0-9a-f]{16}", path.name):
                    last_used = (_marker(path) if _marker(path).exists() else path).stat().st_mtime
                    found.append(CacheEntry(path, sum(_sizes(path)), last_used))
    return sorted(found, key=lambda entry: entry.last_used)


def trim(most: int) -> None:
    """Remove entries until they take at most so many bytes."""
    found = entries()
    excess = sum(entry.size for entry in found) - most
    for entry in found:
        with suppress(PermissionError):  # Another user's entry is that user's to remove.
            if excess > 0 and _remove(entry.path):
                excess -= entry.size


def clear() -> list[CacheEntry]:
    """Remove all entries, and return those that are left because a process is using them."""
    with _writing():
        return [entry for entry in entries() if not _remove(entry.path)]


def _marker(path: Path) -> Path:
    return path.with_suffix(_LEASE)


def _is_linked(file: IO[bytes]) -> bool:
    return os.fstat(file.fileno()).st_nlink > 0


def _hold(path: Path) -> IO[bytes]:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        marker = _marker(path).open("a+b")
        fcntl.flock(marker, fcntl.LOCK_SH)
        if _is_linked(marker):  # Or else it was removed while this process waited for it.
            return marker
        marker.close()


def _remove(path: Path) -> bool:
    try:
        with _marker(path).open("a+b") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_linked(marker):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                path.unlink(missing_ok=True)
                _marker(path).unlink()
    except FileNotFoundError:
        return True
    except BlockingIOError:
        return False
    return True


def _sizes(path: Path) -> Iterator[int]:
    yield 4096  # An empty entry takes room too.
    walked = () if path.is_symlink() else os.walk(path)
    files = [Path(top, name) for top, _, names in walked for name in names]
    for file in files or [path]:
        with suppress(FileNotFoundError):
            yield file.lstat().st_size
