"""Which notebook cell wrote which part of an op's files, so that an error can name the cell's line.

A cell's label means something only in the notebook kernel that ran it. So the positions are kept
in the cache and not in the op folder, under a name that is made of the folder and that process.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest, text_or_nothing
from opkit.base.writing import write_if_changed
from opkit.spec.sources import CellPosition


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
