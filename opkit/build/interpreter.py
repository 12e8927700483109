"""Python interpreters: the kit's own, the one that OPKIT_PYTHON names, and any other."""

import importlib.util
import json
import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, message_of, sentences
from opkit.base.process import run_program

WITHOUT_WORKING_DIRECTORY = "import sys; sys.path[:] = filter(None, sys.path)\n"
"""Code for `python -c` opens with this, or a checkout of Paddle would hide the installed one."""

_OLDEST = (3, 10)
_SECONDS = 60
_QUESTION = f"""\
{WITHOUT_WORKING_DIRECTORY}
import json, sysconfig
paddle = pip = None
if sys.version_info >= (3, 4):
    from importlib.util import find_spec
    paddle, pip = getattr(find_spec("paddle"), "origin", None), find_spec("pip")
site = sysconfig.get_path("platlib")
print("opkit " + json.dumps([sys.version_info[:3], paddle, sys.prefix, site, bool(pip)]))
"""
"""Any version of Python can answer this, and it does not import Paddle."""


@dataclass(frozen=True)
class Interpreter:
    program: str
    release: tuple[int, ...]
    paddle: Path | None
    """The folder of the package that `import paddle` would give."""
    prefix: Path
    site: Path
    has_pip: bool

    @property
    def version(self) -> str:
        return _dotted(self.release)

    @property
    def is_foreign(self) -> bool:
        return self.program != sys.executable


def own_interpreter() -> Interpreter:
    paddle = importlib.util.find_spec("paddle")
    return Interpreter(
        sys.executable,
        sys.version_info[:3],
        Path(paddle.origin).parent if paddle and paddle.origin else None,
        Path(sys.prefix),
        Path(sysconfig.get_path("platlib")),
        # setuptools has an import hook that takes any search for pip as pip starting, and turns its
        # distutils off. `import paddle` would then fail, so this search goes past the hooks.
        has_pip=PathFinder.find_spec("pip") is not None,
    )


def chosen_interpreter() -> Interpreter:
    """Raises `OpkitError` if OPKIT_PYTHON names no Python that the kit's workers can run in."""
    chosen = os.environ.get("OPKIT_PYTHON")
    if not chosen:
        return own_interpreter()
    expanded = os.path.expanduser(chosen)  # noqa: PTH111 - Path would drop a leading ./
    program = shutil.which(expanded) or shutil.which(python_of(Path(expanded)))
    try:
        if program is None:
            raise OpkitError(Message("{program} is not a program that can be run.", program=chosen))
        return _with_paddle(str(Path(program).absolute()))
    except OpkitError as error:
        remedy = Message(
            "OPKIT_PYTHON must name the Python of an environment that has Paddle, such as "
            "~/env/bin/python. Unset it to use the kit's own Paddle."
        )
        raise OpkitError(sentences(message_of(error), remedy)) from None


def python_of(given: Path) -> Path:
    """Return the program for the path of an environment, or of its Python.

    Links are not followed, since a virtual environment is known by its link to Python.
    """
    return (given / "bin/python" if given.is_dir() else given).absolute()


def examine(program: str, *flags: str) -> Interpreter:
    """Ask a Python about itself. Raises `OpkitError` if it does not answer."""
    finished = run_program([program, *flags, "-c", _QUESTION], timeout=_SECONDS)
    answers = [line for line in finished.output.splitlines() if line.startswith("opkit [")]
    if not answers:
        failure = Message("{program} does not answer as Python does.", program=program)
        raise OpkitError(sentences(failure, finished.error_output.strip().rpartition("\n")[2]))
    release, origin, prefix, site, has_pip = json.loads(answers[-1].removeprefix("opkit "))
    paddle = Path(origin).parent if origin else None
    return Interpreter(program, tuple(release), paddle, Path(prefix), Path(site), has_pip)


@cache
def _with_paddle(program: str) -> Interpreter:
    interpreter = examine(program)
    if interpreter.release < _OLDEST:
        raise OpkitError(
            Message(
                "{program} is Python {version}, and the kit needs {oldest} or later.",
                program=program,
                version=interpreter.version,
                oldest=_dotted(_OLDEST),
            )
        )
    if interpreter.paddle is None:
        raise OpkitError(Message("Paddle is not installed for {program}.", program=program))
    return interpreter


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
