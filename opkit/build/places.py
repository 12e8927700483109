"""Naming a place in the user's source: the file and line, and the notebook cell that wrote it."""

import re
from dataclasses import dataclass
from pathlib import Path

from opkit.build.staging import PHI
from opkit.emit.cpp_source import line_at
from opkit.files import text_or_nothing


@dataclass(frozen=True)
class Cell:
    label: str
    magic_line: int
    """The line of the cell that has the magic. The cell's text begins on the next."""
    written: str
    """What the cell put into the file: all of it, or a function's body with its braces."""
    is_body: bool = False

    def line_of(self, text: str, line: int) -> int | None:
        """Return the cell's number for a line of the file that holds `text`, if it wrote it."""
        start = text.find(self.written)
        index, last = line - line_at(text, start), self.written.rstrip().count("\n")
        if start < 0 or not 0 <= index <= last:
            return None
        if not self.is_body:
            return self.magic_line + index + 1
        if index == 0:
            return None  # That is the function's signature.
        # An unfinished last statement is reported at the closing brace, which is not in the cell.
        return self.magic_line + min(index, last - 1)

    def place_of(self, line: int) -> str:
        return f"{self.label}, line {line}"


_cells: dict[Path, dict[str, Cell]] = {}


def remember_cell(file: Path, function: str, cell: Cell) -> None:
    """While the file holds what the cell wrote, give those lines as lines of the cell too.

    `function` is the one whose body the cell is, or is empty for the whole file.
    """
    cells = _cells.setdefault(file.resolve(), {})
    cells.pop(function, None)
    cells[function] = cell


def locate(folder: Path, name: str, line: int) -> str:
    """Return the place, and under it the source line."""
    file = folder / name
    text = text_or_nothing(file)
    place = f"{name}:{line}"
    for cell in reversed(_cells.get(file.resolve(), {}).values()):
        if cell_line := cell.line_of(text, line):
            place += f" ({cell.place_of(cell_line)})"
            break
    source = text.split("\n")[line - 1 : line] if line > 0 else []
    return "\n    ".join([place, *(code.strip() for code in source)])


def own_file(folder: Path, compiled_path: str) -> str | None:
    """The folder's name for a path that the compiler gave, if the file is the user's."""
    match = re.fullmatch(rf"(?:.*/)?{PHI}/(.+)", compiled_path)
    return match[1] if match and (folder / match[1]).is_file() else None
