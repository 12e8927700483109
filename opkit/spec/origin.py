"""Where an adopted op came from: origin.json in its folder."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message
from opkit.spec.model import Model
from opkit.spec.sources import SourceFile

ORIGIN = "origin.json"


class Piece(Model):
    """A file, a YAML entry or a function that was taken from the checkout."""

    path: str
    """Its file's path in the checkout."""
    digest: str
    """The digest of its text when it was adopted."""

    def is_unchanged(self, content: str | bytes) -> bool:
        return digest(content) == self.digest


class Origin(Model):
    format: Literal[1]
    checkout: str
    revision: str
    """The commit and its date, if git could tell."""
    entries: dict[str, Piece]
    """The YAML entries, by the name of the op or the backward op."""
    files: dict[str, Piece]
    """The files, by path in the folder. infermeta.cc has the first file that it drew on."""
    definitions: dict[str, Piece]
    """What infermeta.cc holds, by name. A second overload is `name#2`."""
    unlike_wheel: tuple[str, ...]
    """Headers that the sources include and the wheel supplies, though the checkout's differ."""

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        file = folder / ORIGIN
        return cls.of_file(SourceFile.read(file)) if file.is_file() else None

    @classmethod
    def of_file(cls, file: SourceFile) -> "Origin":
        try:
            return cls.model_validate_json(file.text)
        except ValidationError as error:
            raise OpkitError(
                Message(
                    "{path} is damaged: {problem}. Adopt the op into another folder, and copy "
                    "the file from there.",
                    path=file.path,
                    problem=error.errors()[0]["msg"],
                )
            ) from None
