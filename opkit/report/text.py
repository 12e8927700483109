"""The report for a terminal."""

import textwrap
from collections.abc import Iterator

from opkit.base.messages import Message, translate
from opkit.check.results import CheckedOp, Finding
from opkit.report.characters import encodable
from opkit.report.summary import Summary, title_of

_WIDTH = 100


def render(checked: CheckedOp) -> str:
    summary = Summary(checked)
    title = Message(
        "{op}: {verdict} ({headline})",
        op=checked.op,
        verdict=summary.verdict,
        headline=summary.headline,
    )
    lines = [translate(title)]
    if checked.build:
        lines.append(f"  {translate(checked.build)}")
    if summary.columns:
        lines += ["", *_grid(summary), ""]
    lines += [_filled("", row) for _, row in summary.own_rows]
    if summary.columns:
        for heading, items in (
            (Message("timed: "), summary.timings),
            (Message("covered: "), [summary.covered]),
            (Message("not covered: "), summary.not_covered),
            (Message("skipped: "), summary.skips),
            (Message("noted: "), summary.notes),
        ):
            lines += [_filled(heading, item) for item in items]
    for finding in checked.findings:
        lines += ["", *describe_finding(finding)]
    return encodable("\n".join(lines))


def describe_finding(finding: Finding) -> Iterator[str]:
    """Yield its paragraphs, in the reader's language."""
    yield translate(title_of(finding))
    if finding.cause:
        yield _filled(Message("likely cause: "), finding.cause)
    yield textwrap.indent(translate(finding.detail), "  ")
    for heading, body in (
        (Message("input:"), finding.input),
        (Message("source:"), finding.source),
        (Message("to reproduce:"), finding.reproduce),
    ):
        if body:
            yield f"  {translate(heading)}\n{textwrap.indent(translate(body), '    ')}"


def _grid(summary: Summary) -> list[str]:
    rows = [["", *heading] for heading in zip(*summary.columns, strict=True)]
    rows += [[check, *map(str, cells)] for check, cells in summary.grid.items()]
    return aligned(rows)


def aligned(rows: list[list[str]]) -> list[str]:
    rows = [[translate(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _filled(heading: str, text: str) -> str:
    start = f"  {translate(heading)}"
    return textwrap.fill(translate(text), _WIDTH, initial_indent=start, subsequent_indent="      ")
