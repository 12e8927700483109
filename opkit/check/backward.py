"""Checks of the backward pass."""

from dataclasses import replace

from opkit.check.gradients import AT_KINKS, judge_gradients
from opkit.check.repeat import compare_runs
from opkit.check.result import Verdict
from opkit.check.trial import Decided, Trial, random_like

_MOST_VARIANTS = 4


def check_backward(trial: Trial) -> Verdict | None:
    first = trial.spec.derivatives[0].entry if trial.spec.derivatives else None
    if first and trial.spec.is_defined_here and not first.is_runnable:
        return Verdict("skip", f"{first.name} is `composite`, which only a build of Paddle can run")
    run = trial.demand(trial.outcome(backward=True))
    return judge_gradients(trial, trial.weights, run)


def check_frozen_input(trial: Trial) -> Verdict | None:
    """With an input frozen, the kernel gets a null pointer for its gradient. The rest stay."""
    if len(trial.differentiable) < 2:
        return None
    wrt, whole = trial.weights.wrt, trial.backward
    frozen_sets: list[tuple[str, ...]] = [(label,) for label in wrt[:_MOST_VARIANTS]]
    if len(wrt) > 2:
        frozen_sets += [tuple(k for k in wrt if k != label) for label in wrt[:_MOST_VARIANTS]]
    for frozen in frozen_sets:
        rest = tuple(label for label in wrt if label not in frozen)
        doing = f"with {', '.join(frozen)} frozen"
        try:
            run = trial.demand(trial.run(trial.request(replace(trial.weights, wrt=rest))), doing)
            verdict = compare_runs(
                trial, run, whole, doing, "the run with nothing frozen", backward=True
            )
        except Decided as decided:
            verdict = decided.verdict
        if verdict:
            cause = "A gradient that is not wanted is a null pointer: test each before using it."
            is_explained = verdict.timed_out or not verdict.is_failure
            return verdict if is_explained else replace(verdict, cause=cause)
    return Verdict("pass")


def check_unused_output(trial: Trial) -> Verdict | None:
    """Backward from each output alone."""
    outputs = trial.spec.forward.visible_outputs
    if len(outputs) < 2 and not any(output.is_list for output in outputs):
        return None
    cotangents = trial.weights.cotangents
    used = [index for index, cotangent in enumerate(cotangents) if cotangent is not None]
    if len(used) < 2:
        return None
    _ = trial.backward
    verdicts = []
    for index in dict.fromkeys(used[: _MOST_VARIANTS - 1] + used[-1:]):
        alone = tuple(each if i == index else None for i, each in enumerate(cotangents))
        weights = replace(trial.weights, cotangents=alone)
        doing = f"backward from {trial.output_name(index)} alone"
        cause = "The gradient of an unused output is absent if it is optional, and otherwise zeros."
        try:
            verdict = judge_gradients(
                trial, weights, trial.demand(trial.run(trial.request(weights)), doing)
            )
        except Decided as decided:
            if decided.verdict and decided.verdict.is_failure:
                return replace(decided.verdict, cause=cause)
            raise
        if verdict.is_failure:
            return replace(verdict, detail=f"{doing}: {verdict.detail}")
        verdicts.append(verdict)
    passed = [verdict for verdict in verdicts if verdict.status == "pass"]
    return Verdict("pass", compared=sum(v.compared for v in passed)) if passed else verdicts[0]


def check_second_order(trial: Trial) -> Verdict | None:
    derivatives = trial.spec.derivatives
    if len(derivatives) < 2:
        return None
    _ = trial.backward
    if trial.spec.is_defined_here and not derivatives[1].entry.is_runnable:
        return Verdict("skip", f"{derivatives[1].entry.name} has no kernel")
    tensors, seed = trial.case.tensors, trial.bench.seed
    second = {k: random_like(tensors[k], seed, 2, i) for i, k in enumerate(trial.weights.wrt)}
    weights = replace(trial.weights, second=second)
    verdict = judge_gradients(trial, weights, trial.demand(trial.run(trial.request(weights))))
    if verdict.is_failure:
        # At a kink the first order may take either side, and the second follows it.
        first = judge_gradients(trial, trial.weights, trial.backward)
        if first.status == "skip" or AT_KINKS in first.notes:
            return Verdict("skip", "the first order is at a kink here")
    return verdict
