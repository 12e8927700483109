"""Checks against another implementation: the built-in that `same_as` names, or the CPU kernel."""

from collections.abc import Callable
from dataclasses import replace

from opkit.check.answers import Opinion
from opkit.check.comparison import same_results
from opkit.check.outputs import compare_outputs, matching_opinions
from opkit.check.reference_module import VERIFY
from opkit.check.repeat import differ
from opkit.check.result import Verdict
from opkit.check.trial import Decided, Trial
from opkit.run.calls import Crash, Outcome, Raised, Request, Run

Ask = Callable[[Request], Outcome]


def check_same_as(trial: Trial) -> Verdict | None:
    name, runner = trial.spec.same_as, trial.bench.same_as
    if name is None or runner is None:
        return None
    if isinstance(runner, str):
        return Verdict("skip", runner)
    theirs = _their_run(trial, name, runner.run)
    if trial.spec.random:
        return Verdict("pass", "shapes and dtypes only, as the outputs are random")
    return _compare(trial, [Opinion(name, theirs.outputs)], runner.run)


def check_same_as_cpu(trial: Trial) -> Verdict | None:
    name, cpu = "the CPU kernel", trial.bench.cpu
    if cpu is None:
        return None
    if isinstance(cpu, str):
        return Verdict("skip", cpu)
    ask = Trial(cpu, trial.case).run
    theirs = _their_run(trial, name, ask)
    if trial.spec.random or VERIFY in trial.bench.references.functions:
        return Verdict("pass", "shapes and dtypes only, as more than one answer is right")
    # Each kernel may be off by rounding, in opposite directions. So where a reference bears the
    # CPU kernel out, being close to that will do.
    backers = [
        opinion
        for opinion in matching_opinions(trial)
        if all(
            same_results(got, wanted, trial.length).all()
            for got, wanted in zip(theirs.outputs, opinion.narrow, strict=True)
        )
    ]
    return _compare(trial, [Opinion(name, theirs.outputs), *backers], ask)


def _their_run(trial: Trial, name: str, ask: Ask) -> Run:
    """It has the op's shapes and dtypes, or the check is decided."""
    outputs, theirs = trial.forward.outputs, _outcome(trial, name, ask, backward=False)
    if isinstance(theirs, Crash) and theirs.is_hang:
        raise Decided(Verdict("skip", f"{name} {theirs.cause}"))
    if isinstance(theirs, Crash):
        raise Decided(Verdict("skip", f"{name} crashed: {theirs.cause}"))
    if isinstance(theirs, Raised):
        first_line = theirs.message.partition("\n")[0]
        raise Decided(Verdict("skip", f"{name} raises {first_line:.200}"))
    ours_described, theirs_described = (
        ", ".join(f"{array.dtype.name} {list(array.shape)}" for array in each)
        for each in (outputs, theirs.outputs)
    )
    if ours_described != theirs_described:
        detail = f"the op gives {ours_described}, and {name} {theirs_described}"
        raise Decided(Verdict("fail", detail))
    return theirs


def _compare(trial: Trial, opinions: list[Opinion], ask: Ask) -> Verdict:
    name, verdict = opinions[0].source, compare_outputs(trial, opinions)
    if verdict.status == "pass" and _gradients_differ(trial, name, ask):
        # They may at a kink. Whether the op's is right is for the check `backward` to say.
        return replace(verdict, notes=(*verdict.notes, f"a gradient differs from that of {name}"))
    return verdict


def _outcome(trial: Trial, name: str, ask: Ask, *, backward: bool) -> Outcome:
    request = trial.request(trial.weights if backward else None)
    return trial.bench.references.remembered(trial.case, (name, backward), lambda: ask(request))


def _gradients_differ(trial: Trial, name: str, ask: Ask) -> bool:
    if not trial.stages[-1]:
        return False
    try:
        ours, theirs = trial.outcome(backward=True), _outcome(trial, name, ask, backward=True)
    except Decided:
        return False
    if not (isinstance(ours, Run) and isinstance(theirs, Run)):
        return False
    return differ(trial, ours, theirs, backward=True)
