"""What the text and HTML reports both show, worked out once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from opkit.check.result import CheckedOp, Finding, Result, Status

ShownStatus = Status | Literal["timeout"]
"""The views tell a timeout from a crash, although both have the status "crash"."""

_WORDS: dict[ShownStatus, str] = {
    "crash": "CRASH",
    "timeout": "TIMEOUT",
    "fail": "FAIL",
    "pass": "ok",
    "skip": "skip",
}
"""The worst comes first."""
_MOST_WIDE, _NARROW = 4, 9


def _shown_status(row: Result | Finding) -> ShownStatus:
    return "timeout" if row.timed_out else row.status


@dataclass(frozen=True)
class Cell:
    counts: Counter[ShownStatus]

    @property
    def status(self) -> ShownStatus | None:
        return next((status for status in _WORDS if self.counts[status]), None)

    @property
    def is_failure(self) -> bool:
        return self.status in ("crash", "timeout", "fail")

    @property
    def colour(self) -> ShownStatus | None:
        return "fail" if self.is_failure else self.status

    def __str__(self) -> str:
        """Skips are counted beside passes, and never among them."""
        counts = [f"{n} {word}" for status, word in _WORDS.items() if (n := self.counts[status])]
        return ", ".join(counts) or "-"


@dataclass(frozen=True)
class Summary:
    checked: CheckedOp

    @property
    def is_unchecked(self) -> bool:
        """Whether a target that was asked for could not run, and the others found no fault."""
        return bool(self.checked.errors) and not self.checked.findings

    @property
    def verdict(self) -> str:
        if self.is_unchecked:
            return "NOT CHECKED"
        return "PASSED" if self.checked.passed else "FAILED"

    @property
    def headline(self) -> str:
        checked = self.checked
        parts = [f"{'quick' if checked.quick else 'full'} check"]
        if checked.coverage.cases:
            parts += [f"{checked.coverage.cases} cases", f"{checked.compared:,} values compared"]
        return ", ".join([*parts, f"seed {checked.seed}", f"{checked.seconds:.1f} s"])

    @property
    def _judged(self) -> list[Result]:
        return [result for result in self.checked.results if result.dtype]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """A target and a dtype."""
        found = list(dict.fromkeys((result.target, result.dtype) for result in self._judged))
        targets = [target for target, _ in found]
        return sorted(found, key=lambda column: targets.index(column[0]))

    @property
    def grid(self) -> dict[str, list[Cell]]:
        counts: dict[str, dict[tuple[str, str], Counter[ShownStatus]]] = {}
        for result in self._judged:
            row = counts.setdefault(result.check, {})
            row.setdefault((result.target, result.dtype), Counter())[_shown_status(result)] += 1
        columns = self.columns
        return {
            check: [Cell(row.get(column, Counter())) for column in columns]
            for check, row in counts.items()
        }

    @property
    def widths(self) -> list[int]:
        """In characters, of each column of the grid. If they are many, a cell's counts wrap."""
        texts = zip(self.columns, *self.grid.values(), strict=True)
        widths = [max(map(len, [*heading, *map(str, cells)])) for heading, *cells in texts]
        return [min(width, _NARROW) for width in widths] if len(widths) > _MOST_WIDE else widths

    @property
    def checks_by_blame(self) -> list[str]:
        """The grid's rows, with those that open last, so that they do not split the others."""
        blamed = list(dict.fromkeys(finding.check for finding in self.checked.findings))
        return sorted(self.grid, key=lambda check: blamed.index(check) if check in blamed else -1)

    @property
    def own_rows(self) -> list[tuple[Status, str]]:
        """What stands outside the grid. A build that passed goes without saying."""
        return [
            (row.status, f"{row.target} {row.check}: {_WORDS[_shown_status(row)]}{_remark(row)}")
            for row in self.checked.results
            if not row.dtype and (row.check != "build" or row.status == "skip")
        ]

    @property
    def timings(self) -> list[str]:
        return [
            f"{each.target} {each.stage} takes {each.seconds * 1000:.3g} ms, and torch "
            + (f"{each.torch_seconds * 1000:.3g} ms" if each.torch_seconds else "was not timed")
            + (f": {each.why_not}" if each.why_not else "")
            + f" ({each.case})"
            for each in self.checked.timings
        ]

    @property
    def skips(self) -> list[str]:
        reasons = Counter(
            f"{result.check}: {_first_line(result.detail):.160}"
            for result in self._judged
            if result.status == "skip"
        )
        return _counted(reasons)

    @property
    def notes(self) -> list[str]:
        borrowed = ", ".join(self.checked.from_wheel)
        notes = _counted(Counter(note for result in self.checked.results for note in result.notes))
        return notes + [f"still from the wheel: {borrowed}"] * bool(borrowed)

    @property
    def covered(self) -> str:
        coverage = self.checked.coverage
        names = ", ".join(row.name for row in coverage.rows if row.cases) or "nothing"
        return f"{names}. Cases refused: {coverage.refused}, dropped: {coverage.dropped}"

    @property
    def not_covered(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for row in self.checked.coverage.rows:
            if row.applies and not row.cases:
                by_reason.setdefault(row.why_not, []).append(row.name)
        return [f"{', '.join(names)}: {reason}" for reason, names in by_reason.items()]


def overall_verdict(summaries: Sequence[Summary], unchecked: int) -> str:
    """Return one line for several folders, of which `unchecked` ended in an error."""
    total = len(summaries) + unchecked
    passed = sum(summary.checked.passed for summary in summaries)
    if passed == total:
        return f"PASSED: {passed} of {total} ops passed"
    unchecked += sum(summary.is_unchecked for summary in summaries)
    failed = total - passed - unchecked
    return f"FAILED: {passed} of {total} ops passed, {failed} failed, {unchecked} not checked"


def title_of(finding: Finding) -> str:
    title = f"{_WORDS[_shown_status(finding)]} {finding.check} on {', '.join(finding.targets)}"
    if finding.dtypes:
        times = "once" if finding.count == 1 else f"{finding.count} times"
        title += f" ({', '.join(finding.dtypes)}; {times})"
    return title


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _remark(row: Result) -> str:
    """A failure's detail is in its finding."""
    parts = [
        row.case,
        "" if row.is_failure and row.check != "config" else _first_line(row.detail),
    ]
    return f" ({'; '.join(filter(None, parts))})" if any(parts) else ""


def _counted(counts: Counter[str], most: int = 8) -> list[str]:
    lines = [f"{text} ({count})" for text, count in counts.most_common(most)]
    return lines + [f"and {len(counts) - most} other reasons"] * (len(counts) > most)
