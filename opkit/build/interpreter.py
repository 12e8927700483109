"""The Python whose Paddle is used: the kit's own, or the one that OPKIT_PYTHON names."""

import importlib.util
import json
import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, message_of, sentences
from opkit.base.process import run_program

_OLDEST = (3, 10)
_SECONDS = 60
_QUESTION = """\
import sys; sys.path[:] = filter(None, sys.path)
import json
paddle = None
if sys.version_info >= (3, 4):
    import importlib.util
    paddle = getattr(importlib.util.find_spec("paddle"), "origin", None)
print("opkit " + json.dumps([sys.version_info[:3], paddle]))
"""
"""Any version of Python can answer this, and it does not import Paddle."""


@dataclass(frozen=True)
class Interpreter:
    program: str
    version: str
    paddle: Path | None
    """The folder of the package that `import paddle` would give."""


def own_interpreter() -> Interpreter:
    module = importlib.util.find_spec("paddle")
    package = Path(module.origin).parent if module and module.origin else None
    return Interpreter(sys.executable, _dotted(sys.version_info[:3]), package)


def chosen_interpreter() -> Interpreter:
    """Raises `OpkitError` if OPKIT_PYTHON names no Python that the kit's workers can run in."""
    chosen = os.environ.get("OPKIT_PYTHON")
    if not chosen:
        return own_interpreter()
    program = shutil.which(Path(chosen).expanduser() if chosen.startswith("~") else chosen)
    if program is None:
        raise _unusable(Message("{program} is not a program that can be run.", program=chosen))
    # Links are not followed, since a virtual environment is known by its link to Python.
    return _examine(str(Path(program).absolute()))


@cache
def _examine(program: str) -> Interpreter:
    try:
        finished = run_program([program, "-c", _QUESTION], timeout=_SECONDS)
    except OpkitError as error:
        raise _unusable(message_of(error)) from None
    answers = [line for line in finished.output.splitlines() if line.startswith("opkit [")]
    if not answers:
        failure = Message("{program} does not answer as Python does.", program=program)
        raise _unusable(sentences(failure, finished.error_output.strip().rpartition("\n")[2]))
    version, origin = json.loads(answers[-1].removeprefix("opkit "))
    if tuple(version) < _OLDEST:
        raise _unusable(
            Message(
                "{program} is Python {version}, and the kit needs {oldest} or later.",
                program=program,
                version=_dotted(version),
                oldest=_dotted(_OLDEST),
            )
        )
    if origin is None:
        raise _unusable(Message("Paddle is not installed for {program}.", program=program))
    return Interpreter(program, _dotted(version), Path(origin).parent)


def _unusable(cause: str) -> OpkitError:
    remedy = Message(
        "OPKIT_PYTHON must name the Python of an environment that has Paddle, such as "
        "~/env/bin/python. Unset it to use the kit's own Paddle."
    )
    return OpkitError(sentences(cause, remedy))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
