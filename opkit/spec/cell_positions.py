"""Which notebook cell wrote which part of an op's files, so that an error can name the cell's line.

A cell's label means something only in the notebook kernel that ran it. So the positions are kept
in the cache and not in the op folder, under a name that is made of the folder and that process.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest, text_or_nothing
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.source.spans import line_at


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


def record_cell(folder: Path, cell: CellPosition) -> None:
    """Keep a cell's position, in place of that of an earlier cell for the same text."""
    part = cell.file, cell.function
    others = [each for each in recorded_cells(folder) if (each.file, each.function) != part]
    # The cell has done its work. If the cache cannot be written, the next build says so.
    with suppress(OpkitError):
        record = TypeAdapter(list[CellPosition]).dump_json([*others, cell])
        write_if_changed(cache.lease("cells", _key(folder)), record)


def recorded_cells(folder: Path) -> tuple[CellPosition, ...]:
    """Return the cells that this process has run for an op folder, oldest first."""
    if record := text_or_nothing(cache.place_of("cells", _key(folder))):
        with suppress(ValidationError):
            return TypeAdapter(tuple[CellPosition, ...]).validate_json(record)
    return ()


def _key(folder: Path) -> str:
    import psutil  # It is slow to import, and making an op from a terminal never comes here.

    process = psutil.Process()
    return digest(str(folder.resolve()), f"{process.pid} {process.create_time()}")
