"""Running a built file's tests in a worker, in their order, and keeping what each left behind."""

import re
import shutil
import signal
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from opkit.base.messages import Message, joined, message_of
from opkit.base.process import run_program
from opkit.compat import host
from opkit.compat.builder import BuildFault, BuiltFile
from opkit.compat.harness import Harness
from opkit.compat.lines import printable
from opkit.compat.missing import MissingApi, MissingKind
from opkit.run.host.crash import source_lines
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError

_LOADING_SECONDS = 10
_DEMANGLING_SECONDS = 60
_READ_AFTER_A_DEATH = 2**20
_MOST_LINES_AFTER_A_DEATH = 100
_LONGEST_REASON = 200


@dataclass(frozen=True)
class CppTestOutcome:
    """What became of one test on one side. A field is empty if no such thing happened."""

    text: str = ""
    """The output that the test wrote."""
    exception: str = ""
    """The text of an exception that the test did not catch."""
    assertion: str = ""
    """The first assertion that failed."""
    skip: str = ""
    """The reason why the test was skipped."""
    caught: str = ""
    """The exception that the test was handling as it wrote, if there was just one."""
    crash: str = ""
    timed_out: bool = False
    """Whether `crash` tells of a test that was stopped for taking too long."""
    faults: tuple[BuildFault, ...] = ()
    """Why the test could not be compiled or linked."""


@dataclass(frozen=True)
class FileRun:
    """What became of one file on one side."""

    outcomes: Mapping[str, CppTestOutcome] = field(default_factory=dict)
    """The outcome of each test, by googletest's name for it."""
    faults: tuple[BuildFault, ...] = ()
    """The build errors that belong to no one test."""
    crash_at_load: str = ""
    """How the process ended before any test began, as in a static initialiser."""
    crashes_after_others: Mapping[str, str] = field(default_factory=dict)
    """How each test crashed that did so after other tests, and not when it was run alone."""
    has_run: bool = False


def server_config_for(harness: Harness) -> ServerConfig:
    """Return the settings of a fork server that has the harness's framework loaded."""
    environment = {host.HOST_VARIABLE: str(harness.framework.host), "GLOG_minloglevel": "2"}
    if harness.googletest and harness.googletest.runtime:
        environment["LD_PRELOAD"] = str(harness.googletest.runtime)
    return ServerConfig(
        ("opkit.compat.preload",), tuple(environment.items()), python=harness.framework.python
    )


def execute(
    built: BuiltFile, harness: Harness, timeout: float, call_log: Path | None = None
) -> FileRun:
    """Run every test. On torch, the inputs of each ATen call can be written to `call_log`."""
    if built.library is None:
        return FileRun(faults=built.faults)
    file_faults = _faults_of_no_test(built.faults)
    with closing(_TestProcess(built, built.library, harness, timeout, call_log)) as process:
        try:
            names = process.load()
        except host.DlopenError as error:
            reason = message_of(error)
            return FileRun(faults=(*file_faults, _undefined_symbol(reason) or BuildFault(reason)))
        except WorkerDiedError as death:
            if fault := _undefined_symbol(death.log):
                return FileRun(faults=(*file_faults, fault))
            return FileRun(faults=file_faults, crash_at_load=process.describe(death))
        outcomes, crashes = _run_all(process, names)
    for test in built.staged.source.blocks:
        if faults := tuple(fault for fault in built.faults if fault.test == test):
            outcomes[test.name] = CppTestOutcome(faults=faults)
    return FileRun(outcomes, file_faults, crashes_after_others=crashes, has_run=True)


def _faults_of_no_test(faults: Sequence[BuildFault]) -> tuple[BuildFault, ...]:
    """Return the faults that no test has. A helper's fault is told at the tests that call it."""
    told = {replace(fault, test=None) for fault in faults if fault.test}
    return tuple(fault for fault in faults if not fault.test and fault not in told)


class _TestProcess:
    """A worker with the tests in it. They are loaded again after each death."""

    def __init__(
        self,
        built: BuiltFile,
        library: Path,
        harness: Harness,
        timeout: float,
        call_log: Path | None,
    ) -> None:
        self._staged, self._library = built.staged, library
        self._observer, self._call_log = harness.observer, call_log
        setup = partial(host.open_main, harness.main, library.parent)
        self._worker = Worker(server_config_for(harness), setup, timeout=timeout)
        self._is_loaded = False
        self.has_run_any = False
        """Whether a test has run since the process was last started."""

    def close(self) -> None:
        self._worker.close()

    def load(self) -> list[str]:
        """Load the tests, and return their names."""
        with self._worker.longer_timeout(_LOADING_SECONDS):
            names = self._worker.call(host.load_tests, self._library)
            if self._call_log:
                self._worker.call(host.observe, self._observer, self._call_log)
        self._is_loaded = True
        return names

    def run(self, name: str) -> CppTestOutcome:
        output = self._library.with_suffix(".txt")
        output.write_bytes(b"")
        try:
            if not self._is_loaded:
                self.load()
            outcome = self._outcome_of_events(self._worker.call(host.run_test, name, output))
            self.has_run_any = True
        except WorkerDiedError as death:
            self._is_loaded = self.has_run_any = False
            outcome = self._outcome_of_death(death)
        # Escapes keep apart bytes that are not UTF-8.
        with output.open(encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            if self._is_loaded:
                return replace(outcome, text=file.read())
            # The test may have died of writing without end.
            lines = file.read(_READ_AFTER_A_DEATH).split("\n")[:_MOST_LINES_AFTER_A_DEATH]
            return replace(outcome, text="\n".join(lines))

    def describe(self, death: WorkerDiedError) -> str:
        """Return how the process ended and, if its stack shows it, at which line of the user's."""
        if death.status == -signal.SIGXFSZ:
            return Message("it wrote more than {size} MiB", size=host.MOST_OUTPUT >> 20)
        # These lines are written by opkit/native/crash_report.cc.
        frames = re.findall(r"^opkit-frame (\w+) (.*)", death.log, re.MULTILINE)
        offsets = tuple(int(offset, 16) for offset, path in frames if Path(path) == self._library)
        places = (self._staged.place(*each) for each in source_lines(self._library, offsets))
        if place := next(filter(None, places), None):
            return Message("{ending} at {place}", ending=message_of(death), place=place)
        return message_of(death)

    def _outcome_of_death(self, death: WorkerDiedError) -> CppTestOutcome:
        if fault := _undefined_symbol(death.log):
            return CppTestOutcome(faults=(fault,))
        return CppTestOutcome(crash=self.describe(death), timed_out=death.timeout is not None)

    def _outcome_of_events(self, events: str) -> CppTestOutcome:
        """Read what native/main.cc reports: a kind, a file, a line and a text for each event."""
        reasons: defaultdict[str, list[str]] = defaultdict(list)
        for event in events.split("\n")[:-1]:
            kind, file, line, text = event.split("\t", 3)
            reason = _bare_reason(text)
            if kind == "assertion" and (place := self._staged.place(file, int(line))):
                reason = joined(": ", [place, reason])
            reasons[kind].append(reason)
        first = {kind: each[0] for kind, each in reasons.items()}
        return CppTestOutcome(
            exception=first.get("exception", ""),
            assertion=first.get("assertion", ""),
            skip=first.get("skip", ""),
            caught=first["caught"] if len(reasons["caught"]) == 1 else "",
        )


def _run_all(
    process: _TestProcess, names: Sequence[str]
) -> tuple[dict[str, CppTestOutcome], dict[str, str]]:
    """Return each test's outcome, and the crashes that came only after other tests.

    Tests share a process, as they do under CMake, until one of them ends it. A test that crashes
    there is run again in a new process, since an earlier one may have damaged memory.
    """
    outcomes, crashes_after_others = {}, {}
    for name in names:
        if re.search(r"(?:^|[./])DISABLED_", name):
            outcomes[name] = CppTestOutcome(skip=Message("it is disabled"))
            continue
        follows_others = process.has_run_any
        outcome = process.run(name)
        if outcome.crash and follows_others and not outcome.timed_out:
            alone = process.run(name)
            if not alone.crash:
                crashes_after_others[name] = outcome.crash
            outcome = alone
        outcomes[name] = outcome
    return outcomes, crashes_after_others


def _bare_reason(text: str) -> str:
    """Return an event's text without googletest's wrapping, or the stack that a framework adds."""
    said = " ".join(text.split())
    said = re.sub(r'^C\+\+ exception with description "(.*)" thrown in .*', r"\1", said)
    said = re.sub(r"^.*Error Message Summary: -+ | Exception raised from .*| \[Hint: .*", "", said)
    return printable(said[:_LONGEST_REASON]) or Message("no reason is given")


def _undefined_symbol(loader_output: str) -> BuildFault | None:
    """Return the fault for a symbol that the loader lacks. Under CMake, the link would fail."""
    match = re.search(r"undefined symbol: (\w+)", loader_output)
    if not match:
        return None
    symbol = match[1]
    if program := shutil.which("c++filt"):
        symbol = run_program([program, symbol], timeout=_DEMANGLING_SECONDS).output.strip()
    return BuildFault(
        Message("{symbol} is declared, and no library defines it", symbol=symbol),
        MissingApi(MissingKind.NAME, symbol.partition("(")[0]),
    )
