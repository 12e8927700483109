"""Starting fork servers and asking them for children. One server for each framework is kept."""

import atexit
import functools
import os
import site
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import working_directory
from opkit.base.machine import available_memory
from opkit.base.messages import Message, joined, lines
from opkit.build.interpreter import WITHOUT_WORKING_DIRECTORY
from opkit.run.worker.server import DISCARD, FORK, MESSAGE, REAP, SHARE

_LAUNCHER_LOG_HEAD = 1400
_IDLE_SECONDS = 30
_SCARCE_BYTES = 2**30
_IMPORT_KIT = """\
import importlib.util
spec = importlib.util.spec_from_file_location("opkit", {file!r})
sys.modules["opkit"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["opkit"])
"""
"""Imports the kit alone. The folder that holds it also holds the kit's own Paddle and NumPy."""


@dataclass(frozen=True)
class ServerConfig:
    """What a server imports, and in what environment."""

    modules: tuple[str, ...]
    environment: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()
    """A command that runs it and watches its children. What that prints joins their logs."""
    python: str = sys.executable
    stamp: str = ""
    """It differs once the framework is installed anew, and so a new server is started."""

    @property
    def is_foreign(self) -> bool:
        """Whether it runs in another environment, from which the kit's libraries are kept out."""
        return self.python != sys.executable

    @property
    def import_path(self) -> list[str]:
        """This process's path or, for a foreign server, the user's folders on that path.

        The working directory comes last, so that it hides no package.
        """
        entries = [entry for entry in sys.path if entry]
        if self.is_foreign:
            homes = [*sysconfig.get_paths().values(), site.getusersitepackages()]
            homes += [*site.getsitepackages(), str(Path(sysconfig.get_path("stdlib")).parent)]
            entries = [e for e in entries if not any(map(Path(e).is_relative_to, homes))]
        return [*entries, str(working_directory())]


class SharedServerLostError(Exception):
    """A server that another process started has gone. That process will start a new one."""


class ForkServer:
    def __init__(self, config: ServerConfig, shared: socket.socket | None = None) -> None:
        """Start a server or, given what `share` returned in another process, use that one's."""
        self._config = config
        self._lock = threading.Lock()
        self._children: set[int] = set()
        self.borrowers = 0
        """How many other processes it is shared with. Their children are not known here."""
        self.last_wanted = time.monotonic()
        self._log = tempfile.TemporaryFile() if config.launcher else None  # noqa: SIM115
        self._log_read = 0
        self._process: subprocess.Popen[bytes] | None = None
        if shared:
            self._control = shared
        else:
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._process = self._start(theirs)

    def _start(self, control: socket.socket) -> subprocess.Popen[bytes]:
        config = self._config
        environment = {
            **os.environ,
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **dict(config.environment),
        }
        # Run by -c and not -m, which would put the user's folder ahead of the real packages.
        start = f"import sys; sys.path[:] = {config.import_path!r}\n"
        if config.is_foreign:
            kit = Path(__file__).parents[2] / "__init__.py"
            start = WITHOUT_WORKING_DIRECTORY + _IMPORT_KIT.format(file=str(kit))
        start += f"from opkit.run.worker.server import main; main({list(config.modules)!r})"
        # In a session of its own, so that an interrupt meant for a cell does not end it.
        return subprocess.Popen(
            [*config.launcher, config.python, "-c", start],
            env=environment,
            stdin=control.fileno(),  # The one that any launcher passes on.
            stdout=self._log or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process is None or self._process.poll() is None

    @property
    def idle_seconds(self) -> float:
        if self._children or self.borrowers or self._process is None:
            return 0.0
        return time.monotonic() - self.last_wanted

    def share(self) -> socket.socket:
        """Return a connection through which another process can use this server."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._ask(SHARE, 0, [theirs.fileno()])
        return ours

    def fork(self, channel: int, log: int, inherited: Sequence[int] = ()) -> int:
        """Start a child that answers on `channel` and prints to `log`, and return its id."""
        pid = self._ask(FORK, 0, [channel, log, *inherited])
        if pid is None:
            modules = joined(Message(" and "), (m for m in self._config.modules if "." not in m))
            cause = Message(
                "Python died while importing {modules}. Run `opkit doctor` to see why.",
                modules=modules or "opkit",
            )
            raise OpkitError(lines(cause, self.launcher_said().strip()))
        self._children.add(pid)
        return pid

    def reap(self, pid: int) -> int | None:
        """End a child and give its exit code, negative for a signal."""
        return self._ask(REAP, pid, [])

    def discard(self, pid: int) -> None:
        """End a child without waiting for it."""
        self._ask(DISCARD, pid, [])

    def launcher_said(self) -> str:
        """Return what the launcher has printed since this was last asked."""
        if self._log is None:
            return ""
        text = os.pread(self._log.fileno(), _LAUNCHER_LOG_HEAD, self._log_read)
        self._log_read = os.fstat(self._log.fileno()).st_size
        return text.decode(errors="replace").replace("========= COMPUTE-SANITIZER\n", "")

    def stop(self) -> None:
        self._control.close()  # That ends a server which is a launcher's child.
        if self._process:
            self._process.kill()
            self._process.wait()

    def _ask(self, verb: bytes, pid: int, descriptors: list[int]) -> int | None:
        with self._lock:
            self.last_wanted = time.monotonic()
            self._children.discard(pid)
            try:
                socket.send_fds(self._control, [MESSAGE.pack(verb, pid)], descriptors)
                answer = self._control.recv(MESSAGE.size) if verb in (FORK, REAP) else b""
            except OSError:
                answer = b""
            except BaseException:
                self.stop()  # Interrupted: its answer would be taken for that to the next question.
                raise
        if not answer and verb in (FORK, REAP) and self._process is None:
            raise SharedServerLostError
        return MESSAGE.unpack(answer)[1] if answer else None


_servers: dict[ServerConfig, ForkServer] = {}
_servers_lock = threading.Lock()


def server_for(config: ServerConfig) -> ForkServer:
    """Return a server at once. A new one does its importing while the caller goes on."""
    with _servers_lock:
        _start_watching_memory()
        if config not in _servers or not _servers[config].is_alive:
            _servers[config] = ForkServer(config)
        _servers[config].last_wanted = time.monotonic()
        return _servers[config]


def use_shared_server(config: ServerConfig, descriptor: int) -> None:
    """Have `server_for` give the server that another process has shared with this one."""
    _servers[config] = ForkServer(config, socket.socket(fileno=descriptor))


def stop_idle_servers(seconds: float) -> None:
    with _servers_lock:
        for config in [key for key, each in _servers.items() if each.idle_seconds > seconds]:
            _servers.pop(config).stop()


def _watch_memory() -> None:
    """Stop idle servers when memory is scarce. An open notebook would keep half a gigabyte."""
    while True:
        time.sleep(_IDLE_SECONDS / 3)
        if available_memory() < _SCARCE_BYTES:
            stop_idle_servers(_IDLE_SECONDS)


@functools.cache
def _start_watching_memory() -> None:
    """The thread is made only here, as Python 3.13 cannot start one that was made before a fork."""
    threading.Thread(target=_watch_memory, daemon=True).start()


@atexit.register
def _stop_servers() -> None:
    for server in list(_servers.values()):
        server.stop()
