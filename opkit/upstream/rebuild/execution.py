"""Carrying out a plan. The record is written as it goes, so that a kill at any point is safe."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, listed
from opkit.build.ninja_runner import locked
from opkit.report.links import linked
from opkit.upstream.rebuild import failures, mirror
from opkit.upstream.rebuild.folder import WHEELS, modified, read_cache
from opkit.upstream.rebuild.op_tests import cases_run
from opkit.upstream.rebuild.plan import RebuildPlan
from opkit.upstream.rebuild.process import StepOutcome, run_step
from opkit.upstream.rebuild.result import Rebuild, RebuildStep
from opkit.upstream.rebuild.variables import variables_for

_NEARLY_FULL = 2**20


def carry_out(plan: RebuildPlan) -> Rebuild:
    own = plan.request.folder.own
    own.mkdir(parents=True, exist_ok=True)
    (own / ".gitignore").write_text("*\n")
    with locked(own, wait=False):
        return _Execution(plan).run()


class _Execution:
    def __init__(self, plan: RebuildPlan) -> None:
        self._plan, self._request, self._record = plan, plan.request, plan.state.record
        self._folder = plan.request.folder
        self._has_logged = False

    def run(self) -> Rebuild:
        preview, record = self._plan.preview, self._record
        tests = [self._test_of(s) for s in preview.steps if s.name == "test" and s.command]
        record.tests_owed = list(dict.fromkeys([*record.tests_owed, *tests]))
        record.mirrored.update(mirror.mirrored(self._plan.state))
        record.mirrored.update(copy.change.subject for copy in self._plan.copies)
        record.write(self._folder)
        actions = {
            "sync": self._sync,
            "cmake": self._cmake,
            "ninja": self._ninja,
            "install": self._install,
            "test": self._test,
        }
        done: list[RebuildStep] = []
        for step in preview.steps:
            broken = [each.name for each in done if each.status == "fail" and each.name != "test"]
            if step.status == "planned" and broken:
                detail = Message("Not run, since {step} failed.", step=broken[0])
                step = replace(step, status="skip", detail=detail)
            elif step.status == "planned":
                step = actions[step.name](step)
                record.write(self._folder)
            done.append(step)
        log = self._folder.log if self._has_logged else None
        return replace(preview, steps=tuple(done), log=log, dry_run=False)

    def _sync(self, step: RebuildStep) -> RebuildStep:
        mirror.apply_copies(self._plan.copies, self._folder.path)
        return replace(step, status="pass")

    def _cmake(self, step: RebuildStep) -> RebuildStep:
        began = self._now()
        step = self._judge(step, self._run(step))
        if step.status == "fail":
            return step
        self._record.cmake_began, self._record.cmake_ended = began, modified(self._folder.manifest)
        cache = read_cache(self._folder.path)
        self._folder = replace(self._folder, cache=cache)
        self._request = replace(self._request, folder=self._folder)
        overruled = (
            Message(
                "The checkout's CMake has set {option} to {value} instead.",
                option=option.name,
                value=cache[option.name],
            )
            for option in self._request.options
            if option.name in cache and not option.is_in(cache)
        )
        return replace(step, detail=lines(*overruled))

    def _ninja(self, step: RebuildStep) -> RebuildStep:
        self._record.ninja_stopped = self._now()
        self._record.write(self._folder)
        try:
            outcome = self._run(step)
        finally:
            self._record.ninja_stopped = self._now()
            self._record.write(self._folder)
        if outcome.status:
            return self._judge(step, outcome)
        self._record.ninja_succeeded, self._record.ninja_stopped = self._now(), 0
        return replace(step, status="pass", detail=self._explain_recompiling(outcome))

    def _install(self, step: RebuildStep) -> RebuildStep:
        environment, wheel = self._request.environment, self._folder.wheel()
        assert environment
        if wheel is None:
            raise OpkitError(
                Message(
                    "The build made no {wheel}. Rebuild with -D WITH_PYTHON=ON "
                    "-D BUILD_WHL_PACKAGE=ON -D WITH_SETUP_INSTALL=OFF.",
                    wheel=self._folder.path / WHEELS,
                )
            )
        step = replace(step, command=(*step.command[:-1], str(wheel)))
        step = self._judge(step, self._run(step))
        # A sync leaves the wheel behind the source.
        copies = list(mirror.copies_for_site(self._plan.state, environment.site, wheel))
        mirror.apply_copies(copies, self._folder.path)
        if copies:
            return replace(step, detail=Message("Newer Python files were synced over it."))
        return replace(step, detail="")

    def _test(self, step: RebuildStep) -> RebuildStep:
        if not self._request.environment:
            python = self._folder.find_python()
            if not python or not (self._folder.path / "python/paddle/__init__.py").is_file():
                detail = Message("Not run: the build folder cannot run it by itself. Give --env.")
                return replace(step, status="skip", detail=detail)
            step = replace(step, command=(python, *step.command[1:]))
        outcome = self._run(step)
        # From Python 3.12 on, unittest fails a run that has no cases.
        if outcome.status and "\nNO TESTS RAN" not in outcome.output:
            return self._judge(step, outcome)
        if re.search(r"^FAILED \(", outcome.output, re.MULTILINE):
            return self._judge(step, replace(outcome, status=1))
        self._record.tests_owed.remove(self._test_of(step))
        passed, skipped = cases_run(outcome.output)
        if passed and skipped:
            detail = Message(
                "Cases: {passed} passed, {skipped} skipped.", passed=passed, skipped=skipped
            )
        elif passed:
            detail = Message("Cases: {passed} passed.", passed=passed)
        elif skipped:
            reasons = dict.fromkeys(re.findall(r"\bskipped (['\"].*)", outcome.output))
            detail = Message("Every case was skipped: {reasons}", reasons=listed(reasons))
        else:
            detail = Message("It ran no case.")
        return replace(step, status="pass" if passed else "skip", detail=detail)

    def _run(self, step: RebuildStep) -> StepOutcome:
        if not self._has_logged and self._folder.log.exists():
            self._folder.log.replace(self._folder.log.with_suffix(".previous.log"))
        self._has_logged = True
        variables = variables_for(step.name, self._request)
        # Tests write files where they run. A relative path in an option is from where the user is.
        place = self._folder.own if step.name == "test" else Path()
        return run_step(step, place, variables, self._folder.log)

    def _judge(self, step: RebuildStep, outcome: StepOutcome) -> RebuildStep:
        """Return the step with its status. Raises `OpkitError` if the machine is at fault."""
        if not outcome.status:
            return replace(step, status="pass")
        cause, error = failures.find_cause(step.name, outcome), failures.first_error(outcome)
        # On a full disk the message that says so cannot be logged.
        if shutil.disk_usage(self._folder.path).free < _NEARLY_FULL:
            cause = failures.FULL_DISK
        if cause is failures.UNDEFINED_SYMBOL and (strays := self._stray_libraries()):
            cause = failures.stale_libraries(strays)
        if cause is None:
            return replace(step, status="fail", detail=error)
        if cause.is_machine:
            raise OpkitError(
                Message(
                    "{step} failed. {advice}\n{error}\nThe full log is {log}",
                    step=step.name,
                    advice=cause.advice,
                    error=error,
                    log=linked(self._folder.log),  # JupyterLab makes a link of a path in an error.
                )
            )
        return replace(step, status="fail", detail=lines(error, cause.advice))

    def _stray_libraries(self) -> list[Path]:
        environment, wheel = self._request.environment, self._folder.wheel()
        return environment.stray_libraries(wheel) if environment and wheel else []

    def _explain_recompiling(self, outcome: StepOutcome) -> str:
        """Return advice if most of the tree was compiled with no edit to account for it."""
        compiled = len(
            re.findall(r"^\[\d+/\d+\] Building \w+ object", outcome.output, re.MULTILINE)
        )
        objects = sum(edge.compiles for edge in self._plan.state.graph.needed)
        expected = sum(each.edge.compiles for each in self._plan.stale)
        cache = self._plan.request.folder.cache
        has_same_options = all(option.is_in(cache) for option in self._request.options)
        if objects and has_same_options and compiled - expected > max(objects // 2, 1):
            return Message(
                "{compiled} files were compiled, where the edited sources account for {expected}. "
                "A flag, an include path or a generated header has changed, and ccache misses for "
                "the same reason. If `ccache -s` keeps showing misses, clear it with `ccache -C`.",
                compiled=compiled,
                expected=expected,
            )
        return ""

    def _test_of(self, step: RebuildStep) -> str:
        return str(Path(step.command[1]).relative_to(self._folder.root))

    def _now(self) -> int:
        """Return the time by the clock that dates the build's files. A shared disk has its own."""
        (self._folder.own / "lock").touch()
        return modified(self._folder.own / "lock")
