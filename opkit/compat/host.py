"""What runs in a worker: loading a framework and a test library, and calling the kit's main."""

import ctypes
import importlib.util
import os
import resource
import signal
import sys
from functools import cache
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message

HOST_VARIABLE = "OPKIT_COMPAT_HOST"
MOST_OUTPUT = 2**26


class DlopenError(OpkitError):
    """The dynamic loader refuses a library."""


@cache
def load_framework() -> None:
    """Load torch's library, or import the Paddle, that the environment names."""
    host = Path(os.environ[HOST_VARIABLE])
    try:
        if host.is_file():
            ctypes.CDLL(str(host))
            return
        spec = importlib.util.spec_from_file_location("paddle", host / "__init__.py")
        assert spec and spec.loader
        sys.modules["paddle"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["paddle"])
    except Exception as error:  # noqa: BLE001 - importing another Paddle may raise anything
        raise OpkitError(
            Message(
                "{path} cannot be loaded: {error_type}: {error}. It must be installed for "
                "this version of Python, with all that it depends on.",
                path=host,
                error_type=type(error).__name__,
                error=error,
            )
        ) from None


def open_main(main: Path, folder: Path) -> ctypes.CDLL:
    """Prepare the process and load the kit's main. None of the user's code runs yet."""
    load_framework()
    os.chdir(folder)  # Whatever a test writes stays out of the user's folder.
    for name in [name for name in os.environ if name.startswith(("GTEST_", "XML_OUTPUT_FILE"))]:
        del os.environ[name]
    # A test that writes without end would fill the disk before its time was up.
    _, ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)
    if not 0 <= ceiling < MOST_OUTPUT:
        resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_OUTPUT, ceiling))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        kit = _open(main)
    except DlopenError as error:
        raise OpkitError(
            Message(
                "The kit's main for C++ tests does not load: {error}. If that is googletest's "
                "doing, choose another with OPKIT_GTEST_DIR, or set that to `none`.",
                error=error,
            )
        ) from None
    kit.opkit_list_tests.restype = kit.opkit_run_test.restype = ctypes.c_char_p
    kit.opkit_start()
    return kit


def load_tests(kit: ctypes.CDLL, library: Path) -> list[str]:
    """Load a built test file, and return the names of its tests."""
    _open(library)
    return str(kit.opkit_list_tests().decode(errors="surrogateescape")).split()


def run_test(kit: ctypes.CDLL, name: str, output: Path) -> str:
    """Run one test, which writes its lines to `output`. Return its events, one on each line."""
    events = kit.opkit_run_test(name.encode(errors="surrogateescape"), os.fsencode(output))
    if events is None:
        raise OpkitError(
            Message(
                "{output} cannot be written. Free some space, or set OPKIT_CACHE.", output=output
            )
        )
    return str(events.decode(errors="replace"))


def observe(_: ctypes.CDLL, observer: Path, log: Path) -> None:
    """Start writing facts about the inputs of each ATen call to `log`."""
    _open(observer).opkit_observe(os.fsencode(log))


def _open(library: Path) -> ctypes.CDLL:
    """Load a library with lazy binding.

    ctypes itself would bind every symbol at once, and so refuse all tests for the sake of one.
    """
    libc = ctypes.CDLL(None)
    libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = libc.dlopen(os.fsencode(library), os.RTLD_LAZY)
    if not handle:
        raise DlopenError(libc.dlerror().decode(errors="replace"))
    return ctypes.CDLL(str(library), handle=handle)
