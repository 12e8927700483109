"""The outcome of checking one op or several."""

from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any

from opkit.base.messages import Message, joined, listed, translate
from opkit.base.results import Result, Suite
from opkit.check.results import CheckedOp, Finding, SourceCoverage
from opkit.report import html, text
from opkit.report.base import BaseReport
from opkit.report.listing import listings_of, share_reached
from opkit.report.summary import Summary, overall_verdict, title_of


@dataclass(frozen=True, repr=False)
class Report(BaseReport):
    """The outcome of checking ops. It prints as text, and draws itself in a notebook."""

    _ops: tuple[CheckedOp, ...]
    _unchecked: tuple[str, ...] = ()
    """Why folders could not be checked at all."""
    _unchecked_folders: tuple[str, ...] = ()
    """Those folders, in the same order."""

    _page_title = Message("opkit report")

    @property
    def passed(self) -> bool:
        """No failure, no crash, and for each op at least one value compared."""
        return bool(self._ops) and not self._unchecked and all(op.passed for op in self._ops)

    @property
    def results(self) -> list[Result]:
        """One for each target, check and case."""
        return [result for op in self._ops for result in op.results]

    @property
    def findings(self) -> list[Finding]:
        """The failures, grouped with their like."""
        return [finding for op in self._ops for finding in op.findings]

    @property
    def conclusion(self) -> str:
        """How many of the ops passed, and which did not."""
        names = [op.op for op in self._ops]
        failed = [
            op.op if names.count(op.op) == 1 else op.folder for op in self._ops if not op.passed
        ]
        parts = [
            Message(
                "{passed} of {total} ops passed",
                passed=len(self._ops) - len(failed),
                total=len(self._ops) + len(self._unchecked),
            )
        ]
        if failed:
            parts.append(Message("failed: {ops}", ops=listed(failed)))
        if self._unchecked:
            parts.append(Message("{count} could not be checked", count=len(self._unchecked)))
        return translate(joined("; ", parts))

    def _suites(self) -> list[Suite]:
        return [Suite(op.op, op.results) for op in self._ops]

    def _request_errors(self) -> tuple[str, ...]:
        return self._unchecked + tuple(error for op in self._ops for error in op.errors)

    def _failure_message(self) -> str:
        failed = listed(op.op for op in self._ops if not op.passed)
        findings = [line for finding in self.findings for line in text.describe_finding(finding)]
        heading = Message("{ops} did not pass.", ops=failed)
        return joined("\n", [heading, *findings, *self._request_errors()])

    def _json_fields(self) -> dict[str, object]:
        return {
            "results": [vars(result) for result in self.results],
            "findings": [fields_of(finding) for finding in self.findings],
            "differences": [fields_of(each) for op in self._ops for each in op.differences],
            "assumptions": [
                {"op": op.op, "text": text} for op in self._ops for text in op.assumptions
            ],
            "coverage": [
                {"op": op.op, **asdict(op.coverage), "caveats": op.caveats} for op in self._ops
            ],
            "config_lines": [
                {"op": op.op, "line": line, "outcome": outcome.name.lower()}
                for op in self._ops
                for line, outcome in op.lines.items()
            ],
            "source_coverage": [
                {"op": op.op, **_without_texts(op.source_coverage)}
                for op in self._ops
                if op.source_coverage
            ],
            "stood_in": [{"op": op.op, "name": name} for op in self._ops for name in op.stood_in],
            "timings": [{"op": op.op, **vars(each)} for op in self._ops for each in op.timings],
            "errors": self._request_errors(),
        }

    def _text(self) -> str:
        return joined("\n\n", [*map(text.render, self._ops), *self._request_errors()])

    def _html(self) -> str:
        summaries = [Summary(checked) for checked in self._ops]
        unchecked = list(zip_longest(self._unchecked_folders, self._unchecked, fillvalue=""))
        is_one_op = len(summaries) == 1 and not unchecked
        return html.render_template(
            "report",
            summaries=summaries,
            unchecked=unchecked,
            overall="" if is_one_op else overall_verdict(summaries, len(unchecked)),
            passed=self.passed,
            title_of=title_of,
            share_reached=share_reached,
            listings_of=listings_of,
        )


def fields_of(finding: Finding) -> dict[str, Any]:
    """Return a finding for JSON."""
    return {key: value for key, value in vars(finding).items() if key != "picture"}


def _without_texts(coverage: SourceCoverage) -> dict[str, object]:
    return {key: value for key, value in asdict(coverage).items() if key != "texts"}
