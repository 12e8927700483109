"""What earlier runs wrote into a checkout, so that a later run can show the whole pull request.

Git cannot tell: the checkout may hold other work, the author may have committed, and the practice
checkout has no repository. So the history keeps two texts of each file, the original and the one
that was last written. A later run undoes their difference in the file as it is now, as `git
revert` would. The result is the file without this pull request, and with everyone else's changes.
"""

import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from opkit.upstream.notes import Note
from opkit.upstream.tree import OWN_FOLDER, Tree, lines_of


@dataclass(frozen=True)
class _Texts:
    """One file before and after the pull request. None stands for a file that does not exist."""

    original: str | None
    written: str | None


@dataclass(frozen=True)
class History:
    """It is saved as JSON, in English, under these field names and those of `Note`."""

    files: dict[str, _Texts] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    summary: str = ""

    @classmethod
    def read(cls, tree: Tree, name: str) -> "History":
        """Return the saved history. A missing or damaged one is empty: only the view needs it."""
        try:
            history = TypeAdapter(cls).validate_python(
                json.loads(tree.before(f"{OWN_FOLDER}/{name}") or "")
            )
        except ValueError:
            return cls()
        notes = [replace(n, files=tuple(tree.root / f for f in n.files)) for n in history.notes]
        return replace(history, notes=tuple(notes))

    @classmethod
    def of(cls, tree: Tree, notes: Sequence[Note], summary: str = "") -> "History":
        """Return the history that the checkout has once the tree is written."""
        files = {path: _Texts(tree.original(path), tree.after(path)) for path in tree.whole}
        return cls(files, tuple(replace(note, dry_run_text="") for note in notes), summary)

    def write(self, tree: Tree, name: str) -> None:
        def relative(file: Path) -> Path:
            # The checkout may be moved before the next run.
            return file.relative_to(tree.root) if file.is_relative_to(tree.root) else file

        notes = [replace(note, files=tuple(map(relative, note.files))) for note in self.notes]
        data = TypeAdapter(History).dump_python(replace(self, notes=tuple(notes)))
        # Unlike pydantic, json can write the bytes of a source file that is not UTF-8.
        tree.keep(name, json.dumps(data, default=str))

    def resume(self, tree: Tree) -> None:
        """Tell the tree what each file would be without the pull request."""
        for path, texts in self.files.items():
            tree.set_original(path, reverted(texts.original, texts.written, tree.before(path)))

    def lasting_notes(self, tree: Tree) -> list[Note]:
        """Return the lasting notes that still apply, for a tree that has been resumed."""
        if not tree.is_continued:
            return []
        added = "".join(line for line in lines_of(tree.whole_diff()) if line.startswith("+"))
        return [
            note
            for note in self.notes
            if note.is_lasting and note.marker in added and all(f.exists() for f in note.files)
        ]


@dataclass(frozen=True, order=True)
class _Edit:
    """An edit puts `lines` in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_Edit") -> bool:
        is_same_place = (self.start, self.end) == (other.start, other.end)
        return is_same_place or (self.start < other.end and other.start < self.end)


def reverted(original: str | None, written: str | None, present: str | None) -> str | None:
    """Return `present` without the change that made `written` out of `original`.

    A later edit inside the changed lines, such as a docstring that the author has finished, is
    part of the pull request and is undone with them. Any other later edit stays.
    """
    if original is None or written is None or present in (written, original):
        return original
    if present is None:
        return None
    lines = lines_of(written)
    undoing = list(_edits(lines, lines_of(original)))
    staying = []
    for edit in _edits(lines, lines_of(present)):
        for placed in _placements(edit, lines):
            if not any(placed.overlaps(each) for each in undoing):
                staying.append(placed)
                break
    for edit in sorted([*undoing, *staying], reverse=True):
        lines[edit.start : edit.end] = edit.lines
    return "".join(lines)


def _edits(old: list[str], new: list[str]) -> Iterator[_Edit]:
    for kind, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield _Edit(start, end, new[first:last])


def _placements(edit: _Edit, lines: list[str]) -> Iterator[_Edit]:
    """Yield the edit, and then the same insertion at each other place that gives the same text.

    A function that is added after another also ends in "}", so a diff may place it before the
    other's "}", where it would seem to be an edit inside that function.
    """
    yield edit
    if edit.start != edit.end:
        return
    at, added = edit.start, edit.lines
    while at < len(lines) and lines[at] == added[0]:
        at, added = at + 1, [*added[1:], added[0]]
        yield _Edit(at, at, added)
    at, added = edit.start, edit.lines
    while at > 0 and lines[at - 1] == added[-1]:
        at, added = at - 1, [added[-1], *added[:-1]]
        yield _Edit(at, at, added)
