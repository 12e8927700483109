"""The commands about the kit itself: its toolchain and its notebooks."""

import sys
import textwrap
from pathlib import Path

import click

from opkit import doctor as diagnosis
from opkit import lab as notebooks
from opkit.base.cache import clear as clear_cache
from opkit.cli.conventions import OP_AT_FAULT, PATH, REQUEST_AT_FAULT


@click.command()
def doctor() -> None:
    """Report on the compiler, Paddle and the rest of the toolchain."""
    faults = 0
    for item in diagnosis.examine():
        faults += item.state == "FAULT"
        detail = textwrap.indent(item.detail, " " * 18).lstrip()
        click.echo(f"{item.state:<6}{item.name:<12}{detail}")
    sys.exit(REQUEST_AT_FAULT if faults else 0)


@click.command()
@click.option("--clear", is_flag=True, help="Remove all that no running process is using.")
def cache(clear: bool) -> None:
    """Say where the cache is and how large, or clear it."""
    if clear and (kept := clear_cache()):
        click.echo(f"{len(kept)} entries are in use. To clear them too, shut down your notebooks.")
    click.echo(diagnosis.describe_cache())


@click.command()
def demo() -> None:
    """Run the main notebook headless, and print its verdict."""
    click.echo(f"Running {notebooks.MAIN_NOTEBOOK}. The first run also precompiles headers.")
    result = notebooks.run_demo()
    click.echo(f"\n{result.report}\n\nThe notebook with its outputs: {result.notebook}")
    if result.error:
        click.echo(f"{result.error}\nThe demo FAILED.", err=True)
        sys.exit(OP_AT_FAULT if result.is_op_at_fault else REQUEST_AT_FAULT)
    click.echo("The demo PASSED. To work through it yourself: opkit lab")


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--dir", "directory", type=PATH, default="opkit-lab", show_default=True)
@click.argument("jupyter_arguments", nargs=-1, type=click.UNPROCESSED)
def lab(directory: Path, jupyter_arguments: tuple[str, ...]) -> None:
    """Copy the notebooks to a folder, keeping any that are there, and open JupyterLab on it."""
    notebooks.open_lab(directory, jupyter_arguments)
