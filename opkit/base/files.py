"""Reading files and paths, with an error that names the cause when that cannot be done."""

import errno
import hashlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.messages import Message, template

NOT_UTF8 = template("{file} is not UTF-8: it has zero bytes, as UTF-16 has. Save it as UTF-8.")
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp")
CPP_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", *_HEADER_SUFFIXES)
_SOURCE_SUFFIXES = (*CPP_SUFFIXES, ".py", ".yaml")


@explaining_os_errors()
def given_path(name: str, given: object) -> Path:
    """The argument `name`, with any ~ expanded as a shell would have."""
    if not isinstance(given, str | os.PathLike) or given == "":
        raise OpkitError(Message("{name} is {given!r}. Give a path.", name=name, given=given))
    try:
        path = Path(given).expanduser()
    except RuntimeError:
        raise OpkitError(
            Message(
                "{name} is {given}, in no known home folder. Give it in full.",
                name=name,
                given=given,
            )
        ) from None
    if not path.is_absolute():
        working_directory()
    # From Python 3.13 on, `resolve` passes over a loop of links, and only `stat` reports it.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path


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


@contextmanager
def in_scratch_folder() -> Iterator[None]:
    """Make a temporary folder the working directory, for code that may write files."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            yield
        finally:
            os.chdir(before)


@explaining_os_errors()
def working_directory() -> Path:
    """Return the working directory. Raises `OpkitError` if it is deleted or cannot be entered."""
    path = Path.cwd()
    if not os.access(path, os.X_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return path


@explaining_os_errors()
def is_present(path: Path) -> bool:
    """Return whether there is a file or a folder at this path.

    `Path.exists` also says no to a broken link, a loop of links, and any path in a deleted working
    directory. Here those raise `OpkitError`, so that a source is never passed over in silence.
    """
    absolute = path.absolute()
    try:
        absolute.stat()
    except (FileNotFoundError, NotADirectoryError):
        for link in (path, *path.parents):
            if link.is_symlink() and not link.exists():
                raise OpkitError(
                    Message(
                        "{link} is a symbolic link to {readlink}, which does not exist. Mend "
                        "or remove the link.",
                        link=link,
                        readlink=link.readlink(),
                    )
                ) from None
        return False
    return True


def read_bytes(file: Path) -> bytes:
    """Return a file's content. A source file that no compiler could read is refused."""
    try:
        data = file.read_bytes()
    except OSError as error:
        is_present(file)  # It has a better message for a broken link.
        raise OpkitError(
            Message("{file} cannot be read: {reason}.", file=file, reason=error.strerror)
        ) from None
    # Source opens with an ASCII character, after any byte order mark, and UTF-16 pads that with 0.
    if file.suffix in _SOURCE_SUFFIXES and 0 in data[:4]:
        raise OpkitError(Message(NOT_UTF8, file=file))
    return data


def read_text(path: Path, most_bytes: int | None = None, *, errors: str = "strict") -> str:
    """Return a UTF-8 file's text, with plain newlines and without any byte order mark."""
    if most_bytes and is_present(path) and path.stat().st_size > most_bytes:
        raise OpkitError(
            Message(
                "{path} is over the limit of {most_bytes:,} bytes. Shorten it.",
                path=path,
                most_bytes=most_bytes,
            )
        )
    return decode_text(read_bytes(path), path, errors=errors)


def decode_text(data: bytes, path: Path, *, errors: str = "strict") -> str:
    """Return what `read_text` would for a file with this content. An error names `path`."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        raise OpkitError(
            Message(
                "{path} is not UTF-8 (byte {start}). Save it as UTF-8.",
                path=path,
                start=error.start,
            )
        ) from None


def text_or_nothing(file: Path) -> str:
    """For a file that need not be there, nor be UTF-8."""
    try:
        return file.read_text("utf-8", "replace")
    except OSError:
        return ""


def read_source(file: Path) -> str:
    """Whatever its encoding and line ends, writing it back gives the same bytes."""
    return read_bytes(file).decode(errors="surrogateescape")
