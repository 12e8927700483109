"""Checks against another implementation: the built-in that `same_as` names, or the CPU kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message, listed, sentences
from opkit.base.results import Unavailable, Verdict
from opkit.check.arrays import dtype_and_shape
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import differ
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle.answers import Opinion
from opkit.check.oracle.tolerance import same_results
from opkit.run.calls import Crash, Outcome, Raised, Request, Run, Stage
from opkit.spec.dtypes import Array


@dataclass(frozen=True)
class _Peer:
    """The other implementation, for one case."""

    run: CaseRun
    name: str
    ask: Callable[[Request], Outcome]

    def outcome(self, stage: Stage) -> Outcome:
        """Return its outcome, which is the same for every target and so is run only once."""
        request, key = self.run.request(stage), (self.name, stage)
        return self.run.references.remembered(self.run.case, key, lambda: self.ask(request))

    def require_outputs(self) -> tuple[Array, ...]:
        """Return its outputs. The check fails if they have other shapes or dtypes than the op's."""
        outputs, theirs = self.run.require_usual().outputs, self.outcome(Stage.FORWARD)
        if not isinstance(theirs, Run):
            raise StopCheck(Verdict("skip", self._why_no_answer(theirs)))
        got, expected = (list(map(dtype_and_shape, each)) for each in (outputs, theirs.outputs))
        if got != expected:
            detail = Message(
                "the op gives {got}, and {source} {expected}",
                got=listed(got),
                source=self.name,
                expected=listed(expected),
            )
            raise StopCheck(Failure(detail, Symptom.WRONG_SHAPE))
        return theirs.outputs

    def compare(self, also_right: Sequence[Opinion] = ()) -> Verdict:
        verdict = self.run.compare_outputs(
            [Opinion(self.name, self.require_outputs()), *also_right]
        )
        if verdict.status == "pass" and self._gradients_differ():
            # They may at a kink. Whether the op's is right is for the check `backward` to say.
            note = Message("a gradient differs from that of {source}", source=self.name)
            return replace(verdict, notes=(*verdict.notes, note))
        return verdict

    def _why_no_answer(self, outcome: Raised | Crash) -> Message:
        if isinstance(outcome, Raised):
            return Message(
                "{source} raises {error:.200}", source=self.name, error=outcome.first_line
            )
        if outcome.is_hang:
            return sentences(self.name, outcome.cause)
        return Message("{source} crashed: {cause}", source=self.name, cause=outcome.cause)

    def _gradients_differ(self) -> bool:
        try:
            ours, theirs = self.run.outcome(Stage.BACKWARD), self.outcome(Stage.BACKWARD)
        except (StopCheck, UnsupportedError):
            return False  # The outputs are compared even if a gradient cannot run.
        if not (isinstance(ours, Run) and isinstance(theirs, Run)):
            return False
        return differ(self.run, ours, theirs, Stage.BACKWARD)


def check_same_as(run: CaseRun) -> Verdict | None:
    """The op gives what the built-in gives."""
    name, runner = run.spec.same_as, run.target.same_as
    if name is None or runner is None:
        return None
    if isinstance(runner, Unavailable):
        return Verdict("skip", runner.reason)
    peer = _Peer(run, name, runner.run)
    peer.require_outputs()
    if run.spec.random:
        return Verdict("pass", Message("shapes and dtypes only, as the outputs are random"))
    return peer.compare()


def check_same_as_cpu(run: CaseRun) -> Verdict | None:
    """A GPU kernel gives what the CPU kernel gives."""
    cpu = run.target.cpu
    if cpu is None:
        return None
    if isinstance(cpu, Unavailable):
        return Verdict("skip", cpu.reason)
    peer = _Peer(run, Message("the CPU kernel"), CaseRun(cpu, run.case).run)
    on_cpu = peer.require_outputs()
    if run.has_many_right_answers:
        return Verdict("pass", Message("shapes and dtypes only, as more than one answer is right"))

    def confirms_cpu(opinion: Opinion) -> bool:
        pairs = zip(on_cpu, opinion.narrow, strict=True)
        return all(same_results(got, wanted, run.length).all() for got, wanted in pairs)

    # Each kernel may be off by rounding, in opposite directions. So where a reference confirms the
    # CPU kernel, being close to that reference will do.
    return peer.compare(also_right=[each for each in run.matching_opinions if confirms_cpu(each)])


CHECKS = (
    Check("same_as", check_same_as, is_quick=False),
    Check("same_as_cpu", check_same_as_cpu, is_quick=False),
)
