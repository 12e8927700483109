"""A change to one checkout or several: as it is proposed, and as it came out."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import CheckFailed
from opkit.base.results import Result, Verdict
from opkit.report.html import render_template
from opkit.report.links import href_of, linked
from opkit.upstream.notes import Note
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
    new_notes: tuple[Note, ...] = ()
    is_continued: bool = False
    """Whether an earlier run wrote a part of it. Only then is anything marked as new."""

    @property
    def diffs(self) -> str:
        """The diffs as text. A bar before the whole one leaves `git apply` only what is new."""
        new = "".join(each.new for each in self.files)
        if not self.is_continued:
            return new
        whole = "".join(f"| {line}" for each in self.files for line in lines_of(each.whole))
        if not new:
            return f"The whole pull request:\n{whole}"
        return f"The whole pull request:\n{whole}\nNew in this run:\n{new}"


@dataclass(frozen=True)
class Proposal:
    subject: str
    """The op or the API."""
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
        seen = {note.text for note in self.earlier_notes}
        new_notes = [note for note in notes if seen and note.text not in seen]
        return WholePullRequest(tuple(files), tuple(notes), tuple(new_notes), is_continued=True)

    def carry_out(self, *, dry_run: bool) -> "Patch":
        """A failed verification is reported, and does not keep the change from being written."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            verdicts = list(pool.map(lambda each: each.judge(), self.verifications))
        results = tuple(
            verdict.as_result(self.subject, "upstream", each.name, "", dtype="")
            for each, verdict in zip(self.verifications, verdicts, strict=True)
        )
        if not dry_run:
            apply(self.trees)
        files = tuple(tree.root / path for tree in self.trees for path in tree.proposed)
        whole = self.whole(dry_run=dry_run)
        diff, notes = "".join(each.new for each in whole.files), tuple(n.text for n in whole.notes)
        return Patch(self.summary, diff, files, notes, results, dry_run, whole)


@dataclass(frozen=True, repr=False)
class Patch:
    """What was changed, or would be. Prints as text, and draws itself in a notebook."""

    summary: str
    diff: str
    """What this run changes, as `files` is. The view also has what earlier runs wrote."""
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    """What is left to you."""
    results: tuple[Result, ...]
    """One for each verification."""
    dry_run: bool
    _whole: WholePullRequest = WholePullRequest()

    @property
    def passed(self) -> bool:
        """No verification failed."""
        return not any(result.is_failure for result in self.results)

    def raise_for_failures(self) -> None:
        """Raise `CheckFailed` unless it passed."""
        if not self.passed:
            raise CheckFailed("\n".join(_rows([each for each in self.results if each.is_failure])))

    @property
    def _outcome(self) -> str:
        count = _count_of_files(len(self.files))
        done = f"{count} would change (dry run)" if self.dry_run else f"{count} written"
        if self._whole.is_continued:
            total = _count_of_files(len([each for each in self._whole.files if each.whole]))
            done = f"The pull request has {total}. {done if self.files else 'Nothing is new'}"
        elif not self.files:
            done = "Nothing to change"
        failed = ", ".join(each.check for each in self.results if each.is_failure)
        skipped = sum(each.status == "skip" for each in self.results)
        verified = f"Verification FAILED: {failed}" if failed else "Verification passed"
        verified += f", with {skipped} skipped" * bool(skipped)
        return f"{done}. {verified}." if self.results else f"{done}."

    def _conclusion(self) -> str:
        """All but the diff."""
        new = {note.text for note in self._whole.new_notes}
        marked = [f"(new) {note}" if note in new else note for note in self.notes]
        notes = [
            textwrap.indent(note, "    ").replace("    ", "  - ", 1).rstrip() for note in marked
        ]
        parts = [
            "\n".join([self.summary, *_rows(self.results)]),
            "\n".join(["Left to you:", *notes] if notes else []),
            self._outcome,
        ]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"{self._whole.diffs}\n{self._conclusion()}".lstrip()

    def _repr_html_(self) -> str:
        files = {file for note in self._whole.notes for file in note.files if file.is_file()}
        hrefs = {file: href_of(linked(file)) for file in files}
        return render_template(
            "patch",
            patch=self,
            whole=self._whole,
            outcome=self._outcome,
            hrefs=hrefs,
            lines_of=lines_of,
        )


def _count_of_files(count: int) -> str:
    return "1 file" if count == 1 else f"{count} files"


def _rows(results: Sequence[Result]) -> Iterator[str]:
    width = max((len(result.check) for result in results), default=0)
    for result in results:
        status = result.status.upper() if result.is_failure else result.status
        row = f"  {status:<5} {result.check:<{width}}"
        below = f"\n{textwrap.indent(result.detail, ' ' * 8)}"
        yield (
            row.rstrip() + below if "\n" in result.detail else f"{row}  {result.detail}"
        ).rstrip()
