"""One case on one target: the runs that the checks share, each made once."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from opkit.base.messages import Message, joined, lines
from opkit.base.results import Unavailable, Verdict
from opkit.check.arrays import digest_of_arrays
from opkit.check.cases.case import Case
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle import answers
from opkit.check.oracle.answers import Expected, Opinion, RoundingEffects
from opkit.check.oracle.outputs import OutputJudge
from opkit.check.oracle.queries import differentiable_inputs, gradient_query, output_tensors
from opkit.check.oracle.sum_lengths import sum_lengths
from opkit.check.oracle.tolerance import SHORT_SUM
from opkit.check.target_context import TargetContext
from opkit.check.verdicts import AllowedRefusal, TooSlow
from opkit.run.calls import Crash, GradientQuery, Hazard, Outcome, Raised, Request, Run, Stage
from opkit.run.host.crash import at_place
from opkit.run.host.targets import Ability
from opkit.run.tensors import (
    Args,
    GradientRef,
    OutputRef,
    ResultRef,
    TensorRef,
    split_cotangents,
    with_cotangents,
)
from opkit.spec.dtypes import Array
from opkit.spec.folder import VERIFY
from opkit.spec.op_spec import OpSpec

SLIP = Message(
    "The op's Python has a mistake at this line. To refuse an input, raise ValueError there."
)

_MOST_PRINTED = 1500


class StopCheck(Exception):
    """Ends the check that is running with this verdict, or with none if it does not apply.

    The methods of `CaseRun` whose names begin with `require` raise it, and so does `run`.
    """

    def __init__(self, verdict: Verdict | None) -> None:
        self.verdict = verdict


class CaseRun:
    def __init__(self, target: TargetContext, case: Case) -> None:
        self.target = target
        self.case = case
        self.spec = target.job.spec
        self.references = target.job.references
        self.seed = target.job.options.seed
        self.hazards: list[Hazard] = []
        """Those of all its runs so far."""
        self.static_outcome: Outcome | None = None
        """That of the static graph, once one check has run it."""
        self.last_request: Request | None = None
        """A check stops at its first failure, so after one this is the request that failed."""
        self._outcomes: dict[tuple[Stage, int], Outcome] = {}
        self._made_ahead: dict[Hashable, Outcome] = {}
        self._lengths: list[tuple[GradientQuery | None, dict[Any, Array]]] = []

    @property
    def expected(self) -> Expected:
        return self.references.expect(self.case)

    @property
    def is_invalid(self) -> bool:
        """Whether the input was made invalid on purpose, or every reference refuses it."""
        return self.case.validity == "invalid" or self.expected.is_refused

    @property
    def has_many_right_answers(self) -> bool:
        return self.spec.random or self.references.has(VERIFY)

    def request(self, stage: Stage = Stage.FORWARD) -> Request:
        """Return the usual request for a stage. A check changes it to make a run of its own."""
        query = self.require_query() if stage is Stage.BACKWARD else None
        return Request(self.case.args, query, seed=self.seed, call=self.case.call)

    def run(self, request: Request) -> Outcome:
        self.last_request = request
        made = self._made_ahead.pop(request.identity, None) if self._made_ahead else None
        outcome = made or self._make(request)
        if isinstance(outcome, Run):
            self.hazards += outcome.hazards
        return outcome

    def _make(self, request: Request) -> Outcome:
        target = self.target
        if why_not := self._why_not(request):
            raise StopCheck(Verdict("skip", why_not))
        timeout = target.pace.timeout_for(self.case, target.job.options.timeout)
        if isinstance(timeout, Unavailable):
            raise StopCheck(TooSlow("skip", timeout.reason))
        started = time.perf_counter()
        with target.runner.longer_timeout(timeout) if timeout else nullcontext():
            outcome = target.runner.run(request)
        seconds = time.perf_counter() - started
        target.pace.note(self.case, seconds)
        target.note(request, outcome, seconds)
        return outcome

    def _why_not(self, request: Request) -> Message | None:
        dtype = self.case.dtype
        if dtype in self.target.gpu_only_dtypes:
            return Message("only the GPU kernels are registered for {dtype}", dtype=dtype)
        return self.target.budget.why_not(request)

    @staticmethod
    def run_ahead(planned: Sequence[tuple["CaseRun", Request]]) -> None:
        """Make runs of one target in one round trip, before the checks ask for them.

        `run` then gives each outcome once. Any run that was not reached, as after a crash, it makes
        itself.
        """
        planned = [(run, request) for run, request in planned if not run._why_not(request)]
        if len(planned) < 2:
            return
        target, started = planned[0][0].target, time.perf_counter()
        outcomes = target.runner.run_each([request for _, request in planned])
        seconds = (time.perf_counter() - started) / max(1, len(outcomes))
        for (run, request), outcome in zip(planned, outcomes, strict=False):
            run._made_ahead[request.identity] = outcome
            target.note(request, outcome, seconds)

    def still_to_run(self, stage: Stage = Stage.FORWARD) -> list[Request]:
        """Return the usual request of a stage and the one with other poison, unless it has run.

        The two must be sent one after the other. A workspace that is cleared only when the size
        changes would look sound if another case came between them.
        """
        if (stage, 0) in self._outcomes:
            return []
        request = self.request(stage)
        if self.is_invalid and not self.target.can(Ability.GUARDS):
            return [request]  # No check asks for the second.
        return [request, replace(request, memory=1)]

    def outcome(self, stage: Stage = Stage.FORWARD, *, memory: int = 0) -> Outcome:
        """Return the outcome of the usual request, which is run only once."""
        if (stage, memory) not in self._outcomes:
            self._outcomes[stage, memory] = self.run(replace(self.request(stage), memory=memory))
        return self._outcomes[stage, memory]

    def require_answer(self, outcome: Outcome, setting: str = "") -> Run:
        """Return a run that this check is answerable for. An error or a crash fails the check.

        `setting` says how the run differs from the usual one.
        """
        if isinstance(outcome, Run):
            return outcome
        is_refused = isinstance(outcome, Raised) and outcome.is_refusal and not outcome.is_accident
        if is_refused and self.case.validity == "optional":
            reason = Message(
                "the op refuses what op.yaml does not promise: {case}", case=self.case.title
            )
            raise StopCheck(AllowedRefusal("skip", reason))
        failure = failure_of(self.spec, outcome, self.case, setting)
        if isinstance(outcome, Raised) and not self.is_invalid:
            failure = replace(failure, throw_site=outcome.throw_site)
        raise StopCheck(failure)

    def require_usual(self, stage: Stage = Stage.FORWARD) -> Run:
        """Return the usual run of a valid input, for a check that builds on it.

        If there is none, another check reports that. This one is skipped after a crash, and
        otherwise does not apply.
        """
        if self.is_invalid:
            raise StopCheck(None)
        outcome = self.outcome(stage)
        if isinstance(outcome, Run):
            return outcome
        raise StopCheck(skip_after(outcome, stage) if isinstance(outcome, Crash) else None)

    def require_query(self) -> GradientQuery:
        """Return the query for all of this case's gradients. A check does not apply without any."""
        if self._query is None:
            raise StopCheck(None)
        return self._query

    @cached_property
    def _query(self) -> GradientQuery | None:
        if not differentiable_inputs(self.spec, self.case):
            return None
        return gradient_query(self.spec, self.case, self.require_usual().outputs, self.seed)

    @property
    def stages(self) -> list[Stage]:
        """The stages that this case can be run to."""
        try:
            self.require_query()
        except StopCheck:
            return [Stage.FORWARD]
        return [Stage.FORWARD, Stage.BACKWARD]

    def output_ref(self, position: int) -> OutputRef:
        tensors = self._output_tensors
        return OutputRef(position, tensors[position] if position < len(tensors) else None)

    @cached_property
    def _output_tensors(self) -> list[TensorRef]:
        run = self.outcome()
        return output_tensors(self.spec, self.case, len(run.outputs) if isinstance(run, Run) else 0)

    def outputs_of(self, run: Run) -> dict[OutputRef, Array]:
        return {self.output_ref(position): array for position, array in enumerate(run.outputs)}

    def results_of(self, run: Run, stage: Stage) -> Mapping[Any, Array]:
        """Return a forward run's outputs, or a backward run's gradients, by `ResultRef`."""
        if stage is Stage.FORWARD:
            return self.outputs_of(run)
        return {GradientRef(ref): each for ref, each in run.gradients.items() if each is not None}

    @cached_property
    def length(self) -> int:
        """The most terms that a result can be a sum of."""
        arrays = (*self.case.tensors.values(), *self.require_usual().outputs)
        return max([1, *(array.size for array in arrays)])

    def probe(self, args: Args, query: GradientQuery | None) -> Run | None:
        """Run the op on other arguments, to learn how it behaves. No check answers for this run."""
        outcome = self.target.runner.run(replace(self.request(), args=args, backward=query))
        return outcome if isinstance(outcome, Run) else None

    def sum_lengths(self, result: ResultRef, query: GradientQuery | None = None) -> Array | int:
        """Return `length` for each element of an output, or of a gradient for this query."""
        if self.length <= SHORT_SUM:
            return self.length
        known = next((lengths for asked, lengths in self._lengths if asked is query), None)
        if known is None:
            self._lengths.append((query, known := self._measure_lengths(query)))
        return known.get(result, self.length)

    def _measure_lengths(self, query: GradientQuery | None) -> dict[Any, Array]:
        results: dict[Any, Array] = {}

        def evaluate(args_and_cotangents: Args) -> list[Array] | None:
            args, cotangents = split_cotangents(args_and_cotangents)
            run = self.probe(args, query and query.with_arrays(cotangents))
            if run is None:
                return None
            results.update(self.results_of(run, Stage.BACKWARD if query else Stage.FORWARD))
            return list(results.values())

        args = with_cotangents(self.case.args, query.arrays if query else ())
        lengths = sum_lengths(evaluate, args, self.length)
        return dict(zip(results, lengths, strict=True)) if lengths else {}

    @cached_property
    def matching_opinions(self) -> list[Opinion]:
        """The opinions whose outputs have the shapes of the op's."""
        shapes = [output.shape for output in self.require_usual().outputs]
        return [o for o in self.expected.opinions if [each.shape for each in o.narrow] == shapes]

    @cached_property
    def verdict_on_outputs(self) -> Verdict:
        """The verdict on the usual run's outputs, by `matching_opinions`."""
        compare = partial(self.compare_outputs, self.matching_opinions)
        return self.judged_once(OutputJudge, self.require_usual().outputs, compare)

    def judged_once(
        self, question: Hashable, arrays: Sequence[Array | None], judge: Callable[[], Verdict]
    ) -> Verdict:
        """Return `judge()`, unless another target gave the very same arrays and did not fail."""
        known: dict[str, Verdict] = self.references.remembered(self.case, (Verdict, question), dict)
        key = digest_of_arrays(arrays)
        verdict = known.get(key) or judge()
        if not verdict.is_failure:
            known[key] = verdict
        return verdict

    def compare_outputs(self, opinions: Sequence[Opinion]) -> Verdict:
        outputs = self.outputs_of(self.require_usual())
        judge = OutputJudge(
            self.case, outputs, self.length, self._rounding_effects, self.sum_lengths
        )
        return judge.compare(opinions)

    def _rounding_effects(self) -> RoundingEffects:
        case, opinions = self.case, self.matching_opinions
        if not opinions:
            return RoundingEffects([], [], None)
        question, source = answers.rounding_effects, opinions[0].source
        return self.references.remembered(
            case, question, lambda: self.references.recall(question, source, case.args, case.dtype)
        )


def skip_after(crash: Crash, stage: Stage) -> Verdict:
    """Return the verdict of a check that needed the results of a run which gave none."""
    if crash.is_hang:
        return Verdict("skip", Message("{stage} timed out", stage=stage.value))
    return Verdict("skip", Message("{stage} crashed", stage=stage.value))


def in_setting(setting: str, detail: str) -> str:
    """Return a failure's detail, after a phrase that says how its run was unusual, if it was."""
    return joined(": ", [setting, detail]) if setting else detail


def with_printed(failure: Failure, printed: str) -> Failure:
    if not printed:
        return failure
    shown = printed[-_MOST_PRINTED:]
    detail = lines(failure.detail, Message("It printed:"), shown)
    return replace(failure, detail=detail, op_said=f"{failure.op_said}\n{shown}")


def failure_of(spec: OpSpec, outcome: Raised | Crash, case: Case, setting: str = "") -> Failure:
    """Return the failure for a run that should have given an answer."""
    if isinstance(outcome, Raised):
        failure = Failure(
            in_setting(setting, outcome.message),
            Symptom.RAISED,
            variant=outcome.fingerprint,
            op_said=outcome.message,
            may_be_convention=outcome.is_refusal,
        )
    else:
        failure = Failure(
            lines(in_setting(setting, outcome.cause), at_place(outcome.place)),
            Symptom.HANG if outcome.is_hang else Symptom.CRASH,
            status="crash",
            # A hang is stopped wherever it happens to be.
            variant=None if outcome.is_hang else (outcome.kind, outcome.place),
            has_place=bool(outcome.place),
            timed_out=outcome.is_hang,
        )
    return with_printed(replace(failure, cause=_likely_cause(spec, outcome, case)), outcome.printed)


def _likely_cause(spec: OpSpec, outcome: Raised | Crash, case: Case) -> str:
    if isinstance(outcome, Crash):
        if outcome.is_hang:
            return Message(
                "A loop never ends for this input. If the op is only slow, raise the timeout."
            )
        if outcome.is_on_wrong_side and spec.is_custom:
            return Message(
                "Read it in a kernel, or bring it over with copy_to first. If callers pass this "
                "input on the host, list it under setup.on_host in op.yaml."
            )
        if outcome.is_on_wrong_side:
            return Message(
                "Read it in a kernel, or bring it over with phi::Copy or TensorToVector first."
            )
        if outcome.is_out_of_bounds:
            return Message("An index or a loop bound is off: compare it with numel() and dims().")
    elif outcome.is_slip:
        return SLIP
    if any(array.size == 0 for array in case.tensors.values()):
        return Message("An empty tensor has a null data pointer and a numel of 0.")
    return ""
