"""A reason to build, and how much building it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from opkit.base.messages import Message, template

CHANGED = template("{subject} changed")
DELETED = template("{subject} was deleted")


class Level(IntEnum):
    """How much building is needed. Each level includes those before it."""

    NOTHING = 0
    SYNC = 1
    NINJA = 2
    CMAKE = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Change:
    """One thing that differs from the last build. `make_change` makes one."""

    subject: str
    """A file, from the top of the checkout; or an option, or a part of the build."""
    how: str
    """What happened to the subject, in English. Views show `describe_change` instead."""
    needs: Level
    _template: str = field(repr=False, compare=False)
    _values: Mapping[str, str] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return describe_change(self)


def make_change(subject: str, sentence: str, needs: Level, **values: str) -> Change:
    """Return a change. `sentence` is a template of {subject} and of the other `values`."""
    how = sentence.format(subject="", **values).removeprefix(" ")
    return Change(subject, how, needs, sentence, values)


def describe_change(change: Change, subject: str | None = None) -> Message:
    """Return the whole sentence. A view may give a `subject` to stand for the change's own."""
    return Message(change._template, subject=subject or change.subject, **change._values)
