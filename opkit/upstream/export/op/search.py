"""Searching a whole checkout, as it will be once the pull request is written."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import CPP_SUFFIXES, text_or_nothing
from opkit.source.spans import line_at
from opkit.spec.document import parse_value
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.upstream.checkout import YamlEntry, find_entries
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree

CPP = (*CPP_SUFFIXES, ".kps")
_FOLDERS = ("paddle", "python", "test")


@dataclass(frozen=True)
class Use:
    path: str
    line: int
    problem: str = ""
    """What is wrong with it, if the change breaks it."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class FoundEntry:
    slot: YamlItem
    line: int
    entry: Entry | None
    """It is None if the kit cannot read it."""

    def use(self, problem: str = "") -> Use:
        return Use(self.slot.path, self.line, problem)


@dataclass(frozen=True)
class TreeSearch:
    tree: Tree

    def texts_with(self, word: str, suffixes: tuple[str, ...]) -> dict[str, str]:
        """Return the files that have this text in them, even as part of a longer word."""
        planned = {path: self.tree.after(path) or "" for path in self.tree.changed}
        return {
            path: self.tree.read(path)
            for path, text in sorted((self._on_disk | planned).items())
            if path.startswith(_FOLDERS) and path.endswith(suffixes) and word in text
        }

    def entries_naming(self, function: str) -> Iterator[FoundEntry]:
        """Yield the YAML entries that have this as their InferMeta function or their kernel."""
        for path, text in self.texts_with(function, (".yaml",)).items():
            for key, name, span in find_entries(text):
                raw = YamlEntry(name, path, text[slice(*span)])
                if re.search(rf"func *: *{function}\b", raw.text):
                    entry = _parsed(ForwardEntry if key == "op" else BackwardEntry, raw)
                    yield FoundEntry(YamlItem(path, name), line_at(text, span[0]), entry)

    @cached_property
    def _on_disk(self) -> dict[str, str]:
        root = self.tree.root
        files = [
            Path(folder, name)
            for top in _FOLDERS
            for folder, _, names in os.walk(root / top)
            for name in names
            if name.endswith((*CPP, ".py", ".yaml"))
        ]
        return {file.relative_to(root).as_posix(): text_or_nothing(file) for file in files}


def _parsed(kind: type[Entry], raw: YamlEntry) -> Entry | None:
    try:
        return kind.parse(parse_value(raw.mapping, raw.path))
    except (OpkitError, ValueError):
        return None
