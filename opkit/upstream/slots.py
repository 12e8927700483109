"""Places in upstream's files where something can be found, put, replaced or taken out.

A slot knows its place by name and never by line, so it is found again after any other change.
Slots for C++ and for Python have files of their own.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.source.spans import Span, splice
from opkit.upstream.checkout import find_entries
from opkit.upstream.tree import Tree


@dataclass(frozen=True)
class Slot(ABC):
    """A named place in a file. An export's ledger stores the class's name and its fields."""

    path: str
    name: str

    @abstractmethod
    def find(self, text: str) -> Span | None:
        """Return where the slot's content is, or None if the text lacks it."""

    @abstractmethod
    def inserted(self, text: str, content: str) -> str:
        """Return a text that lacked the slot, with the content in its proper place."""

    def removed(self, text: str, span: Span) -> str:
        """Return the text without what was found at `span`, and the blank lines after that."""
        head, tail = text[: span[0]], text[span[1] :].lstrip("\n")
        return head + tail if tail else head.rstrip("\n") + "\n"

    def read(self, tree: Tree) -> str | None:
        text = tree.after(self.path) or ""
        span = self.find(text)
        return text[slice(*span)] if span else None

    def write(self, tree: Tree, content: str | None) -> None:
        """Put the content in, in place of any that is there. `None` takes it out."""
        text = tree.read(self.path)
        if span := self.find(text):
            text = self.removed(text, span) if content is None else splice(text, [(span, content)])
        elif content is not None:
            text = self.inserted(text, content)
        tree.write(self.path, text)

    @property
    def title(self) -> str:
        """How a message names the slot."""
        return Message("{name} in {path}", name=self.name, path=self.path)

    def __str__(self) -> str:
        return self.title


@dataclass(frozen=True)
class Mention(Slot):
    """A slot that holds its name and nothing else, as an import or an item of a list does."""

    def add(self, tree: Tree) -> None:
        self.write(tree, self.name)

    def is_needed(self, tree: Tree) -> bool:
        """Return whether something else in the file may have come to rely on it."""
        return False


@dataclass(frozen=True)
class Piece:
    """A slot, and what is to be written there."""

    slot: Slot
    content: str

    @classmethod
    def of(cls, mention: Mention) -> "Piece":
        return cls(mention, mention.name)


@dataclass(frozen=True)
class File(Slot):
    """A whole file."""

    name: str = ""

    def find(self, text: str) -> Span | None:
        return 0, len(text)

    def inserted(self, text: str, content: str) -> str:
        return content

    def read(self, tree: Tree) -> str | None:
        return tree.after(self.path)

    def write(self, tree: Tree, content: str | None) -> None:
        tree.write(self.path, content)

    @property
    def title(self) -> str:
        return self.path


@dataclass(frozen=True)
class YamlItem(Slot):
    """An op's entry. It is spliced in as text, as a YAML library would respace all the others."""

    def find(self, text: str) -> Span | None:
        return next((span for _, name, span in find_entries(text) if name == self.name), None)

    def inserted(self, text: str, content: str) -> str:
        """Insert the entry in order of first lines, as upstream's sort-simple-yaml hook does."""
        first = content.partition("\n")[0]
        starts = [span[0] for _, _, span in find_entries(text)]
        # It follows the last that sorts before it, which is a fair place in an unsorted file too.
        earlier = [start for start in starts if text[start:].partition("\n")[0] < first]
        following = [start for start in starts if not earlier or start > earlier[-1]]
        if not following:
            return f"{text.rstrip()}\n\n{content}\n".lstrip("\n")
        comments = re.search(r"(?<=\n\n)(?:#.*\n)+\Z", text[: following[0]])
        at = comments.start() if comments else following[0]
        return f"{text[:at]}{content}\n\n{text[at:]}"
