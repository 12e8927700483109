"""Measuring which lines and branches of an op's C++ the cases of a full check reach.

A copy of the source with probes is built beside the one that is judged, and each run is repeated on
it. What that copy gives is never looked at, so the measurement cannot change a verdict.
"""

import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from opkit.base.errors import BuildError, OpkitError
from opkit.base.messages import Message, sentences
from opkit.build.builder import Build, build
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import Platform
from opkit.build.warnings import warnings_in
from opkit.check.job import CheckJob
from opkit.check.results import LineRemark, SourceCoverage
from opkit.run.calls import Crash, Request
from opkit.run.host.runner import Runner
from opkit.source.probes import Probe, with_probes

_COMPILED, _REACHED = 1, 2
"""The bits of a probe's byte, as in native/include/opkit/probes.h."""
_SLOWDOWN = 3
_SLOW_SECONDS = 0.25

_NEVER_RUN = Message("no case reaches this line")
_NEVER = {
    True: Message("this condition is never true"),
    False: Message("this condition is never false"),
}


class Trace:
    """The probes of one check, which all its targets share."""

    def __init__(self, job: CheckJob, stack: ExitStack) -> None:
        self._job = job
        self._stack = stack
        self._probes: list[tuple[str, Probe]] = []
        files = {}
        for name, text in job.op.sources.texts.items():
            probed, found = with_probes(text, len(self._probes))
            files[name] = probed.encode()
            self._probes += [(name, probe) for probe in found]
        self._sources = replace(job.op.sources, files=files)
        self._marks = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "probes"
        self._marks.write_bytes(bytes(len(self._probes) + 1))  # An empty file cannot be mapped.
        self._builds: dict[type[Platform], Build] = {}
        self.has_skipped_runs = False
        self.gaps: list[str] = []
        """Why parts of the source were not measured."""

    def tracer_for(self, judged: Runner) -> "Tracer | None":
        """Return what repeats the runs of a target, or None if its code cannot hold probes."""
        job, target = self._job, judged.target
        kind, is_first = target.platform, target.platform not in self._builds
        if not kind.can_be_traced:
            self.gaps.append(Message("Nothing is measured on {target}.", target=target.name))
            return None
        try:
            if is_first:
                self._builds[kind] = build(
                    job.spec, self._sources, job.paddle, Profile.QUICK, kind=kind, is_traced=True
                )
            timeout = _SLOWDOWN * job.options.timeout
            runner = Runner(
                target, job.op, job.paddle, self._builds[kind], timeout=timeout, probes=self._marks
            )
            self._stack.enter_context(closing(runner))
            if is_first:
                runner.start()
        except (BuildError, OpkitError):
            gap = Message(
                "The {backend} code does not build with probes in it.", backend=kind.backend
            )
            self.gaps.append(gap)
            return None
        return Tracer(self, runner, only_static=not is_first)

    @property
    def is_complete(self) -> bool:
        return _COMPILED not in self._marks.read_bytes()

    def summary(self) -> SourceCoverage:
        sources, marks = self._job.op.sources, self._marks.read_bytes()

        def remark(file: str, line: int, text: str) -> LineRemark:
            place = sources.locate(file, line)
            return LineRemark(file, line, text, place.title, place.code)

        lines: dict[tuple[str, int], bool] = defaultdict(bool)
        branches, untaken = [], []
        for number, (file, probe) in enumerate(self._probes):
            is_reached = bool(marks[number] & _REACHED)
            if marks[number] and probe.outcome is None:
                lines[file, probe.line] |= is_reached
            elif marks[number] and probe.outcome is not None:
                opposite = number - 1 if probe.outcome else number + 1
                is_decided = is_reached or marks[opposite] & _REACHED
                if not is_decided and lines.get((file, probe.line)):
                    continue  # The line ran, so the compiler has worked this condition out.
                branches.append(is_reached)
                if not is_reached and marks[opposite] & _REACHED:
                    untaken.append(remark(file, probe.line, _NEVER[probe.outcome]))
        if self.has_skipped_runs and not self.is_complete:
            self.gaps.append(Message("The slowest runs were not measured, and may reach more."))
        on_cpu = self._builds.get(Platform)
        warnings = warnings_in(on_cpu.directory, sources) if on_cpu else []
        shown = {file for file, _ in lines} | {file for file, _, _ in warnings}
        return SourceCoverage(
            lines=len(lines),
            lines_reached=sum(lines.values()),
            branches=len(branches),
            branches_taken=sum(branches),
            unreached=tuple(remark(*at, _NEVER_RUN) for at, is_run in lines.items() if not is_run),
            untaken=tuple(untaken),
            warnings=tuple(remark(*each) for each in warnings),
            why_not=sentences(*dict.fromkeys(self.gaps)),
            texts={name: text for name, text in sources.texts.items() if name in shown},
        )


class Tracer:
    """Repeats one target's runs, until there is no probe left to reach."""

    def __init__(self, trace: Trace, runner: Runner, *, only_static: bool) -> None:
        """A second target on the same kernels adds only what InferMeta does in a static graph."""
        self._trace = trace
        self._runner = runner
        self._only_static = only_static
        self._has_hung = False

    def repeat(self, request: Request, seconds: float) -> None:
        """`seconds` is how long the run took on the build that is judged."""
        takes_same_path = request.memory or request.is_reversed or request.timed_runs
        if takes_same_path or self._has_hung or (self._only_static and request.mode != "static"):
            return
        if self._trace.is_complete:
            return
        if seconds > _SLOW_SECONDS:
            self._trace.has_skipped_runs = True
            return
        outcome = self._runner.run(request)
        if isinstance(outcome, Crash) and outcome.is_hang:
            self._has_hung = True
            self._trace.gaps.append(Message("The later cases were too slow to repeat with probes."))
