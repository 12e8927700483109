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

HOST_VARIABLE = "OPKIT_COMPAT_HOST"
MOST_OUTPUT = 2**26


class DlopenError(OpkitError):
    """The dynamic loader refuses a library."""


@cache
def load_framework() -> None:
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
            f"{host} cannot be loaded: {type(error).__name__}: {error}. It must be installed for "
            "this version of Python, with all that it depends on."
        ) from None


def open_main(main: Path, folder: Path) -> ctypes.CDLL:
    """All that is done before any of the user's code runs."""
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
            f"The kit's main for C++ tests does not load: {error}. If that is googletest's doing, "
            "choose another with OPKIT_GTEST_DIR, or set that to `none`."
        ) from None
    kit.opkit_list_tests.restype = kit.opkit_run_test.restype = ctypes.c_char_p
    kit.opkit_start()
    return kit


def load_tests(kit: ctypes.CDLL, library: Path) -> list[str]:
    """Their names."""
    _open(library)
    return str(kit.opkit_list_tests().decode(errors="surrogateescape")).split()


def run_test(kit: ctypes.CDLL, name: str, output: Path) -> str:
    events = kit.opkit_run_test(name.encode(errors="surrogateescape"), os.fsencode(output))
    if events is None:
        raise OpkitError(f"{output} cannot be written. Free some space, or set OPKIT_CACHE.")
    return str(events.decode(errors="replace"))


def observe(_: ctypes.CDLL, observer: Path, log: Path) -> None:
    _open(observer).opkit_observe(os.fsencode(log))


def _open(library: Path) -> ctypes.CDLL:
    """ctypes itself would bind every symbol at once, and so refuse all tests for one's sake."""
    libc = ctypes.CDLL(None)
    libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = libc.dlopen(os.fsencode(library), os.RTLD_LAZY)
    if not handle:
        raise DlopenError(libc.dlerror().decode(errors="replace"))
    return ctypes.CDLL(str(library), handle=handle)
