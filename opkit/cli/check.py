"""The commands that check and time ops."""

import sys
from pathlib import Path
from typing import Any

import click

import opkit
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.messages import message_of
from opkit.base.writing import write_if_changed
from opkit.check.benchmark import SIZES
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.cli.conventions import (
    FILE,
    OP_AT_FAULT,
    PATH,
    REQUEST_AT_FAULT,
    UNCHECKED_PATH,
    report_options,
    show_error,
    write_reports,
)
from opkit.report import text
from opkit.report.progress import progress_of
from opkit.report.report import Report
from opkit.spec.folder import OpFolder


@click.command()
@click.argument("paths", metavar="DIR...", type=UNCHECKED_PATH, nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="The first dtype on one target, unoptimised.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    help="cpu, paddle, emulated or cuda.  [default: all possible]",
)
@click.option("--seed", default=0, show_default=True)
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for one run of a kernel.")
@click.option("--scale", default=1.0, help="Multiplies the large sizes and the random cases.")
@click.option("--sanitize", is_flag=True, help="With ASan and UBSan, or compute-sanitizer.")
@click.option("--huge", is_flag=True, help="Also try an input of more than 2^31 elements.")
@click.option("--configs", type=FILE, help="Run the op's lines of this PaddleAPITest file.")
@report_options
def check(
    paths: tuple[Path, ...], json: Path | None, junit: Path | None, html: Path | None, **fields: Any
) -> None:
    """Build ops and check them against their references."""
    options, checked, errors, unchecked = CheckOptions(**fields), [], [], []
    for path in paths:
        try:
            with explaining_os_errors(), progress_of(path.name) as progress:
                checked.append(check_folder(OpFolder.open(path), options, progress))
            click.echo(text.render(checked[-1]) + "\n")
            for reason in checked[-1].errors:
                show_error(reason)
        except OpkitError as error:
            errors.append(message_of(error))
            unchecked.append(str(path))
            show_error(message_of(error))
    report = Report(tuple(checked), tuple(errors), tuple(unchecked))
    if len(paths) > 1:
        click.echo(report.conclusion)
    write_reports(report, json, junit, html)
    if errors or any(op.errors for op in checked):
        sys.exit(REQUEST_AT_FAULT)
    sys.exit(0 if report.passed else OP_AT_FAULT)


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--dtype", help="[default: the first in op.yaml]")
@click.option("--size", "sizes", type=int, multiple=True, default=SIZES, show_default=True)
@click.option("--html", type=FILE, help="Write the plot here as a web page.")
def benchmark(path: Path, dtype: str | None, sizes: tuple[int, ...], html: Path | None) -> None:
    """Time an op on the CPU beside torch, NumPy and any built-in."""
    timed = opkit.Op(path).benchmark(dtype=dtype, sizes=sizes)
    click.echo(timed)
    if html:
        write_if_changed(html, timed.to_html())
