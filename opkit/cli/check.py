"""The commands that check and time ops."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import opkit
from opkit.base.errors import OpkitError
from opkit.base.writing import write_if_changed
from opkit.build.paddle_install import find_paddle_install
from opkit.check.options import BENCHMARK_SIZES, CheckOptions
from opkit.cli.conventions import (
    FILE,
    OP_AT_FAULT,
    PATH,
    REQUEST_AT_FAULT,
    UNCHECKED_PATH,
    is_api_name,
    report_options,
    write_reports,
)
from opkit.run.host.fork_server import server_for
from opkit.run.host.server_configs import server_for_paddle, server_for_reference


@click.command()
@click.argument("paths", metavar="DIR_OR_API...", type=UNCHECKED_PATH, nargs=-1, required=True)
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
@click.option("--watch", is_flag=True, help="Check again at each save, until Ctrl-C.")
@report_options
def check(
    paths: tuple[Path, ...],
    watch: bool,
    json: Path | None,
    junit: Path | None,
    html: Path | None,
    **fields: Any,
) -> None:
    """Check op folders against their references, or installed APIs against torch.

    An API is given by its dotted name, such as paddle.linalg.solve.
    """
    options = CheckOptions(**fields)
    _start_servers(paths, options)
    # The servers import torch and Paddle while this process imports the checker.
    from opkit.cli.checking import FolderChecks

    checks, write = FolderChecks(paths), partial(write_reports, json=json, junit=junit, html=html)
    if watch:
        from opkit.cli.watching import check_at_each_save

        check_at_each_save(checks, options, write)
    checks.check_all(options)
    report = checks.report()
    if len(paths) > 1:
        click.echo(report.conclusion)
    write(report)
    if checks.has_errors:
        sys.exit(REQUEST_AT_FAULT)
    sys.exit(0 if report.passed else OP_AT_FAULT)


def _start_servers(paths: Sequence[Path], options: CheckOptions) -> None:
    """Start the fork servers that the first folder is likely to need. Its check tells any fault."""
    with suppress(OpkitError, OSError):
        reference = paths[0] / "reference.py"
        if reference.is_file() or is_api_name(paths[0]):
            source = reference.read_bytes() if reference.is_file() else b"import torch"
            server_for(server_for_reference(source))
            paddle = find_paddle_install()
            is_on_cpu = not options.targets or {"cpu", "paddle"}.intersection(options.targets)
            if is_on_cpu and paddle.is_importable and not options.sanitize:
                server_for(server_for_paddle(paddle))


@click.command()
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("--out", metavar="DIR", type=PATH, required=True, help="Where the report goes.")
@click.option("--shard", metavar="I/N", default="1/1", help="Check the Ith of N parts, from 1.")
@click.option("--quick", is_flag=True, help="The quick check of each, in its first dtype.")
@click.option("--seed", default=0, show_default=True)
@click.option("--timeout", default=10.0, show_default=True, help="Seconds for one run of an API.")
def sweep(patterns: tuple[str, ...], **fields: Any) -> None:
    """Check every installed API by its name, and write one report.

    A pattern is a name with * or ? in it, such as 'paddle.linalg.*'. After an interrupt, the same
    command goes on from where it was.
    """
    swept = opkit.sweep(*patterns, **fields)
    click.echo(swept)
    if not swept.has_verdicts:
        sys.exit(REQUEST_AT_FAULT)
    sys.exit(0 if swept.passed else OP_AT_FAULT)


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--dtype", help="[default: the first in op.yaml]")
@click.option(
    "--size", "sizes", type=int, multiple=True, default=BENCHMARK_SIZES, show_default=True
)
@click.option("--html", type=FILE, help="Write the plot here as a web page.")
def benchmark(path: Path, dtype: str | None, sizes: tuple[int, ...], html: Path | None) -> None:
    """Time an op on the CPU beside torch, NumPy and any built-in."""
    timed = opkit.Op(path).benchmark(dtype=dtype, sizes=sizes)
    click.echo(timed)
    if html:
        write_if_changed(html, timed.to_html())
