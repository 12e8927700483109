"""`opkit check --watch`: one process, with its fork servers, checks a folder at each save.

The files are polled. An op has few, and that also works on the network drives and container
mounts that send no events.
"""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import click

from opkit.authoring import BACKUPS
from opkit.base.files import CPP_SUFFIXES
from opkit.base.messages import Message, listed, translate
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.cli.checking import FolderChecks, FolderOutcome, outcome_of
from opkit.cli.conventions import is_api_name
from opkit.report.report import Report
from opkit.spec.folder import is_editors_file, require_op_folder
from opkit.spec.origin import ORIGIN
from opkit.spec.sources import SPEC

_POLL_SECONDS = 0.02

_Stamps = dict[Path, tuple[int, ...]]


class _SavedAgain(Exception):
    """Ends a check of sources that are no longer the newest."""


def check_at_each_save(
    checks: FolderChecks, options: CheckOptions, write: Callable[[Report], None]
) -> NoReturn:
    """Check each folder now and after each save in it. Only an interrupt ends this."""
    for path in checks.paths:
        if not is_api_name(path):
            require_op_folder(path)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    checked: dict[int, _Stamps] = {}
    while True:
        for index, path in enumerate(checks.paths):
            stamps = _stamps_of(path, options)
            time.sleep(_POLL_SECONDS / len(checks.paths))
            # An editor saves in several steps, so the files must have been still for a moment.
            if stamps == checked.get(index) or stamps != _stamps_of(path, options):
                continue
            checked.pop(index, None)
            with suppress(_SavedAgain):
                checks.show(index, _outcome_unless_saved(path, options, stamps))
                checked[index] = stamps
                if len(checked) == len(checks.paths):
                    write(checks.report())
                    folders = listed(map(str, checks.paths))
                    _say(Message("Watching {folders}. Stop with Ctrl-C.", folders=folders))


def _outcome_unless_saved(path: Path, options: CheckOptions, stamps: _Stamps) -> FolderOutcome:
    """Check a folder. If the quick check fails already, the full one is not waited for."""

    def stop_if_saved(step: str = "") -> None:
        if _stamps_of(path, options) != stamps:
            raise _SavedAgain

    outcome: FolderOutcome | None = None
    if options.is_generated and not (options.quick or options.sanitize):
        quick = outcome_of(path, replace(options, quick=True, huge=False), stop_if_saved)
        if isinstance(quick, CheckedOp) and quick.findings:
            outcome = quick
        elif isinstance(quick, CheckedOp):
            _say(
                Message(
                    "The quick check finds no fault in {op}. The full one follows.", op=quick.op
                )
            )
    outcome = outcome or outcome_of(path, options, stop_if_saved)
    stop_if_saved()
    return outcome


def _say(message: Message) -> None:
    click.echo(translate(message), err=True)


def _stamps_of(folder: Path, options: CheckOptions) -> _Stamps:
    """Return what changes when a source is saved. A report or a log in the folder is none."""
    files = [options.configs] if options.configs else []
    entered = set()
    for top, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(top)
        if real in entered or "pyvenv.cfg" in names:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = [name for name in folders if not is_editors_file(name) and name != BACKUPS]
        files += [Path(top, name) for name in names if _is_source(name)]
    stamps: _Stamps = {}
    for file in files:
        with suppress(OSError):  # An editor has just moved it.
            status = file.stat()
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _is_source(name: str) -> bool:
    is_code = name.endswith((".py", *CPP_SUFFIXES))
    return name in (SPEC, ORIGIN) or (is_code and not is_editors_file(name))
