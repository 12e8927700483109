"""A file's text apart from how its editor saved it, so that an edit keeps the file's own form."""

from dataclasses import dataclass
from pathlib import Path

from opkit.base.files import read_source

_BOM = "\ufeff"


@dataclass(frozen=True)
class SavedText:
    raw: str

    @classmethod
    def read(cls, file: Path) -> "SavedText":
        """Read a file. One that does not exist is read as empty."""
        return cls(read_source(file) if file.is_file() else "")

    @property
    def text(self) -> str:
        """The text with plain line ends, and with no byte order mark."""
        return self.raw.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")

    def saving(self, text: str) -> str:
        """Return `text` with the byte order mark of this file, and the line end that most use."""
        if text == self.text:
            return self.raw
        if 2 * self.raw.count("\r\n") > self.raw.count("\n"):
            text = text.replace("\n", "\r\n")
        return _BOM + text if self.raw.startswith(_BOM) else text
