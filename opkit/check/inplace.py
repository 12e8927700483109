"""The check of what `inplace` in op.yaml promises."""

from dataclasses import replace

from opkit.check.repeat import compare_runs
from opkit.check.result import Verdict
from opkit.check.trial import Decided, Trial
from opkit.run.targets import Ability

_CAUSE = "The output then shares the input's memory. Read an element before you write over it."


def check_inplace(trial: Trial) -> Verdict | None:
    """With outputs over their inputs. Paddle does so for a gradient too, whenever it can."""
    entries = trial.spec.entries[: trial.can(Ability.IN_PLACE) + trial.can(Ability.ALIASES)]
    stages = [
        backward
        for backward, entry in zip((False, True), entries, strict=False)
        if entry.inplace and not entry.works_only_in_place and backward in trial.stages
    ]
    for backward in stages:
        usual = trial.backward if backward else trial.forward
        doing = "with the gradient in place" if backward else "in place"
        request = replace(trial.request(trial.weights if backward else None), mode="inplace")
        try:
            run = trial.demand(trial.run(request), doing)
            verdict = compare_runs(trial, run, usual, doing, "the plain variant", backward=backward)
        except Decided as decided:
            verdict = decided.verdict
        if verdict:
            return replace(verdict, cause=_CAUSE) if verdict.is_failure else verdict
    return Verdict("pass") if stages else None
