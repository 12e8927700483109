"""Places in upstream's files where something can be found, put, replaced or taken out.

A slot knows its place by name and never by line, so it is found again after any other change.
Slots for C++ and for Python have files of their own.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from opkit.source.spans import Span, splice
from opkit.upstream.checkout import find_entries
from opkit.upstream.tree import Tree


@dataclass(frozen=True)
class Slot(ABC):
    path: str
    name: str

    @abstractmethod
    def find(self, text: str) -> Span | None: ...

    @abstractmethod
    def inserted(self, text: str, content: str) -> str:
        """For a text in which it is not found."""

    def removed(self, text: str, span: Span) -> str:
        """With the blank lines that set it apart."""
        head, tail = text[: span[0]], text[span[1] :].lstrip("\n")
        return head + tail if tail else head.rstrip("\n") + "\n"

    def read(self, tree: Tree) -> str | None:
        text = tree.after(self.path) or ""
        span = self.find(text)
        return span and text[slice(*span)]

    def write(self, tree: Tree, content: str | None) -> None:
        """`None` takes it out."""
        text = tree.read(self.path)
        if span := self.find(text):
            text = self.removed(text, span) if content is None else splice(text, [(span, content)])
        elif content is not None:
            text = self.inserted(text, content)
        tree.write(self.path, text)

    def __str__(self) -> str:
        return f"{self.name} in {self.path}"


@dataclass(frozen=True)
class Mention(Slot):
    """A slot that holds its name and nothing else, as an import or an item of a list does."""

    def add(self, tree: Tree) -> None:
        self.write(tree, self.name)

    def is_needed(self, tree: Tree) -> bool:
        """Whether something else in the file may have come to rely on it."""
        return False


@dataclass(frozen=True)
class Piece:
    slot: Slot
    content: str

    @classmethod
    def of(cls, mention: Mention) -> "Piece":
        return cls(mention, mention.name)


@dataclass(frozen=True)
class File(Slot):
    name: str = ""

    def find(self, text: str) -> Span | None:
        return 0, len(text)

    def inserted(self, text: str, content: str) -> str:
        return content

    def read(self, tree: Tree) -> str | None:
        return tree.after(self.path)

    def write(self, tree: Tree, content: str | None) -> None:
        tree.write(self.path, content)

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class YamlItem(Slot):
    """An op's entry. It is spliced in as text, as a YAML library would respace all the others."""

    def find(self, text: str) -> Span | None:
        return next((span for _, name, span in find_entries(text) if name == self.name), None)

    def inserted(self, text: str, content: str) -> str:
        """Where upstream's sort-simple-yaml hook would move it: by the raw first line."""
        first = content.partition("\n")[0]
        starts = [span[0] for _, _, span in find_entries(text)]
        # After the last that sorts before it, which is a fair place in an unsorted file too.
        earlier = [start for start in starts if text[start:].partition("\n")[0] < first]
        following = [start for start in starts if not earlier or start > earlier[-1]]
        if not following:
            return f"{text.rstrip()}\n\n{content}\n".lstrip("\n")
        comments = re.search(r"(?<=\n\n)(?:#.*\n)+\Z", text[: following[0]])
        at = comments.start() if comments else following[0]
        return f"{text[:at]}{content}\n\n{text[at:]}"
