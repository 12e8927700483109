"""What the commands share. Exit status 1 blames the op, and 2 the request or the machine."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from opkit.base.messages import Message, translate
from opkit.base.writing import write_if_changed

if TYPE_CHECKING:
    from opkit.report.base import BaseReport
    from opkit.upstream.patch import Proposal

OP_AT_FAULT, REQUEST_AT_FAULT, INTERRUPTED = 1, 2, 130

PATH = click.Path(path_type=Path)
UNCHECKED_PATH = click.Path(path_type=Path, readable=False)
"""For one path of several. By default click refuses them all if one cannot be read."""
FILE = click.Path(path_type=Path, dir_okay=False)

dry_run_option = click.option("--dry-run", is_flag=True, help="Show it, and change nothing.")


def is_api_name(path: Path) -> bool:
    """Return whether an argument of `check` names one of Paddle's APIs, and not a folder."""
    return bool(re.fullmatch(r"paddle(\.\w+)+", str(path))) and not path.is_dir()


def show_error(reason: str) -> None:
    click.echo(translate(Message("error: {reason}", reason=reason)), err=True)


def report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, form in (("html", "a web page"), ("junit", "JUnit XML"), ("json", "JSON")):
        option = click.option(f"--{name}", type=FILE, help=f"Write the report here as {form}.")
        command = option(command)
    return command


def write_reports(
    report: "BaseReport", json: Path | None, junit: Path | None, html: Path | None
) -> None:
    for file, render in ((json, report.to_json), (junit, report.to_junit), (html, report.to_html)):
        if file:
            write_if_changed(file, render())


def propose(proposal: "Proposal", *, dry_run: bool) -> NoReturn:
    """Show the diff, then verify and write the change, and exit."""
    diffs = translate(proposal.whole(dry_run=dry_run).diffs)
    for line in diffs.splitlines():
        sign = line.removeprefix("| ")[:1]
        click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(sign))
    if diffs:
        click.echo()
    patch = proposal.carry_out(dry_run=dry_run)
    click.echo(patch.conclusion)
    sys.exit(0 if patch.passed else OP_AT_FAULT)
