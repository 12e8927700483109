"""Running ninja so that an interrupt or a kill leaves no lock and no process behind."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import ninja

from opkit.build.compiler import tool_environment
from opkit.errors import OpkitError

_BYTES_PER_JOB = 800 * 2**20

# ninja runs under a shell that stops it as soon as our end of its standard input closes, which
# the system does for us even after SIGKILL. ninja then stops its compilers and removes their
# half-written outputs.
_LIFELINE = """
exec 3<&0
"$@" </dev/null &
job=$!
{ read -r _ <&3; kill "$job"; } >/dev/null 2>&1 &
watcher=$!
wait "$job"
status=$?
kill "$watcher" 2>/dev/null
exit "$status"
"""


def find_ninja() -> str:
    program = shutil.which("ninja", path=ninja.BIN_DIR) or shutil.which("ninja")
    if program is None:
        raise OpkitError("ninja was not found. Install it: pip install ninja")
    return program


@contextmanager
def locked(directory: Path) -> Iterator[IO[bytes]]:
    """Hold a build directory. The lock is the system's, so it dies with its holders."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / "lock").open("ab")
    except OSError as error:
        raise OpkitError(
            f"{directory} cannot be written: {error.strerror}. Set OPKIT_CACHE to another folder."
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock


def run_ninja(directory: Path, lock: IO[bytes], targets: Sequence[str]) -> str | None:
    """What the failing commands printed, or `None` if the build succeeded."""
    command = [find_ninja(), "-k", "0", "-j", str(_job_count()), *targets]
    # The compilers inherit the lock, so the next build waits for any that outlive this process.
    # A copy above 9 keeps it clear of the descriptors that the shell redirects.
    inherited = fcntl.fcntl(lock, fcntl.F_DUPFD_CLOEXEC, 10)
    try:
        with subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, "ninja", *command],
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


def _job_count() -> int:
    """One for each core, unless memory would run out first."""
    return max(1, min(len(os.sched_getaffinity(0)), available_memory() // _BYTES_PER_JOB))


def available_memory() -> int:
    available = _BYTES_PER_JOB
    for line in Path("/proc/meminfo").read_text().splitlines():
        if line.startswith("MemAvailable:"):
            available = int(line.split()[1]) * 1024
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.is_file() and (limit := container_limit.read_text().strip()).isdigit():
        available = min(available, int(limit))
    return available
