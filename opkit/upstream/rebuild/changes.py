"""A reason to build, and how much building it takes."""

from dataclasses import dataclass
from enum import IntEnum


class Level(IntEnum):
    """Each includes those before it."""

    NOTHING = 0
    SYNC = 1
    NINJA = 2
    CMAKE = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Change:
    subject: str
    """A file, from the top of the checkout; or an option, or a part of the build."""
    how: str
    """The rest of a sentence that begins with the subject."""
    needs: Level

    def __str__(self) -> str:
        return f"{self.subject} {self.how}"
