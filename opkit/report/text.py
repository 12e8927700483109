"""The report for a terminal."""

import textwrap
from collections.abc import Iterator

from opkit.check.result import CheckedOp, Finding
from opkit.report.characters import encodable
from opkit.report.summary import Summary, title_of

_WIDTH = 100


def render(checked: CheckedOp) -> str:
    summary = Summary(checked)
    lines = [f"{checked.op}: {summary.verdict} ({summary.headline})"]
    if checked.build:
        lines.append(f"  {checked.build}")
    if summary.columns:
        lines += ["", *_grid(summary), ""]
    lines += [
        textwrap.fill(row, _WIDTH, initial_indent="  ", subsequent_indent="      ")
        for _, row in summary.own_rows
    ]
    if summary.columns:
        lines += _listed("timed", summary.timings)
        lines += _listed("covered", [summary.covered])
        lines += _listed("not covered", summary.not_covered)
        lines += _listed("skipped", summary.skips)
        lines += _listed("noted", summary.notes)
    for finding in checked.findings:
        lines += ["", *describe_finding(finding)]
    return encodable("\n".join(lines))


def describe_finding(finding: Finding) -> Iterator[str]:
    yield title_of(finding)
    if finding.cause:
        yield from _listed("likely cause", [finding.cause])
    yield textwrap.indent(finding.detail, "  ")
    for heading, body in (
        ("input", finding.input),
        ("source", finding.source),
        ("to reproduce", finding.reproduce),
    ):
        if body:
            yield f"  {heading}:\n{textwrap.indent(body, '    ')}"


def _grid(summary: Summary) -> list[str]:
    rows = [["", *heading] for heading in zip(*summary.columns, strict=True)]
    rows += [[check, *map(str, cells)] for check, cells in summary.grid.items()]
    return aligned(rows)


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _listed(heading: str, items: list[str]) -> list[str]:
    return [
        textwrap.fill(item, _WIDTH, initial_indent=f"  {heading}: ", subsequent_indent="      ")
        for item in items
    ]
