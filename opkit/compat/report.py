"""The outcome of a comparison as text, HTML, JSON and JUnit."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.base.messages import Message, joined
from opkit.base.results import Result, Status, Suite
from opkit.compat.lines import shortened
from opkit.compat.results import ComparedCase, ComparedFile, tally
from opkit.report.base import BaseReport
from opkit.report.html import render_template

_VERDICTS: dict[Status, str] = {"pass": "PASSED", "fail": "FAILED", "skip": "SKIPPED"}
_MOST_LABELS = 40


@dataclass(frozen=True, repr=False)
class CompatReport(BaseReport):
    """Prints as text, and draws itself in a notebook."""

    _files: tuple[ComparedFile, ...]
    _errors: tuple[str, ...]
    """Why files could not be compared at all."""
    _notes: tuple[str, ...]
    _seconds: float

    _page_title = Message("opkit compat")

    @property
    def passed(self) -> bool:
        """Nothing differs, crashes or fails to compile, and at least one value was compared."""
        is_faultless = not self._errors and all(file.status != "fail" for file in self._files)
        return is_faultless and any(file.compared for file in self._files)

    @property
    def results(self) -> list[Result]:
        """One for each line that a test wrote, with its label as the `case`."""
        return [result for file in self._files for result in file.results]

    @property
    def conclusion(self) -> str:
        return "\n".join([self._headline(), *map(filled, self._remarks())])

    def _suites(self) -> list[Suite]:
        return [Suite(file.name, file.results) for file in self._files]

    def _request_errors(self) -> tuple[str, ...]:
        return self._errors

    def _why_not_passed(self) -> str:
        return self._headline()

    def _failure_message(self) -> str:
        failed = [describe(file) for file in self._files if file.status == "fail"]
        return joined("\n", [*failed, *self._errors, self.conclusion])

    def _json_fields(self) -> dict[str, object]:
        results = [
            vars(result)
            | {"file": file.path, "kind": row.kind, "missing": row.missing}
            | {"paddle": row.paddle, "torch": row.torch}
            | {"place": row.site.place, "call": row.site.call, "inputs": row.site.inputs}
            for file in self._files
            for row, result in zip(file.rows, file.results, strict=True)
        ]
        return {"results": results, "notes": self._remarks(), "errors": self._errors}

    def _text(self) -> str:
        return joined("\n\n", [*map(describe, self._files), *self._errors, self.conclusion])

    def _html(self) -> str:
        return render_template(
            "compat",
            passed=self.passed,
            headline=self._headline(),
            remarks=self._remarks(),
            errors=self._errors,
            files=self._files,
            title_of=_title,
            shortened=shortened,
        )

    def _headline(self) -> str:
        rows = [row for file in self._files for row in file.rows]
        parts = [tally(rows)] * bool(rows)
        if len(self._files) > 1:
            counts = Counter(file.status for file in self._files)
            words = ", ".join(f"{counts[s]} {w.lower()}" for s, w in _VERDICTS.items() if counts[s])
            parts.insert(0, f"{len(self._files)} files: {words}")
        if not any(row.compared or row.is_failure for row in rows):
            parts.append("no value was compared")
        parts.append(f"{self._seconds:.1f} s")
        return f"{'PASSED' if self.passed else 'FAILED'} ({'; '.join(parts)})"

    def _remarks(self) -> list[str]:
        remarks = list(self._notes)
        if count := sum(file.needs_newer_paddle for file in self._files):
            remarks.append(
                f"{count} {'file needs' if count == 1 else 'files need'} a newer Paddle, in whole "
                "or in part. OPKIT_PADDLE_DIR chooses another installation."
            )
        return remarks


def _title(file: ComparedFile) -> str:
    newer = "; needs a newer Paddle" * file.needs_newer_paddle
    return f"{file.path}: {_VERDICTS[file.status]} ({tally(file.rows)}{newer})"


def describe(file: ComparedFile) -> str:
    """Cases that are alike are told together, by the first of them. Failures come last."""
    lines = [_title(file)]
    for first, *others in sorted(file.groups, key=lambda rows: rows[0].is_failure):
        cases = [shortened(row.case) for row in (first, *others[: _MOST_LABELS - 1])]
        cases += [f"and {len(others) + 1 - len(cases)} more"] * (len(others) >= _MOST_LABELS)
        kind = first.shown_kind.upper() if first.is_failure else first.kind
        if first.kind == "same":
            lines.append(filled(f"{kind}{f', {first.detail}' * bool(first.detail)}", cases))
            continue
        lines += [filled(kind, cases), textwrap.indent(first.detail, " " * 6)]
        if first.is_failure:
            lines += _site_lines(first)
        if first.is_failure and first.kind != "does not compile" and (first.paddle or first.torch):
            label = shortened(first.case)
            lines += [
                f"      {side:<6} | {label} {text}"
                for side, text in (("paddle", first.paddle), ("torch", first.torch))
            ]
        if first.is_failure:
            lines += [line for row in others[: _MOST_LABELS - 1] for line in _site_lines(row)]
    return "\n".join(line.rstrip() for line in lines)


def _site_lines(row: ComparedCase) -> list[str]:
    """Return a case's place, and under it the source that makes its inputs and its call."""
    if not row.site.place:
        return []
    source = [f"        {line}" for line in (*row.site.inputs, *row.site.call.splitlines())]
    return [f"      {shortened(row.case)}, at {row.site.place}", *source]


def filled(heading: str, items: Sequence[str] = ()) -> str:
    text = ": ".join(filter(None, [heading, ", ".join(filter(None, items))]))
    return textwrap.fill(
        text, 100, initial_indent="  ", subsequent_indent=" " * 6, break_on_hyphens=False
    )
