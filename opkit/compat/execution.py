"""Running a built file's tests in a worker, in their order, and keeping what each left behind."""

import re
import shutil
import signal
import subprocess
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from opkit.compat import host
from opkit.compat.builder import BuildFault, BuiltFile
from opkit.compat.harness import Harness
from opkit.compat.lines import printable
from opkit.run.host.crash import source_lines
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError

_LOADING_SECONDS = 10
_READ_AFTER_A_DEATH = 2**20
_MOST_LINES_AFTER_A_DEATH = 100


@dataclass(frozen=True)
class CppTestOutcome:
    """Of one test on one side."""

    text: str = ""
    """What it wrote."""
    exception: str = ""
    """One that it did not catch."""
    assertion: str = ""
    skip: str = ""
    caught: str = ""
    """The exception that it was handling as it wrote, if there was just one."""
    crash: str = ""
    timed_out: bool = False
    """Whether `crash` tells of a test that was stopped for taking too long."""
    faults: tuple[BuildFault, ...] = ()
    """Why it could not be compiled or linked."""


@dataclass(frozen=True)
class FileRun:
    """Of one file on one side."""

    outcomes: dict[str, CppTestOutcome] = field(default_factory=dict)
    faults: tuple[BuildFault, ...] = ()
    """Those that belong to no one test."""
    crashes: tuple[str, ...] = ()
    """Likewise."""
    has_run: bool = False


def server_config_for(harness: Harness) -> ServerConfig:
    environment = {host.HOST_VARIABLE: str(harness.framework.host), "GLOG_minloglevel": "2"}
    if harness.googletest and (runtime := harness.googletest.runtime):
        environment["LD_PRELOAD"] = str(runtime)
    return ServerConfig(("opkit.compat.preload",), tuple(environment.items()))


def execute(
    built: BuiltFile, harness: Harness, timeout: float, calls: Path | None = None
) -> FileRun:
    """On torch, `calls` is a file in which to log each ATen call that the tests make."""
    if built.library is None:
        return FileRun(faults=built.faults)
    # A helper's fault is told at the tests that call it.
    told = {fault.message for fault in built.faults if fault.block}
    loose = tuple(fault for fault in built.faults if fault.message not in told)
    with closing(_Process(built, built.library, harness, timeout, calls)) as process:
        try:
            names = process.load()
        except host.DlopenError as error:
            return FileRun(faults=(*loose, _unlinked(str(error)) or BuildFault(str(error), None)))
        except WorkerDiedError as death:
            if fault := _unlinked(death.log):
                return FileRun(faults=(*loose, fault))
            return FileRun(faults=loose, crashes=(f"before any test: {process.describe(death)}",))
        outcomes, crashes = _run_all(process, names)
    for block in built.staged.source.blocks:
        if faults := tuple(fault for fault in built.faults if fault.block == block):
            outcomes[block.name] = CppTestOutcome(faults=faults)
    return FileRun(outcomes, loose, crashes, has_run=True)


class _Process:
    """A worker with the tests in it. They are loaded again after each death."""

    def __init__(
        self, built: BuiltFile, library: Path, harness: Harness, timeout: float, calls: Path | None
    ) -> None:
        self._staged, self._library = built.staged, library
        self._observing = calls and (harness.observer, calls)
        setup = partial(host.open_main, harness.main, library.parent)
        self._worker = Worker(server_config_for(harness), setup, timeout=timeout)
        self._is_loaded = False
        self.has_run_any = False

    def close(self) -> None:
        self._worker.close()

    def load(self) -> list[str]:
        with self._worker.longer_timeout(_LOADING_SECONDS):
            names = self._worker.call(host.load_tests, self._library)
            if self._observing:
                self._worker.call(host.observe, *self._observing)
        self._is_loaded = True
        return names

    def run(self, name: str) -> CppTestOutcome:
        output = self._library.with_suffix(".txt")
        output.write_bytes(b"")
        try:
            if not self._is_loaded:
                self.load()
            outcome = self._recorded(self._worker.call(host.run_test, name, output))
            self.has_run_any = True
        except WorkerDiedError as death:
            self._is_loaded = self.has_run_any = False
            fault = _unlinked(death.log)
            if fault:
                outcome = CppTestOutcome(faults=(fault,))
            else:
                outcome = CppTestOutcome(
                    crash=self.describe(death), timed_out=death.timeout is not None
                )
        # Escapes keep apart bytes that are not UTF-8.
        with output.open(encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            if self._is_loaded:
                return replace(outcome, text=file.read())
            # It may have died of writing without end.
            lines = file.read(_READ_AFTER_A_DEATH).split("\n")[:_MOST_LINES_AFTER_A_DEATH]
            return replace(outcome, text="\n".join(lines))

    def describe(self, death: WorkerDiedError) -> str:
        """The `opkit-frame` lines are written by opkit/native/crash_report.cc."""
        if death.status == -signal.SIGXFSZ:
            return f"it wrote more than {host.MOST_OUTPUT >> 20} MiB"
        frames = re.findall(r"^opkit-frame (\w+) (.*)", death.log, re.MULTILINE)
        offsets = tuple(int(offset, 16) for offset, path in frames if Path(path) == self._library)
        places = (self._staged.place(*each) for each in source_lines(self._library, offsets))
        place = next(filter(None, places), None)
        return f"{death} at {place}" if place else str(death)

    def _recorded(self, events: str) -> CppTestOutcome:
        said = defaultdict(list)
        for kind, file, line, message in (each.split("\t", 3) for each in events.split("\n")[:-1]):
            place = self._staged.place(file, int(line)) if kind == "assertion" else None
            said[kind].append(": ".join(filter(None, [place, _gist(message)])))
        exception, assertion, skip, caught = (
            next(iter(said[kind]), "") for kind in ("exception", "assertion", "skip", "caught")
        )
        return CppTestOutcome("", exception, assertion, skip, caught * (len(said["caught"]) == 1))


def _run_all(
    process: _Process, names: list[str]
) -> tuple[dict[str, CppTestOutcome], tuple[str, ...]]:
    """Tests share a process, as they do under CMake, until one of them ends it."""
    outcomes, crashes = {}, []
    for name in names:
        if re.search(r"(?:^|[./])DISABLED_", name):
            outcomes[name] = CppTestOutcome(skip="it is disabled")
            continue
        follows_others = process.has_run_any
        outcomes[name] = process.run(name)
        if (crash := outcomes[name].crash) and follows_others and not outcomes[name].timed_out:
            outcomes[name] = process.run(name)
            if not outcomes[name].crash:
                crashes.append(
                    f"in {name}, which does not crash alone, so an earlier test may have damaged "
                    f"memory: {crash}"
                )
    return outcomes, tuple(crashes)


def _gist(message: str) -> str:
    """Less googletest's wrapping, and the stack that either framework adds to an exception."""
    said = " ".join(message.split())
    said = re.sub(r'^C\+\+ exception with description "(.*)" thrown in .*', r"\1", said)
    said = re.sub(r"^.*Error Message Summary: -+ | Exception raised from .*| \[Hint: .*", "", said)
    return printable(said[:200]) or "no reason is given"


def _unlinked(said: str) -> BuildFault | None:
    """Under CMake this would be a linker's error."""
    match = re.search(r"undefined symbol: (\w+)", said)
    if not match:
        return None
    symbol = match[1]
    if program := shutil.which("c++filt"):
        symbol = subprocess.run([program, symbol], capture_output=True, text=True).stdout.strip()
    return BuildFault(f"{symbol} is declared, and no library defines it", symbol.partition("(")[0])
