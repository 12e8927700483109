"""What can stand in the way of an export, and the error that lists all of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines
from opkit.upstream.tree import Tree


@dataclass(frozen=True)
class NameClash:
    """The checkout has something else under a name that the op needs. All have one remedy."""

    message: str


Conflict = NameClash | str
"""Any conflict but a clash of names is a message that gives its own remedy."""


def clash(what: str) -> NameClash:
    """Return the conflict with `what`, which names a file or a definition of the checkout."""
    return NameClash(Message("{what} is there already, and is not this folder's.", what=what))


def refuse(tree: Tree, conflicts: Sequence[Conflict]) -> None:
    """Raise an `OpkitError` that lists the conflicts, if there are any."""
    if not conflicts:
        return
    parts = [Message("Nothing was written to {checkout}:", checkout=tree.root)]
    for conflict in dict.fromkeys(conflicts):
        message = conflict.message if isinstance(conflict, NameClash) else conflict
        parts.append(Message("  - {conflict}", conflict=message))
    if any(isinstance(conflict, NameClash) for conflict in conflicts):
        parts.append(
            Message(
                "Rename yours (`opkit edit --name`), or to change upstream's op, `opkit adopt` it."
            )
        )
    raise OpkitError(lines(*parts))
