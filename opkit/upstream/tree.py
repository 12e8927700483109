"""Changes to a source tree, held in memory until all of them can be made."""

import difflib
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.base.process import run_program
from opkit.base.writing import holding_signals, write_together
from opkit.upstream.unfinished import recording

OWN_FOLDER = ".opkit"
"""In a checkout, what the kit keeps beside the pull request. It hides itself from git."""
_GIT_SECONDS = 120


class Tree:
    """A folder as it is on disk, and as it is planned to be.

    Paths are relative to the root, and text has plain newlines whatever the file has. `None` stands
    for a file that does not exist.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._on_disk: dict[str, bytes | None] = {}
        self._planned: dict[str, str | None] = {}
        self._originals: dict[str, str | None] = {}

    def before(self, path: str) -> str | None:
        """Return the text that was on disk when the file was first read."""
        if path not in self._on_disk:
            self._on_disk[path] = _bytes_of(self.root / path)
        return _text_of(self._on_disk[path])

    def original(self, path: str) -> str | None:
        """Return the text from before the first run that wrote this pull request."""
        return self._originals[path] if path in self._originals else self.before(path)

    def set_original(self, path: str, text: str | None) -> None:
        self._originals[path] = text

    def committed(self, path: str) -> str | None:
        """Return the text that git's HEAD has, or outside git the original."""
        if not (self.root / ".git").exists() or not shutil.which("git"):
            return self.original(path)
        command = ["git", "show", f"HEAD:./{path}"]
        shown = run_program(command, timeout=_GIT_SECONDS, cwd=self.root)
        return None if shown.status else _text_of(shown.stdout)

    def after(self, path: str) -> str | None:
        """Return the text that the file has once the tree is written."""
        return self._planned[path] if path in self._planned else self.before(path)

    def has(self, path: str) -> bool:
        return self.after(path) is not None

    def read(self, path: str) -> str:
        if (text := self.after(path)) is None:
            raise OpkitError(
                Message(
                    "{root} has no {path}, which is to be changed. Restore it, or name the top "
                    "folder of a whole checkout.",
                    root=self.root,
                    path=path,
                )
            )
        return text

    def write(self, path: str, text: str | None) -> None:
        """Plan the file's new text. `None` removes the file."""
        self._planned[path] = text

    def keep(self, name: str, text: str) -> str:
        """Put a file beside the pull request, and return its path."""
        self.write(f"{OWN_FOLDER}/.gitignore", "*\n")
        self.write(path := f"{OWN_FOLDER}/{name}", text)
        return path

    @property
    def changed(self) -> list[str]:
        return sorted(path for path, text in self._planned.items() if text != self.before(path))

    @property
    def proposed(self) -> list[str]:
        """The changed files that belong in the pull request."""
        return [path for path in self.changed if not path.startswith(f"{OWN_FOLDER}/")]

    @property
    def whole(self) -> list[str]:
        """The files of the whole pull request, whichever run wrote them."""
        paths = sorted({*self.proposed, *self._originals})
        return [path for path in paths if self.after(path) != self.original(path)]

    @property
    def is_continued(self) -> bool:
        """Whether an earlier run's part of the pull request is on disk."""
        return any(text != self.before(path) for path, text in self._originals.items())

    def diff(self) -> str:
        """Return what this run changes, in the form that `git apply` takes."""
        return "".join(self.diff_of(path) for path in self.proposed)

    def whole_diff(self) -> str:
        return "".join(self.whole_diff_of(path) for path in self.whole)

    def diff_of(self, path: str) -> str:
        return "".join(self._diff_lines(path, self.before(path)))

    def whole_diff_of(self, path: str) -> str:
        return "".join(self._diff_lines(path, self.original(path)))

    def _diff_lines(self, path: str, start: str | None) -> Iterator[str]:
        texts = start, self.after(path)
        names = [
            "/dev/null" if text is None else f"{side}/{path}"
            for side, text in zip("ab", texts, strict=True)
        ]
        old, new = (lines_of(text or "") for text in texts)
        for line in difflib.unified_diff(old, new, names[0], names[1]):
            shown = line.encode(errors="surrogateescape").decode(errors="replace")
            yield shown if shown.endswith("\n") else f"{shown}\n\\ No newline at end of file\n"

    def _changes(self) -> Iterator[tuple[str, tuple[bytes | None, bytes | None]]]:
        """Yield each changed path, with its content on disk and its new content."""
        for path in self.changed:
            file, text = self.root / path, self.after(path)
            if _bytes_of(file) != self._on_disk[path]:
                raise OpkitError(
                    Message(
                        "{file} has changed meanwhile. Nothing was written: try again.", file=file
                    )
                )
            if text and _has_only_crlf(self._on_disk[path]):
                text = text.replace("\n", "\r\n")
            new = None if text is None else text.encode(errors="surrogateescape")
            yield path, (self._on_disk[path], new)


def lines_of(text: str) -> list[str]:
    """Return the lines with their ends. Unlike `splitlines`, this does not break at a form feed."""
    *whole, last = text.split("\n")
    lines = [f"{line}\n" for line in whole]
    if last:
        lines.append(last)
    return lines


def apply(trees: Sequence[Tree]) -> None:
    """Write all the changes of these trees, or none."""
    by_root: dict[Path, dict[str, tuple[bytes | None, bytes | None]]] = defaultdict(dict)
    for tree in trees:
        if changes := dict(tree._changes()):
            by_root[tree.root.resolve()] |= changes
    with holding_signals(), ExitStack() as records:
        for root, changes in by_root.items():
            root.mkdir(parents=True, exist_ok=True)
            records.enter_context(recording(root, changes))
        write_together(
            {
                (root / path).resolve(): new
                for root, changes in by_root.items()
                for path, (_, new) in changes.items()
            }
        )


def _text_of(data: bytes | None) -> str | None:
    text = None if data is None else data.decode(errors="surrogateescape")
    return text.replace("\r\n", "\n") if text and _has_only_crlf(data) else text


def _has_only_crlf(data: bytes | None) -> bool:
    return data is not None and 0 < data.count(b"\r\n") == data.count(b"\n")


def _bytes_of(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise OpkitError(
            Message("{file} cannot be read: {reason}.", file=file, reason=error.strerror)
        ) from None
