"""The commands about the kit itself: its toolchain and its notebooks."""

import sys
import textwrap
from pathlib import Path

import click

from opkit import doctor as diagnosis
from opkit import lab as notebooks
from opkit.base.cache import clear as clear_cache
from opkit.base.columns import padded
from opkit.base.messages import Message, lines, translate
from opkit.cli.conventions import OP_AT_FAULT, PATH, REQUEST_AT_FAULT


@click.command()
def doctor() -> None:
    """Report on the compiler, Paddle and the rest of the toolchain."""
    has_fault = False
    for result in diagnosis.examine():
        if result.health is diagnosis.Health.FAULT:
            has_fault = True
        detail = textwrap.indent(translate(result.detail), " " * 18).lstrip()
        health, name = translate(result.health.title), translate(result.name)
        click.echo(padded(health, 6) + padded(name, 12) + detail)
    sys.exit(REQUEST_AT_FAULT if has_fault else 0)


@click.command()
@click.option("--clear", is_flag=True, help="Remove all that no running process is using.")
def cache(clear: bool) -> None:
    """Say where the cache is and how large, or clear it."""
    kept = clear_cache() if clear else []
    if kept:
        in_use = Message(
            "{count} entries are in use. To clear them too, shut down your notebooks.",
            count=len(kept),
        )
        click.echo(translate(in_use))
    click.echo(translate(diagnosis.describe_cache()))


@click.command()
def demo() -> None:
    """Run the main notebook headless, and print its verdict."""
    running = Message(
        "Running {notebook}. The first run also precompiles headers.",
        notebook=notebooks.MAIN_NOTEBOOK,
    )
    click.echo(translate(running))
    result = notebooks.run_demo()
    click.echo(f"\n{result.report}\n")
    click.echo(translate(Message("The notebook with its outputs: {file}", file=result.notebook)))
    if result.error:
        click.echo(translate(lines(result.error, Message("The demo FAILED."))), err=True)
        sys.exit(OP_AT_FAULT if result.is_op_at_fault else REQUEST_AT_FAULT)
    click.echo(translate(Message("The demo PASSED. To work through it yourself: opkit lab")))


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--dir", "directory", type=PATH, default="opkit-lab", show_default=True)
@click.argument("jupyter_arguments", nargs=-1, type=click.UNPROCESSED)
def lab(directory: Path, jupyter_arguments: tuple[str, ...]) -> None:
    """Copy the notebooks to a folder, keeping any that are there, and open JupyterLab on it."""
    notebooks.open_lab(directory, jupyter_arguments)
