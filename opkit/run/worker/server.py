"""The fork server's process, and the loop that each of its children runs.

The server imports a framework and then runs nothing, because a child forked after torch has used
threads hangs, and one forked after Paddle has run a static graph can die. It ends, and ends its
children, when the process that started it goes.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import resource
import signal
import socket
import struct
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from opkit.base.errors import BuildError, OpkitError, explaining_os_errors

MESSAGE = struct.Struct("ci")
"""A verb and a process id. Answers have the same form."""
FORK, REAP, DISCARD = b"f", b"r", b"d"

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def main(modules: list[str]) -> NoReturn:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are expected, and are reported.
    gc.disable()
    # Paddle imports tvm_ffi if it is installed, and that imports torch.
    sys.modules["tvm_ffi"] = None  # type: ignore[assignment]
    for module in modules:
        # A child that needs a module that is broken will fail to import it, and say why.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    del sys.modules["tvm_ffi"]
    gc.freeze()  # Otherwise each child's collector touches, and so copies, every page.
    gc.enable()
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, MESSAGE.size, 2)
        if not message:
            os._exit(0)
        verb, pid = MESSAGE.unpack(message)
        if verb == FORK:
            control.send(MESSAGE.pack(verb, _fork(control, descriptors)))
        else:
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if verb == REAP:
                control.send(MESSAGE.pack(verb, status))


def _fork(control: socket.socket, descriptors: list[int]) -> int:
    channel, log = descriptors
    server = os.getpid()
    if pid := os.fork():
        os.close(channel)
        os.close(log)
        return pid
    try:
        control.close()
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # If memory runs out, the system is to end this process and not the notebook's.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        # Paddle prints on standard output, so results need a channel of their own.
        os.dup2(log, 1)
        os.dup2(log, 2)
        if os.getppid() == server:
            _serve(Connection(channel))
    finally:
        os._exit(0)


def _serve(channel: Connection) -> None:
    """The first call makes the worker's state, and each later one is given it."""
    state: list[Any] = []
    os.chdir(channel.recv())
    sys.path[:] = channel.recv()
    while True:
        answer = None
        error: Exception | None = None
        try:
            function, arguments = channel.recv()
            with explaining_os_errors():
                answer = function(*state, *arguments)
            if not state:
                state, answer = [answer], None
        except EOFError:
            return
        except (OpkitError, BuildError) as explained:
            error = explained
        except Exception:  # noqa: BLE001 - raised again in the parent, traceback and all
            error = RuntimeError(f"A worker failed:\n{traceback.format_exc()}")
        sys.stdout.flush()
        _libc.fflush(None)
        channel.send((answer, error))
