"""Comparing files: each is built and run on both sides, as many at once as the machine bears."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.machine import job_count
from opkit.base.messages import Message, message_of, sentences
from opkit.compat.builder import build
from opkit.compat.execution import FileRun, execute, server_config_for
from opkit.compat.frameworks import find_paddle, find_torch
from opkit.compat.googletest import HOW_TO_INSTALL
from opkit.compat.harness import Harness
from opkit.compat.report import CompatReport
from opkit.compat.results import ComparedCase, ComparedFile, Comparison, ComparisonKind
from opkit.compat.sources import CppTestFile
from opkit.compat.verdicts import judge
from opkit.report.progress import Line, progress_of
from opkit.run.host.fork_server import server_for

TIMEOUT = 10.0
_LONGEST_TIMEOUT = 86_400
_BYTES_PER_JOB = 1500 * 2**20
_EXCLUDED = ComparedCase(
    "",
    ComparisonKind.SKIPPED,
    (Message("PaddleCppAPITest leaves out unmatch_ files. Name it alone to run it"),),
)


def compare(
    sources: Sequence[CppTestFile],
    timeout: float,
    on_file: Callable[[ComparedFile], None],
    unread: Sequence[OpkitError] = (),
) -> Comparison:
    """Compare the sources. `unread` says why other files were left out, and fails the result."""
    require_timeout(timeout)
    started = time.monotonic()
    paddle, torch = Harness.of(find_paddle()), Harness.of(find_torch())
    for harness in (paddle, torch):
        server_for(server_config_for(harness))  # It loads while the compiler works.
    files, errors = [], [message_of(error) for error in unread]
    # Unlike an executor's, this pool's threads do not hold up an interrupt.
    with ThreadPool(job_count(_BYTES_PER_JOB)) as pool:
        pending: deque[tuple[CppTestFile, list[AsyncResult[FileRun]]]] = deque()
        for source in sources:
            sides = () if len(sources) > 1 and _is_excluded(source) else (paddle, torch)
            runs = [pool.apply_async(_build_and_run, (source, side, timeout)) for side in sides]
            pending.append((source, runs))
        while pending:
            source, runs = pending.popleft()  # What a file wrote is let go once it is judged.
            for run in runs:
                run.wait()
            try:
                cases = judge(source, *(run.get() for run in runs)) if runs else [_EXCLUDED]
            except OpkitError as error:
                errors.append(message_of(error))
                continue
            files.append(ComparedFile(Path(source.title).stem, source.title, tuple(cases)))
            on_file(files[-1])
    notes = _notes(sources, paddle, torch)
    return Comparison(tuple(files), tuple(dict.fromkeys(errors)), notes, time.monotonic() - started)


def compare_with_progress(
    sources: Sequence[CppTestFile], timeout: float, line: Line | None = None
) -> CompatReport:
    """Compare the sources, and meanwhile show on `line` how far that has come."""
    with progress_of("compat", line) as progress:

        def on_file(file: ComparedFile) -> None:
            progress(Message("compared {file}", file=file.name))

        progress(Message("building and running on both sides"))
        return CompatReport(compare(sources, timeout, on_file))


def require_timeout(timeout: float) -> None:
    if not isinstance(timeout, int | float) or not 0 < timeout <= _LONGEST_TIMEOUT:
        raise OpkitError(
            Message(
                "timeout is {timeout!r}. Give a number of seconds above 0, up to a day.",
                timeout=timeout,
            )
        )


def _is_excluded(source: CppTestFile) -> bool:
    """Return whether PaddleCppAPITest's CMake leaves this file out."""
    return source.checkout is not None and source.path.name.startswith("unmatch_")


@explaining_os_errors()
def _build_and_run(source: CppTestFile, harness: Harness, timeout: float) -> FileRun:
    with harness.scratch() as scratch:
        return execute(build(source, harness, scratch), harness, timeout)


def _notes(sources: Sequence[CppTestFile], paddle: Harness, torch: Harness) -> tuple[str, ...]:
    """Return what the files were built with."""
    setup = Message(
        "{paddle} against {torch}; {compiler}; {runner}",
        paddle=paddle.framework,
        torch=torch.framework,
        compiler=paddle.compiler.version,
        runner="googletest" if paddle.googletest else Message("the kit's stand-in for googletest"),
    )
    if paddle.googletest or not any(source.checkout for source in sources):
        return (setup,)
    return setup, sentences(Message("PaddleCppAPITest uses the real googletest."), HOW_TO_INSTALL)
