"""An op's source files, held in memory. The builder and the checker read nothing else of an op."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from opkit.base.files import decode_text, read_bytes
from opkit.base.messages import Message, lines
from opkit.source.registrations import Registration, find_registrations
from opkit.source.spans import line_at

SPEC = "op.yaml"

Backend = Literal["CPU", "GPU"]
"""A device, as PD_REGISTER_KERNEL spells it."""


@dataclass(frozen=True)
class SourceFile:
    path: Path
    """The name that messages give it. A Python file's helper modules are looked for beside it."""
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "SourceFile":
        return cls(path, read_bytes(path))

    @property
    def text(self) -> str:
        """The content as text. Raises `OpkitError` if it is not UTF-8."""
        return decode_text(self.content, self.path)


@dataclass(frozen=True)
class SourcePlace:
    """A line of an op's C++."""

    file: str
    line: int
    title: str
    """The file and the line as they are shown, with the notebook cell that wrote them."""
    code: str

    @property
    def indented_code(self) -> str:
        return f"    {self.code}" if self.code else ""

    @property
    def with_code(self) -> str:
        """The title, and under it the line itself."""
        return lines(self.title, self.indented_code)


@dataclass(frozen=True)
class CellPosition:
    file: str
    """The path in the op folder of the file that the cell wrote to."""
    function: str
    """The function whose body the cell is. It is empty if the cell is the whole file."""
    label: str
    magic_line: int
    """The line of the cell that has the magic. The cell's text begins on the next."""
    written: str
    """What the cell put into the file: all of it, or a function's body with its braces."""

    def line_of(self, text: str, line: int) -> int | None:
        """Return the cell's number for a line of the file that holds `text`, if it wrote it."""
        start = text.find(self.written)
        index, last = line - line_at(text, start), self.written.rstrip().count("\n")
        if start < 0 or not 0 <= index <= last:
            return None
        if not self.function:
            return self.magic_line + index + 1
        if index == 0:
            return None  # That is the function's signature.
        # An unfinished last statement is reported at the closing brace, which is not in the cell.
        return self.magic_line + min(index, last - 1)

    def place_of(self, line: int) -> Message:
        return Message("{cell}, line {line}", cell=self.label, line=line)


@dataclass(frozen=True)
class OpSources:
    """They are read once, so that a check sees one state of them however long it takes."""

    location: Path
    """The name of the op in messages, and of its builds in the cache. It need not exist."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The C++, by path in an op folder, as in "kernels/cpu/tanh_kernel.cc"."""
    api: SourceFile | None = None
    origin: SourceFile | None = None
    """The origin.json of an adopted op."""
    original: bytes | None = field(default=None, repr=False)
    """The origin.zip of an adopted op."""
    cells: tuple[CellPosition, ...] = ()
    """The notebook cells that wrote parts of `files`, oldest first."""

    @cached_property
    def texts(self) -> dict[str, str]:
        return {name: data.decode(errors="replace") for name, data in self.files.items()}

    @property
    def spec_file(self) -> Path:
        """The name of op.yaml in messages."""
        return self.location / SPEC

    @property
    def is_adopted(self) -> bool:
        return self.origin is not None

    @property
    def has_gpu_kernels(self) -> bool:
        return any(name.endswith(".cu") and name not in self.cudnn_files for name in self.files)

    @property
    def cudnn_files(self) -> list[str]:
        """The kernels that upstream writes for cuDNN, which no target has. They are not built."""
        return [n for n in self.files if n.startswith("kernels/gpudnn/") and n.endswith(".cu")]

    def registrations(self, backend: Backend) -> list[tuple[str, Registration]]:
        """Return the kernels that are registered for a backend, each with its file."""
        return [
            (file, registered)
            for file, text in self.texts.items()
            for registered in find_registrations(text)
            if registered.backend == backend
        ]

    def locate(self, file: str, line: int) -> SourcePlace:
        text = self.texts.get(file, "").replace("\r\n", "\n")
        all_lines = text.split("\n")
        code = all_lines[line - 1].strip() if 0 < line <= len(all_lines) else ""
        for cell in reversed(self.cells):
            if cell.file == file and (cell_line := cell.line_of(text, line)):
                title = Message(
                    "{file}:{line} ({cell})", file=file, line=line, cell=cell.place_of(cell_line)
                )
                return SourcePlace(file, line, title, code)
        return SourcePlace(file, line, f"{file}:{line}", code)
