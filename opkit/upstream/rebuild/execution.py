"""Carrying out a plan. The record is written as it goes, so that a kill at any point is safe."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.build.ninja_runner import locked
from opkit.report.links import linked
from opkit.upstream.rebuild import failures, mirror
from opkit.upstream.rebuild.folder import WHEELS, modified, read_cache
from opkit.upstream.rebuild.op_tests import cases_run
from opkit.upstream.rebuild.plan import Plan
from opkit.upstream.rebuild.process import Ended, run_step
from opkit.upstream.rebuild.result import Rebuild, Step
from opkit.upstream.rebuild.variables import variables_for

_NEARLY_FULL = 2**20


def carry_out(plan: Plan) -> Rebuild:
    own = plan.request.folder.own
    own.mkdir(parents=True, exist_ok=True)
    (own / ".gitignore").write_text("*\n")
    with locked(own, wait=False):
        return _Execution(plan).run()


class _Execution:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._request, self._record = plan, plan.request, plan.evidence.record
        self._folder = plan.request.folder
        self._has_logged = False

    def run(self) -> Rebuild:
        preview, record = self._plan.preview, self._record
        tests = [self._test_of(s) for s in preview.steps if s.name == "test" and s.command]
        record.tests_owed = list(dict.fromkeys([*record.tests_owed, *tests]))
        record.mirrored.update(mirror.mirrored(self._plan.evidence))
        record.mirrored.update(copy.change.subject for copy in self._plan.copies)
        record.write(self._folder)
        actions = {
            "sync": self._sync,
            "cmake": self._cmake,
            "ninja": self._ninja,
            "install": self._install,
            "test": self._test,
        }
        done: list[Step] = []
        for step in preview.steps:
            broken = [each.name for each in done if each.status == "fail" and each.name != "test"]
            if step.status == "planned" and broken:
                step = replace(step, status="skip", detail=f"Not run, since {broken[0]} failed.")
            elif step.status == "planned":
                step = actions[step.name](step)
                record.write(self._folder)
            done.append(step)
        log = self._folder.log if self._has_logged else None
        return replace(preview, steps=tuple(done), log=log, dry_run=False)

    def _sync(self, step: Step) -> Step:
        mirror.carry_over(self._plan.copies, self._folder.path)
        return replace(step, status="pass")

    def _cmake(self, step: Step) -> Step:
        began = self._now()
        step = self._judge(step, self._run(step))
        if step.status == "fail":
            return step
        self._record.cmake_began, self._record.cmake_ended = began, modified(self._folder.manifest)
        cache = read_cache(self._folder.path)
        self._folder = replace(self._folder, cache=cache)
        self._request = replace(self._request, folder=self._folder)
        overruled = (
            f"The checkout's CMake has set {option.name} to {cache[option.name]} instead."
            for option in self._request.options
            if option.name in cache and not option.is_in(cache)
        )
        return replace(step, detail="\n".join(overruled))

    def _ninja(self, step: Step) -> Step:
        self._record.ninja_stopped = self._now()
        self._record.write(self._folder)
        try:
            ended = self._run(step)
        finally:
            self._record.ninja_stopped = self._now()
            self._record.write(self._folder)
        if ended.status:
            return self._judge(step, ended)
        self._record.ninja_succeeded, self._record.ninja_stopped = self._now(), 0
        return replace(step, status="pass", detail="\n".join(self._explain_recompiling(ended)))

    def _install(self, step: Step) -> Step:
        environment, wheel = self._request.environment, self._folder.wheel()
        assert environment
        if wheel is None:
            raise OpkitError(
                f"The build made no {self._folder.path / WHEELS}. Rebuild with -D WITH_PYTHON=ON "
                "-D BUILD_WHL_PACKAGE=ON -D WITH_SETUP_INSTALL=OFF."
            )
        step = replace(step, command=(*step.command[:-1], str(wheel)))
        step = self._judge(step, self._run(step))
        # A sync leaves the wheel behind the source.
        copies = list(mirror.copies_for_site(self._plan.evidence, environment.site, wheel))
        mirror.carry_over(copies, self._folder.path)
        return replace(step, detail="Newer Python files were synced over it." * bool(copies))

    def _test(self, step: Step) -> Step:
        if not self._request.environment:
            python = self._folder.find_python()
            if not python or not (self._folder.path / "python/paddle/__init__.py").is_file():
                detail = "Not run: the build folder cannot run it by itself. Give --env."
                return replace(step, status="skip", detail=detail)
            step = replace(step, command=(python, *step.command[1:]))
        ended = self._run(step)
        ran, skipped = cases_run(ended.output)
        # From Python 3.12 on, unittest fails a run that has no cases.
        if ended.status and "\nNO TESTS RAN" not in ended.output:
            return self._judge(step, ended)
        if re.search(r"^FAILED \(", ended.output, re.MULTILINE):
            return self._judge(step, replace(ended, status=1))
        self._record.tests_owed.remove(self._test_of(step))
        if ran:
            detail = f"Cases: {ran} passed" + f", {skipped} skipped" * bool(skipped) + "."
            return replace(step, status="pass", detail=detail)
        reasons = dict.fromkeys(re.findall(r"\bskipped (['\"].*)", ended.output))
        detail = f"Every case was skipped: {', '.join(reasons)}" if skipped else "It ran no case."
        return replace(step, status="skip", detail=detail)

    def _run(self, step: Step) -> Ended:
        if not self._has_logged and self._folder.log.exists():
            self._folder.log.replace(self._folder.log.with_suffix(".previous.log"))
        self._has_logged = True
        variables = variables_for(step.name, self._request)
        # Tests write files where they run. A relative path in an option is from where the user is.
        place = self._folder.own if step.name == "test" else Path()
        return run_step(step, place, variables, self._folder.log)

    def _judge(self, step: Step, ended: Ended) -> Step:
        """Raises if the machine is at fault."""
        if not ended.status:
            return replace(step, status="pass")
        cause, error = failures.find_cause(step.name, ended), failures.first_error(ended)
        # On a full disk the message that says so cannot be logged.
        if shutil.disk_usage(self._folder.path).free < _NEARLY_FULL:
            cause = failures.FULL_DISK
        environment, wheel = self._request.environment, self._folder.wheel()
        is_unresolved = cause is failures.UNDEFINED_SYMBOL
        if (
            is_unresolved
            and environment
            and wheel
            and (stale := environment.stray_libraries(wheel))
        ):
            advice = f"A stale library is left from another install. Remove {stale[0]}"
            cause = failures.Cause("", advice + f" and {len(stale) - 1} more" * (len(stale) > 1))
        if cause and cause.is_machine:
            log = linked(self._folder.log)  # JupyterLab makes a link of a path in an error.
            raise OpkitError(f"{step.name} failed. {cause.advice}\n{error}\nThe full log is {log}")
        return replace(step, status="fail", detail=f"{error}\n{cause.advice}" if cause else error)

    def _explain_recompiling(self, ended: Ended) -> Iterator[str]:
        """Speaks up when most of the tree was compiled with no edit to account for it."""
        compiled = len(re.findall(r"^\[\d+/\d+\] Building \w+ object", ended.output, re.MULTILINE))
        objects = sum(edge.compiles for edge in self._plan.evidence.graph.needed)
        expected = sum(each.edge.compiles for each in self._plan.stale)
        cache = self._plan.request.folder.cache
        has_same_options = all(option.is_in(cache) for option in self._request.options)
        if objects and has_same_options and compiled - expected > max(objects // 2, 1):
            yield (
                f"{compiled} files were compiled, where the edited sources account for {expected}. "
                "A flag, an include path or a generated header has changed, and ccache misses for "
                "the same reason. If `ccache -s` keeps showing misses, clear it with `ccache -C`."
            )

    def _test_of(self, step: Step) -> str:
        return str(Path(step.command[1]).relative_to(self._folder.root))

    def _now(self) -> int:
        """By the clock that dates the build's files, which on a shared disk is not ours."""
        (self._folder.own / "lock").touch()
        return modified(self._folder.own / "lock")
