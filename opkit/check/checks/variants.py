"""Checks that an input gives the same results when Paddle hands it over in another way."""

from dataclasses import replace

from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, fullest_request, judge_variant, rerun
from opkit.check.failure import with_cause
from opkit.run.calls import Raised, Stage
from opkit.run.host.targets import Ability

_IN_PLACE = {
    Stage.FORWARD: Contrast(Message("in place"), Message("the plain variant")),
    Stage.BACKWARD: Contrast(Message("with the gradient in place"), Message("the plain variant")),
}
_STRIDED = Contrast(Message("for inputs that are not contiguous"), Message("a dense copy"))
_STATIC = Contrast(Message("in a static graph"), Message("the dynamic graph"))


def check_inplace(run: CaseRun) -> Verdict | None:
    """Outputs may lie over their inputs, as `inplace` says. Paddle does so for gradients too."""
    possible = (
        [Stage.FORWARD, Stage.BACKWARD] if run.target.can(Ability.ALIASES) else [Stage.FORWARD]
    )
    stages = [
        stage
        for stage, entry in zip(possible, run.spec.entries, strict=False)
        if entry.inplace and not entry.works_only_in_place and stage in run.stages
    ]
    for stage in stages:
        request = replace(run.request(stage), mode="inplace")
        if verdict := rerun(run, request, stage, _IN_PLACE[stage]):
            cause = Message(
                "The output then shares the input's memory. Read an element before you write "
                "over it."
            )
            return with_cause(verdict, cause)
    return Verdict("pass") if stages else None


def check_strided(run: CaseRun) -> Verdict | None:
    """Views that are not contiguous give what their dense copies give."""
    if not any(array.size > 1 for array in run.case.tensors.values()):
        return None
    request = replace(fullest_request(run), mode="strided")
    cause = Message(
        "A view's data is read as if it were dense, with no regard to its strides or offset."
    )
    return with_cause(judge_variant(run, request, run.run(request), _STRIDED), cause)


def check_static(run: CaseRun) -> Verdict | None:
    """The static (PIR) graph gives what the dynamic one gives, forward and backward."""
    if not run.case.is_structural:
        return None
    request = replace(fullest_request(run), mode="static")
    outcome = run.run(request)
    # Every op of ops.yaml runs in a static graph, and not every Python API does.
    if isinstance(outcome, Raised) and not run.spec.defined_entries:
        return Verdict("skip", Message("no static graph: {error:.200}", error=outcome.first_line))
    return judge_variant(run, request, outcome, _STATIC)


CHECKS = (
    Check("inplace", check_inplace, Ability.IN_PLACE),
    Check("strided", check_strided, Ability.STRIDES, is_quick=False),
    Check("static", check_static, Ability.STATIC_GRAPH, is_quick=False),
)
