"""Checks that an input gives the same results when Paddle hands it over in another way."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.arrays import dtype_and_shape, largest_finite
from opkit.check.case_run import CaseRun
from opkit.check.cases.case import CaseKind
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, compare_runs, fullest_request, judge_variant
from opkit.check.failure import Failure, Symptom, with_cause
from opkit.check.oracle.tolerance import Tolerance, is_close
from opkit.run.calls import Raised, Request, Run, Stage
from opkit.run.host.targets import Ability
from opkit.run.tensors import OutputRef, TensorRef, present
from opkit.spec.dtypes import dtype_of

_IN_PLACE = {
    Stage.FORWARD: Contrast(Message("in place"), Message("the plain variant")),
    Stage.BACKWARD: Contrast(Message("with the gradient in place"), Message("the plain variant")),
}
_IN_PLACE_SHARED = Contrast(
    Message("in place, with one tensor as two inputs"), Message("the plain variant")
)
_ON_VIEWS = Contrast(Message("in place, on views"), Message("the plain variant"))
_OVERWRITTEN = Message(
    "The output then shares the input's memory. Read an element before you write over it."
)
_NOT_DENSE = Message(
    "A view's data is used as if it were dense, with no regard to its strides or offset."
)
_STRIDED = Contrast(Message("for inputs that are not contiguous"), Message("a dense copy"))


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
    tries = [
        (replace(run.request(stage), mode="inplace"), stage, _IN_PLACE[stage]) for stage in stages
    ]
    if Stage.FORWARD in stages:
        # Two outputs could not both lie over one tensor.
        if len(run.spec.forward.inplace) == 1 and (pair := _equal_inputs(run)):
            tries.append(
                (replace(run.request(), mode="inplace", same=pair), Stage.FORWARD, _IN_PLACE_SHARED)
            )
        if run.target.can(Ability.STRIDES) and run.case.is_structural:
            tries.append(
                (replace(run.request(), mode="inplace on views"), Stage.FORWARD, _ON_VIEWS)
            )
    for request, stage, contrast in tries:
        usual, outcome = run.require_usual(stage), run.run(request)
        if isinstance(outcome, Raised) and outcome.is_refusal and _outgrows_its_input(run):
            return None
        answer = run.require_answer(outcome, contrast.setting)
        if failure := compare_runs(run, answer, usual, stage, contrast):
            return with_cause(failure, _NOT_DENSE if contrast is _ON_VIEWS else _OVERWRITTEN)
        if failure := _not_stored(run, answer, contrast):
            return failure
    return Verdict("pass") if stages else None


def _aliased(run: CaseRun) -> Iterator[tuple[TensorRef, OutputRef]]:
    """Yield each input of the in-place variant, with the output that is to lie over it."""
    inputs = {alias.output: alias.input for alias in run.spec.forward.inplace}
    for output in run.outputs_of(run.require_usual()):
        if output.tensor and output.tensor.name in inputs:
            ref = replace(output.tensor, name=inputs[output.tensor.name])
            if ref in run.case.tensors:
                yield ref, output


def _outgrows_its_input(run: CaseRun) -> bool:
    """Return whether broadcasting or promotion makes a result that its input cannot hold."""
    inputs, outputs = run.case.tensors, run.outputs_of(run.require_usual())
    return any(
        dtype_and_shape(inputs[ref]) != dtype_and_shape(outputs[output])
        for ref, output in _aliased(run)
    )


def _not_stored(run: CaseRun, answer: Run, contrast: Contrast) -> Failure | None:
    """Return a failure if the variant returns its result, and leaves the input without it."""
    outputs = run.outputs_of(answer)
    for ref, output in _aliased(run):
        held = answer.inputs_after.get(ref)
        if held is not None and held.tobytes() != outputs[output].tobytes():
            detail = Message(
                "{setting}, {input} does not hold {output} after the call",
                setting=contrast.setting,
                input=ref.title,
                output=output.title,
            )
            cause = Message(
                "The variant makes a new tensor. It must store into the one that it is given."
            )
            return Failure(detail, Symptom.NOT_STORED, cause=cause)
    return None


def check_shared_input(run: CaseRun) -> Verdict | None:
    """One tensor that is passed as two inputs gives what two equal tensors give."""
    pair = _equal_inputs(run)
    if pair is None:
        return None
    request = fullest_request(run)
    if not set(pair) <= set(request.wrt):
        request = run.request()
    contrast = Contrast(
        Message(
            "with one tensor as both {first} and {second}",
            first=pair[0].title,
            second=pair[1].title,
        ),
        Message("the run with two equal tensors"),
    )
    answer = run.require_answer(run.run(replace(request, same=pair)), contrast.setting)
    failure = compare_runs(run, answer, run.require_usual(), Stage.FORWARD, contrast)
    if request.backward and not failure:
        failure = _unlike_summed_gradients(run, answer, pair, contrast)
    cause = Message("The op takes two inputs to be apart, or takes a short cut when they are one.")
    return with_cause(failure or Verdict("pass"), cause)


def _equal_inputs(run: CaseRun) -> tuple[TensorRef, TensorRef] | None:
    if run.case.kind not in (CaseKind.SAME_INPUTS, CaseKind.GIVEN, CaseKind.SHRUNK):
        return None
    # An op that always writes over an input, as an optimiser does, needs that one to itself.
    forward = run.spec.forward
    written = [alias.input for alias in forward.inplace] if forward.works_only_in_place else []
    tensors = [(ref, array) for ref, array in run.case.tensors.items() if ref.name not in written]
    for (first, a), (second, b) in itertools.combinations(tensors, 2):
        if a.size and dtype_and_shape(a) == dtype_and_shape(b) and a.tobytes() == b.tobytes():
            return first, second
    return None


def _unlike_summed_gradients(
    run: CaseRun, answer: Run, pair: tuple[TensorRef, TensorRef], contrast: Contrast
) -> Failure | None:
    usual = run.require_usual(Stage.BACKWARD)
    parts = present(usual.gradients.get(ref) for ref in pair)
    got = answer.gradients.get(pair[0])
    if len(parts) < 2 or got is None:
        return None
    total = np.asarray(parts[0] + parts[1])
    # The two may cancel, as for x - x, and their sum keeps the errors of both.
    tolerance = Tolerance(dtype_of(total), run.length, max(1.0, largest_finite(*parts)))
    if got.shape == total.shape and is_close(got, total, tolerance).all():
        total = got
    summed = replace(usual, gradients=usual.gradients | dict.fromkeys(pair, total))
    return compare_runs(run, answer, summed, Stage.BACKWARD, contrast)


def check_strided(run: CaseRun) -> Verdict | None:
    """Views that are not contiguous give what their dense copies give."""
    requests = _on_views(run)
    if not requests:
        return None
    return with_cause(judge_variant(run, requests[0], run.run(requests[0]), _STRIDED), _NOT_DENSE)


def _on_views(run: CaseRun) -> list[Request]:
    if not any(array.size > 1 for array in run.case.tensors.values()):
        return []
    return [replace(fullest_request(run), mode="strided")]


CHECKS = (
    Check("inplace", check_inplace, Ability.IN_PLACE),
    Check("strided", check_strided, Ability.STRIDES, is_quick=False, requests=_on_views),
    Check("shared_input", check_shared_input, is_quick=False),
)
