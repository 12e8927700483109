"""The case with more than 2^31 elements, which upstream asks of a new GPU kernel."""

import math
from dataclasses import replace
from functools import partial

from opkit.check.case import Case
from opkit.check.checklist import Checklist
from opkit.check.comparison import Tolerance, coarsest, is_close
from opkit.check.plan import Plan
from opkit.check.reference_module import (
    TORCH,
    AbstainedError,
    ReferenceModule,
    RefusedError,
    Weights,
)
from opkit.check.references import ReferenceDiedError
from opkit.check.result import Finding, Result, Verdict
from opkit.check.trial import Bench, Decided, failure_of, weights_for
from opkit.errors import UnsupportedError
from opkit.machine import available_memory
from opkit.run.bulk import PERIOD, Bulk, Sample
from opkit.run.calls import Args, Crash, Raised, tensors_of, with_tensors
from opkit.run.sessions import Session
from opkit.run.targets import Ability
from opkit.spec.dtypes import Array, dtype_of

ELEMENTS = 2**31 + 1

_SECONDS = 1800.0
_COPIES = 5
"""Of the inputs' bytes, for them, the outputs and what a reference makes on the way."""
_LONGEST_SUM = 2**16
"""A tolerance that grew with the true length would pass anything."""
_CAUSE = "An index, a count or a product of sizes is held in 32 bits. Make it int64_t."


def check_huge(plan: Plan, bench: Bench) -> tuple[list[Result], list[Finding]]:
    op, target, verdicts = bench.spec.name, bench.runner.target.name, _verdicts(plan, bench)
    return (
        [verdict.as_result(op, target, "huge", label, dtype="") for label, verdict in verdicts],
        [_finding(op, target, label, verdict) for label, verdict in verdicts if verdict.is_failure],
    )


def _finding(op: str, target: str, label: str, verdict: Verdict) -> Finding:
    finding = Finding(op, "huge", verdict.status, verdict.detail, (target,))
    return replace(finding, input=label, cause=_CAUSE, timed_out=verdict.timed_out)


def _verdicts(plan: Plan, bench: Bench) -> list[tuple[str, Verdict]]:
    """For forward and then for backward, each with a label for its case."""
    try:
        case, bulk = _inputs(plan, bench)
    except Decided as decided:
        assert decided.verdict
        return [("", decided.verdict)]
    shapes = " ".join(f"{name}={list(shape)}" for name, shape in bulk.shapes.items())
    stages = {"forward": bulk}
    outputs = plan.references.expect(case).opinions[0].narrow
    if weights := weights_for(bench.spec, case, outputs, plan.options.seed):
        stages["backward"] = replace(bulk, cotangents=weights.cotangents, wrt=weights.wrt)
    verdicts = []
    for stage, each in stages.items():
        try:
            verdict = _judge(plan, bench, case, each)
        except (UnsupportedError, ReferenceDiedError) as error:
            verdict = Verdict("skip", str(error))
        verdicts.append((f"{case.dtype} {stage}: {shapes}", verdict))
    return verdicts


def _inputs(plan: Plan, bench: Bench) -> tuple[Case, Bulk]:
    def skip(reason: str) -> Decided:
        return Decided(Verdict("skip", reason))

    if Ability.HUGE not in bench.runner.target.abilities:
        raise skip("this target would take too long")
    if bench.spec.random or "prepare" in plan.references.functions:
        raise skip("it cannot be made for an op that is random or has `prepare`")
    checklist = Checklist(bench.spec, bench.spec.dtypes[0], plan.options.seed)
    for small, huge in zip(checklist.sized(4 * PERIOD), checklist.sized(ELEMENTS), strict=True):
        shapes, case = huge.layouts.shapes(huge.layout)[0], checklist.draw(small)
        if max(map(math.prod, shapes.values()), default=0) >= ELEMENTS and plan.is_scalable(case):
            return case, Bulk(case.args, shapes)
    raise skip("no input can be that large, with a reference to answer and outputs that fit")


def _judge(plan: Plan, bench: Bench, case: Case, bulk: Bulk) -> Verdict:
    sizes = {label: math.prod(shape) for label, shape in bulk.shapes.items()}
    needed = sum(size * case.tensors[label].itemsize for label, size in sizes.items())
    needed *= _COPIES * (2 if bulk.cotangents else 1)
    if needed > (available := available_memory()):
        return Verdict(
            "skip", f"it needs {needed >> 30} GiB of memory, and {available >> 30} are free"
        )
    with bench.runner.patience(_SECONDS):
        got = bench.runner.ask(partial(Session.sample, bulk=bulk))
    if isinstance(got, Raised) and "CUDA error(2)" in got.message:
        return Verdict("skip", "the GPU has too little memory")
    if isinstance(got, Raised | Crash):
        return failure_of(got, case)
    source = plan.references.expect(case).opinions[-1].source
    with plan.references.patience(_SECONDS):
        wanted = plan.references.ask(_reference_samples, source, bulk)
    if isinstance(wanted, str):
        return Verdict("skip", wanted)
    names = [f"the gradient of {label}" for label in bulk.wrt]
    names = names or [f"output {index}" for index in range(len(wanted))]
    compared = 0
    for name, ours, theirs in zip(names, got, wanted, strict=True):
        if ours and theirs:
            if difference := _difference(ours, theirs, max(sizes.values())):
                return Verdict("fail", f"{name} {difference}")
            compared += ours.values.size
    return Verdict("pass", "judged by samples", compared=compared)


def _difference(got: Sample, wanted: Sample, input_size: int) -> str | None:
    if got.shape != wanted.shape:
        return f"has the shape {list(got.shape)}, and the reference gives {list(wanted.shape)}"
    terms = min(_LONGEST_SUM, max(64, input_size // max(1, math.prod(got.shape))))
    wrong = ~is_close(got.values, wanted.values, Tolerance(coarsest(got.values), terms))
    if not wrong.any():
        return None
    at = wrong.argmax()
    return (
        f"is wrong at {wrong.sum()} of {wrong.size} sampled elements. Element {got.places[at]:,} "
        f"is {got.values[at]}, and the reference gives {wanted.values[at]}"
    )


def _reference_samples(
    module: ReferenceModule, source: str, bulk: Bulk
) -> list[Sample | None] | str:
    def single(array: Array) -> Array:
        return array.astype("float32") if dtype_of(array).is_half else array

    def backward(args: Args, cotangents: tuple[Array | None, ...]) -> list[Array]:
        return list(module.gradients(args, Weights(cotangents, bulk.wrt)).values())

    if bulk.cotangents and not module.has(TORCH):
        return f"there is no {TORCH} to differentiate"
    args = with_tensors(bulk.args, {k: single(v) for k, v in tensors_of(bulk.args).items()})
    cotangents = tuple(None if each is None else single(each) for each in bulk.cotangents)
    try:
        bulk = replace(bulk, args=args, cotangents=cotangents)
        return bulk.samples(partial(module.outputs, source), backward)
    except (RefusedError, AbstainedError) as error:
        return f"{source} gives no answer: {error}"
