"""The cell magic that compares a C++ test on Paddle and PyTorch."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click
from IPython.display import display

from opkit import CompatTests, OpkitError
from opkit.authoring.cells import WriteOutcome, write_source
from opkit.base.errors import explaining_os_errors
from opkit.base.files import read_text
from opkit.base.messages import Message, template
from opkit.compat.comparer import TIMEOUT, compare_with_progress, require_timeout
from opkit.compat.sources import CppTestFile, backup_root, require_suffix
from opkit_widgets.cell_output import cell_label, say, say_of_file

_USAGE = """%%compat [FILE] [--timeout SECONDS] [--force]

Build this cell against Paddle and PyTorch, and compare the output. With FILE, write it there too.
With one %, load FILE into the cell. FILE is a path, or a variable that holds one or a CompatTests.
"""
_LINE = click.Command(
    "compat",
    params=[
        click.Argument(["file"], required=False),
        click.Option(["--timeout"], default=TIMEOUT),
        click.Option(["--force"], is_flag=True),
    ],
    add_help_option=False,
)


def register_compat(shell: Any) -> None:
    function = partial(_run, shell)
    function.__doc__ = _USAGE
    shell.register_magic_function(function, "line_cell", "compat")


@explaining_os_errors()
def _run(shell: Any, line: str, cell: str | None = None) -> None:
    try:
        options = _LINE.make_context("compat", shlex.split(line, comments=True)).params
    except (ValueError, click.UsageError) as error:
        problem = str(error).rstrip(".")  # Some of click's errors have a full stop, and some none.
        raise OpkitError(
            Message("{problem}. Usage: {usage}", problem=problem, usage=_USAGE.splitlines()[0])
        ) from None
    require_timeout(options["timeout"])
    file = _file(shell, options["file"]) if options["file"] else None
    if cell is None:
        if file is None:
            raise OpkitError(Message("Name the file to load, as in %compat SumTest.cpp."))
        shell.set_next_input(f"%%compat {line}\n{read_text(file).rstrip()}", replace=True)
        return
    if file:
        root = backup_root(file)
        name = str(file.resolve().relative_to(root))
        written = write_source(root, name, cell, force=options["force"])
        if written.outcome is not WriteOutcome.WRITTEN:
            kept = template("Kept {file}, which was edited elsewhere. Write over it with --force.")
            say_of_file(kept, file, str(file))
            display(CompatTests(file).check(timeout=options["timeout"]))
            return
        say(Message("Wrote {file}", file=file))
        if written.backup:
            kept = template("What it held is kept in {file}")
            say_of_file(kept, written.backup, str(written.backup))
    source = CppTestFile(file or Path("cell.cpp"), cell, cell_label(shell))
    display(compare_with_progress([source], options["timeout"]))


def _file(shell: Any, word: str) -> Path:
    """Return the file that a word names, as a variable of the notebook or as a path."""
    named = shell.user_ns.get(word)
    if isinstance(named, CompatTests):
        if len(named.paths) != 1:
            raise OpkitError(
                Message(
                    "{variable} holds {count} paths. Name one file.",
                    variable=word,
                    count=len(named.paths),
                )
            )
        named = named.paths[0]
    file = Path(named if isinstance(named, str | os.PathLike) else word).expanduser()
    require_suffix(file)
    return file
