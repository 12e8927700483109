"""The command line."""

import ast
import atexit
import gc
import importlib
import io
import sys
from pathlib import Path
from typing import Any

import click

from opkit.base.errors import BuildError, CheckFailed, OpkitError, explaining_os_errors
from opkit.base.messages import message_of, translate
from opkit.cli.conventions import INTERRUPTED, OP_AT_FAULT, REQUEST_AT_FAULT, show_error
from opkit.cli.usage_errors import translate_usage_errors

_HOMES = {
    **dict.fromkeys(("new", "adopt", "edit", "build"), "folders"),
    **dict.fromkeys(("check", "sweep", "benchmark"), "check"),
    "export": "export",
    **dict.fromkeys(("sink", "spellings"), "sink"),
    "rebuild": "rebuild",
    **dict.fromkeys(("compat", "compat-new", "compat-gaps", "compat-list"), "compat"),
    **dict.fromkeys(("doctor", "cache", "demo", "lab"), "kit"),
}
"""The module of each command. Only the one that is asked for is imported."""

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """Imports each command when it is asked for, and turns an error into its exit status."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run as a program. A fifth of a short command's time would go to collecting garbage."""
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        translate_usage_errors()
        return super().__call__(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        module = importlib.import_module(f"{__name__}.{_HOMES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by their docstrings. To import them all would take a second."""
        summaries = {}
        for module in set(_HOMES.values()):
            for node in ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes()).body:
                if isinstance(node, ast.FunctionDef):
                    docstring = ast.get_docstring(node) or ""
                    summaries[module, node.name.replace("_", "-")] = docstring.partition("\n")[0]
        with formatter.section("Commands"):
            formatter.write_dl([(name, summaries[home, name]) for name, home in _HOMES.items()])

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
