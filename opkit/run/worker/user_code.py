"""Importing a Python file from an op folder, and blaming the right line of it."""

import dis
import re
import sys
import traceback
import types
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message, joined, message_of, sentences
from opkit.run.worker.helper_modules import HelperModules, is_library_file
from opkit.spec.sources import SourceFile


@dataclass(frozen=True)
class SourceLine:
    file: Path
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def import_file(file: SourceFile) -> types.ModuleType:
    """Import a file and its helpers from their present source, and leave no __pycache__."""
    path = file.path
    source, helpers = file.text, HelperModules(path.parent)
    module = types.ModuleType(f"opkit_{path.stem}_{digest(str(path))}")
    vars(module).update(__file__=str(path), __builtins__=helpers.builtins)
    sys.modules[module.__name__] = module
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(path.parent))  # For what is no Python source, such as an extension.
    try:
        with helpers.visible():
            exec(compile(source, path, "exec"), vars(module))
    except OpkitError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it is, the user is told
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        remedy = Message("Mend that line.")
        if missing:
            remedy = Message("Install {module}, or remove the import.", module=missing)
        place = line_at_fault(error, path.parent) or path
        cause = Message("{place}: it does not import: {error}.", place=place, error=describe(error))
        raise OpkitError(sentences(cause, remedy)) from None
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote_bytecode
    return module


def line_at_fault(error: BaseException, folder: Path | None = None) -> SourceLine | None:
    """Return the innermost line that `error` came through in the op folder or other user code."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    for file, number in reversed(places):
        is_in_folder = folder is not None and Path(file).is_relative_to(folder)
        if number and (is_in_folder or not is_library_file(file)):
            return SourceLine(Path(file), number)
    return None


def is_raised_by_user(error: BaseException) -> bool:
    """Return whether an error comes from a `raise` or an `assert` in the user's own code."""
    innermost = _innermost(error)
    code = innermost.tb_frame.f_code
    is_raise = dis.opname[code.co_code[innermost.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and not is_library_file(code.co_filename)


def is_slip(error: BaseException) -> bool:
    """Return whether an op's Python stumbled, as opposed to refusing its input."""
    if isinstance(error, NameError | AttributeError | ImportError | RecursionError):
        return not is_raised_by_user(error)
    return isinstance(error, TypeError | KeyError) and is_accident(error)


def is_accident(error: BaseException) -> bool:
    """Return whether an error arose on a line of the user's that was not written to raise it."""
    # Paddle's C++ raises straight from the user's line too, in words such as "(InvalidType)".
    is_paddles = re.match(r"\(\w+\)", str(error))
    is_in_library = is_library_file(_innermost(error).tb_frame.f_code.co_filename)
    return not (is_paddles or is_in_library or is_raised_by_user(error))


def _innermost(error: BaseException) -> types.TracebackType:
    entry = error.__traceback__
    assert entry
    while entry.tb_next:
        entry = entry.tb_next
    return entry


def describe(error: BaseException) -> str:
    """Return the type and the text of an error that the user's code raised."""
    message = error.msg if isinstance(error, SyntaxError) else message_of(error)
    if isinstance(message, Message):
        return joined(": ", [type(error).__name__, message])
    return f"{type(error).__name__}: {message.strip()}".rstrip(": .")
