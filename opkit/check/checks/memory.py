"""Checks of what an op does to memory.

Each stage runs twice. Fresh memory holds another poison each time, and where the target guards
its buffers, the guard is at the other end.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message, listed
from opkit.base.results import Verdict
from opkit.check.arrays import widened
from opkit.check.case_run import CaseRun, failure_of, skip_after
from opkit.check.cases.case import Case, CaseKind
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, compare_runs, differ
from opkit.check.error_map import ErrorMap
from opkit.check.failure import Failure, Symptom
from opkit.run.calls import POISON, Crash, Raised, Run, Stage
from opkit.run.host.targets import Ability
from opkit.run.tensors import ResultRef
from opkit.spec.dtypes import Array

_AGAIN = Contrast(Message("when run again"), Message("the first run"))


def check_bounds(run: CaseRun) -> Verdict | None:
    """Nothing is read or written past either end of a tensor."""
    for stage in run.stages:
        outcome = run.outcome(stage)
        if isinstance(outcome, Crash) and not outcome.is_out_of_bounds:
            return skip_after(outcome, stage)
        if not isinstance(outcome, Crash) and run.case.kind is not CaseKind.VERY_LARGE:
            outcome = run.outcome(stage, memory=1)
        if isinstance(outcome, Crash):
            setting = Message("in backward") if stage is Stage.BACKWARD else ""
            return replace(failure_of(run.spec, outcome, run.case, setting), stage=stage)
    return Verdict("pass")


def check_unwritten(run: CaseRun) -> Verdict | None:
    """No result holds, or depends on, what was in memory before."""
    if run.expected.is_refused:
        return None
    outcome = run.outcome()
    if isinstance(outcome, Raised) and not (outcome.is_refusal or outcome.is_slip):
        return failure_of(run.spec, outcome, run.case)
    run.require_usual()
    for stage, first, second in _runs_with_each_poison(run):
        others = run.results_of(second, stage)
        for ref, array in run.results_of(first, stage).items():
            other = others.get(ref, array)
            if (array.shape, array.dtype) != (other.shape, other.dtype):
                continue
            if array.tobytes() == other.tobytes():
                continue  # The two poisons differ, so neither has left a trace.
            untouched = _holds_poison(array, 0) & _holds_poison(other, 1)
            if untouched.any():
                return _unwritten(run.case, ref, untouched, stage)
            changed = _differing(array, other)
            # If it also changes when the poison does not, that is for `repeatable` to report.
            if (
                changed.any()
                and differ(run, second, first, stage)
                and not _run_again(run, first, stage)
            ):
                return _made_from_leftovers(run.case, ref, changed, stage)
    return Verdict("pass")


def check_repeatable(run: CaseRun) -> Verdict | None:
    """The same input and seed give the same results again."""
    usual = run.require_usual()
    for stage, first, second in _runs_with_each_poison(run):
        # The run with other poison is already there. Only if it differs is a third one needed.
        if differ(run, second, first, stage) and (failure := _run_again(run, first, stage)):
            cause = Message(
                "State survives between calls, or randomness does not come from "
                "dev_ctx.GetGenerator(). A random op says `random: true` in op.yaml."
            )
            return replace(failure, cause=cause)
    # A medium case has enough elements that two seeds do not give the same by chance.
    if run.spec.random and run.case.kind is CaseKind.MEDIUM:
        reseeded = run.run(replace(run.request(), seed=run.seed + 1))
        if isinstance(reseeded, Run) and not differ(run, reseeded, usual, Stage.FORWARD):
            return Verdict("pass", notes=(Message("another seed gives the same random outputs"),))
    return Verdict("pass")


def check_inputs_intact(run: CaseRun) -> Verdict | None:
    """No input is written to, unless op.yaml says that it is."""
    run.require_usual()
    forward = run.spec.forward
    aliases = forward.inplace if forward.works_only_in_place else forward.view
    may_change = [alias.input for alias in aliases]
    for stage in run.stages:
        outcome = run.outcome(stage)
        if not isinstance(outcome, Run):
            continue
        if modified := [ref.title for ref in outcome.modified if ref.name not in may_change]:
            detail = Message(
                "{stage} modifies its input {inputs}", stage=stage.value, inputs=listed(modified)
            )
            cause = Message(
                "Inputs are the caller's. A copied DenseTensor still shares their memory."
            )
            return Failure(detail, Symptom.MODIFIED_INPUT, variant=stage, stage=stage, cause=cause)
    return Verdict("pass")


def _runs_with_each_poison(run: CaseRun) -> Iterator[tuple[Stage, Run, Run]]:
    for stage in run.stages:
        first = run.outcome(stage)
        if not isinstance(first, Run):
            continue
        second = run.outcome(stage, memory=1)
        if isinstance(second, Crash) and run.target.can(Ability.GUARDS):
            continue  # That is for `bounds` to report.
        yield (
            stage,
            first,
            run.require_answer(second, Message("with other contents in fresh memory")),
        )


def _run_again(run: CaseRun, first: Run, stage: Stage) -> Failure | None:
    """Run it twice, for other cases have run since, and state may show only in a direct repeat."""
    for _ in range(2):
        again = run.require_answer(run.run(run.request(stage)), _AGAIN.setting)
        if failure := compare_runs(run, again, first, stage, _AGAIN):
            return failure
    return None


def _element_bytes(array: Array) -> Array:
    """Return the array with a last axis that holds each element's bytes."""
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)


def _holds_poison(array: Array, memory: int) -> Array:
    return np.asarray((_element_bytes(array) == POISON[memory]).all(axis=-1))


def _differing(first: Array, second: Array) -> Array:
    both_nan = np.isnan(widened(first)) & np.isnan(widened(second))
    return np.asarray((_element_bytes(first) != _element_bytes(second)).any(axis=-1) & ~both_nan)


def _unwritten(case: Case, ref: ResultRef, mask: Array, stage: Stage) -> Failure:
    detail = Message("{part} is never written, and so is leftover memory", part=_part(ref, mask))
    cause = Message("Alloc does not clear memory. Write every element, zeros too.")
    errors = ErrorMap.of(ref.title, mask, case.label)
    return Failure(
        detail,
        Symptom.UNWRITTEN,
        variant=stage,
        cause=cause,
        stage=stage,
        result=ref,
        errors=errors,
    )


def _made_from_leftovers(case: Case, ref: ResultRef, mask: Array, stage: Stage) -> Failure:
    return replace(
        _unwritten(case, ref, mask, stage),
        detail=Message("{part} is made from leftover memory", part=_part(ref, mask)),
        symptom=Symptom.MADE_FROM_LEFTOVERS,
        cause=Message("Memory is read before it is written, as by += into a fresh buffer."),
    )


def _part(ref: ResultRef, mask: Array) -> str:
    if mask.all():
        return ref.title
    return Message(
        "part of {result} ({count} of {size} elements, from {first} on)",
        result=ref.title,
        count=mask.sum(),
        size=mask.size,
        first=[int(index) for index in np.unravel_index(mask.argmax(), mask.shape)],
    )


_AFTER_BOUNDS = Message("This follows from the bad access that `bounds` reports. Mend that first.")
_AFTER_UNWRITTEN = Message(
    "This follows from leftover memory that `unwritten` reports. Mend that first."
)

CHECKS = (
    Check("bounds", check_bounds, Ability.GUARDS, is_cheap=True, consequence=_AFTER_BOUNDS),
    Check("unwritten", check_unwritten, consequence=_AFTER_UNWRITTEN),
    Check("inputs_intact", check_inputs_intact),
    Check("repeatable", check_repeatable),
)
