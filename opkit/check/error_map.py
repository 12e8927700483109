"""Where in a result the wrong elements lie, reduced to a grid that is small enough to draw."""

from dataclasses import dataclass

import numpy as np

from opkit.spec.dtypes import Array

_MOST_ROWS, _MOST_COLUMNS = 12, 40


@dataclass(frozen=True)
class ErrorBlock:
    first: tuple[int, ...]
    """The index of its first element."""
    size: int
    wrong: int


@dataclass(frozen=True)
class ErrorMap:
    """The last axis runs across, and all the others down."""

    name: str
    shape: tuple[int, ...]
    case: str
    rows: tuple[tuple[ErrorBlock, ...], ...]

    @classmethod
    def of(cls, name: str, wrong: Array, case: str) -> "ErrorMap":
        flat = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1)
        height, width = flat.shape
        tops = np.arange(0, height, -(-height // _MOST_ROWS))
        lefts = np.arange(0, width, -(-width // _MOST_COLUMNS))
        counts = np.add.reduceat(np.add.reduceat(flat, tops, 0, np.int64), lefts, 1)
        sizes = np.outer(np.diff(tops, append=height), np.diff(lefts, append=width))

        def block(row: int, column: int) -> ErrorBlock:
            first = np.unravel_index(tops[row] * width + lefts[column], wrong.shape)
            return ErrorBlock(
                tuple(map(int, first)), int(sizes[row, column]), int(counts[row, column])
            )

        rows = (tuple(block(r, c) for c in range(len(lefts))) for r in range(len(tops)))
        return cls(name, wrong.shape, case, tuple(rows))

    @property
    def size(self) -> int:
        return sum(block.size for row in self.rows for block in row)

    @property
    def wrong(self) -> int:
        return sum(block.wrong for row in self.rows for block in row)

    @property
    def clarity(self) -> tuple[bool, bool, int]:
        """A pattern shows best among some dozens of elements, in rows, that are not all wrong."""
        return self.wrong < self.size, len(self.rows) > 1, -abs(self.size - 60)
