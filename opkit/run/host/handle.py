"""A child of a fork server, in which code that may crash or hang is called."""

import os
import pickle
import select
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, Concatenate, Generic, ParamSpec, TypeVar

from opkit.base.messages import Message
from opkit.run.host.fork_server import (
    ForkServer,
    ServerConfig,
    server_for,
    use_shared_server,
)
from opkit.run.worker.pickling import dumps
from opkit.run.worker.server import inherited

State = TypeVar("State")
Answer = TypeVar("Answer")
Rest = ParamSpec("Rest")

_LOG_TAIL = 32_000
_SETUP_SECONDS = 120.0
_PROGRESS = "opkit-progress\n"
"""The emulator writes this as it goes through a long launch."""
_MOST_WAITS = 30
_LONGEST_POLL = 2**31 - 1
"""In milliseconds, which poll takes as an int."""


class WorkerDiedError(Exception):
    def __init__(self, status: int | None, log: str, *, timeout: float | None) -> None:
        self.status = status
        self.log = log
        self.timeout = timeout
        """The limit that it ran into, if that is why it ended."""
        if timeout is not None:
            super().__init__(Message("did not finish in {seconds:g} s", seconds=timeout))
        elif self.signal_number:
            name = next((each.name for each in signal.Signals if each == self.signal_number), None)
            meaning = signal.strsignal(self.signal_number)
            super().__init__(
                Message("{signal} ({meaning})", signal=name or Message("a signal"), meaning=meaning)
            )
        else:
            super().__init__(Message("the process exited with status {status}", status=status))

    @property
    def signal_number(self) -> int | None:
        """The signal that ended the worker, unless it exited or was stopped for taking too long."""
        if self.timeout is None and self.status is not None and self.status < 0:
            return -self.status
        return None


@dataclass
class _Child:
    server: ForkServer
    pid: int
    channel: Connection
    log: IO[bytes]
    borrowed: Sequence[ForkServer]
    log_read: int = 0


class Worker(Generic[State]):
    """Holds what `setup` returns. After a death, the next call starts a new child.

    A copy that is sent to another process starts a child of its own there.
    """

    def __init__(
        self,
        config: ServerConfig,
        setup: Callable[[], State],
        *,
        timeout: float,
        uses_servers: Sequence[ServerConfig] = (),
    ) -> None:
        """The child can have workers of its own from `uses_servers`, which it need not start."""
        self.config = config
        self._setup = setup
        self._uses_servers = uses_servers
        self.timeout = timeout
        self._child: _Child | None = None
        self.printed = ""
        """What the last call printed."""
        server_for(config)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_child": None}

    def call(
        self,
        function: Callable[Concatenate[State, Rest], Answer],
        *arguments: Rest.args,
        **keywords: Rest.kwargs,
    ) -> Answer:
        """Call `function(state, *arguments)` in the child. Raises `WorkerDiedError`."""
        assert not keywords
        self.send(function, [arguments])
        answer: Answer = self.receive()
        return answer

    def send(self, function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> None:
        """Have the child call a function with each of these tuples of arguments, in turn.

        Then `receive` each answer, up to the first that raises.
        """
        self.printed = ""
        with self._closing_if_interrupted():
            self._send(self._child or self._start(), function, calls)

    def receive(self) -> Any:
        """Return the answer of the next call that was sent. Raises `WorkerDiedError`."""
        assert self._child
        with self._closing_if_interrupted():
            return self._receive(self._child, self.timeout)

    def fileno(self) -> int:
        """Return a descriptor that can be read once `receive` need not wait."""
        assert self._child
        return self._child.channel.fileno()

    @contextmanager
    def longer_timeout(self, seconds: float) -> Iterator[None]:
        """Raise the timeout for a while, for calls that are known to take long."""
        usual, self.timeout = self.timeout, max(self.timeout, seconds)
        try:
            yield
        finally:
            self.timeout = usual

    def close(self) -> None:
        if child := self._detach():
            child.server.discard(child.pid)

    @contextmanager
    def _closing_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.close()
            raise

    def _detach(self) -> _Child | None:
        child, self._child = self._child, None
        if child:
            child.channel.close()
            child.log.close()
            for server in child.borrowed:
                server.borrowers -= 1
        return child

    def _start(self) -> _Child:
        server = server_for(self.config)
        ours, theirs = Pipe()
        log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the child
        borrowed = [server_for(config) for config in self._uses_servers]
        with theirs, ExitStack() as stack:
            shared = [stack.enter_context(each.share()) for each in borrowed]
            pid = server.fork(theirs.fileno(), log.fileno(), [each.fileno() for each in shared])
            self._child = _Child(server, pid, ours, log, borrowed)
        for each in borrowed:
            each.borrowers += 1
        try:
            ours.send((str(Path.cwd()), self.config.import_path, self.config.is_foreign))
            setup = self._setup
            if self._uses_servers:
                setup = partial(_with_shared_servers, self._uses_servers, setup)
            self._send(self._child, setup, [()])
            self._receive(self._child, _SETUP_SECONDS)
        except BaseException:
            self.close()
            raise
        return self._child

    def _send(self, child: _Child, function: object, calls: Sequence[tuple[Any, ...]]) -> None:
        with suppress(OSError):  # The child has died, and `_receive` will say how.
            child.channel.send_bytes(dumps((function, calls), is_portable=self.config.is_foreign))

    def _receive(self, child: _Child, seconds: float) -> Any:
        timeout = None
        try:
            if self._wait(child, seconds):
                answer, error, log_size = pickle.loads(child.channel.recv_bytes())
                self.printed = self._read_log(child, log_size)
                if error:
                    raise error
                return answer
            timeout = seconds
            os.kill(child.pid, signal.SIGXCPU)  # It says where it was, then dies.
            child.channel.poll(2)
        except (EOFError, OSError):
            pass
        status = child.server.reap(child.pid)
        log = self._read_log(child, os.fstat(child.log.fileno()).st_size)
        self._detach()
        raise WorkerDiedError(status, log + child.server.launcher_said(), timeout=timeout)

    @staticmethod
    def _wait(child: _Child, seconds: float) -> bool:
        """Return whether an answer came. The wait starts again each time a child logs progress."""
        log, seen = child.log.fileno(), child.log_read
        poller = select.poll()  # `Connection.poll` makes a selector each time, which is slow.
        poller.register(child.channel, select.POLLIN)
        for _ in range(_MOST_WAITS):
            if poller.poll(min(seconds * 1000, _LONGEST_POLL)):
                return True
            start, seen = seen, os.fstat(log).st_size
            if _PROGRESS.encode() not in os.pread(log, min(seen - start, _LOG_TAIL), start):
                break
        return False

    @staticmethod
    def _read_log(child: _Child, end: int) -> str:
        start, child.log_read = max(child.log_read, end - _LOG_TAIL), end
        if end <= start:
            return ""
        text = os.pread(child.log.fileno(), end - start, start).decode(errors="replace")
        return text.replace(_PROGRESS, "")


def _with_shared_servers(configs: Sequence[ServerConfig], setup: Callable[[], State]) -> State:
    """Run in a new child, which has inherited a connection to each of these servers."""
    for config, descriptor in zip(configs, inherited, strict=True):
        use_shared_server(config, descriptor)
    return setup()
