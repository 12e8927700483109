"""Checking folders in a terminal, where each report is shown as soon as it is there."""

from collections.abc import Sequence
from pathlib import Path

import click

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.messages import message_of
from opkit.base.results import Progress, Unavailable, ignore_progress
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.cli.conventions import is_api_name, show_error
from opkit.report import text
from opkit.report.progress import progress_of
from opkit.report.report import Report
from opkit.spec.folder import OpFolder

FolderOutcome = CheckedOp | Unavailable
"""A folder's results, or why it could not be checked at all."""


def outcome_of(
    path: Path, options: CheckOptions, at_each_step: Progress = ignore_progress
) -> FolderOutcome:
    """Check one folder, with a line of progress."""
    try:
        with explaining_os_errors(), progress_of(path.name) as show:

            def progress(step: str) -> None:
                at_each_step(step)
                show(step)

            if is_api_name(path):
                return _check_named(str(path), options, progress)
            return check_folder(OpFolder.open(path), options, progress)
    except OpkitError as error:
        return Unavailable(message_of(error))


def _check_named(api: str, options: CheckOptions, progress: Progress) -> CheckedOp:
    from opkit.infer.named import check_named  # A check of a folder need not wait for this.

    return check_named(api, options, progress)


class FolderChecks:
    """The newest outcome of each folder on the command line, by its place there."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._outcomes: dict[int, FolderOutcome] = {}

    def check_all(self, options: CheckOptions) -> None:
        for index, path in enumerate(self.paths):
            self.show(index, outcome_of(path, options))

    def show(self, index: int, outcome: FolderOutcome) -> None:
        """Print a folder's outcome, and keep it for the report."""
        self._outcomes[index] = outcome
        if isinstance(outcome, Unavailable):
            show_error(outcome.reason)
            return
        click.echo(text.render(outcome) + "\n")
        for reason in outcome.errors:
            show_error(reason)

    @property
    def has_errors(self) -> bool:
        """Whether the request or the machine was at fault for any folder."""
        return any(isinstance(each, Unavailable) or each.errors for each in self._outcomes.values())

    def report(self) -> Report:
        checked, reasons, unchecked = [], [], []
        for index, outcome in sorted(self._outcomes.items()):
            if isinstance(outcome, Unavailable):
                reasons.append(outcome.reason)
                unchecked.append(str(self.paths[index]))
            else:
                checked.append(outcome)
        return Report(tuple(checked), tuple(reasons), tuple(unchecked))
