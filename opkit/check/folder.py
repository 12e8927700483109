"""Checking an op folder: its files are read for the engine, and its failures are remembered."""

from opkit.base.results import Progress, ignore_progress
from opkit.build.paddle_install import find_paddle_install
from opkit.check import engine, replay
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.run.host.targets import CPU, EMULATED, PADDLE
from opkit.run.loadable import OpUnderTest
from opkit.spec.folder import OpFolder
from opkit.spec.original import edited_lines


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


def check_original(
    folder: OpFolder, original: OpUnderTest, progress: Progress = ignore_progress
) -> CheckedOp:
    """Check an adopted op as it was before the folder's edits, to find the inputs that failed."""
    edited = edited_lines(folder.implementation().sources)
    targets = [] if original.is_for_gpu_alone else [CPU.name, PADDLE.name]
    if original.sources.has_gpu_kernels and (not targets or any(n.endswith(".cu") for n in edited)):
        targets.append(EMULATED.name)
    return engine.check(
        original.spec,
        original.implementation,
        folder.reference(),
        CheckOptions(targets=targets, measures_source=False),
        paddle=find_paddle_install(),
        replayed=[case for case in replay.recall(folder) if case.dtype in original.spec.dtypes],
        progress=progress,
    )
