"""Running what was written for upstream against the kit's build of the op, in a worker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from opkit.base.errors import BuildError
from opkit.base.results import Verdict
from opkit.build.builder import Build
from opkit.build.paddle_install import PaddleInstall
from opkit.run.calls import Crash, Raised
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CPU, PADDLE
from opkit.run.loadable import OpUnderTest
from opkit.upstream.export.api.module_text import Example
from opkit.upstream.export.tests import patched_paddle
from opkit.upstream.export.tests.patched_paddle import OpTestHome, PatchedPaddle, TestRun

_SECONDS = 300
_MOST_SHOWN = 6


@dataclass(frozen=True)
class TestRunner:
    op: OpUnderTest
    paddle: PaddleInstall
    build: Build | None
    patched: PatchedPaddle

    def example(self, statements: Sequence[str]) -> Example:
        """Raises `BuildError` if the op does not get through it."""
        with self._runner() as runner:
            printed = runner.ask(
                partial(patched_paddle.run_example, patched=self.patched, statements=statements)
            )
        if isinstance(printed, list):
            return list(zip(statements, printed, strict=True))
        reason = printed if isinstance(printed, str) else _explained(printed)
        raise BuildError(
            f"The docstring's example does not run: {reason}\nNothing was written. "
            f"See why with: opkit check {self.op.sources.location}"
        )

    def test(self, text: str, name: str) -> Verdict:
        with self._runner() as runner:
            return self._judged(runner, text, name)

    def op_test(self, text: str, name: str, home: OpTestHome, plain: Callable[[], str]) -> Verdict:
        """`plain` gives the test without its OpTest classes."""
        with self._runner() as runner:
            why_not = runner.ask(
                partial(patched_paddle.open_op_test, patched=self.patched, home=home)
            )
            if why_not is None:
                return self._judged(runner, text, name)
        reason = why_not if isinstance(why_not, str) else _explained(why_not)
        rest = self.test(plain(), name)
        detail = f"{home.folder / 'op_test.py'} does not import with the wheel: {reason}"
        return rest if rest.is_failure else Verdict("skip", f"{detail}\nOf the rest, {rest.detail}")

    def _judged(self, runner: Runner, text: str, name: str) -> Verdict:
        run = runner.ask(
            partial(patched_paddle.run_tests, patched=self.patched, text=text, name=name)
        )
        if not isinstance(run, TestRun):
            return Verdict("crash", _explained(run))
        if run.failures:
            total = run.passed + len(run.failures)
            count = f"{len(run.failures)} of {total} tests failed. The first of each class:"
            by_class = {each.partition(".")[0]: each for each in reversed(run.failures)}
            shown = sorted(by_class.values())[:_MOST_SHOWN]
            return Verdict("fail", "\n".join([count, *shown]))
        passed = Verdict("pass", f"{run.passed} passed, on the CPU", compared=run.passed)
        if run.skips:
            return Verdict("skip", "\n".join([f"{passed.detail}. The kit cannot run:", *run.skips]))
        return passed if run.passed else replace(passed, status="fail")

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        target = CPU if self.build else PADDLE
        with closing(Runner(target, self.op, self.paddle, self.build, timeout=_SECONDS)) as runner:
            runner.start()
            yield runner


def _explained(outcome: Crash | Raised) -> str:
    if isinstance(outcome, Raised):
        return outcome.message
    tests = [line for line in outcome.printed.splitlines() if line.startswith("in Test")]
    return "\n".join(
        filter(None, [outcome.cause, *tests[-1:], outcome.place and f"at {outcome.place}"])
    )
