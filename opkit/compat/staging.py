"""Copies of a test and its own headers, which the compiler reads in place of the user's.

A copy is written only when its content changes, and keeps every line where it was.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from opkit.base.files import digest, is_present
from opkit.compat.sources import CppTestFile
from opkit.source.spans import Span, splice

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"][^\n>"]*[>"])', re.MULTILINE)


@dataclass
class Staged:
    source: CppTestFile
    headers: dict[str, CppTestFile] = field(default_factory=dict)
    """By the name of the copy."""

    def files(self, name: str, left_out: list[Span]) -> dict[str, str]:
        """The test under `name`, blank where it is left out, and its headers."""
        text = self.source.text
        blanks = [(span, re.sub(r"[^\n]", " ", text[slice(*span)])) for span in left_out]
        files = {name: self._redirected(CppTestFile(self.source.path, splice(text, blanks)))}
        while pending := self.headers.keys() - files.keys():
            files |= {each: self._redirected(self.headers[each]) for each in pending}
        return files

    def place(self, path: str, line: int) -> str | None:
        """The user's name for a line of a copy."""
        name = Path(path).name
        source = self.source if is_test_copy(path) else self.headers.get(name)
        return source.place(line) if source else None

    def _redirected(self, source: CppTestFile) -> str:
        edits = []
        for match in _INCLUDE.finditer(source.code):
            written = source.text[slice(*match.span(1))]
            if Path(written[1:-1]).name == "file_manager.h":
                edits.append((match.span(1), '"opkit/file_manager.h"'))
            elif header := self._own_header(source, written):
                name = f"opkit_header_{digest(str(header))}.h"
                if name not in self.headers:
                    self.headers[name] = CppTestFile.read(header)
                edits.append((match.span(1), f'"{name}"'))
        return splice(source.text, edits)

    def _own_header(self, includer: CppTestFile, written: str) -> Path | None:
        root = self.source.checkout
        folders = [includer.path.parent] if written.startswith('"') else []
        folders += [root, root / "include", root / "src"] if root else []
        paths = (folder / written[1:-1] for folder in folders)
        return next((path.resolve() for path in paths if is_present(path) and path.is_file()), None)


def copy_name(attempt: int) -> str:
    """Each attempt has a copy of its own, so that the one that compiled stays compiled."""
    return f"opkit_test_{attempt}.cpp"


def is_test_copy(path: str) -> bool:
    return bool(re.fullmatch(r"opkit_test_\d+\.cpp", Path(path).name))
