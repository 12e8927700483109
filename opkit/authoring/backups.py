"""Copies of text that is about to be replaced. Their folder is not hidden, so Jupyter opens it."""

import glob
from collections.abc import Iterator
from pathlib import Path

from opkit.authoring.saved_text import SavedText
from opkit.base.files import digest
from opkit.base.writing import write_if_changed

BACKUPS = "replaced"
_HISTORY = f"{BACKUPS}/cells"
_HISTORY_FILES = 100


def keep_copy(directory: Path, file: Path, text: str) -> Path:
    """Keep the text that `file` held for good, under a name that no other text has."""
    copy = directory / f"{file.stem}.{digest(text)[:8]}{file.suffix}"
    write_if_changed(copy, text)
    copy.touch()
    return copy


def keep_for_a_while(folder: Path, file: Path, text: str) -> None:
    """Keep text that a cell wrote, since that cell may have been changed or deleted."""
    copy = keep_copy(folder / _HISTORY, file, text)
    by_age = sorted(copy.parent.iterdir(), key=lambda each: each.stat().st_mtime_ns)
    for old in by_age[:-_HISTORY_FILES]:
        if old.is_file():
            old.unlink(missing_ok=True)


def earlier_texts(folder: Path, file: Path) -> Iterator[str]:
    """Yield the texts that have been kept of `file`, the newest first."""
    pattern = f"{glob.escape(file.stem)}.*{file.suffix}"
    copies = [copy for place in (BACKUPS, _HISTORY) for copy in (folder / place).glob(pattern)]
    for copy in sorted(copies, key=lambda each: each.stat().st_mtime_ns, reverse=True):
        yield SavedText.read(copy).text
