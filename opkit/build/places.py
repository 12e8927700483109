"""Naming a place in the user's source: the file and line, and the notebook cell that wrote it."""

import re
from dataclasses import dataclass
from pathlib import Path

from opkit.build.staging import PHI
from opkit.files import text_or_nothing


@dataclass(frozen=True)
class Cell:
    label: str
    first_line: int
    """The line of the file at which the cell's text begins."""
    line_count: int


_written: dict[Path, tuple[str, Cell]] = {}


def remember_cell(file: Path, text: str, cell: Cell) -> None:
    """For as long as the file holds `text`, its lines are also given as lines of the cell."""
    _written[file.resolve()] = text, cell


def locate(folder: Path, name: str, line: int) -> str:
    """The place, and under it the source line."""
    file = folder / name
    text = text_or_nothing(file)
    place = f"{name}:{line}"
    written, cell = _written.get(file.resolve(), ("", None))
    if cell and written == text and 0 <= line - cell.first_line < cell.line_count:
        # The magic itself is the cell's first line.
        place += f" ({cell.label}, line {line - cell.first_line + 2})"
    source = text.splitlines()[line - 1 : line] if line > 0 else []
    return "\n    ".join([place, *(code.strip() for code in source)])


def own_file(folder: Path, compiled_path: str) -> str | None:
    """The folder's name for a path that the compiler gave, if the file is the user's."""
    match = re.fullmatch(rf"(?:.*/)?{PHI}/(.+)", compiled_path)
    return match[1] if match and (folder / match[1]).is_file() else None
