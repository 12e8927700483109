"""Running ninja so that an interrupt or a kill leaves no lock and no process behind."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import ninja

from opkit import cache
from opkit.build.compiler import tool_environment
from opkit.build.seal import Seal
from opkit.errors import OpkitError
from opkit.files import text_or_nothing
from opkit.machine import job_count

_BYTES_PER_JOB = 800 * 2**20

# A command runs under a shell that stops it as soon as our end of its standard input closes, which
# the system does for us even after SIGKILL. ninja then stops its compilers and removes their
# half-written outputs. Other commands leave children, so the shell ends its process group too.
# CMake 3.25 waits for its children when it is told to stop, so that is not left to the end alone.
_LIFELINE = """
exec 3<&0
"$@" </dev/null &
job=$!
{ read -r _ <&3; kill "$job"; sleep 2; kill -s TERM -- "-$$"; } >/dev/null 2>&1 &
wait "$job"
status=$?
trap '' TERM
kill -s TERM -- "-$$" 2>/dev/null
exit "$status"
"""


def with_lifeline(command: Sequence[str]) -> list[str]:
    """Start it in a new session with a pipe for its input. It ends when the pipe is closed."""
    return ["/bin/sh", "-c", _LIFELINE, Path(command[0]).name, *command]


def find_ninja() -> str:
    program = shutil.which("ninja", path=ninja.BIN_DIR) or shutil.which("ninja")
    if program is None:
        raise OpkitError("ninja was not found. Install it: pip install ninja")
    return program


@contextmanager
def locked(directory: Path, *, wait: bool = True) -> Iterator[IO[bytes]]:
    """Hold a build directory. The lock is the system's, so it dies with its holders."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / "lock").open("ab")
    except OSError as error:
        raise OpkitError(
            f"{directory} cannot be written: {error.strerror}. Make it writable or, if it is in "
            "the cache, set OPKIT_CACHE to another folder."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OpkitError(f"Another run of opkit holds {directory}. Let it finish.") from None
        yield lock


def run_ninja(directory: Path, lock: IO[bytes], targets: Sequence[str]) -> str | None:
    """What the failing commands printed, or `None` if the build succeeded."""
    seal, log = Seal(directory / "outputs.json"), directory / ".ninja_log"
    # With no seal nothing can be vouched for, and without its log ninja makes everything again.
    for file in [directory / name for name in seal.damaged()] if seal.names else [log]:
        file.unlink(missing_ok=True)
    failure = _run_ninja(directory, lock, targets)
    if failure is not None:
        cache.require_writable(*(Path(folder) for folder, _, _ in os.walk(directory)))
    made = re.findall(r"^(?:\d+\t){3}([^\t]+)\t", text_or_nothing(log), re.MULTILINE)
    seal.close(dict.fromkeys(made))
    return failure


def _run_ninja(directory: Path, lock: IO[bytes], targets: Sequence[str]) -> str | None:
    command = [find_ninja(), "-k", "0", "-j", str(job_count(_BYTES_PER_JOB)), *targets]
    # The compilers inherit the lock, so the next build waits for any that outlive this process.
    # A copy above 9 keeps it clear of the descriptors that the shell redirects.
    inherited = fcntl.fcntl(lock, fcntl.F_DUPFD_CLOEXEC, 10)
    try:
        with subprocess.Popen(
            with_lifeline(command),
            cwd=directory,
            env=tool_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[inherited],
            start_new_session=True,
        ) as process:
            assert process.stdout
            output = process.stdout.read().decode(errors="replace")
            return output if process.wait() else None
    finally:
        os.close(inherited)
