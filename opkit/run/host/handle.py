"""A child of a fork server, in which code that may crash or hang is called."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, Concatenate, Generic, ParamSpec, TypeVar

from opkit.base.messages import Message
from opkit.run.host.fork_server import ForkServer, ServerConfig, import_path, server_for

State = TypeVar("State")
Answer = TypeVar("Answer")
Rest = ParamSpec("Rest")

_LOG_TAIL = 32_000
_SETUP_SECONDS = 120.0
_PROGRESS = "opkit-progress\n"
"""The emulator writes this as it goes through a long launch."""
_MOST_WAITS = 30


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
    log_read: int = 0


class Worker(Generic[State]):
    """Holds what `setup` returns. After a death, the next call starts a new child."""

    def __init__(self, config: ServerConfig, setup: Callable[[], State], *, timeout: float) -> None:
        self._config = config
        self._setup = setup
        self.timeout = timeout
        self._child: _Child | None = None
        self.printed = ""
        """What the last call printed."""
        server_for(config)

    def call(
        self,
        function: Callable[Concatenate[State, Rest], Answer],
        *arguments: Rest.args,
        **keywords: Rest.kwargs,
    ) -> Answer:
        """Call `function(state, *arguments)` in the child. Raises `WorkerDiedError`."""
        assert not keywords
        self.printed = ""
        try:
            child = self._child or self._start()
            answer: Answer = self._exchange(child, function, arguments, self.timeout)
        except KeyboardInterrupt:
            self.close()
            raise
        return answer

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

    def _detach(self) -> _Child | None:
        child, self._child = self._child, None
        if child:
            child.channel.close()
            child.log.close()
        return child

    def _start(self) -> _Child:
        server = server_for(self._config)
        ours, theirs = Pipe()
        log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the child
        with theirs:
            self._child = _Child(server, server.fork(theirs.fileno(), log.fileno()), ours, log)
        try:
            ours.send(Path.cwd())
            ours.send(import_path())
            self._exchange(self._child, self._setup, (), _SETUP_SECONDS)
        except BaseException:
            self.close()
            raise
        return self._child

    def _exchange(
        self,
        child: _Child,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        seconds: float,
    ) -> Any:
        timeout = None
        try:
            child.channel.send((function, arguments))
            if self._wait(child, seconds):
                answer, error = child.channel.recv()
                self.printed = self._read_log(child)
                if error:
                    raise error
                return answer
            timeout = seconds
            os.kill(child.pid, signal.SIGXCPU)  # It says where it was, then dies.
            child.channel.poll(2)
        except (EOFError, OSError):
            pass
        status, log = child.server.reap(child.pid), self._read_log(child)
        log += child.server.launcher_said()
        self._detach()
        raise WorkerDiedError(status, log, timeout=timeout)

    @staticmethod
    def _wait(child: _Child, seconds: float) -> bool:
        """Return whether an answer came. The wait starts again each time a child logs progress."""
        log, seen = child.log.fileno(), child.log_read
        for _ in range(_MOST_WAITS):
            if child.channel.poll(seconds):
                return True
            start, seen = seen, os.fstat(log).st_size
            if _PROGRESS.encode() not in os.pread(log, min(seen - start, _LOG_TAIL), start):
                break
        return False

    @staticmethod
    def _read_log(child: _Child) -> str:
        end = os.fstat(child.log.fileno()).st_size
        start, child.log_read = max(child.log_read, end - _LOG_TAIL), end
        text = os.pread(child.log.fileno(), end - start, start).decode(errors="replace")
        return text.replace(_PROGRESS, "")
