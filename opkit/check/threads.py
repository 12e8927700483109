"""Checks of what GPU kernels do beyond their results: launches, barriers and races."""

from dataclasses import replace

from opkit.check.reference_module import VERIFY
from opkit.check.repeat import compare_runs
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.run.calls import Hazard, Run
from opkit.run.targets import Ability

_CAUSES = {
    "launch": "Return before launching for an empty tensor, and cover a large one with a loop.",
    "barriers": (
        "Every thread that has not left by `return` must reach the same __syncthreads(), and "
        "every lane in a mask its warp function. Move the call out of the condition or the loop."
    ),
    "races": (
        "Within a block, put a barrier between the two. Where several threads add to one element, "
        "use CudaAtomicAdd. An index that leaves out blockIdx or threadIdx does this too."
    ),
}


def check_launch(trial: Trial) -> Verdict | None:
    return _check(trial, "launch") if trial.can(Ability.LAUNCHES) else None


def check_barriers(trial: Trial) -> Verdict | None:
    return _check(trial, "barriers") if trial.can(Ability.THREADS) else None


def check_races(trial: Trial) -> Verdict | None:
    return _check(trial, "races") if trial.can(Ability.THREADS) else None


def _check(trial: Trial, name: str) -> Verdict | None:
    """Over every run of the case, for one with a frozen input may take a path of its own."""
    for backward in trial.stages:
        trial.outcome(backward=backward)
    for hazard in trial.hazards:
        if hazard.check == name:
            return _failure(trial, hazard)
    return Verdict("pass") if isinstance(trial.outcome(), Run) else None


def _failure(trial: Trial, hazard: Hazard) -> Verdict:
    places = list(dict.fromkeys(trial.bench.runner.places_of(hazard)))
    detail = "\nand at ".join(places)
    return Verdict(
        "fail",
        f"{hazard.text}\nat {detail}" if places else hazard.text,
        symptom=min(places, default=""),
        cause=_CAUSES[hazard.check],
    )


def check_thread_order(trial: Trial) -> Verdict | None:
    """With blocks and threads run last to first. Atomics hide from `races` what shows here."""
    if not trial.can(Ability.THREADS):
        return None
    doing, usual = "with the threads in reverse order", trial.forward
    # Such an op has many right answers, and the order of threads may well choose among them.
    is_free = trial.spec.random or VERIFY in trial.bench.references.functions
    for backward in trial.stages:
        usual = trial.backward if backward else usual
        request = replace(trial.request(trial.weights if backward else None), is_reversed=True)
        run = trial.demand(trial.run(request), doing)
        verdict = compare_runs(trial, run, usual, doing, "the usual order", backward=backward)
        if verdict and not is_free:
            return replace(verdict, cause="A GPU runs blocks and warps in no fixed order.")
    return Verdict("pass")
