"""Finding test files, and the tests in one."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from opkit.authoring.backups import BACKUPS
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import is_present, read_text
from opkit.base.messages import Message, joined
from opkit.report.links import LINKS
from opkit.source.brackets import end_of_block
from opkit.source.cpp import code_of
from opkit.source.spans import Span

SUFFIXES = (".cpp", ".cc", ".cxx")
NEWER_PADDLE = "WITH_NEWER_PADDLE"
"""A test under `#ifdef` of this is hidden from CMake, which does not define it. The kit does."""

_ANY_SUFFIX = joined(Message(" or "), SUFFIXES)
_AWAITING = re.compile(rf"#\s*ifdef\s+{NEWER_PADDLE}\b.*?#\s*endif", re.DOTALL)
_BACKUP = re.compile(r".+\.[0-9a-f]{8}\.\w+")
_TEST = re.compile(r"\b(?:TYPED_)?TEST(?:_[FP])?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)\s*\{")


@dataclass(frozen=True)
class CppTest:
    """One TEST or TEST_F, as written."""

    name: str
    """The test's name as googletest has it: Suite.Name."""
    span: Span
    label: str
    """The first word that the test writes, as far as the source shows."""
    awaits_paddle: bool
    """Whether the file expects that Paddle may not compile it yet."""


@dataclass(frozen=True)
class CppTestFile:
    path: Path
    """The path as the user gave it. A notebook cell has one too, where there need be no file."""
    text: str
    cell: str = ""
    """The notebook cell that holds the text, under its magic."""

    @classmethod
    def read(cls, path: Path) -> "CppTestFile":
        """Read a file. Its comments need not be UTF-8, as a compiler does not ask that either."""
        return cls(path, read_text(path, errors="surrogateescape"))

    @property
    def title(self) -> str:
        """The path as text that is safe to print, whatever bytes it has."""
        return os.fsencode(self.path).decode(errors="replace")

    def place(self, line: int) -> str:
        """Return the user's name for a line. In a cell, the magic takes up one more before it."""
        file = Path(self.title).name
        if not self.cell:
            return f"{file}:{line}"
        return Message(
            "{file}:{line} ({cell}, line {cell_line})",
            file=file,
            line=line,
            cell=self.cell,
            cell_line=line + 1,
        )

    @cached_property
    def code(self) -> str:
        """The text with its comments and the insides of its strings blank, at the same offsets."""
        return code_of(self.text)

    @cached_property
    def checkout(self) -> Path | None:
        return checkout_of(self.path)

    @cached_property
    def blocks(self) -> list[CppTest]:
        blocks, awaiting = [], [match.span() for match in _AWAITING.finditer(self.code)]
        for match in _TEST.finditer(self.code):
            if end := end_of_block(self.code, match.end() - 1):
                # Each branch of an #if may open a brace that is closed once, after the #endif.
                following = _TEST.search(self.code, match.end(), end)
                span = match.start(), following.start() if following else end
                awaits = any(start < span[0] < stop for start, stop in awaiting)
                label = self._label(span) or match[2]
                blocks.append(CppTest(f"{match[1]}.{match[2]}", span, label, awaits))
        return blocks

    def _label(self, span: Span) -> str | None:
        """Return the first word of the first string that is written to `file` in this span."""
        written = re.compile(r'\bfile\s*<<\s*(?=")').search(self.code, *span)
        if written is None:
            return None
        word = re.compile(r'"(\w+) ').match(self.text, written.end())
        return word[1] if word else None


def call_pattern(function: str) -> re.Pattern[str]:
    """Return a pattern for a call of an ATen function, of its method, or of their variants."""
    return re.compile(rf"(?:\b(?:at|torch)::|\.|->){function}(?:_|_out)?\s*[(<]")


def checkout_of(path: Path) -> Path | None:
    """Return the PaddleCppAPITest checkout that is or holds this path, if there is one."""
    path = Path(os.path.realpath(path))
    marks = (folder / "src/file_manager.h" for folder in (path, *path.parents))
    return next((mark.parent.parent for mark in marks if os.access(mark, os.R_OK)), None)


def backup_root(file: Path) -> Path:
    """Return where to keep a replaced file. In a checkout, CMake would build a copy under test/."""
    return checkout_of(file) or file.resolve().parent


def _raise(error: Exception) -> NoReturn:
    raise error


def find_sources(
    paths: Iterable[str | os.PathLike[str]], on_error: Callable[[OpkitError], None] = _raise
) -> list[CppTestFile]:
    """Return each file once. From a folder, take the C++ files at any depth that have a test.

    `on_error` is told of each file or folder that cannot be used. It may raise, or return.
    """
    found: dict[Path, CppTestFile] = {}
    for path in map(Path, paths):
        with _reporting(on_error):
            for source in _sources_at(path.expanduser(), on_error):
                found.setdefault(source.path.resolve(), source)
    return list(found.values())


@contextmanager
def _reporting(on_error: Callable[[OpkitError], None]) -> Iterator[None]:
    try:
        with explaining_os_errors():
            yield
    except OpkitError as error:
        on_error(error)


def _sources_at(path: Path, on_error: Callable[[OpkitError], None]) -> list[CppTestFile]:
    if not is_present(path) or not (path.is_file() or path.is_dir()):
        raise OpkitError(
            Message(
                "There is no file or folder {path}. Name a C++ test, or write one with `opkit "
                "compat-new FUNCTION`.",
                path=path,
            )
        )
    if path.is_file():
        require_suffix(path)
        return [CppTestFile.read(path)]
    errors: list[OpkitError] = []
    sources = [each for each in _sources_under(path, errors.append) if _TEST.search(each.code)]
    for error in errors:
        on_error(error)
    if not sources and not errors:
        raise OpkitError(
            Message(
                "{path} has no {suffixes} file with a TEST or TEST_F in it. "
                "Write one with `opkit compat-new FUNCTION`.",
                path=path,
                suffixes=_ANY_SUFFIX,
            )
        )
    return sources


def require_suffix(path: Path) -> None:
    if path.suffix not in SUFFIXES:
        raise OpkitError(
            Message(
                "{path} is not a C++ test. Name a {suffixes} file.", path=path, suffixes=_ANY_SUFFIX
            )
        )


def _sources_under(top: Path, on_error: Callable[[OpkitError], None]) -> Iterator[CppTestFile]:
    def cannot_list(error: OSError) -> None:
        with _reporting(on_error):
            raise error

    for folder, folders, names in os.walk(top, onerror=cannot_list):
        # A CMake build folder holds googletest's own tests.
        if "CMakeCache.txt" in names and Path(folder) != top:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != LINKS)
        if Path(folder).name == BACKUPS:
            names = [name for name in names if not _BACKUP.fullmatch(name)]
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            with _reporting(on_error):
                if file.suffix in SUFFIXES and is_present(file) and file.is_file():
                    yield CppTestFile.read(file)
