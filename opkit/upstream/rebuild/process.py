"""Running one command, with its progress shown, its output logged, and no process left over."""

import contextlib
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil
from tqdm.auto import tqdm

from opkit.base.process import start_build
from opkit.upstream.rebuild.result import RebuildStep

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 3.0
"""How long a stopped command is given to tidy up."""
_COUNT = re.compile(rb"^\[(\d+)/(\d+)\] ", re.MULTILINE)


@dataclass(frozen=True)
class StepOutcome:
    status: int
    """The exit status as a shell gives it: above 128 for a signal."""
    output: str


def run_step(
    step: RebuildStep, folder: Path, variables: Mapping[str, str], log: Path
) -> StepOutcome:
    # The output goes to the file and not through a pipe, which a stray child could hold open.
    with log.open("ab", buffering=0) as writer, log.open("rb") as reader:
        writer.write(os.fsencode(f"$ {step.command_line}\n"))
        start = reader.seek(0, os.SEEK_END)
        environment = {**variables, "NINJA_STATUS": "[%f/%t] ", "PYTHONUNBUFFERED": "1"}
        process = start_build(step.command, cwd=folder, env=environment, output=writer)
        try:
            form = None if step.name == "ninja" else "{desc}: {elapsed}{postfix}"
            with tqdm(desc=step.name, bar_format=form, leave=False, disable=None) as bar:
                while not _has_ended(process, _POLL_SECONDS):
                    _show(bar, reader.read())
        finally:
            _end_all(process)
        reader.seek(start)
        return StepOutcome(process.returncode, reader.read().decode(errors="replace"))


def _has_ended(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _show(bar: tqdm, news: bytes) -> None:
    if counts := _COUNT.findall(news):
        done, total = map(int, counts[-1])
        if total > (bar.total or 0):
            bar.reset(total)  # Only this resizes a notebook's widget.
        bar.total = total
        bar.update(done - bar.n)
    if lines := news.strip().splitlines():
        bar.set_postfix_str(lines[-1].decode(errors="replace")[-60:], refresh=False)
    bar.refresh()


def _end_all(process: subprocess.Popen[bytes]) -> None:
    """Stop a command, so that ninja removes half-written outputs. Then kill whatever is left."""
    assert process.stdin
    left = []
    if process.poll() is None:
        # A child that has a session of its own can be found only while its parent lives.
        left = psutil.Process(process.pid).children(recursive=True)
    try:
        process.stdin.close()
        _has_ended(process, _GRACE_SECONDS)
    finally:
        for each in psutil.process_iter():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(each.pid) == process.pid:
                    left.append(each)
        for each in left:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                each.kill()
        process.wait()
