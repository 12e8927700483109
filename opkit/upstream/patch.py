"""A change to one checkout or several: as it is proposed, and as it came out."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from opkit.check.result import Result, Verdict
from opkit.errors import CheckFailed
from opkit.report import html
from opkit.upstream.tree import Tree, apply

_AT_ONCE = 2


@dataclass(frozen=True)
class Verification:
    """One row of what is tried before a reviewer sees a change."""

    name: str
    judge: Callable[[], Verdict]


@dataclass(frozen=True)
class Proposal:
    subject: str
    """The op or the API."""
    summary: str
    trees: Sequence[Tree]
    notes: Sequence[str] = ()
    """What is left to a person."""
    verifications: Sequence[Verification] = ()

    @property
    def diff(self) -> str:
        return "".join(tree.diff() for tree in self.trees)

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
        return Patch(self.summary, self.diff, files, tuple(self.notes), results, dry_run)


@dataclass(frozen=True, repr=False)
class Patch:
    """What was changed, or would be. Prints as text, and draws itself in a notebook."""

    summary: str
    diff: str
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    """What is left to you."""
    results: tuple[Result, ...]
    """One for each verification."""
    dry_run: bool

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
        count = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        done = f"{count} would change (dry run)" if self.dry_run else f"{count} written"
        done = done if self.files else "Nothing to change"
        failed = ", ".join(each.check for each in self.results if each.is_failure)
        skipped = sum(each.status == "skip" for each in self.results)
        verified = f"Verification FAILED: {failed}" if failed else "Verification passed"
        verified += f", with {skipped} skipped" * bool(skipped)
        return f"{done}. {verified}." if self.results else f"{done}."

    def _conclusion(self) -> str:
        """All but the diff."""
        notes = [
            textwrap.indent(note, "    ").replace("    ", "  - ", 1).rstrip() for note in self.notes
        ]
        parts = [
            "\n".join([self.summary, *_rows(self.results)]),
            "\n".join(["Left to you:", *notes] if notes else []),
            self._outcome,
        ]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"{self.diff}\n{self._conclusion()}".lstrip()

    def _repr_html_(self) -> str:
        return html.render_patch(self, self._outcome)


def _rows(results: Sequence[Result]) -> Iterator[str]:
    width = max((len(result.check) for result in results), default=0)
    for result in results:
        status = result.status.upper() if result.is_failure else result.status
        row = f"  {status:<5} {result.check:<{width}}"
        below = f"\n{textwrap.indent(result.detail, ' ' * 8)}"
        yield (
            row.rstrip() + below if "\n" in result.detail else f"{row}  {result.detail}"
        ).rstrip()
