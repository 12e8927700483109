"""Where an adopted op came from: origin.json in its folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message
from opkit.source.registrations import registers
from opkit.spec.model import Model
from opkit.spec.sources import OpSources, SourceFile

ORIGIN = "origin.json"
ORIGINAL = "origin.zip"


@dataclass(frozen=True, kw_only=True)
class AdoptedPiece(Model):
    """A file, a YAML entry or a function that was taken from the checkout."""

    path: str
    """Its file's path in the checkout."""
    digest: str
    """The digest of its text when it was adopted."""

    def is_unchanged(self, content: str | bytes) -> bool:
        return digest(content) == self.digest


@dataclass(frozen=True, kw_only=True)
class Origin(Model):
    format: Literal[1]
    checkout: str
    revision: str
    """The commit and its date, if git could tell."""
    entries: dict[str, AdoptedPiece]
    """The YAML entries, by the name of the op or the backward op."""
    files: dict[str, AdoptedPiece]
    """The files, by path in the folder. infermeta.cc has the first file that it drew on."""
    definitions: dict[str, AdoptedPiece]
    """What infermeta.cc holds, by name. A second overload is `name#2`."""
    unlike_wheel: tuple[str, ...]
    """Headers that the sources include and the wheel supplies, though the checkout's differ."""
    without_cpu: tuple[str, ...] = ()
    """The op's kernels that the checkout has for the GPU alone."""
    left_behind: dict[str, str] = field(default_factory=dict)
    """A backward entry that op.yaml cannot describe, with the reason. The checkout keeps it."""

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        file = folder / ORIGIN
        return cls.of_file(SourceFile.read(file)) if file.is_file() else None

    @classmethod
    def of_sources(cls, sources: OpSources) -> "Origin | None":
        return cls.of_file(sources.origin) if sources.origin else None

    @classmethod
    def of_file(cls, file: SourceFile) -> "Origin":
        from pydantic import ValidationError

        try:
            return cls.parse_json(file.text)
        except ValidationError as error:
            raise OpkitError(
                Message(
                    "{path} is damaged: {problem}. Adopt the op into another folder, and copy "
                    "the file from there.",
                    path=file.path,
                    problem=error.errors()[0]["msg"],
                )
            ) from None


def kernels_without_cpu(sources: OpSources) -> list[str]:
    """Return the kernels that upstream has for the GPU alone, unless the folder has added one."""
    origin = Origin.of_sources(sources)
    return [
        kernel
        for kernel in (origin.without_cpu if origin else ())
        if not any(registers(name, text, kernel, "CPU") for name, text in sources.texts.items())
    ]
