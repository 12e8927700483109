"""What an export or a sink leaves to its author."""

from dataclasses import dataclass
from pathlib import Path
from typing import NewType

from opkit.base.files import digest

NoteId = NewType("NoteId", str)
"""What a note is known by, from one run to the next and in any language."""


@dataclass(frozen=True)
class Note:
    text: str
    files: tuple[Path, ...] = ()
    """The files that the author is to read or edit. A notebook shows a link to each."""
    dry_run_text: str = ""
    """This replaces a text that is true only once the change is written."""
    is_lasting: bool = False
    """Later runs repeat a lasting note, because they cannot work it out again."""
    marker: str = ""
    """A lasting note with a marker is done once no line that the pull request adds has it."""

    @property
    def id(self) -> NoteId:
        # A history has nothing else of a note than its English, so that is what the digest is of.
        return NoteId(digest(self.text))

    def in_dry_run(self) -> "Note":
        """Return the note as a run that writes nothing must show it."""
        return Note(self.dry_run_text) if self.dry_run_text else self
