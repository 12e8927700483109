"""Asking a worker where in the op its last exception came from. See native/throw_site.h."""

import ctypes
from functools import partial
from pathlib import Path

from opkit.run.runner import Runner
from opkit.run.sessions import Session


def last_throw_site(runner: Runner) -> tuple[int, ...]:
    """Return the op's frames at the throw, innermost first, or none if its C++ did not throw."""
    if runner.build is None:
        return ()
    answer = runner.ask(partial(_read_throw_site, runtime=runner.build.toolchain.runtime))
    return answer if isinstance(answer, tuple) else ()


def _read_throw_site(session: Session, runtime: Path) -> tuple[int, ...]:
    """Run in the worker, which has the runtime loaded already."""
    library = ctypes.CDLL(str(runtime))
    library.opkit_text.restype = ctypes.c_char_p
    if session.library is None or library.opkit_throw_site(session.library.number):
        return ()
    return tuple(map(int, library.opkit_text().split()))
