"""Mending a tree whose export was killed while it wrote.

A signal that can be caught waits until the writing is done. SIGKILL and a power cut do not. So a
record of each file, as it was and as it is to be, stands in the tree while it is written. The next
command that finds one puts the files back, and the export can simply be run again.
"""

import fcntl
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from opkit.base.files import digest
from opkit.base.messages import Message, listed, sentences, translate
from opkit.base.writing import discard_scratch_files, write_together

RECORD = ".opkit-unfinished.json"


@contextmanager
def recording(
    root: Path, changes: Mapping[str, tuple[bytes | None, bytes | None]]
) -> Iterator[None]:
    """Keep a record while the block makes these changes. Each is a file's old and new content."""
    record = {
        path: [None if old is None else old.decode("latin-1"), _digest_of(new)]
        for path, (old, new) in changes.items()
    }
    with _locked(root):
        try:
            with (root / RECORD).open("w") as file:
                json.dump(record, file)
                file.flush()
                os.fsync(file.fileno())
            yield
        finally:
            (root / RECORD).unlink(missing_ok=True)


def undo_unfinished(root: Path) -> None:
    """Put back what a killed command had written in a tree, and say so."""
    if not (root / RECORD).is_file():
        return
    with _locked(root):  # A command that is still writing holds the lock, and removes its record.
        if not (root / RECORD).is_file():
            return
        record = {}
        with suppress(ValueError):  # If the record was cut short, nothing else had been touched.
            record = json.loads((root / RECORD).read_bytes())
        restored: dict[Path, bytes | None] = {}
        edited = []
        for path, (old_text, new_digest) in record.items():
            if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
                continue
            file, old = root / path, None if old_text is None else old_text.encode("latin-1")
            discard_scratch_files(file.resolve().parent)
            present = file.read_bytes() if file.is_file() else None
            if _digest_of(present) == new_digest:
                restored[file] = old
            elif present != old:
                edited.append(path)
        write_together(restored)
        (root / RECORD).unlink()
    said = Message(
        "A command was killed while it wrote to {root}. Its changes are undone.", root=root
    )
    if edited:
        kept = Message("These were edited since, and are left so: {files}.", files=listed(edited))
        said = sentences(said, kept)
    print(translate(said), file=sys.stderr)


def _digest_of(content: bytes | None) -> str | None:
    return None if content is None else digest(content)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
