"""What the text and HTML reports both show, worked out once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from opkit.base.columns import width_of
from opkit.base.messages import Message, first_line, joined, listed, plural, sentences, translate
from opkit.base.results import Result, Status
from opkit.check.results import CheckedOp, Finding, LineOutcome, Timing

ShownStatus = Status | Literal["timeout"]
"""The views tell a timeout from a crash, although both have the status "crash"."""

_WORDS: dict[ShownStatus, Message] = {
    "crash": Message("CRASH"),
    "timeout": Message("TIMEOUT"),
    "fail": Message("FAIL"),
    "pass": Message("ok"),
    "skip": Message("skip"),
}
"""The worst comes first."""
_MOST_WIDE, _NARROW = 4, 9
_MOST_REASONS = 8


def _shown_status(row: Result | Finding) -> ShownStatus:
    return "timeout" if row.timed_out else row.status


@dataclass(frozen=True)
class GridCell:
    """The results of one check, for one target and dtype."""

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

    @property
    def parts(self) -> list[str]:
        """A count for each status. Skips are counted beside passes, and never among them."""
        counted = [(self.counts[status], word) for status, word in _WORDS.items()]
        return [Message("{count} {status}", count=n, status=word) for n, word in counted if n] or [
            "-"
        ]

    def __str__(self) -> str:
        return translate(listed(self.parts))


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
            return Message("NOT CHECKED")
        return Message("PASSED") if self.checked.passed else Message("FAILED")

    @property
    def headline(self) -> str:
        checked = self.checked
        parts = [Message("quick check") if checked.quick else Message("full check")]
        if checked.coverage.cases:
            parts.append(Message("{count} cases", count=checked.coverage.cases))
            parts.append(Message("{count:,} values compared", count=checked.compared))
        parts.append(Message("seed {seed}", seed=checked.seed))
        parts.append(Message("{seconds:.1f} s", seconds=checked.seconds))
        return listed(parts)

    @property
    def caveats(self) -> str:
        """What limits a pass. It stands in the headline, where it cannot be overlooked."""
        return joined("; ", self.checked.caveats) if self.checked.passed else ""

    @property
    def _judged(self) -> list[Result]:
        return [result for result in self.checked.results if result.dtype]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """A target and a dtype for each column of the grid."""
        found = list(dict.fromkeys((result.target, result.dtype) for result in self._judged))
        targets = [target for target, _ in found]
        return sorted(found, key=lambda column: targets.index(column[0]))

    @property
    def grid(self) -> dict[str, list[GridCell]]:
        counts: dict[str, dict[tuple[str, str], Counter[ShownStatus]]] = {}
        for result in self._judged:
            row = counts.setdefault(result.check, {})
            row.setdefault((result.target, result.dtype), Counter())[_shown_status(result)] += 1
        columns = self.columns
        return {
            check: [GridCell(row.get(column, Counter())) for column in columns]
            for check, row in counts.items()
        }

    @property
    def widths(self) -> list[int]:
        """The width of each column in characters. If they are many, a cell's counts wrap."""
        texts = zip(self.columns, *self.grid.values(), strict=True)
        widths = [max(map(width_of, [*heading, *map(str, cells)])) for heading, *cells in texts]
        return [min(width, _NARROW) for width in widths] if len(widths) > _MOST_WIDE else widths

    @property
    def checks_by_blame(self) -> list[str]:
        """The grid's rows, with those that open last, so that they do not split the others."""
        blamed = list(dict.fromkeys(finding.check for finding in self.checked.findings))
        return sorted(self.grid, key=lambda check: blamed.index(check) if check in blamed else -1)

    @property
    def own_rows(self) -> list[tuple[Status, str]]:
        """The results that stand outside the grid. A build that passed goes without saying."""
        rows = [
            row
            for row in self.checked.results
            if not row.dtype and (row.check != "build" or row.status == "skip")
        ]
        if self.checked.lines:
            places = {line: place for place, each in enumerate(self._lines) for line in each}
            rows.sort(key=lambda row: places.get(row.case, -1))
        return [(row.status, _own_row(row, self.checked.lines.get(row.case))) for row in rows]

    @property
    def _lines(self) -> list[list[str]]:
        """The config lines that ended in each way, in the order of `LineOutcome`."""
        ends = self.checked.lines
        return [[line for line in ends if ends[line] is outcome] for outcome in LineOutcome]

    @property
    def line_tally(self) -> str:
        """How many config lines ended in each way, or "" if there are none."""
        if not self.checked.lines:
            return ""
        counts = [
            Message("{count} {status}", count=len(own), status=outcome.value)
            for outcome, own in zip(LineOutcome, self._lines, strict=True)
        ]
        return plural(
            "{count} config line: {counts}",
            "{count} config lines: {counts}",
            len(self.checked.lines),
            counts=listed(counts),
        )

    @property
    def differences(self) -> list[str]:
        return [difference_in_brief(each) for each in self.checked.differences]

    @property
    def timings(self) -> list[str]:
        return [_timing(each) for each in self.checked.timings]

    @property
    def skips(self) -> list[str]:
        skipped = Counter((r.check, r.detail) for r in self._judged if r.status == "skip")
        reasons = Counter[str]()
        for (check, detail), count in skipped.items():
            reasons[Message("{check}: {reason:.160}", check=check, reason=first_line(detail))] += (
                count
            )
        return _counted(reasons)

    @property
    def notes(self) -> list[str]:
        notes = _counted(Counter(note for result in self.checked.results for note in result.notes))
        if self.checked.from_wheel:
            notes.append(
                Message("still from the wheel: {names}", names=listed(self.checked.from_wheel))
            )
        if self.checked.stood_in:
            notes.append(
                Message(
                    "stood in for by CPU code, on copies of the GPU's tensors: {names}",
                    names=listed(self.checked.stood_in),
                )
            )
        return notes

    @property
    def covered(self) -> str:
        coverage = self.checked.coverage
        return Message(
            "{rows}. Cases refused: {refused}, dropped: {dropped}",
            rows=listed(row.name for row in coverage.rows if row.cases) or Message("nothing"),
            refused=coverage.refused,
            dropped=coverage.dropped,
        )

    @property
    def not_covered(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for row in self.checked.coverage.rows:
            if row.applies and not row.cases:
                by_reason.setdefault(row.why_not, []).append(row.name)
        return [joined(": ", [listed(names), reason]) for reason, names in by_reason.items()]


def overall_verdict(summaries: Sequence[Summary], unchecked: int) -> str:
    """Return one line for several folders, of which `unchecked` ended in an error."""
    total = len(summaries) + unchecked
    passed = sum(summary.checked.passed for summary in summaries)
    if passed == total:
        return Message("PASSED: {passed} of {total} ops passed", passed=passed, total=total)
    unchecked += sum(summary.is_unchecked for summary in summaries)
    failed = total - passed - unchecked
    return Message(
        "FAILED: {passed} of {total} ops passed, {failed} failed, {unchecked} not checked",
        passed=passed,
        total=total,
        failed=failed,
        unchecked=unchecked,
    )


def title_of(finding: Finding) -> str:
    title = Message(
        "{status} {check} on {targets}",
        status=_WORDS[_shown_status(finding)],
        check=finding.check,
        targets=listed(finding.targets),
    )
    if not finding.dtypes:
        return title
    dtypes = listed(finding.dtypes)
    return sentences(
        title, plural("({dtypes}; once)", "({dtypes}; {count} times)", finding.count, dtypes=dtypes)
    )


def difference_in_brief(finding: Finding) -> str:
    return plural(
        "{check}: {detail:.200} (once, for {input}; {reason})",
        "{check}: {detail:.200} ({count} times, as for {input}; {reason})",
        finding.count,
        check=finding.check,
        detail=finding.detail,
        input=finding.input,
        reason=finding.cause,
    )


def _own_row(row: Result, outcome: LineOutcome | None) -> str:
    remarks = [row.case]
    # A failure's detail is in its finding, unless it only sums up the findings of a config line.
    if not row.is_failure or row.check == "config":
        remarks.append(first_line(row.detail))
    word = outcome.value if outcome is LineOutcome.REFUSED else _WORDS[_shown_status(row)]
    text = joined(": ", [f"{row.target} {row.check}", word])
    if not any(remarks):
        return text
    return sentences(text, Message("({remark})", remark=joined("; ", filter(None, remarks))))


def _timing(timing: Timing) -> str:
    if timing.torch_seconds:
        return Message(
            "{target} {stage} takes {ms:.3g} ms, and torch {torch_ms:.3g} ms ({case})",
            target=timing.target,
            stage=timing.stage,
            ms=timing.seconds * 1000,
            torch_ms=timing.torch_seconds * 1000,
            case=timing.case,
        )
    return Message(
        "{target} {stage} takes {ms:.3g} ms, and torch was not timed: {reason} ({case})",
        target=timing.target,
        stage=timing.stage,
        ms=timing.seconds * 1000,
        reason=timing.why_not,
        case=timing.case,
    )


def _counted(counts: Counter[str]) -> list[str]:
    shown: list[str] = [sentences(text, f"({n})") for text, n in counts.most_common(_MOST_REASONS)]
    if len(counts) > _MOST_REASONS:
        shown.append(Message("and {count} other reasons", count=len(counts) - _MOST_REASONS))
    return shown
