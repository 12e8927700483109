"""Running other programs. Only the fork servers of run/host are started in another way."""

import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from opkit.base.errors import OpkitError
from opkit.base.messages import Message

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


class ProgramError(OpkitError):
    """A program could not be started, or did not finish in time."""


@dataclass(frozen=True)
class Finished:
    """A program that has run to its end, whether it succeeded or not."""

    status: int
    stdout: bytes
    stderr: bytes

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def error_output(self) -> str:
        return self.stderr.decode(errors="replace")


def run_program(
    command: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Run a program to its end, for at most `timeout` seconds. Raises `ProgramError`."""
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise ProgramError(
            Message(
                "{program} did not finish in {seconds:g} s.", program=command[0], seconds=timeout
            )
        ) from None
    except OSError as error:
        raise ProgramError(
            Message("{program} does not run: {reason}.", program=command[0], reason=error.strerror)
        ) from None
    return Finished(done.returncode, done.stdout, done.stderr)


def start_build(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    output: IO[bytes] | None = None,
    inherited: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a program that may rightly take hours, and so has no timeout.

    It ends, with its children, when its `stdin` is closed or this process dies. All that it prints
    goes to `output`, or else to its `stdout` pipe. It keeps the descriptors in `inherited` open.
    """
    process = subprocess.Popen(
        ["/bin/sh", "-c", _LIFELINE, Path(command[0]).name, *command],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=output or subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=inherited,
        start_new_session=True,
    )
    if isinstance(thread := threading.current_thread(), _Background):
        thread.watch(process)
    return process


class _Background(threading.Thread):
    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action
        self._builds: list[subprocess.Popen[bytes]] = []
        self.is_cancelled = False
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self._action()
        except BaseException as error:  # noqa: BLE001 - `in_background` raises it
            self.error = error

    def watch(self, build: subprocess.Popen[bytes]) -> None:
        self._builds.append(build)
        if self.is_cancelled:
            self.cancel()

    def cancel(self) -> None:
        self.is_cancelled = True
        for build in self._builds:
            assert build.stdin
            build.stdin.close()


def is_cancelled() -> bool:
    """Return whether this thread runs an action of `in_background` that is no longer wanted."""
    thread = threading.current_thread()
    return isinstance(thread, _Background) and thread.is_cancelled


@contextmanager
def in_background(action: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Run an action on another thread during this block, and give a function that waits for it.

    If the block ends before the action does, as by an interrupt, the action's builds are stopped.
    """
    thread = _Background(action)

    def wait() -> None:
        thread.join()
        if thread.error:
            raise thread.error

    thread.start()
    try:
        yield wait
    finally:
        thread.cancel()
        thread.join()
