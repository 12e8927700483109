"""Starting fork servers and asking them for children. One server for each framework is kept."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass

from opkit.errors import OpkitError
from opkit.files import working_directory
from opkit.machine import available_memory
from opkit.run.server import DISCARD, FORK, MESSAGE, REAP

_LAUNCHER_LOG_HEAD = 1400
_IDLE_SECONDS = 30
_SCARCE_BYTES = 2**30


@dataclass(frozen=True)
class Flavour:
    """What a server imports, and in what environment."""

    modules: tuple[str, ...]
    environment: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()
    """A command that runs it and watches its children. What that prints joins their logs."""


class ForkServer:
    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self._lock = threading.Lock()
        self._children: set[int] = set()
        self.last_wanted = time.monotonic()
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        environment = {
            **os.environ,
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **dict(flavour.environment),
        }
        # Run by -c and not -m, which would put the user's folder ahead of the real packages.
        start = (
            f"import sys; sys.path[:] = {import_path()!r}; from opkit.run.server import main; "
            f"main({list(flavour.modules)!r})"
        )
        self._log = tempfile.TemporaryFile() if flavour.launcher else None  # noqa: SIM115
        self._log_read = 0
        with theirs:
            # In a session of its own, so that an interrupt meant for a cell does not end it.
            self._process = subprocess.Popen(
                [*flavour.launcher, sys.executable, "-c", start],
                env=environment,
                stdin=theirs.fileno(),  # The one that any launcher passes on.
                stdout=self._log or subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def idle_seconds(self) -> float:
        return 0.0 if self._children else time.monotonic() - self.last_wanted

    def fork(self, channel: int, log: int) -> int:
        """A child that answers on `channel` and prints to `log`."""
        pid = self._ask(FORK, 0, [channel, log])
        if pid is None:
            modules = " and ".join(name for name in self._flavour.modules if "." not in name)
            raise OpkitError(
                f"Python died while importing {modules or 'opkit'}. Run `opkit doctor` to see why."
                f"\n{self.launcher_said()}".strip()
            )
        self._children.add(pid)
        return pid

    def reap(self, pid: int) -> int | None:
        """End a child and give its exit code, negative for a signal."""
        return self._ask(REAP, pid, [])

    def discard(self, pid: int) -> None:
        """End a child without waiting for it."""
        self._ask(DISCARD, pid, [])

    def launcher_said(self) -> str:
        """Since it was last asked."""
        if self._log is None:
            return ""
        text = os.pread(self._log.fileno(), _LAUNCHER_LOG_HEAD, self._log_read)
        self._log_read = os.fstat(self._log.fileno()).st_size
        return text.decode(errors="replace").replace("========= COMPUTE-SANITIZER\n", "")

    def stop(self) -> None:
        self._control.close()  # That ends a server which is a launcher's child.
        self._process.kill()
        self._process.wait()

    def _ask(self, verb: bytes, pid: int, descriptors: list[int]) -> int | None:
        with self._lock:
            self.last_wanted = time.monotonic()
            self._children.discard(pid)
            try:
                socket.send_fds(self._control, [MESSAGE.pack(verb, pid)], descriptors)
                answer = b"" if verb == DISCARD else self._control.recv(MESSAGE.size)
            except OSError:
                return None
            except BaseException:
                self.stop()  # Interrupted: its answer would be taken for that to the next question.
                raise
        return MESSAGE.unpack(answer)[1] if answer else None


def import_path() -> list[str]:
    """This process's, with the working directory last so that it hides no package."""
    return [entry for entry in sys.path if entry] + [str(working_directory())]


_servers: dict[Flavour, ForkServer] = {}
_servers_lock = threading.Lock()


def server_for(flavour: Flavour) -> ForkServer:
    """Returns at once: a new server does its importing while the caller goes on."""
    with _servers_lock:
        if _watcher.ident is None:
            _watcher.start()
        if flavour not in _servers or not _servers[flavour].is_alive:
            _servers[flavour] = ForkServer(flavour)
        _servers[flavour].last_wanted = time.monotonic()
        return _servers[flavour]


def stop_idle_servers(seconds: float) -> None:
    with _servers_lock:
        for flavour in [key for key, each in _servers.items() if each.idle_seconds > seconds]:
            _servers.pop(flavour).stop()


def _watch_memory() -> None:
    """A notebook that is left open would otherwise keep half a gigabyte from the next one."""
    while True:
        time.sleep(_IDLE_SECONDS / 3)
        if available_memory() < _SCARCE_BYTES:
            stop_idle_servers(_IDLE_SECONDS)


_watcher = threading.Thread(target=_watch_memory, daemon=True)


@atexit.register
def _stop_servers() -> None:
    for server in list(_servers.values()):
        server.stop()
