"""Importing a Python file from an op folder, and blaming the right line of it."""

import sys
import traceback
import types
from pathlib import Path

from opkit.errors import OpkitError
from opkit.files import digest, read_text


def import_file(path: Path) -> types.ModuleType:
    """Always from the source as it is now, and with no __pycache__ left in the folder."""
    module = types.ModuleType(f"opkit_{path.stem}_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    source = read_text(path)
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it is, the user is told
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        remedy = f"Install {missing}, or remove the import." if missing else "Mend that line."
        raise OpkitError(
            f"{place_of(error, path)}: it does not import: {describe(error)}. {remedy}"
        ) from None
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote_bytecode
    return module


def place_of(error: BaseException, path: Path) -> str:
    """`path`, with the innermost of its lines that `error` came through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    if isinstance(error, SyntaxError) and error.filename == str(path):
        lines.append(error.lineno)
    return f"{path}:{lines[-1]}" if lines else str(path)


def describe(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {message.strip()}".rstrip(": .")
