"""The cell magic that compares a C++ test on Paddle and PyTorch."""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click
from IPython.display import display

from opkit import CompatTests, OpkitError
from opkit.authoring.cells import Outcome, write_source
from opkit.base.errors import explaining_os_errors
from opkit.base.files import read_text
from opkit.compat.comparer import TIMEOUT, compare_with_progress, require_timeout
from opkit.compat.sources import CppTestFile, backup_root, require_suffix
from opkit_widgets.cell_output import cell_label, say_of_file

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
        raise OpkitError(f"{str(error).rstrip('.')}. Usage: {_USAGE.splitlines()[0]}") from None
    require_timeout(options["timeout"])
    file = _file(shell, options["file"]) if options["file"] else None
    if cell is None:
        if file is None:
            raise OpkitError("Name the file to load, as in %compat SumTest.cpp.")
        shell.set_next_input(f"%%compat {line}\n{read_text(file).rstrip()}", replace=True)
        return
    if file:
        root = backup_root(file)
        name = str(file.resolve().relative_to(root))
        written = write_source(root, name, cell, force=options["force"])
        if written.outcome is not Outcome.WRITTEN:
            kept = "Kept {file}, which was edited elsewhere. Write over it with --force."
            say_of_file(kept, file, str(file))
            display(CompatTests(file).check(timeout=options["timeout"]))
            return
        print(f"Wrote {file}")
        if written.backup:
            say_of_file("What it held is kept in {file}", written.backup, str(written.backup))
    source = CppTestFile(file or Path("cell.cpp"), cell, cell_label(shell))
    display(compare_with_progress([source], options["timeout"]))


def _file(shell: Any, word: str) -> Path:
    named = shell.user_ns.get(word)
    if isinstance(named, CompatTests):
        if len(named.paths) != 1:
            raise OpkitError(f"{word} holds {len(named.paths)} paths. Name one file.")
        named = named.paths[0]
    file = Path(named if isinstance(named, str | os.PathLike) else word).expanduser()
    require_suffix(file)
    return file
