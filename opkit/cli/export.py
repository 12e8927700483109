"""The command that writes a pull request."""

from pathlib import Path
from typing import Any

import click

from opkit.cli.conventions import FILE, PATH, dry_run_option, propose
from opkit.report.progress import progress_of
from opkit.spec.folder import OpFolder
from opkit.upstream.export.destinations import Destinations
from opkit.upstream.export.exporter import plan_export


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option(
    "--to",
    "paddle",
    metavar="CHECKOUT",
    type=PATH,
    help="A checkout of Paddle. For a custom op, a folder for its setup.py.",
)
@click.option("--docs", metavar="CHECKOUT", type=PATH, help="Of its docs, for the Chinese page.")
@click.option("--community", metavar="CHECKOUT", type=PATH, help="Of its community, for the RFC.")
@click.option("--unittest", type=FILE, help="Write one test file here that needs no opkit.")
@click.option(
    "--module", metavar="NAME", help="The module that has a custom op.  [default: OP_ops]"
)
@click.option("--verify/--no-verify", default=True, help="Run the checks, hooks and tests.")
@dry_run_option
def export(path: Path, verify: bool, dry_run: bool, **destinations: Any) -> None:
    """Write an op's pull request into a Paddle checkout, and verify it."""
    with progress_of(path.name) as progress:
        folder, to = OpFolder.open(path), Destinations(**destinations)
        proposal = plan_export(folder, to, verify=verify, progress=progress)
    propose(proposal, dry_run=dry_run)
