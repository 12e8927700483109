"""Copies of a test and its own headers, which the compiler reads in place of the user's.

A copy is written only when its content changes, and keeps every line where it was.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from opkit.base.files import digest, is_present
from opkit.compat.sources import CppTestFile
from opkit.source.includes import IncludeLine, find_includes
from opkit.source.spans import Span, blanked, splice


@dataclass
class Staged:
    source: CppTestFile
    headers: dict[str, CppTestFile] = field(default_factory=dict)
    """The test's own headers that have been met so far, by the names of their copies."""

    def files(self, name: str, left_out: list[Span]) -> dict[str, str]:
        """Return the copies by name: the test as `name`, blank where left out, and its headers."""
        text = self.source.text
        blanks = [(span, blanked(text[slice(*span)])) for span in left_out]
        files = {name: self._redirected(CppTestFile(self.source.path, splice(text, blanks)))}
        while pending := self.headers.keys() - files.keys():
            files |= {each: self._redirected(self.headers[each]) for each in pending}
        return files

    def place(self, path: str, line: int) -> str | None:
        """Return the user's name for a line of a copy."""
        name = Path(path).name
        source = self.source if is_test_copy(path) else self.headers.get(name)
        return source.place(line) if source else None

    def _redirected(self, source: CppTestFile) -> str:
        """Return a file's text, in which each include of an own header names that one's copy."""
        edits = []
        for include in find_includes(source.text):
            if Path(include.header).name == "file_manager.h":
                edits.append((include.span, '"opkit/file_manager.h"'))
            elif header := self._own_header(source, include):
                name = f"opkit_header_{digest(str(header))}.h"
                if name not in self.headers:
                    self.headers[name] = CppTestFile.read(header)
                edits.append((include.span, f'"{name}"'))
        return splice(source.text, edits)

    def _own_header(self, includer: CppTestFile, include: IncludeLine) -> Path | None:
        """Return the file that an include names, if it lies beside the test or in its checkout."""
        root = self.source.checkout
        folders = [includer.path.parent] if include.is_quoted else []
        if root:
            folders += [root, root / "include", root / "src"]
        paths = (folder / include.header for folder in folders)
        return next((path.resolve() for path in paths if is_present(path) and path.is_file()), None)


def copy_name(attempt: int) -> str:
    """Return the name of an attempt's own copy, so that the one that compiled stays compiled."""
    return f"opkit_test_{attempt}.cpp"


def is_test_copy(path: str) -> bool:
    return bool(re.fullmatch(r"opkit_test_\d+\.cpp", Path(path).name))
