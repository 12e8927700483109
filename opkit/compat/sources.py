"""Finding test files, and the tests in one."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.emit.cpp_source import Span, code_of
from opkit.errors import OpkitError

SUFFIXES = (".cpp", ".cc", ".cxx")
NEWER_PADDLE = "WITH_NEWER_PADDLE"
"""A test under `#ifdef` of this is hidden from CMake, which does not define it. The kit does."""

_AWAITING = re.compile(rf"#\s*ifdef\s+{NEWER_PADDLE}\b.*?#\s*endif", re.DOTALL)
_TEST = re.compile(r"\b(?:TYPED_)?TEST(?:_[FP])?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)\s*\{")


@dataclass(frozen=True)
class Block:
    """One TEST or TEST_F, as written."""

    name: str
    """Suite.Name, as googletest has it."""
    span: Span
    label: str
    """The first word that it writes, as far as the source shows."""
    awaits_paddle: bool
    """Whether the file expects that Paddle may not compile it yet."""


@dataclass(frozen=True)
class Source:
    path: Path
    """As the user gave it. A notebook cell has one too, at which there need be no file."""
    text: str
    cell: str = ""
    """The notebook cell that holds the text, under its magic."""

    @classmethod
    def read(cls, path: Path) -> "Source":
        """A compiler takes comments in any encoding, and so does this."""
        try:
            return cls(path, path.read_text(encoding="utf-8-sig", errors="surrogateescape"))
        except OSError as error:
            raise OpkitError(f"{path} cannot be read: {error.strerror}. Check the path.") from None

    @property
    def title(self) -> str:
        """Safe to print, whatever bytes the path has."""
        return os.fsencode(self.path).decode(errors="replace")

    def place(self, line: int) -> str:
        in_cell = f" ({self.cell}, line {line + 1})" if self.cell else ""
        return f"{Path(self.title).name}:{line}{in_cell}"

    @cached_property
    def code(self) -> str:
        """Without comments or the insides of strings, at the same offsets."""
        return code_of(self.text)

    @cached_property
    def checkout(self) -> Path | None:
        return checkout_of(self.path)

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, awaiting = [], [match.span() for match in _AWAITING.finditer(self.code)]
        for match in _TEST.finditer(self.code):
            if end := closing_brace(self.code, match.end() - 1):
                # Each branch of an #if may open a brace that is closed once, after the #endif.
                following = _TEST.search(self.code, match.end(), end)
                span = match.start(), following.start() if following else end
                awaits = any(start < span[0] < stop for start, stop in awaiting)
                label = self._label(span) or match[2]
                blocks.append(Block(f"{match[1]}.{match[2]}", span, label, awaits))
        return blocks

    def _label(self, span: Span) -> str | None:
        written = re.compile(r'\bfile\s*<<\s*(?=")').search(self.code, *span)
        word = written and re.compile(r'"(\w+) ').match(self.text, written.end())
        return word[1] if word else None


def call_pattern(function: str) -> re.Pattern[str]:
    """For an ATen function, its method and their variants."""
    return re.compile(rf"(?:\b(?:at|torch)::|\.|->){function}(?:_|_out)?\s*[(<]")


def closing_brace(code: str, opening: int) -> int | None:
    """The offset just past the brace that closes this one."""
    depth = 0
    for brace in re.compile("[{}]").finditer(code, opening):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None


def checkout_of(path: Path) -> Path | None:
    """The PaddleCppAPITest checkout that is or holds this path."""
    path = Path(os.path.realpath(path))
    marks = (folder / "src/file_manager.h" for folder in (path, *path.parents))
    return next((mark.parent.parent for mark in marks if os.access(mark, os.R_OK)), None)


def backup_root(file: Path) -> Path:
    """Where a replaced file's copy is kept. In a checkout, CMake would build one under test/."""
    return checkout_of(file) or file.resolve().parent


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """Each file once. From a folder, the C++ files at any depth that have a test."""
    found: dict[Path, Source] = {}
    for path in map(Path, paths):
        try:
            for source in _sources_at(path.expanduser()):
                found.setdefault(source.path.resolve(), source)
        except OSError as error:
            raise OpkitError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    return list(found.values())


def _sources_at(path: Path) -> list[Source]:
    if path.is_dir():
        sources = [each for each in map(Source.read, _walk(path)) if _TEST.search(each.code)]
        if not sources:
            raise OpkitError(
                f"{path} has no {' or '.join(SUFFIXES)} file with a TEST or TEST_F in it. "
                "Write one with `opkit compat-new FUNCTION`."
            )
        return sources
    if not path.is_file():
        raise OpkitError(
            f"There is no file or folder {path}. Name a C++ test, or write one with "
            "`opkit compat-new FUNCTION`."
        )
    require_suffix(path)
    return [Source.read(path)]


def require_suffix(path: Path) -> None:
    if path.suffix not in SUFFIXES:
        raise OpkitError(f"{path} is not a C++ test. Name a {' or '.join(SUFFIXES)} file.")


def _walk(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        # A CMake build folder holds googletest's own tests.
        if "CMakeCache.txt" in names and Path(folder) != top:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix in SUFFIXES and file.is_file())
