"""Checks of the backward pass. oracle/gradients.py explains how a gradient is judged."""

from collections.abc import Sequence
from dataclasses import replace

from opkit.base.messages import Message, lines, listed
from opkit.base.results import Verdict
from opkit.check.arrays import widen_args
from opkit.check.case_run import CaseRun, StopCheck, in_setting
from opkit.check.cases.case import CaseKind, show_array
from opkit.check.checks.definition import Check
from opkit.check.checks.forward import usual_backward
from opkit.check.checks.reruns import Contrast, rerun
from opkit.check.failure import Failure, with_cause
from opkit.check.oracle.gradient_oracle import GradientOracle
from opkit.check.oracle.gradients import GradientJudge
from opkit.check.oracle.queries import differentiable_inputs, random_like, with_zeros
from opkit.check.oracle.tolerance import Tolerance, coarsest, is_close
from opkit.check.verdicts import GradientVerdict, OutputVerdict
from opkit.run.calls import GradientQuery, Outcome, Raised, Request, Run, Stage
from opkit.spec.dtypes import Array
from opkit.spec.folder import TORCH, VERIFY

_WITH_ZEROS = "zero cotangents"
"""The variant of a failure that shows only with these."""
_ABOUT_SIZE = (CaseKind.HIGH_RANK, CaseKind.TILE_EDGE, CaseKind.LARGE)
_MOST_VARIANTS = 4
_MOST_COTANGENTS_SHOWN = 24


def check_backward(run: CaseRun) -> Verdict | None:
    """The gradients of all inputs are right, starting from all outputs."""
    for entry in run.spec.defined_entries[1:2]:
        if not entry.is_runnable:
            reason = Message(
                "{op} is `composite`, which only a build of Paddle can run", op=entry.name
            )
            return Verdict("skip", reason)
    answer = run.require_answer(run.outcome(Stage.BACKWARD))
    verdict = _judge_gradients(run, run.require_query(), answer)
    kind, is_quick = run.case.kind, run.target.job.options.quick
    tries_zeros = kind in (CaseKind.GIVEN, CaseKind.SHRUNK) or (
        kind is CaseKind.SMALL and not is_quick
    )
    if verdict.is_failure or not tries_zeros:
        return verdict
    query = with_zeros(run.require_query())
    setting = Message("with zeros among the gradients of the outputs")
    answer = run.require_answer(run.run(replace(run.request(), backward=query)), setting)
    thinned = _judge_gradients(run, query, answer)
    if not isinstance(thinned, Failure):
        return verdict
    cause = Message(
        "It is right until the gradient of an output holds a 0. Look for a test of that gradient, "
        "or a division by it."
    )
    return replace(thinned, variant=_WITH_ZEROS, cause=cause)


def check_frozen_input(run: CaseRun) -> Verdict | None:
    """With an input frozen, the kernel gets a null pointer for its gradient. The rest stay."""
    if not _can_freeze_one(run):
        return None
    for request in _with_frozen_inputs(run):
        frozen = [ref for ref in run.require_query().wrt if ref not in request.wrt]
        setting = Message("with {inputs} frozen", inputs=listed(ref.title for ref in frozen))
        contrast = Contrast(setting, Message("the run with nothing frozen"))
        if verdict := rerun(run, request, Stage.BACKWARD, contrast):
            cause = Message(
                "A gradient that is not wanted is a null pointer: test each before using it."
            )
            if isinstance(verdict, Failure):
                verdict = replace(verdict, frozen=tuple(map(str, frozen)))
            return verdict if verdict.timed_out else with_cause(verdict, cause)
    return Verdict("pass")


def _can_freeze_one(run: CaseRun) -> bool:
    is_optional = run.target.job.op.implementation.may_omit_gradients
    return is_optional and len(differentiable_inputs(run.spec, run.case)) > 1


def _with_frozen_inputs(run: CaseRun) -> list[Request]:
    query = run.require_query()
    if not _can_freeze_one(run) or len(query.wrt) < 2:
        return []
    run.require_usual(Stage.BACKWARD)
    first = query.wrt[:_MOST_VARIANTS]
    choices = [tuple(ref for ref in query.wrt if ref != frozen) for frozen in first]
    if len(query.wrt) > 2:
        choices += [(kept,) for kept in first]
    return [replace(run.request(), backward=replace(query, wrt=wrt)) for wrt in choices]


def check_unused_output(run: CaseRun) -> Verdict | None:
    """The gradients are right when backward starts from each output alone."""
    indices = _outputs_to_start_from(run)
    if not indices:
        return None
    verdicts = []
    for index in indices:
        verdicts.append(_from_one_output(run, index))
        if verdicts[-1].is_failure:
            return verdicts[-1]
    passed = [verdict for verdict in verdicts if verdict.status == "pass"]
    return (
        Verdict("pass", compared=sum(each.compared for each in passed)) if passed else verdicts[0]
    )


def _outputs_to_start_from(run: CaseRun) -> list[int]:
    outputs = run.spec.forward.visible_outputs
    if len(outputs) < 2 and not any(output.is_list for output in outputs):
        return []
    used = run.require_query().used_outputs
    if len(used) < 2:
        return []
    run.require_usual(Stage.BACKWARD)
    return list(dict.fromkeys(used[: _MOST_VARIANTS - 1] + used[-1:]))


def _from_each_output(run: CaseRun) -> list[Request]:
    queries = [run.require_query().from_output(index) for index in _outputs_to_start_from(run)]
    return [replace(run.request(), backward=query) for query in queries]


def _from_one_output(run: CaseRun, index: int) -> Verdict:
    query = run.require_query().from_output(index)
    setting = Message("backward from {output} alone", output=run.output_ref(index).title)
    try:
        answer = run.require_answer(run.run(replace(run.request(), backward=query)), setting)
    except StopCheck as stop:
        cause = Message(
            "The gradient of an unused output is absent if it is optional, and otherwise zeros."
        )
        raise StopCheck(stop.verdict and with_cause(stop.verdict, cause)) from None
    verdict = _judge_gradients(run, query, answer)
    if verdict.is_failure:
        return replace(verdict, detail=in_setting(setting, verdict.detail))
    return verdict


def check_second_order(run: CaseRun) -> Verdict | None:
    """The gradients of the gradients are right, by the inputs and by the cotangents."""
    # An API declares no gradients, and has a second order wherever Paddle gives it one.
    is_declared = len(run.spec.derivatives) > 1
    if not is_declared and (run.spec.defined_entries or run.case.kind in _ABOUT_SIZE):
        return None
    first_answer = run.require_usual(Stage.BACKWARD)
    for entry in run.spec.defined_entries[2:3]:
        if not entry.is_runnable:
            return Verdict("skip", Message("{op} has no kernel", op=entry.name))
    first, tensors = run.require_query(), run.case.tensors
    second = {ref: random_like(tensors[ref], run.seed, 2, i) for i, ref in enumerate(first.wrt)}
    query = replace(first, second=second)
    outcome = run.run(replace(run.request(), backward=query))
    if not is_declared and _lacks_second_order(outcome):
        return Verdict("skip", Message("Paddle gives this API no second order"))
    verdict = _judge_gradients(run, query, run.require_answer(outcome))
    if verdict.is_failure and not is_declared and not all(each.size for each in tensors.values()):
        note = Message(
            "the second order, which op.yaml does not promise, is wrong for an empty input"
        )
        return Verdict("skip", note, notes=(note,))
    if verdict.is_failure:
        # At a kink the first order may take either side, and the second follows it.
        judge = _judge_for(run, first, first_answer)
        status = judge.judge(first_answer.gradients).status
        if status == "skip" or (status == "pass" and judge.has_kinks()):
            return Verdict("skip", Message("the first order is at a kink here"))
    return verdict


def _lacks_second_order(outcome: Outcome) -> bool:
    if isinstance(outcome, Run):
        return all(gradient is None for gradient in outcome.gradients.values())
    return isinstance(outcome, Raised) and outcome.is_refusal


def _judge_gradients(run: CaseRun, query: GradientQuery, answer: Run) -> Verdict:
    def judge() -> Verdict:
        return _judge_for(run, query, answer).judge(answer.gradients)

    if _references_to_differentiate(run):
        results = (*run.require_usual().outputs, *query.arrays, *answer.gradients.values())
        verdict = run.judged_once((query.wrt, tuple(answer.gradients)), results, judge)
    else:
        verdict = judge()  # The differences are of the op itself, on this target.
    if isinstance(verdict, Failure) and verdict.errors:
        return replace(verdict, detail=lines(verdict.detail, *_shown_cotangents(run, query)))
    return verdict


def _judge_for(run: CaseRun, query: GradientQuery, answer: Run) -> GradientJudge:
    sources, outputs = _references_to_differentiate(run), run.require_usual().outputs
    is_quick = run.target.job.options.quick
    oracle = GradientOracle(run.references, run.case, query, sources, run, is_quick=is_quick)
    has_none = all(gradient is None for gradient in answer.gradients.values())
    if has_none and TORCH in sources and not oracle.autograd:
        raise StopCheck(Verdict("skip", Message("neither the op nor torch has a gradient here")))
    if not sources and not _are_alike(
        outputs, oracle.own_outputs(widen_args(run.case.args)), run.length
    ):
        reason = Message(
            "neither a reference nor the op in float64 gives these outputs to differentiate"
        )
        asked = frozenset(ref.name for ref, array in oracle.inputs.items() if array.size)
        raise StopCheck(GradientVerdict("skip", reason, asked=asked))
    expected = [array for opinion in run.matching_opinions for array in opinion.narrow]
    return GradientJudge(run.case, oracle, outputs, expected, run.length)


def _references_to_differentiate(run: CaseRun) -> list[str]:
    """Return the references whose outputs are the op's. Other outputs have other gradients."""
    if run.spec.random:
        return []
    opinions, has_verify = run.matching_opinions, run.references.has(VERIFY)
    if has_verify or (len(opinions) > 1 and _may_follow_one_reference(run.verdict_on_outputs)):
        agreeing = [each for each in opinions if not run.compare_outputs([each]).is_failure]
        # If none agrees and `verify` does not allow that, forward is wrong, and all still count.
        if agreeing or has_verify:
            opinions = agreeing
    return [opinion.source for opinion in opinions]


def _may_follow_one_reference(verdict: Verdict) -> bool:
    """Return whether the outputs can be right by one reference, and wrong by another."""
    return isinstance(verdict, OutputVerdict) and not verdict.references_agree


def _are_alike(outputs: Sequence[Array], wide: Sequence[Array] | None, length: int) -> bool:
    """Return whether the op gives the same in float64, as a random op may not."""
    wide = wide or ()
    return [each.shape for each in wide] == [each.shape for each in outputs] and all(
        is_close(got, other, Tolerance(coarsest(got), length, scale=100)).all()
        for got, other in zip(outputs, wide, strict=True)
    )


def _shown_cotangents(run: CaseRun, query: GradientQuery) -> list[Message]:
    given = {index: each for index, each in enumerate(query.cotangents) if each is not None}
    if sum(array.size for array in given.values()) > _MOST_COTANGENTS_SHOWN:
        return []
    return [
        Message(
            "with {output}_grad = {values}",
            output=run.output_ref(index).title,
            values=show_array(array),
        )
        for index, array in given.items()
    ]


CHECKS = (
    Check(
        "backward",
        check_backward,
        is_cheap=True,
        follows_references=True,
        order=1,
        requests=usual_backward,
    ),
    Check("frozen_input", check_frozen_input, order=1, requests=_with_frozen_inputs),
    Check(
        "unused_output",
        check_unused_output,
        follows_references=True,
        order=1,
        requests=_from_each_output,
    ),
    Check("second_order", check_second_order, is_quick=False, follows_references=True, order=2),
)
