"""Running ninja so that an interrupt or a kill leaves no lock and no process behind."""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import ninja

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import text_or_nothing
from opkit.base.machine import job_count
from opkit.base.messages import Message
from opkit.base.process import is_cancelled, start_build
from opkit.build.checksums import ChecksumManifest
from opkit.build.compiler import tool_environment

_BYTES_PER_JOB = 800 * 2**20
_SECONDS_BETWEEN_TRIES = 0.005


def find_ninja() -> str:
    program = shutil.which("ninja", path=ninja.BIN_DIR) or shutil.which("ninja")
    if program is None:
        raise OpkitError(Message("ninja was not found. Install it: pip install ninja"))
    return program


@contextmanager
def locked(directory: Path, *, wait: bool = True) -> Iterator[IO[bytes]]:
    """Hold a build directory. The lock is the system's, so it dies with its holders."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / "lock").open("ab")
    except OSError as error:
        raise OpkitError(
            Message(
                "{directory} cannot be written: {reason}. Make it writable or, if it is in the "
                "cache, set OPKIT_CACHE to another folder.",
                directory=directory,
                reason=error.strerror,
            )
        ) from None
    with lock:
        # It is tried again and again, since a thread that waited in flock could not be stopped.
        while not _try_to_lock(lock):
            if not wait or is_cancelled():
                raise OpkitError(
                    Message(
                        "Another run of opkit holds {directory}. Let it finish.",
                        directory=directory,
                    )
                )
            time.sleep(_SECONDS_BETWEEN_TRIES)
        yield lock


def _try_to_lock(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def run_ninja(directory: Path, lock: IO[bytes], targets: Sequence[str]) -> str | None:
    """Build these targets. Return what the failing commands printed, or None if none failed."""
    manifest, log = ChecksumManifest(directory / "outputs.json"), directory / ".ninja_log"
    if manifest.is_empty:
        # No output can be trusted then, and without its log ninja makes everything again.
        log.unlink(missing_ok=True)
    for name in manifest.damaged():
        (directory / name).unlink(missing_ok=True)
    failure = _run_ninja(directory, lock, targets)
    if failure is not None:
        cache.require_writable(*(Path(folder) for folder, _, _ in os.walk(directory)))
    made = re.findall(r"^(?:\d+\t){3}([^\t]+)\t", text_or_nothing(log), re.MULTILINE)
    manifest.record(dict.fromkeys(made))
    return failure


def _run_ninja(directory: Path, lock: IO[bytes], targets: Sequence[str]) -> str | None:
    command = [find_ninja(), "-k", "0", "-j", str(job_count(_BYTES_PER_JOB)), *targets]
    # The compilers inherit the lock, so the next build waits for any that outlive this process.
    # A copy above 9 keeps it clear of the descriptors that the shell redirects.
    inherited = fcntl.fcntl(lock, fcntl.F_DUPFD_CLOEXEC, 10)
    try:
        with start_build(
            command, cwd=directory, env=tool_environment(), inherited=[inherited]
        ) as process:
            assert process.stdout
            output = process.stdout.read().decode(errors="replace")
            return output if process.wait() else None
    finally:
        os.close(inherited)
