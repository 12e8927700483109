"""Checking an op folder: its files are read for the engine, and its failures are remembered."""

from opkit.base.results import Progress, ignore_progress
from opkit.build.paddle_install import find_paddle_install
from opkit.check import engine, replay
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.spec.folder import OpFolder


def check_folder(
    folder: OpFolder, options: CheckOptions, progress: Progress = ignore_progress
) -> CheckedOp:
    """Raises `OpkitError` if the request or the machine is at fault. An op's faults are results."""
    paddle, implementation = find_paddle_install(), folder.implementation()
    remembers = options.is_generated and not options.is_one_of_many
    checked = engine.check(
        folder.spec,
        implementation,
        folder.reference(),
        options,
        paddle=paddle,
        replayed=replay.recall(folder) if remembers else (),
        progress=progress,
    )
    if remembers:
        replay.remember(folder, checked.failing_cases)
    return checked
