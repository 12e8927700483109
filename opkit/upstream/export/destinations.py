"""Where an export goes."""

from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.upstream import style
from opkit.upstream.tree import Tree
from opkit.upstream.unfinished import undo_unfinished

_MARK = "# Written by `opkit export --unittest`, which may write over it.\n"


@dataclass(frozen=True, kw_only=True)
class Destinations:
    paddle: Path | None = None
    """A checkout of Paddle or, for a custom op, any folder."""
    docs: Path | None = None
    community: Path | None = None
    unittest: Path | None = None
    module: str | None = None
    """The module from which the test of a custom op imports it."""


def tree_with_test(file: Path, op: str, text: str) -> tuple[Tree, str]:
    """Plan a test that stands alone. Return its tree, and its path there."""
    root = next(each for each in file.parents if each.is_dir())  # The formatter runs there.
    tree, path = Tree(root), file.relative_to(root).as_posix()
    undo_unfinished(root)
    if file.suffix != ".py":
        raise OpkitError(
            Message(
                "{file} is to hold Python. Give it a name such as test_{op}.py.", file=file, op=op
            )
        )
    if not (tree.before(path) or _MARK).startswith(_MARK):
        raise OpkitError(
            Message(
                "{file} is there already, and is not an export. Choose another name.", file=file
            )
        )
    tree.set_original(path, None)
    tree.write(path, style.formatted(tree, path, f"{_MARK}\n{text}"))
    return tree, path
