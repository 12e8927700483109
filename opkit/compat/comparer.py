"""Comparing files: each is built and run on both sides, as many at once as the machine bears."""

import time
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.machine import job_count
from opkit.compat.builder import build
from opkit.compat.execution import FileRun, execute, server_config_for
from opkit.compat.frameworks import find_paddle, find_torch
from opkit.compat.googletest import HOW_TO_INSTALL
from opkit.compat.harness import Harness
from opkit.compat.report import CompatReport
from opkit.compat.results import ComparedCase, ComparedFile
from opkit.compat.sources import CppTestFile
from opkit.compat.verdicts import judge
from opkit.report.progress import Line, progress_of
from opkit.run.host.fork_server import server_for

TIMEOUT = 10.0
_LONGEST_TIMEOUT = 86_400
_BYTES_PER_JOB = 1500 * 2**20
_EXCLUDED = ComparedCase(
    "", "skipped", "PaddleCppAPITest leaves out unmatch_ files. Name it alone to run it"
)


def compare(
    sources: Sequence[CppTestFile],
    timeout: float = TIMEOUT,
    on_file: Callable[[ComparedFile], None] = lambda _: None,
    unread: Sequence[OpkitError] = (),
) -> CompatReport:
    """Compare the sources. `unread` says why other files were left out, and fails the report."""
    require_timeout(timeout)
    started, harnesses = time.monotonic(), [Harness.of(find_paddle()), Harness.of(find_torch())]
    for harness in harnesses:
        server_for(server_config_for(harness))  # It loads while the compiler works.
    files, errors = [], list(map(str, unread))
    # Unlike an executor's, this pool's threads do not hold up an interrupt.
    with ThreadPool(job_count(_BYTES_PER_JOB)) as pool:
        pending = [
            [pool.apply_async(_run, (source, each, timeout)) for each in harnesses]
            if len(sources) == 1 or not _is_excluded(source)
            else []
            for source in sources
        ]
        for source in sources:
            runs = pending.pop(0)  # What a file wrote is let go once it is judged.
            for run in runs:
                run.wait()
            try:
                rows = judge(source, *(run.get() for run in runs)) if runs else [_EXCLUDED]
            except OpkitError as error:
                errors.append(str(error))
                continue
            files.append(ComparedFile(Path(source.title).stem, source.title, tuple(rows)))
            on_file(files[-1])
    paddle, torch = harnesses
    tests = "googletest" if paddle.googletest else "the kit's stand-in for googletest"
    notes = [f"{paddle.framework} against {torch.framework}; {paddle.compiler.version}; {tests}"]
    if not paddle.googletest and any(source.checkout for source in sources):
        notes.append(f"PaddleCppAPITest uses the real googletest. {HOW_TO_INSTALL}")
    seconds = time.monotonic() - started
    return CompatReport(tuple(files), tuple(dict.fromkeys(errors)), tuple(notes), seconds)


def compare_with_progress(
    sources: Sequence[CppTestFile], timeout: float, line: Line | None = None
) -> CompatReport:
    with progress_of("compat", line) as progress:
        progress("building and running on both sides")
        return compare(sources, timeout, lambda file: progress(f"compared {file.name}"))


def require_timeout(timeout: float) -> None:
    if not isinstance(timeout, int | float) or not 0 < timeout <= _LONGEST_TIMEOUT:
        raise OpkitError(f"timeout is {timeout!r}. Give a number of seconds above 0, up to a day.")


def _is_excluded(source: CppTestFile) -> bool:
    return source.checkout is not None and source.path.name.startswith("unmatch_")


@explaining_os_errors()
def _run(source: CppTestFile, harness: Harness, timeout: float) -> FileRun:
    with harness.scratch() as scratch:
        return execute(build(source, harness, scratch), harness, timeout)
