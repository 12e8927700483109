"""Writing files all or nothing, so that a failure halfway loses nothing."""

import shutil
import signal
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.messages import Message, sentences

Content = str | bytes | None
"""What a file is to hold. `None` removes the file."""

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@dataclass(frozen=True)
class _Replacement:
    file: Path
    new: Path | None
    """A scratch file beside it, with its new content. There is none if it is to be removed."""
    backup: Path | None
    """A copy of it as it was, if it exists and may have to be put back."""


def write_if_changed(path: Path, content: str | bytes) -> bool:
    """Replace a file in one step, and only if it differs, so its time stamp means something."""
    return bool(write_together({path: content}))


@explaining_os_errors()
def write_together(contents: Mapping[Path, Content]) -> list[Path]:
    """Change all of these files or none, and return those that changed.

    All that needs room is done first: each new content and each backup is written beside its file.
    After that come only renames, and they are undone if one fails. Undoing needs no free space, and
    keeps time stamps. A symbolic link is written through.
    """
    are_several = len(contents) > 1
    replacements: dict[Path, _Replacement] = {}
    # They unwind from the right: files go back, scratch files go, and then the new folders.
    with (
        holding_signals() if are_several else nullcontext(),
        ExitStack() as new_folders,
        ExitStack() as tidying,
        ExitStack() as undoing,
    ):
        try:
            for path, content in contents.items():
                data = (
                    content.encode(errors="surrogateescape")
                    if isinstance(content, str)
                    else content
                )
                if data is not None and path.exists() and not path.is_file():
                    path.write_bytes(data)  # A device or a pipe must not be replaced.
                elif data != (path.read_bytes() if path.is_file() else None):
                    file = path.resolve()
                    _make_folders(file.parent, new_folders)
                    replacements[path] = _prepare(file, data, tidying, needs_backup=are_several)
            for path in replacements:
                _carry_out(replacements[path], undoing, is_undoable=are_several)
        except OSError as error:
            cause = Message("{path} cannot be written: {reason}.", path=path, reason=error.strerror)
            if are_several:
                cause = sentences(cause, Message("Nothing was changed."))
            raise OpkitError(cause) from None
        undoing.pop_all()
        new_folders.pop_all()
    return list(replacements)


@contextmanager
def holding_signals() -> Iterator[None]:
    """Let a block finish before a signal stops the process. Only the main thread can do so."""
    received: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        # Python cannot put back a handler that it did not install, of which it says None.
        for number in (each for each in _STOPPING if signal.getsignal(each) is not None):
            handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


def discard_scratch_files(folder: Path) -> None:
    """Remove what a write has left in a folder when its process was killed."""
    for file in folder.glob(f".{'[0-9a-f]' * 32}.part"):
        _discard(file)


def _make_folders(folder: Path, new_folders: ExitStack) -> None:
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    for each in reversed(missing):
        each.mkdir(exist_ok=True)  # Another process may be writing into the same cache.
        new_folders.callback(_discard_folder, each)


def _prepare(
    file: Path, data: bytes | None, tidying: ExitStack, *, needs_backup: bool
) -> _Replacement:
    new = backup = None
    if data is not None:
        new = _scratch_beside(file, tidying)
        new.write_bytes(data)
        if file.exists():
            shutil.copymode(file, new)
    if needs_backup and file.exists():
        backup = _scratch_beside(file, tidying)
        shutil.copy2(file, backup)
    return _Replacement(file, new, backup)


def _carry_out(replacement: _Replacement, undoing: ExitStack, *, is_undoable: bool) -> None:
    if replacement.new:
        replacement.new.replace(replacement.file)
    else:
        replacement.file.unlink()
    if replacement.backup:
        undoing.callback(replacement.backup.replace, replacement.file)
    elif is_undoable:
        undoing.callback(replacement.file.unlink)


def _scratch_beside(file: Path, tidying: ExitStack) -> Path:
    scratch = file.with_name(f".{uuid.uuid4().hex}.part")
    tidying.callback(_discard, scratch)
    return scratch


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _discard_folder(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
