"""What the commands share. Exit status 1 blames the op, and 2 the request or the machine."""

import sys
from pathlib import Path
from typing import NoReturn

import click

from opkit.upstream.patch import Proposal

OP_AT_FAULT, REQUEST_AT_FAULT, INTERRUPTED = 1, 2, 130

PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)

dry_run_option = click.option("--dry-run", is_flag=True, help="Show it, and change nothing.")


def propose(proposal: Proposal, *, dry_run: bool) -> NoReturn:
    """The diff is shown before anything is verified or written."""
    for line in proposal.diff.splitlines():
        click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
    patch = proposal.carry_out(dry_run=dry_run)
    click.echo("\n" * bool(patch.diff) + patch._conclusion())
    sys.exit(0 if patch.passed else OP_AT_FAULT)
