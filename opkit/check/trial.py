"""One case on one target: the runs that the checks share, each made once."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from opkit.check.answers import Expected
from opkit.check.case import Case
from opkit.check.reference_module import Weights
from opkit.check.references import References
from opkit.check.result import Verdict
from opkit.check.throw_site import last_throw_site
from opkit.run.calls import Crash, Hazard, Outcome, Raised, Request, Run, name_of
from opkit.run.runner import Runner
from opkit.run.targets import Ability
from opkit.spec.dtypes import Array, dtype_of
from opkit.spec.op_spec import OpSpec

_MOST_HANGS = 4
_MOST_CRASHES = 6


class Decided(Exception):
    """Ends a check with this verdict, or with none if the check does not apply."""

    def __init__(self, verdict: Verdict | None) -> None:
        self.verdict = verdict


@dataclass
class Bench:
    """What all trials on one target share."""

    spec: OpSpec
    references: References
    runner: Runner
    seed: int = 0
    gpu_only_dtypes: set[str] = field(default_factory=set)
    same_as: Runner | str | None = None
    cpu: "Bench | str | None" = None
    """These two are what it is compared with, or why it cannot be."""
    _tally: Counter[object] = field(default_factory=Counter)

    def run(self, request: Request) -> Outcome:
        """Gives up on a kind of run that only ever crashes, and on a target that keeps hanging."""
        has_unused_output = any(cotangent is None for cotangent in request.cotangents or ())
        kind = request.wrt, has_unused_output, request.second is None, request.mode, request.memory
        if self._tally["hangs"] >= _MOST_HANGS:
            raise Decided(Verdict("skip", f"not run, after {_MOST_HANGS} timeouts"))
        if self._tally[kind, "crashes"] >= _MOST_CRASHES and not self._tally[kind, "answers"]:
            raise Decided(Verdict("skip", f"not run, as the first {_MOST_CRASHES} all crashed"))
        outcome = self.runner.run(request)
        self._tally[kind, "crashes" if isinstance(outcome, Crash) else "answers"] += 1
        self._tally["hangs"] += isinstance(outcome, Crash) and outcome.is_hang
        return outcome

    def afresh(self) -> "Bench":
        return replace(self, _tally=Counter())


def random_like(array: Array, *seed: int) -> Array:
    """Of either sign and never near 0, so that no part of a gradient is weighted away."""
    rng = np.random.default_rng(seed)

    def part() -> Array:
        return np.asarray(rng.uniform(0.5, 1.5, array.shape) * rng.choice((-1, 1), array.shape))

    return np.asarray(part() + 1j * part() if dtype_of(array).is_complex else part()).astype(
        array.dtype
    )


def output_labels(spec: OpSpec, case: Case, count: int) -> list[str]:
    """For `count` visible outputs, with lists spread out. There are none if that cannot be told."""
    forward = spec.forward
    try:
        counts = spec.output_counts(forward, case.args)
    except ValueError:
        return []
    labels = [
        f"{output.name}[{index}]" if output.is_list else output.name
        for output in forward.visible_outputs
        for index in range(counts[output.name])
    ]
    for label in [label for label in labels[::-1] if name_of(label) in forward.optional]:
        if len(labels) > count:
            labels.remove(label)
    return labels if len(labels) == count else []


def _differentiable_labels(spec: OpSpec, case: Case) -> tuple[str, ...]:
    return tuple(
        label
        for label, array in case.tensors.items()
        if name_of(label) in spec.differentiable
        and dtype_of(array).is_floating
        and label not in case.constants
    )


def weights_for(spec: OpSpec, case: Case, outputs: tuple[Array, ...], seed: int) -> Weights | None:
    """Random gradients for the outputs, and the inputs to differentiate, if there are any."""
    wrt = _differentiable_labels(spec, case)
    flows = [dtype_of(output).is_floating for output in outputs]
    if spec.is_defined_here and spec.derivatives:
        first = spec.derivatives[0]
        taken = first.parent_names("output_grad") if first.entry.is_runnable else []
        pairs = zip(flows, output_labels(spec, case, len(outputs)), strict=False)
        flows = [is_floating and name_of(label) in taken for is_floating, label in pairs]
    if not wrt or not any(flows) or len(flows) != len(outputs):
        return None
    made = [
        np.ones_like(output) if case.has_unit_cotangents else random_like(output, seed, index)
        for index, output in enumerate(outputs)
    ]
    return Weights(
        tuple(each if flow else None for each, flow in zip(made, flows, strict=True)), wrt
    )


class Trial:
    def __init__(self, bench: Bench, case: Case) -> None:
        self.bench = bench
        self.case = case
        self.spec = bench.spec
        self.hazards: list[Hazard] = []
        """Those of all its runs so far."""
        self._outcomes: dict[object, Outcome] = {}
        self._throw_sites: dict[Raised, tuple[int, ...]] = {}

    def can(self, ability: Ability) -> bool:
        return ability in self.bench.runner.target.abilities

    @property
    def expected(self) -> Expected:
        return self.bench.references.expect(self.case)

    @property
    def is_invalid(self) -> bool:
        """Whether the input was made invalid on purpose, or every reference refuses it."""
        return self.case.validity == "invalid" or self.expected.is_refused

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The labels of the inputs that have a gradient. They are known without a run."""
        return _differentiable_labels(self.spec, self.case)

    def request(self, weights: Weights | None = None) -> Request:
        request = Request(self.case.args, seed=self.bench.seed, call=self.case.call)
        return replace(request, **vars(weights)) if weights else request

    def run(self, request: Request) -> Outcome:
        if (dtype := self.case.dtype) in self.bench.gpu_only_dtypes:
            raise Decided(Verdict("skip", f"only the GPU kernels are registered for {dtype}"))
        outcome = self.bench.run(request)
        self.hazards += outcome.hazards if isinstance(outcome, Run) else ()
        if isinstance(outcome, Raised) and not self.is_invalid:
            self._throw_sites[outcome] = last_throw_site(self.bench.runner)
        return outcome

    def outcome(self, *, backward: bool = False, memory: int = 0) -> Outcome:
        if (backward, memory) not in self._outcomes:
            request = self.request(self.weights if backward else None)
            self._outcomes[backward, memory] = self.run(replace(request, memory=memory))
        return self._outcomes[backward, memory]

    @property
    def forward(self) -> Run:
        """For a check that builds on a forward run of a valid input."""
        if self.is_invalid:
            raise Decided(None)
        return self._built_on(self.outcome(), "forward")

    @property
    def backward(self) -> Run:
        return self._built_on(self.outcome(backward=True), "backward")

    @cached_property
    def weights(self) -> Weights:
        if not self.differentiable:
            raise Decided(None)
        weights = weights_for(self.spec, self.case, self.forward.outputs, self.bench.seed)
        if weights is None:
            raise Decided(None)
        return weights

    @property
    def stages(self) -> list[bool]:
        """The values of `backward` that there is a run for."""
        try:
            return [False, True] if self.weights else [False]
        except Decided:
            return [False]

    def output_name(self, index: int) -> str:
        labels = self._output_labels
        return labels[index] if index < len(labels) else f"output {index}"

    @cached_property
    def _output_labels(self) -> list[str]:
        run = self.outcome()
        return output_labels(self.spec, self.case, len(run.outputs) if isinstance(run, Run) else 0)

    def results_of(self, run: Run, *, backward: bool) -> dict[str, Array]:
        """The outputs of a forward run or the gradients of a backward one, by name."""
        if backward:
            return {f"the gradient of {k}": v for k, v in run.gradients.items() if v is not None}
        return {self.output_name(index): output for index, output in enumerate(run.outputs)}

    @cached_property
    def length(self) -> int:
        """The most terms that a result can be a sum of."""
        return max([1, *(a.size for a in (*self.case.tensors.values(), *self.forward.outputs))])

    def demand(self, outcome: Outcome, doing: str = "") -> Run:
        """For the check that is answerable for this run: anything but an answer fails it."""
        if isinstance(outcome, Run):
            return outcome
        verdict = failure_of(outcome, self.case, doing)
        if isinstance(outcome, Raised):
            verdict = replace(verdict, throw_site=self._throw_sites.get(outcome, ()))
        raise Decided(verdict)

    @staticmethod
    def _built_on(outcome: Outcome, stage: str) -> Run:
        if isinstance(outcome, Run):
            return outcome
        raise Decided(skip_after(outcome, stage) if isinstance(outcome, Crash) else None)


def skip_after(crash: Crash, stage: str) -> Verdict:
    """Return the verdict of a check that needed the results of a run which gave none."""
    return Verdict("skip", f"{stage} timed out" if crash.is_hang else f"{stage} crashed")


def failure_of(outcome: Raised | Crash, case: Case, doing: str = "") -> Verdict:
    lead = f"{doing}: " if doing else ""
    printed = f"\nIt printed:\n{outcome.printed[-1500:]}" if outcome.printed else ""
    is_empty = any(array.size == 0 for array in case.tensors.values())
    cause = "An empty tensor has a null data pointer and a numel of 0." if is_empty else ""
    if isinstance(outcome, Raised):
        symptom = "".join(c for c in outcome.message.partition("\n")[0][:60] if c.isalpha())
        return Verdict("fail", f"{lead}{outcome.message}{printed}", symptom=symptom, cause=cause)
    place = f"\nat {outcome.place}" if outcome.place else ""
    if outcome.is_hang:
        cause = "A loop never ends for this input. If the op is only slow, raise the timeout."
    elif outcome.is_on_wrong_side:
        cause = "Read it in a kernel, or bring it over with phi::Copy or TensorToVector first."
    elif outcome.is_out_of_bounds:
        cause = "An index or a loop bound is off: compare it with numel() and dims()."
    symptom = "hang" if outcome.is_hang else f"{outcome.cause.partition(' ')[0]} {outcome.place}"
    detail = f"{lead}{outcome.cause}{place}{printed}"
    return Verdict("crash", detail, symptom=symptom, cause=cause, timed_out=outcome.is_hang)
