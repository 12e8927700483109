"""Running what was written for upstream against the kit's build of the op, in a worker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from opkit.base.errors import BuildError
from opkit.base.messages import Message, lines
from opkit.base.results import Unavailable, Verdict
from opkit.build.builder import Build
from opkit.build.paddle_install import PaddleInstall
from opkit.run.calls import Crash, Raised
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CPU, EMULATED, PADDLE
from opkit.run.loadable import OpUnderTest
from opkit.upstream.export.api.module_text import Example
from opkit.upstream.export.tests import patched_paddle
from opkit.upstream.export.tests.patched_paddle import OpTestHome, PatchedPaddle, TestRun

_MOST_SHOWN = 6


@dataclass(frozen=True)
class TestRunner:
    op: OpUnderTest
    paddle: PaddleInstall
    build: Build | None
    patched: PatchedPaddle
    probes: Path | None = None
    """For a build with probes, the file in which they leave their marks."""
    seconds: float = 300

    def example(self, statements: Sequence[str]) -> Example:
        """Return each statement with what it printed. Raises `BuildError` if one fails."""
        with self._runner() as runner:
            printed = runner.ask(
                partial(patched_paddle.run_example, patched=self.patched, statements=statements)
            )
        if isinstance(printed, list):
            return list(zip(statements, printed, strict=True))
        raise BuildError(
            Message(
                "The docstring's example does not run: {reason}\nNothing was written. "
                "See why with: opkit check {folder}",
                reason=_explained(printed),
                folder=self.op.sources.location,
            )
        )

    def test(self, text: str, name: str) -> Verdict:
        if self.op.is_for_gpu_alone and not self._is_emulated:
            return Verdict("skip", Message("the op has no CPU kernel, and tests run on the CPU"))
        with self._runner() as runner:
            return self._judged(runner, text, name)

    def op_test(self, text: str, name: str, home: OpTestHome, plain: Callable[[], str]) -> Verdict:
        """Run a test that needs the checkout's op_test.py.

        If that does not import, the test that `plain` gives is run, which has no OpTest classes.
        """
        with self._runner() as runner:
            why_not = runner.ask(
                partial(patched_paddle.open_op_test, patched=self.patched, home=home)
            )
            if why_not is None:
                return self._judged(runner, text, name)
        rest = self.test(plain(), name)
        if rest.is_failure:
            return rest
        detail = Message(
            "{file} does not import with the wheel: {reason}\nOf the rest, {outcome}",
            file=home.folder / "op_test.py",
            reason=_explained(why_not),
            outcome=rest.detail,
        )
        return Verdict("skip", detail)

    def _judged(self, runner: Runner, text: str, name: str) -> Verdict:
        run = runner.ask(
            partial(patched_paddle.run_tests, patched=self.patched, text=text, name=name)
        )
        if isinstance(run, Unavailable):
            return Verdict("skip", run.reason)
        if not isinstance(run, TestRun):
            return Verdict("crash", _explained(run))
        if run.failures:
            heading = Message(
                "{failed} of {total} tests failed. The first of each class:",
                failed=len(run.failures),
                total=run.passed + len(run.failures),
            )
            first = {each.test_class: each.message for each in reversed(run.failures)}
            shown = [first[test_class] for test_class in sorted(first)[:_MOST_SHOWN]]
            return Verdict("fail", lines(heading, *shown))
        if run.skips:
            heading = Message("{count} passed, on the CPU. The kit cannot run:", count=run.passed)
            return Verdict("skip", lines(heading, *(each.message for each in run.skips)))
        detail = Message("{count} passed, on the CPU", count=run.passed)
        if self._is_emulated:
            detail = Message("{count} passed, on the emulator", count=run.passed)
        return Verdict("pass" if run.passed else "fail", detail, compared=run.passed)

    @property
    def _is_emulated(self) -> bool:
        return self.build is not None and self.build.platform.backend == "GPU"

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        target = CPU if self.build else PADDLE
        if self._is_emulated:
            target = EMULATED
        runner = Runner(
            target, self.op, self.paddle, self.build, timeout=self.seconds, probes=self.probes
        )
        with closing(runner):
            runner.start()
            yield runner


def _explained(outcome: Crash | Raised | Unavailable) -> str:
    if isinstance(outcome, Unavailable):
        return outcome.reason
    if isinstance(outcome, Raised):
        return outcome.message
    parts = [outcome.cause]
    if test := patched_paddle.last_test_begun(outcome.printed):
        parts.append(Message("in {test}", test=test))
    if outcome.place:
        parts.append(Message("at {place}", place=outcome.place))
    return lines(*parts)
