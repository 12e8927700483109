"""A change to one checkout or several: as it is proposed, and as it came out."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from opkit.base.columns import padded, width_of
from opkit.base.messages import Message, joined, lines, listed, plural, sentences, translate
from opkit.base.results import Result, Suite, Verdict
from opkit.report.base import BaseReport
from opkit.report.html import render_template
from opkit.report.links import href_of, linked
from opkit.report.statuses import STATUS_WORDS, status_column
from opkit.upstream.notes import Note, NoteId
from opkit.upstream.tree import Tree, apply, lines_of

_AT_ONCE = 2


@dataclass(frozen=True)
class Verification:
    """One row of what is tried before a reviewer sees a change."""

    name: str
    judge: Callable[[], Verdict]


@dataclass(frozen=True)
class FileDiff:
    path: str
    whole: str
    """The file's part of the pull request. It is empty if this run takes that part out."""
    new: str
    """What this run changes in the file."""


@dataclass(frozen=True)
class WholePullRequest:
    """The diffs and notes of this run together with those of earlier runs."""

    files: tuple[FileDiff, ...] = ()
    notes: tuple[Note, ...] = ()
    new_notes: frozenset[NoteId] = frozenset()
    """The notes that the last run did not show."""
    is_continued: bool = False
    """Whether an earlier run wrote a part of it. Only then is anything marked as new."""

    @property
    def diffs(self) -> str:
        """The diffs as text. A bar before the whole one leaves `git apply` only what is new."""
        new = "".join(each.new for each in self.files)
        if not self.is_continued:
            return new
        whole = "".join(f"| {line}" for each in self.files for line in lines_of(each.whole))
        parts = [Message("The whole pull request:"), whole]
        if new:
            parts += [Message("New in this run:"), new]
        return joined("\n", parts)


@dataclass(frozen=True)
class Proposal:
    """A change that is planned in memory, and is neither verified nor written yet."""

    name: str
    """The name of the op or the API."""
    summary: str
    trees: Sequence[Tree]
    notes: Sequence[Note] = ()
    verifications: Sequence[Verification] = ()
    earlier_notes: Sequence[Note] = ()
    """The notes that the last run showed."""

    def whole(self, *, dry_run: bool) -> WholePullRequest:
        files = [
            FileDiff(path, tree.whole_diff_of(path), tree.diff_of(path))
            for tree in self.trees
            for path in sorted({*tree.whole, *tree.proposed})
        ]
        notes = [note.in_dry_run() if dry_run else note for note in self.notes]
        if not any(tree.is_continued for tree in self.trees):
            return WholePullRequest(tuple(files), tuple(notes))
        seen = {note.id for note in self.earlier_notes}
        # An earlier run that left no history has no notes to compare with, so none is marked.
        new_notes = frozenset(note.id for note in notes) - seen if seen else frozenset()
        return WholePullRequest(tuple(files), tuple(notes), new_notes, is_continued=True)

    def carry_out(self, *, dry_run: bool) -> "Patch":
        """Verify the change and write it. A verification that fails is only reported."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            verdicts = list(pool.map(lambda each: each.judge(), self.verifications))
        results = tuple(
            verdict.as_result(self.name, "upstream", each.name, "")
            for each, verdict in zip(self.verifications, verdicts, strict=True)
        )
        if not dry_run:
            apply(self.trees)
        files = tuple(tree.root / path for tree in self.trees for path in tree.proposed)
        whole = self.whole(dry_run=dry_run)
        diff = "".join(each.new for each in whole.files)
        notes = tuple(note.text for note in whole.notes)
        return Patch(self.summary, diff, files, notes, results, dry_run, whole)


@dataclass(frozen=True, repr=False)
class Patch(BaseReport):
    """What was changed, or would be. It prints as text, and draws itself in a notebook."""

    summary: str
    diff: str
    """What this run changes, as `files` is. The view also has what earlier runs wrote."""
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    """What is left to you."""
    results: tuple[Result, ...]
    """One for each verification."""
    dry_run: bool
    _whole: WholePullRequest

    _page_title = Message("opkit patch")

    @property
    def passed(self) -> bool:
        """No verification failed."""
        return not any(result.is_failure for result in self.results)

    @property
    def conclusion(self) -> str:
        """All of the text but the diff: the verifications, the notes and the outcome."""
        parts = [lines(self.summary, *_rows(self.results))]
        if self._whole.notes:
            parts.append(lines(Message("Left to you:"), *map(self._list_item, self._whole.notes)))
        parts.append(self._outcome())
        return translate(joined("\n\n", filter(None, parts)))

    def _list_item(self, note: Note) -> str:
        text = note.text
        if note.id in self._whole.new_notes:
            text = Message("(new) {note}", note=text)
        return textwrap.indent(translate(text), "    ").replace("    ", "  - ", 1).rstrip()

    def _outcome(self) -> Message:
        return sentences(self._what_changed(), self._how_verified())

    def _what_changed(self) -> Message:
        count = len(self.files)
        if self.dry_run:
            changed = plural(
                "{count} file would change (dry run).",
                "{count} files would change (dry run).",
                count,
            )
        else:
            changed = plural("{count} file written.", "{count} files written.", count)
        if not self._whole.is_continued:
            return changed if count else Message("Nothing to change.")
        total = len([each for each in self._whole.files if each.whole])
        return sentences(
            plural(
                "The pull request has {count} file.", "The pull request has {count} files.", total
            ),
            changed if count else Message("Nothing is new."),
        )

    def _how_verified(self) -> str:
        if not self.results:
            return ""
        failed = listed(each.check for each in self.results if each.is_failure)
        skipped = sum(each.status == "skip" for each in self.results)
        if failed and skipped:
            return Message(
                "Verification FAILED: {checks}, with {count} skipped.", checks=failed, count=skipped
            )
        if failed:
            return Message("Verification FAILED: {checks}.", checks=failed)
        if skipped:
            return Message("Verification passed, with {count} skipped.", count=skipped)
        return Message("Verification passed.")

    def _suites(self) -> list[Suite]:
        return [Suite("patch", self.results)]

    def _failure_message(self) -> str:
        return lines(*_rows([each for each in self.results if each.is_failure]))

    def _json_fields(self) -> dict[str, object]:
        return {
            **super()._json_fields(),
            "summary": self.summary,
            "diff": self.diff,
            "files": [str(file) for file in self.files],
            "notes": self.notes,
            "dry_run": self.dry_run,
        }

    def _text(self) -> str:
        return f"{translate(self._whole.diffs)}\n{self.conclusion}".lstrip()

    def _html(self) -> str:
        files = {file for note in self._whole.notes for file in note.files if file.is_file()}
        return render_template(
            "patch",
            patch=self,
            whole=self._whole,
            outcome=self._outcome(),
            hrefs={file: href_of(linked(file)) for file in files},
            lines_of=lines_of,
            status_words=STATUS_WORDS,
        )


def _rows(results: Sequence[Result]) -> Iterator[str]:
    """Yield a row for each result, in the reader's language. A long detail goes below its row."""
    width = max((width_of(translate(result.check)) for result in results), default=0)
    for result in results:
        row = f"  {status_column(result.status)} {padded(translate(result.check), width)}"
        detail = translate(result.detail)
        if "\n" in detail:
            yield f"{row.rstrip()}\n{textwrap.indent(detail, ' ' * 8)}".rstrip()
        else:
            yield f"{row}  {detail}".rstrip()
