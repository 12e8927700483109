"""Checks that the same input gives the same results when it is handed over another way."""

from dataclasses import replace
from typing import Any

from opkit.check.comparison import same_results
from opkit.check.forward import contradictions
from opkit.check.mismatch import Mismatch
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.run.calls import Raised, Run
from opkit.run.targets import Ability


def compare_runs(
    trial: Trial, run: Run, usual: Run, doing: str, usual_name: str, *, backward: bool
) -> Verdict | None:
    """The first way in which `run` differs from the usual one, if it does."""
    results, expected = (trial.results_of(each, backward=backward) for each in (run, usual))
    if not backward and len(results) != len(expected):
        return Verdict("fail", f"{doing}, there are {len(results)} outputs, not {len(expected)}")
    for label in run.gradients:
        wanted = expected.get(f"the gradient of {label}")
        if run.gradients[label] is None and wanted is not None and wanted.any():
            return Verdict("fail", f"{doing}, {label} gets no gradient", symptom="no gradient")
    for name, got in results.items():
        wanted = expected.get(name, got)
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            metas = [f"{each.dtype.name} {list(each.shape)}" for each in (got, wanted)]
            detail = f"{doing}, {name} is {metas[0]}, and {usual_name} gives {metas[1]}"
            return Verdict("fail", detail, symptom="shape")
        if (wrong := ~same_results(got, wanted, trial.length)).any():
            mismatch = Mismatch(f"{doing}, {name}", got, wanted, wrong, usual_name)
            return replace(mismatch.verdict(trial.case), symptom="differs", cause="")
    return None


def differ(trial: Trial, run: Run, usual: Run, *, backward: bool) -> bool:
    return compare_runs(trial, run, usual, "", "", backward=backward) is not None


def rerun(trial: Trial, doing: str, usual_name: str, **changes: Any) -> Verdict:
    """With these changes to the request."""
    _ = trial.forward
    backward = trial.stages[-1] and isinstance(trial.outcome(backward=True), Run)
    request = replace(trial.request(trial.weights if backward else None), **changes)
    outcome = trial.run(request)
    if request.mode == "static" and isinstance(outcome, Raised) and not trial.spec.is_defined_here:
        first_line = outcome.message.partition("\n")[0]
        return Verdict("skip", f"no static graph: {first_line:.200}")
    run = trial.demand(outcome, doing)
    return (
        next(contradictions(run), None)
        or compare_runs(trial, run, trial.forward, doing, usual_name, backward=False)
        or (
            compare_runs(trial, run, trial.backward, doing, usual_name, backward=True)
            if backward
            else None
        )
        or Verdict("pass")
    )


def check_static(trial: Trial) -> Verdict | None:
    """The static (PIR) graph against the dynamic one, forward and backward."""
    if not trial.can(Ability.STATIC_GRAPH) or not trial.case.is_structural:
        return None
    return rerun(trial, "in a static graph", "the dynamic graph", mode="static")


def check_strided(trial: Trial) -> Verdict | None:
    """Views that are not contiguous against their dense copies."""
    if not trial.can(Ability.STRIDES) or not any(a.size > 1 for a in trial.case.tensors.values()):
        return None
    verdict = rerun(trial, "for inputs that are not contiguous", "a dense copy", mode="strided")
    cause = "A view's data is read as if it were dense, with no regard to its strides or offset."
    return replace(verdict, cause=cause) if verdict.is_failure else verdict
