"""Searching a whole checkout, as it will be once the pull request is written."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.base.files import CPP_SUFFIXES, text_or_nothing
from opkit.upstream.tree import Tree

_FOLDERS = ("paddle", "python", "test")
_SUFFIXES = (*CPP_SUFFIXES, ".kps", ".py", ".yaml")


@dataclass(frozen=True)
class Search:
    tree: Tree

    def mentioning(self, word: str) -> list[str]:
        """Return the files that have this text in them, even as part of a longer word."""
        planned = {path: self.tree.after(path) or "" for path in self.tree.proposed}
        return sorted(path for path, text in (self._on_disk | planned).items() if word in text)

    @cached_property
    def _on_disk(self) -> dict[str, str]:
        root = self.tree.root
        files = [
            Path(folder, name)
            for top in _FOLDERS
            for folder, _, names in os.walk(root / top)
            for name in names
            if name.endswith(_SUFFIXES)
        ]
        return {file.relative_to(root).as_posix(): text_or_nothing(file) for file in files}
