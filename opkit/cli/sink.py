"""The commands for taking torch's spellings."""

from pathlib import Path

import click

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.cli.conventions import PATH, dry_run_option, propose
from opkit.upstream.sink.command import propose_sink
from opkit.upstream.sink.spellings import spellings as try_spellings


@click.command()
@click.argument("api")
@click.option("--in", "checkout", metavar="CHECKOUT", type=PATH, required=True)
@click.option(
    "--alias",
    "aliases",
    metavar="NAME=ALIAS",
    multiple=True,
    help="In place of torch's name for that parameter, as y=exponent. With y= it gets none.",
)
@dry_run_option
def sink(api: str, checkout: Path, aliases: tuple[str, ...], dry_run: bool) -> None:
    """Move a Python API into C++, or say why a decorator is the way."""
    given: dict[str, list[str]] = {}
    for text in aliases:
        name, sign, others = text.partition("=")
        if not sign:
            raise OpkitError(
                Message("--alias {alias} has no `=`. Write it as --alias y=exponent.", alias=text)
            )
        given.setdefault(name, []).extend(filter(None, others.split(",")))
    propose(propose_sink(api, checkout, given, dry_run=dry_run), dry_run=dry_run)


@click.command()
@click.argument("api")
def spellings(api: str) -> None:
    """Try which of torch's spellings an installed API accepts."""
    click.echo(try_spellings(api))
