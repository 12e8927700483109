"""Reading and writing text so that a failure halfway loses nothing."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from opkit.errors import OpkitError


def given_path(name: str, given: object) -> Path:
    """The argument `name`, with any ~ expanded as a shell would have."""
    if not isinstance(given, str | os.PathLike) or given == "":
        raise OpkitError(f"{name} is {given!r}. Give a path.")
    try:
        return Path(given).expanduser()
    except RuntimeError:
        raise OpkitError(f"{name} is {given}, in no known home folder. Give it in full.") from None


def digest(*parts: str | bytes) -> str:
    """A short name for this content."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogateescape")
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:16]


def identity_of(file: Path) -> str:
    """It changes when an installed file does. A container image keeps only whole seconds."""
    status = file.stat()
    return f"{status.st_size} {int(status.st_mtime)}"


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """The file as UTF-8, less any byte order mark."""
    try:
        if most_bytes and path.stat().st_size > most_bytes:
            raise OpkitError(f"{path} is over the limit of {most_bytes:,} bytes. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise OpkitError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None
    except OSError as error:
        raise OpkitError(f"{path} cannot be read: {error.strerror}.") from None


def text_or_nothing(file: Path) -> str:
    """For a file that need not be there, nor be UTF-8."""
    try:
        return file.read_text("utf-8", "replace")
    except OSError:
        return ""


def read_source(file: Path) -> str:
    """Whatever its encoding and line ends, writing it back gives the same bytes."""
    try:
        return file.read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        raise OpkitError(f"{file} cannot be read: {error.strerror}.") from None


def write_if_changed(path: Path, content: str | bytes) -> bool:
    """Replace the file in one step, and only if it differs, so its time stamp means something."""
    return bool(write_together({path: content}))


def write_together(contents: Mapping[Path, str | bytes]) -> list[Path]:
    """Gives those that changed. None does until there has been room for all."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = (
                content if isinstance(content, bytes) else content.encode(errors="surrogateescape")
            )
            if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
                path.write_bytes(data)
            elif not path.is_file() or path.read_bytes() != data:
                scratch = path.resolve().with_name(f".{uuid.uuid4().hex}.part")
                scratch.parent.mkdir(parents=True, exist_ok=True)
                staged[path] = scratch
                scratch.write_bytes(data)
                if path.exists():
                    shutil.copymode(path, scratch)
        for path, scratch in staged.items():
            scratch.replace(path.resolve())
    except OSError as error:
        raise OpkitError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        for scratch in staged.values():
            scratch.unlink(missing_ok=True)
    return list(staged)
