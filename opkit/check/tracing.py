"""Measuring which lines and branches of an op's C++ the cases of a full check reach.

A copy of the source with probes is built beside the one that is judged, and each run is repeated on
it. What that copy gives is never looked at, so the measurement cannot change a verdict.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from opkit.base.errors import BuildError, OpkitError
from opkit.base.messages import Message, sentences
from opkit.build.builder import Build, build
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import Platform
from opkit.build.warnings import warnings_in
from opkit.check.job import CheckJob
from opkit.check.probed import COMPILED, REACHED, ProbedSources
from opkit.check.results import LineRemark, SourceCoverage
from opkit.run.calls import Request
from opkit.run.host.runner import Runner
from opkit.run.host.targets import Target

_SLOWDOWN = 3
_SLOW_SECONDS = 0.25

_SKIPPED_SLOW = Message("The slowest runs were not measured, and may reach more.")
_HUNG = Message("The later cases were too slow to repeat with probes.")
_NEVER_RUN = Message("no case reaches this line")
_EDIT_NEVER_RUN = Message("you have edited this line, and no case reaches it")
_NEVER = {
    True: Message("this condition is never true"),
    False: Message("this condition is never false"),
}


class Trace:
    """The probes of one check, which all its targets share."""

    def __init__(self, job: CheckJob, stack: ExitStack) -> None:
        self._job = job
        self._stack = stack
        self._probed = ProbedSources(job.op.sources, stack)
        self._marks = self._probed.marks
        self._builds: dict[type[Platform], Build] = {}
        self._tracers: list[Tracer] = []
        self._gaps: list[str] = []
        """Why parts of the source were not measured."""

    def build(self, targets: Sequence[Target]) -> None:
        """Build the copy with probes. It needs nothing of the build that is judged."""
        job = self._job
        for kind in dict.fromkeys(target.platform for target in targets):
            if kind.can_be_traced:
                with suppress(BuildError, OpkitError):  # `tracer_for` says that there is none.
                    self._builds[kind] = build(
                        job.spec,
                        self._probed.sources,
                        job.paddle,
                        Profile.QUICK,
                        kind=kind,
                        is_traced=True,
                    )

    def tracer_for(self, target: Target) -> "Tracer | None":
        """Return what repeats the runs of a target, or None if its code cannot hold probes."""
        job, kind = self._job, target.platform
        if not kind.can_be_traced:
            self._gaps.append(Message("Nothing is measured on {target}.", target=target.name))
            return None
        if built := self._builds.get(kind):
            is_first = all(each.runner.build is not built for each in self._tracers)
            timeout = _SLOWDOWN * job.options.timeout
            runner = Runner(target, job.op, job.paddle, built, timeout=timeout, probes=self._marks)
            self._stack.enter_context(closing(runner))
            with suppress(BuildError, OpkitError):
                if is_first:
                    runner.start()  # Loading it marks which probes were compiled.
                self._tracers.append(Tracer(runner, self._marks, only_static=not is_first))
                return self._tracers[-1]
        gap = Message("The {backend} code does not build with probes in it.", backend=kind.backend)
        self._gaps.append(gap)
        return None

    def summary(self) -> SourceCoverage:
        sources, marks = self._job.op.sources, self._marks.read_bytes()

        def remark(file: str, line: int, text: str) -> LineRemark:
            place = sources.locate(file, line)
            return LineRemark(file, line, text, place.title, place.code)

        lines: dict[tuple[str, int], bool] = defaultdict(bool)
        branches, untaken = [], []
        own = self._probed.own_lines(self._job.spec)
        for number, (file, probe) in enumerate(self._probed.probes):
            if probe.line not in own[file]:
                continue
            is_reached = bool(marks[number] & REACHED)
            if marks[number] and probe.outcome is None:
                lines[file, probe.line] |= is_reached
            elif marks[number] and probe.outcome is not None:
                opposite = number - 1 if probe.outcome else number + 1
                is_decided = is_reached or marks[opposite] & REACHED
                if not is_decided and lines.get((file, probe.line)):
                    continue  # The line ran, so the compiler has worked this condition out.
                branches.append(is_reached)
                if not is_reached and marks[opposite] & REACHED:
                    untaken.append(remark(file, probe.line, _NEVER[probe.outcome]))
        gaps = list(self._gaps)
        if COMPILED in marks:
            gaps += sorted(gap for tracer in self._tracers for gap in tracer.gaps)
        on_cpu = self._builds.get(Platform)
        warnings = warnings_in(on_cpu.directory, on_cpu.spec, sources) if on_cpu else []
        edited = [(e.file, e.line) for e in self._probed.edited_lines() if not e.is_reached]
        shown = (
            {file for file, _ in edited}
            | {file for file, _ in lines}
            | {file for file, _, _ in warnings}
        )
        return SourceCoverage(
            lines=len(lines),
            lines_reached=sum(lines.values()),
            branches=len(branches),
            branches_taken=sum(branches),
            unreached=tuple(remark(*at, _NEVER_RUN) for at, is_run in lines.items() if not is_run),
            untaken=tuple(untaken),
            warnings=tuple(remark(*each) for each in warnings),
            unreached_edits=tuple(remark(*at, _EDIT_NEVER_RUN) for at in edited),
            why_not=sentences(*dict.fromkeys(gaps)),
            texts={name: text for name, text in sources.texts.items() if name in shown},
        )


class Tracer:
    """Repeats one target's runs, until there is no probe left to reach."""

    def __init__(self, runner: Runner, marks: Path, *, only_static: bool) -> None:
        """A second target on the same kernels adds only what InferMeta does in a static graph."""
        self.runner = runner
        self._marks = marks
        self._only_static = only_static
        self._waiting: list[Request] = []
        self.gaps: set[Message] = set()
        """Why some runs were not repeated."""

    def add(self, request: Request, seconds: float) -> None:
        """`seconds` is how long the run took on the build that is judged."""
        takes_same_path = request.memory or request.is_reversed or request.timed_runs
        if takes_same_path or (self._only_static and request.mode != "static"):
            return
        if seconds > _SLOW_SECONDS:
            self.gaps.add(_SKIPPED_SLOW)
        else:
            self._waiting.append(request)

    def repeat(self) -> None:
        """Repeat the runs that were added since the last time."""
        requests, self._waiting = self._waiting, []
        if _HUNG in self.gaps or COMPILED not in self._marks.read_bytes():
            return
        # A backward run makes its forward run too.
        included = {replace(each, backward=None).identity for each in requests if each.backward}
        requests = [each for each in requests if each.identity not in included]
        if any(crash.is_hang for crash in self.runner.repeat_each(requests)):
            self.gaps.add(_HUNG)
