"""The command line."""

import importlib
import io
import sys
from typing import Any

import click

from opkit.base.errors import BuildError, CheckFailed, OpkitError, explaining_os_errors
from opkit.base.messages import message_of, translate
from opkit.cli.conventions import INTERRUPTED, OP_AT_FAULT, REQUEST_AT_FAULT, show_error

_HOMES = {
    **dict.fromkeys(("new", "adopt", "edit", "build"), "folders"),
    **dict.fromkeys(("check", "benchmark"), "check"),
    "export": "export",
    **dict.fromkeys(("sink", "spellings"), "sink"),
    "rebuild": "rebuild",
    **dict.fromkeys(("compat", "compat-new", "compat-gaps", "compat-list"), "compat"),
    **dict.fromkeys(("doctor", "cache", "demo", "lab"), "kit"),
}
"""The module of each command. Only the one that is asked for is imported."""


class _Commands(click.Group):
    """Imports each command when it is asked for, and turns an error into its exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        module = importlib.import_module(f"{__name__}.{_HOMES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with explaining_os_errors():
                return super().invoke(ctx)
        except OpkitError as error:
            show_error(message_of(error))
            sys.exit(REQUEST_AT_FAULT)
        except (BuildError, CheckFailed) as error:
            click.echo(translate(message_of(error)), err=True)
            sys.exit(OP_AT_FAULT)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="paddle-opkit")
def main() -> None:
    """Write a PaddlePaddle operator and check it, with no build of Paddle."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A report quotes source, which GBK may not hold.
        sys.stdout.reconfigure(errors="backslashreplace")
