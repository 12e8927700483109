"""The fork server's process, and the loop that each of its children runs.

The server imports a framework and then runs nothing, because a child forked after torch has used
threads hangs, and one forked after Paddle has run a static graph can die. It ends, and ends its
children, when the process that started it goes. That process may share it with others. When one of
those goes, the server ends the children that were forked for it.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import resource
import select
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from opkit.base.errors import BuildError, OpkitError, explaining_os_errors
from opkit.base.messages import Message
from opkit.run.worker.pickling import dumps

MESSAGE = struct.Struct("ci")
"""A verb and a process id. Answers have the same form."""
FORK, REAP, DISCARD, SHARE = b"f", b"r", b"d", b"s"

inherited: list[int] = []
"""In a child, the descriptors that it was given besides its channel and its log."""

_MOST_DESCRIPTORS = 16
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)
_import_errors: dict[str, str] = {}


def main(modules: list[str]) -> NoReturn:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are expected, and are reported.
    gc.disable()
    # Paddle imports tvm_ffi if it is installed, and that imports torch.
    sys.modules["tvm_ffi"] = None  # type: ignore[assignment]
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # noqa: BLE001 - a child that needs the module will say why
            _import_errors[module] = f"{type(error).__name__}: {error}"
    del sys.modules["tvm_ffi"]
    gc.freeze()  # Otherwise each child's collector touches, and so copies, every page.
    gc.enable()
    children_of: dict[socket.socket, set[int]] = {control: set()}
    while True:
        client = select.select(list(children_of), [], [])[0][0]
        if _obey(client, children_of):
            continue
        if client is control:
            os._exit(0)
        for pid in children_of.pop(client):
            _end(pid)
        client.close()


def _obey(client: socket.socket, children_of: dict[socket.socket, set[int]]) -> bool:
    """Carry out one request of a client. Return False if the client has gone."""
    try:
        message, descriptors, _, _ = socket.recv_fds(client, MESSAGE.size, _MOST_DESCRIPTORS)
        if not message:
            return False
        verb, pid = MESSAGE.unpack(message)
        if verb == SHARE:
            children_of[socket.socket(fileno=descriptors[0])] = set()
        elif verb == FORK:
            pid = _fork(children_of, descriptors)
            children_of[client].add(pid)
            client.send(MESSAGE.pack(verb, pid))
        else:
            children_of[client].remove(pid)
            status = _end(pid)
            if verb == REAP:
                client.send(MESSAGE.pack(verb, status))
    except ConnectionError:
        return False
    return True


def _end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _fork(clients: Iterable[socket.socket], descriptors: list[int]) -> int:
    server = os.getpid()
    if pid := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        return pid
    try:
        for client in clients:
            client.close()
        channel, log, *inherited[:] = descriptors
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # If memory runs out, the system is to end this process and not the notebook's.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        # Paddle prints on standard output, so results need a channel of their own.
        os.dup2(log, 1)
        os.dup2(log, 2)
        if os.getppid() == server:
            _serve(Connection(channel), log)
    finally:
        os._exit(0)


def _serve(channel: Connection, log: int) -> None:
    """Answer calls. The first makes the worker's state, and each later one is given it.

    A message holds a function and the arguments of one call or of many. Each call has a reply of
    its own, which is sent at once, so that after a crash the first call without one is to blame.
    An error is the last reply to its message.
    """

    def reply(answer: object, error: Exception | None = None) -> None:
        sys.stdout.flush()
        _libc.fflush(None)
        log_size = os.fstat(log).st_size
        channel.send_bytes(dumps((answer, error, log_size), is_portable=is_foreign))

    state: list[Any] = []
    directory, path, is_foreign = channel.recv()
    os.chdir(directory)
    sys.path[:] = [*sys.path, *path] if is_foreign else path
    while True:
        message = channel.recv_bytes()
        try:
            with explaining_os_errors():
                _require_paddle()
                function, calls = pickle.loads(message)
                for arguments in calls:
                    answer = function(*state, *arguments)
                    if not state:
                        state, answer = [answer], None
                    reply(answer)
        except (OpkitError, BuildError) as explained:
            reply(None, explained)
        except Exception:  # noqa: BLE001 - raised again in the parent, traceback and all
            reply(None, _unexpected(traceback.format_exc(), is_foreign=is_foreign))


def _unexpected(trace: str, *, is_foreign: bool) -> Exception:
    """Return the error for a fault of the kit's. With an untried Paddle, it blames the request."""
    if not is_foreign:
        return RuntimeError(f"A worker failed:\n{trace}")
    return OpkitError(
        Message(
            "The kit does not work with the Paddle of {python}. Unset OPKIT_PYTHON to use its "
            "own.\n{trace}",
            python=sys.executable,
            trace=trace.strip(),
        )
    )


def _require_paddle() -> None:
    """Raise `OpkitError` if this server was to import Paddle, and could not."""
    if "paddle" in _import_errors:
        raise OpkitError(
            Message(
                "`import paddle` fails in {python}: {reason}",
                python=sys.executable,
                reason=_import_errors["paddle"],
            )
        )
