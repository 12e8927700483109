"""The commands for ATen compatibility tests."""

import shlex
import sys
from pathlib import Path

import click
from tqdm import tqdm

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, message_of, translate
from opkit.cli.conventions import (
    OP_AT_FAULT,
    PATH,
    REQUEST_AT_FAULT,
    UNCHECKED_PATH,
    report_options,
    show_error,
    write_reports,
)
from opkit.compat.comparer import TIMEOUT, compare, require_timeout
from opkit.compat.gaps import find_gaps
from opkit.compat.generate.generator import generate, save
from opkit.compat.generate.given import parse_arguments, rejoin
from opkit.compat.generate.plan import GROUPS
from opkit.compat.inventory import take_inventory
from opkit.compat.report import CompatReport
from opkit.compat.results import ComparedFile
from opkit.compat.sources import find_sources
from opkit.compat.text import describe_file

_paths = click.argument("paths", metavar="PATH...", type=UNCHECKED_PATH, nargs=-1, required=True)
_timeout = click.option(
    "--timeout", default=TIMEOUT, show_default=True, help="Seconds for one test on one side."
)


@click.command()
@_paths
@_timeout
@report_options
def compat(
    paths: tuple[Path, ...],
    timeout: float,
    json: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    """Build C++ tests against Paddle and PyTorch, and compare their output."""
    unread: list[OpkitError] = []
    sources = find_sources(paths, unread.append)
    if not sources:
        raise OpkitError(lines(*map(message_of, unread)))
    inputs = {source.path.resolve() for source in sources}
    for file in filter(None, (json, junit, html)):
        if file.resolve() in inputs or file.suffix == ".cpp":
            raise OpkitError(
                Message(
                    "A report would be written over {file}. Name another file for it.", file=file
                )
            )
    with tqdm(
        total=len(sources), unit=translate(Message("file")), leave=False, disable=None
    ) as bar:

        def show(file: ComparedFile) -> None:
            bar.write(f"{describe_file(file)}\n", file=sys.stdout)
            bar.update()

        comparison = compare(sources, timeout, show, unread)
    for error in comparison.errors:
        show_error(error)
    report = CompatReport(comparison)
    click.echo(translate(report.conclusion))
    write_reports(report, json, junit, html)
    if comparison.errors:
        sys.exit(REQUEST_AT_FAULT)
    sys.exit(0 if report.passed else OP_AT_FAULT)


class _RejoiningCommand(click.Command):
    """A command that takes `--arg self=[4, 4]` unquoted, although a shell splits it in two."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            # The word before this one may be the start of a value: `--arg X` or `--arg=X`.
            is_attached = bool(words) and words[-1].startswith("--arg=")
            if is_attached or words[-2:-1] == ["--arg"]:
                option = "--arg=" if is_attached else ""
                first, *rest = rejoin([words.pop().removeprefix(option), word])
                words += [option + first, *rest]
            else:
                words.append(word)
        return super().parse_args(ctx, words)


@click.command("compat-new", cls=_RejoiningCommand)
@click.argument("function")
@click.option(
    "--to", type=PATH, default=".", help="A folder, a .cpp file or a PaddleCppAPITest checkout."
)
@click.option(
    "--arg",
    "args",
    metavar="NAME=VALUE",
    multiple=True,
    help="Choose an argument, as dim=1. For a tensor, give its shape: self=[4, 4].",
)
@click.option("--without", type=click.Choice(GROUPS), multiple=True, help="Cases to leave out.")
@click.option("--force", is_flag=True, help="Replace the file if it exists, keeping a copy.")
def compat_new(
    function: str, to: Path, args: tuple[str, ...], without: tuple[str, ...], force: bool
) -> None:
    """Write a C++ test for an at:: function, such as sum or sum.dim_IntList."""
    generated = generate(function, to, parse_arguments(args), without)
    click.echo(translate(save(generated, force=force).summary))
    command = f"opkit compat {shlex.quote(str(generated.path))}"
    click.echo(translate(Message("To run it: {command}", command=command)))


@click.command("compat-gaps")
@_paths
@_timeout
def compat_gaps(paths: tuple[Path, ...], timeout: float) -> None:
    """Say which rows of PaddleCppAPITest's checklist C++ tests lack."""
    require_timeout(timeout)
    errors: list[OpkitError] = []
    status = 0
    for source in find_sources(paths, errors.append):
        try:
            gaps = find_gaps(source, timeout)
        except OpkitError as error:
            errors.append(error)
        else:
            click.echo(gaps)
            if gaps.mandatory:
                status = OP_AT_FAULT
    for each in errors:
        show_error(message_of(each))
    sys.exit(REQUEST_AT_FAULT if errors else status)


@click.command("compat-list")
@click.argument("paths", metavar="[PATH]...", type=PATH, nargs=-1)
def compat_list(paths: tuple[Path, ...]) -> None:
    """List the ATen functions that Paddle offers, and their tests under PATH."""
    click.echo(take_inventory(find_sources(paths)))
