"""The check against the built-in API that op.yaml names in `same_as`."""

from dataclasses import replace

from opkit.check.answers import Opinion
from opkit.check.outputs import compare_outputs
from opkit.check.repeat import compare_runs
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.run.calls import Crash, Outcome, Raised, Run


def check_same_as(trial: Trial) -> Verdict | None:
    name = trial.spec.same_as
    if name is None:
        return None
    outputs, theirs = trial.forward.outputs, _builtin_outcome(trial, backward=False)
    if isinstance(theirs, Crash):
        return Verdict("skip", f"{name} crashed: {theirs.cause}")
    if isinstance(theirs, Raised):
        return Verdict("skip", f"{name} raises {theirs.message.splitlines()[0][:200]}")
    ours_described, theirs_described = (
        ", ".join(f"{array.dtype.name} {list(array.shape)}" for array in each)
        for each in (outputs, theirs.outputs)
    )
    if ours_described != theirs_described:
        return Verdict("fail", f"the op gives {ours_described}, and {name} {theirs_described}")
    if trial.spec.random:
        return Verdict("pass", "shapes and dtypes only, as the outputs are random")
    verdict = compare_outputs(trial, [Opinion(name, theirs.outputs)])
    if verdict.status == "pass" and _gradients_differ(trial):
        # They may at a kink. Whether the op's is right is for the check `backward` to say.
        return replace(verdict, notes=(*verdict.notes, f"a gradient differs from that of {name}"))
    return verdict


def _builtin_outcome(trial: Trial, *, backward: bool) -> Outcome:
    runner, request = trial.bench.same_as, trial.request(trial.weights if backward else None)
    assert runner
    return trial.bench.references.remembered(
        trial.case, ("same_as", backward), lambda: runner.run(request)
    )


def _gradients_differ(trial: Trial) -> bool:
    if not trial.stages[-1]:
        return False
    ours, theirs = trial.outcome(backward=True), _builtin_outcome(trial, backward=True)
    if not (isinstance(ours, Run) and isinstance(theirs, Run)):
        return False
    return compare_runs(trial, ours, theirs, "", "", backward=True) is not None
