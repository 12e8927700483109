"""The report for a terminal."""

import textwrap
from collections.abc import Iterator

from opkit.base.columns import paragraph, table_lines
from opkit.base.messages import Message, translate
from opkit.check.results import CheckedOp, Finding, SourceCoverage
from opkit.report.characters import encodable
from opkit.report.listing import position_of, share_reached
from opkit.report.summary import Summary, title_of

_MOST_REMARKS = 8


def render(checked: CheckedOp) -> str:
    summary = Summary(checked)
    title = Message(
        "{op}: {verdict} ({headline})",
        op=checked.op,
        verdict=summary.verdict,
        headline=summary.headline,
    )
    if summary.caveats:
        title = Message("{title}; {caveats}", title=title, caveats=summary.caveats)
    lines = [translate(title)]
    if checked.build:
        lines.append(f"  {translate(checked.build)}")
    lines += [_filled(Message("assumed: "), each) for each in checked.assumptions]
    if summary.columns:
        lines += ["", *_grid(summary), ""]
    if summary.line_tally:
        lines.append(_filled("", summary.line_tally))
    lines += [_filled("", row) for _, row in summary.own_rows]
    if summary.columns:
        for heading, items in (
            (Message("timed: "), summary.timings),
            (Message("covered: "), [summary.covered]),
            (Message("not covered: "), summary.not_covered),
            (Message("skipped: "), summary.skips),
            (Message("differs: "), summary.differences),
            (Message("noted: "), summary.notes),
        ):
            lines += [_filled(heading, item) for item in items]
    if checked.source_coverage:
        lines += _source_coverage(checked.source_coverage)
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


def _source_coverage(coverage: SourceCoverage) -> Iterator[str]:
    yield _filled(Message("reached: "), share_reached(coverage))
    for heading, remarks in (
        (Message("edited, and never run:"), coverage.unreached_edits),
        (Message("never run:"), sorted([*coverage.unreached, *coverage.untaken], key=position_of)),
        (Message("upstream's build makes these warnings errors:"), coverage.warnings),
    ):
        if remarks:
            yield f"  {translate(heading)}"
        for each in remarks[:_MOST_REMARKS]:
            yield f"    {translate(each.place)}: {translate(each.text)}\n        {each.code}"
        if more := len(remarks[_MOST_REMARKS:]):
            rest = Message("and {count} more, which the HTML report shows", count=more)
            yield f"    {translate(rest)}"


def _grid(summary: Summary) -> list[str]:
    rows = [["", *heading] for heading in zip(*summary.columns, strict=True)]
    rows += [[check, *map(str, cells)] for check, cells in summary.grid.items()]
    return aligned(rows)


def aligned(rows: list[list[str]]) -> list[str]:
    rows = [[translate(cell) for cell in row] for row in rows]
    return [f"  {line}".rstrip() for line in table_lines(rows, gap=3)]


def _filled(heading: str, text: str) -> str:
    return paragraph(translate(text), f"  {translate(heading)}", " " * 6)
