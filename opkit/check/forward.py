"""Checks of the forward pass against the references."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.check import answers
from opkit.check.answers import Opinion
from opkit.check.case import show_value
from opkit.check.numerics import widened
from opkit.check.outputs import compare_outputs, matching_opinions
from opkit.check.reference_module import NUMPY, VERIFY
from opkit.check.result import Verdict
from opkit.check.trial import Trial, failure_of
from opkit.run.calls import Crash, Raised, Run
from opkit.run.targets import Ability
from opkit.spec.dtypes import DTYPES

NO_REFUSAL = (
    "This input is invalid, and the op does not refuse it. Check this in InferMeta with "
    "PADDLE_ENFORCE, or in the kernel if only a tensor's values show it."
)


def check_forward(trial: Trial) -> Verdict | None:
    """The outputs' values, for an input that some reference accepts."""
    case, expected = trial.case, trial.expected
    if trial.is_invalid:
        return None
    outcome = trial.outcome()
    if isinstance(outcome, Raised) and outcome.is_refusal:
        if expected.refusals or case.validity == "doubtful":
            return Verdict(
                "pass",
                "refused, which is allowed",
                notes=("references disagree on refusing",) * bool(expected.refusals),
            )
        if not expected.opinions:
            return Verdict(
                "skip", f"no reference says whether it is right to raise {outcome.message}"
            )
    run = trial.demand(outcome)
    if VERIFY in trial.bench.references.functions:
        return _verified(trial, run)
    if not expected.opinions:
        return Verdict("skip", ", ".join(expected.abstentions))
    if trial.spec.random:
        return Verdict("skip", f"the outputs are random, and reference.py has no {VERIFY}")
    opinions = matching_opinions(trial)
    if not opinions:
        return Verdict("skip", "the shapes differ")
    verdict = compare_outputs(trial, opinions)
    if verdict.is_failure and run.printed:
        return replace(verdict, detail=f"{verdict.detail}\nIt printed:\n{run.printed[-1500:]}")
    return verdict


def check_refusal(trial: Trial) -> Verdict | None:
    """What every reference refuses, the op refuses too, with an error and not a crash."""
    case, expected = trial.case, trial.expected
    if not trial.is_invalid:
        return None
    outcome = trial.outcome()
    if isinstance(outcome, Crash):
        return replace(failure_of(outcome, case, "on invalid input"), cause=NO_REFUSAL)
    if not expected.is_refused or case.validity == "doubtful":
        return Verdict("skip", "no crash, and the references do not insist on an error")
    if isinstance(outcome, Raised) and outcome.is_refusal:
        return Verdict("pass", outcome.message)
    shown = _outputs_text(trial, outcome) if isinstance(outcome, Run) else ""
    reason = expected.refusals[0]
    return Verdict(
        "fail",
        f"the op raises no error, and {reason}{shown}",
        symptom="".join(filter(str.isalpha, reason.partition(": ")[2][:24])),
        cause=NO_REFUSAL,
    )


def check_shape(trial: Trial) -> Verdict | None:
    outputs, opinions = trial.forward.outputs, trial.expected.opinions
    if not opinions:
        return None
    if matching_opinions(trial):
        return Verdict("pass")
    wanted, source = opinions[0].narrow, opinions[0].source
    if len(outputs) != len(wanted):
        return Verdict(
            "fail", f"there are {len(outputs)} outputs, and {source} gives {len(wanted)}"
        )
    index = next(i for i, output in enumerate(outputs) if output.shape != wanted[i].shape)
    return Verdict(
        "fail",
        f"{trial.output_name(index)} has the shape {list(outputs[index].shape)}, "
        f"and {source} gives {list(wanted[index].shape)}",
        symptom=str(index),
        cause="The dims that InferMeta or the kernel sets are wrong for this input.",
    )


def check_dtype(trial: Trial) -> Verdict | None:
    outputs = trial.forward.outputs
    opinions = [o for o in trial.expected.opinions if len(o.narrow) == len(outputs)]
    for index, output in enumerate(outputs if opinions else ()):
        if not any(output.dtype.name in _dtypes_allowed(trial, o, index) for o in opinions):
            wanted = _dtypes_allowed(trial, opinions[-1], index)[0]
            return Verdict(
                "fail",
                f"{trial.output_name(index)} is {output.dtype.name}, "
                f"and {opinions[-1].source} gives {wanted}",
                symptom=str(index),
                cause="Look at set_dtype in InferMeta, and at the type given to Alloc.",
            )
    return Verdict("pass") if opinions else None


def _dtypes_allowed(trial: Trial, opinion: Opinion, index: int) -> list[str]:
    given, own = opinion.narrow[index].dtype.name, DTYPES[trial.case.dtype]
    if own.is_half and given == "float32":
        return [own.name, given]  # The reference ran in float32.
    # NumPy widens to float64 at the least excuse, such as np.zeros or a list of Python floats.
    is_asked_for = any(
        isinstance(value, str) and value == given for value in trial.case.args.values()
    )
    is_widened = given == widened(np.zeros(0, own.numpy)).dtype.name
    return (
        [given, own.name]
        if opinion.source == NUMPY and is_widened and not is_asked_for
        else [given]
    )


def check_infer_meta(trial: Trial) -> Verdict | None:
    """A static graph is built on what InferMeta says, so the kernel must bear it out."""
    if not trial.can(Ability.INFER_META):
        return None
    runs = [trial.forward, *(trial.outcome(backward=True) for stage in trial.stages if stage)]
    return next(
        (verdict for run in runs if isinstance(run, Run) for verdict in contradictions(run)),
        Verdict("pass"),
    )


def contradictions(run: Run) -> Iterator[Verdict]:
    for each in run.declared:
        inferred, actual = each.inferred.shape, each.actual.shape or ()
        # A size of -1 says that it depends on the data.
        agrees = inferred is not None and len(inferred) == len(actual)
        agrees = agrees and all(a in (-1, b) for a, b in zip(inferred or (), actual, strict=True))
        if not agrees or each.inferred.dtype != each.actual.dtype:
            yield Verdict(
                "fail",
                f"InferMeta says that {each.name} is {each.inferred}, "
                f"and the kernel makes it {each.actual}",
                symptom=each.name,
                cause="InferMeta must set dims and dtype. A size that depends on the data is -1.",
            )


def _verified(trial: Trial, run: Run) -> Verdict:
    case = trial.case
    answer = trial.bench.references.ask(answers.verify, run.outputs, case.args, case.dtype)
    if isinstance(answer, str):
        detail = f"{VERIFY} rejects the outputs: {answer}{_outputs_text(trial, run)}"
        return Verdict("fail", detail, symptom=answer.partition(" ")[0])
    if answer.opinions:
        return Verdict("pass", compared=sum(output.size for output in run.outputs))
    if answer.refusals and not trial.expected.opinions and case.validity == "valid":
        return Verdict(
            "fail",
            f"the op raises no error, and {answer.refusals[0]}{_outputs_text(trial, run)}",
            cause=f"The op takes an input that it should refuse, or {VERIFY} trips over an output.",
        )
    return Verdict("skip", (answer.refusals + answer.abstentions)[0])


def _outputs_text(trial: Trial, run: Run) -> str:
    outputs = trial.results_of(run, backward=False)
    return "".join(f"\n{name} = {show_value(array)}" for name, array in outputs.items())
