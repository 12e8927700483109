"""The case with more than 2^31 elements, which upstream asks of a new GPU kernel."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from opkit.base.errors import UnsupportedError
from opkit.base.machine import available_memory
from opkit.base.messages import Message, message_of
from opkit.base.results import Result, Unavailable, Verdict
from opkit.check.arrays import without_half
from opkit.check.case_run import failure_of
from opkit.check.cases.case import Case
from opkit.check.cases.checklist import Checklist
from opkit.check.oracle.queries import gradient_query
from opkit.check.oracle.reference_errors import AbstainedError, RefusedError
from opkit.check.oracle.reference_module import ReferenceModule
from opkit.check.oracle.references import ReferenceDiedError
from opkit.check.oracle.tolerance import Tolerance, coarsest, is_close
from opkit.check.results import Finding
from opkit.check.search import is_scalable
from opkit.check.target_context import TargetContext
from opkit.run.bulk import PERIOD, ArraySample, Bulk
from opkit.run.calls import Crash, GradientQuery, Raised, Stage
from opkit.run.host.targets import Ability
from opkit.run.tensors import Args, GradientRef, OutputRef, ResultRef, tensors_of, with_tensors
from opkit.run.worker.sessions import Session
from opkit.spec.dtypes import Array
from opkit.spec.folder import PREPARE, TORCH

ELEMENTS = 2**31 + 1

_SECONDS = 1800.0
_COPIES = 5
"""Of the inputs' bytes, for them, the outputs and what a reference makes on the way."""
_LONGEST_SUM = 2**16
"""A tolerance that grew with the true length would pass anything."""
_CAUSE = Message("An index, a count or a product of sizes is held in 32 bits. Make it int64_t.")


def check_huge(target: TargetContext) -> tuple[list[Result], list[Finding]]:
    op = target.job.spec.name
    results = [
        verdict.as_result(op, target.name, "huge", label) for label, verdict in _verdicts(target)
    ]
    findings = [
        Finding(
            op,
            "huge",
            each.status,
            each.detail,
            (target.name,),
            input=each.case,
            cause=_CAUSE,
            timed_out=each.timed_out,
        )
        for each in results
        if each.is_failure
    ]
    return results, findings


def _verdicts(target: TargetContext) -> Iterator[tuple[str, Verdict]]:
    """Yield a verdict for forward and then for backward, each with a label for its case."""
    job, inputs = target.job, _inputs(target)
    if isinstance(inputs, Unavailable):
        yield "", Verdict("skip", inputs.reason)
        return
    case, bulk = inputs
    shapes = " ".join(f"{ref}={list(shape)}" for ref, shape in bulk.shapes.items())
    stages = {Stage.FORWARD: bulk}
    outputs = job.references.expect(case).opinions[0].narrow
    if query := gradient_query(job.spec, case, outputs, job.options.seed):
        stages[Stage.BACKWARD] = replace(bulk, backward=query)
    for stage, each in stages.items():
        try:
            verdict = _judge(target, case, each)
        except (UnsupportedError, ReferenceDiedError) as error:
            verdict = Verdict("skip", message_of(error))
        yield f"{case.dtype} {stage.value}: {shapes}", verdict


def _inputs(target: TargetContext) -> tuple[Case, Bulk] | Unavailable:
    """Return a small case, and the huge input that is made by repeating its values."""
    job = target.job
    if not target.can(Ability.HUGE):
        return Unavailable(Message("this target would take too long"))
    if job.spec.random or job.references.has(PREPARE):
        return Unavailable(Message("it cannot be made for an op that is random or has `prepare`"))
    checklist = Checklist(job.spec, job.spec.dtypes[0], job.options.seed)
    for small, huge in zip(checklist.sized(4 * PERIOD), checklist.sized(ELEMENTS), strict=True):
        case = checklist.draw(small)
        is_huge = max(map(math.prod, huge.shapes.values()), default=0) >= ELEMENTS
        if is_huge and is_scalable(job.references, case):
            return case, Bulk(case.args, huge.shapes)
    return Unavailable(
        Message("no input can be that large, with a reference to answer and outputs that fit")
    )


def _judge(target: TargetContext, case: Case, bulk: Bulk) -> Verdict:
    references = target.job.references
    sizes = {ref: math.prod(shape) for ref, shape in bulk.shapes.items()}
    needed = sum(size * case.tensors[ref].itemsize for ref, size in sizes.items())
    needed *= 2 * _COPIES if bulk.backward else _COPIES
    if needed > (available := available_memory()):
        reason = Message(
            "it needs {needed} GiB of memory, and {free} are free",
            needed=needed >> 30,
            free=available >> 30,
        )
        return Verdict("skip", reason)
    with target.runner.longer_timeout(_SECONDS):
        got = target.runner.ask(partial(Session.sample, bulk=bulk))
    if isinstance(got, Raised) and got.is_out_of_device_memory:
        return Verdict("skip", Message("the GPU has too little memory"))
    if isinstance(got, Raised | Crash):
        return failure_of(target.job.spec, got, case)
    source = references.expect(case).opinions[-1].source
    with references.longer_timeout(_SECONDS):
        wanted = references.ask(_reference_samples, source, bulk)
    if isinstance(wanted, Unavailable):
        return Verdict("skip", wanted.reason)
    refs: list[ResultRef] = [OutputRef(position) for position in range(len(wanted))]
    if bulk.backward:
        refs = [GradientRef(ref) for ref in bulk.backward.wrt]
    compared = 0
    for ref, ours, theirs in zip(refs, got, wanted, strict=True):
        if ours and theirs:
            if difference := _difference(ref, ours, theirs, max(sizes.values())):
                return Verdict("fail", difference)
            compared += ours.values.size
    return Verdict("pass", Message("judged by samples"), compared=compared)


def _difference(
    ref: ResultRef, got: ArraySample, wanted: ArraySample, input_size: int
) -> Message | None:
    if got.shape != wanted.shape:
        return Message(
            "{result} has the shape {shape}, and the reference gives {expected}",
            result=ref.title,
            shape=list(got.shape),
            expected=list(wanted.shape),
        )
    terms = min(_LONGEST_SUM, max(64, input_size // max(1, math.prod(got.shape))))
    wrong = ~is_close(got.values, wanted.values, Tolerance(coarsest(got.values), terms))
    if not wrong.any():
        return None
    at = wrong.argmax()
    return Message(
        "{result} is wrong at {wrong} of {sampled} sampled elements. Element {index:,} is {got}, "
        "and the reference gives {expected}",
        result=ref.title,
        wrong=wrong.sum(),
        sampled=wrong.size,
        index=got.places[at],
        got=got.values[at],
        expected=wanted.values[at],
    )


def _reference_samples(
    module: ReferenceModule, source: str, bulk: Bulk
) -> list[ArraySample | None] | Unavailable:
    """Run in the reference worker."""

    def backward(args: Args, query: GradientQuery) -> list[Array]:
        return list(module.gradients(args, query).values())

    tensors = {ref: without_half(array) for ref, array in tensors_of(bulk.args).items()}
    bulk = replace(bulk, args=with_tensors(bulk.args, tensors))
    if bulk.backward:
        if not module.has(TORCH):
            return Unavailable(Message("there is no torch_reference to differentiate"))
        bulk = replace(bulk, backward=bulk.backward.converted(without_half))
    try:
        return bulk.samples(partial(module.outputs, source), backward)
    except (RefusedError, AbstainedError) as error:
        return Unavailable(Message("{source} gives no answer: {error}", source=source, error=error))
