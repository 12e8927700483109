"""Checks of what an op does to memory.

Each stage runs twice. Fresh memory holds another poison each time, and where the target guards
its buffers, the guard is at the other end.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.check.error_map import ErrorMap
from opkit.check.numerics import widened
from opkit.check.repeat import compare_runs, differ
from opkit.check.result import Verdict
from opkit.check.trial import Trial, failure_of, skip_after
from opkit.run.calls import POISON, Crash, Raised, Run, name_of
from opkit.run.targets import Ability
from opkit.spec.dtypes import Array


def check_bounds(trial: Trial) -> Verdict | None:
    """No read or write past either end of a tensor."""
    if not trial.can(Ability.GUARDS):
        return None
    for backward in trial.stages:
        first = trial.outcome(backward=backward)
        if isinstance(first, Crash) and not first.is_out_of_bounds:
            return skip_after(first, "backward" if backward else "forward")
        outcome = first if isinstance(first, Crash) else trial.outcome(backward=backward, memory=1)
        if isinstance(outcome, Crash):
            return failure_of(outcome, trial.case, "in backward" if backward else "")
    return Verdict("pass")


def _pairs(trial: Trial) -> Iterator[tuple[bool, Run, Run]]:
    for backward in trial.stages:
        first = trial.outcome(backward=backward)
        if isinstance(first, Run):
            second = trial.outcome(backward=backward, memory=1)
            if isinstance(second, Run):
                yield backward, first, second
            elif not trial.can(Ability.GUARDS) or isinstance(second, Raised):
                trial.demand(second, "with other contents in fresh memory")


def _element_bytes(array: Array) -> Array:
    """With a last axis that holds each element's bytes."""
    return np.frombuffer(array.tobytes(), np.uint8).reshape(*array.shape, array.itemsize)


def _holds_poison(array: Array, memory: int) -> Array:
    return np.asarray((_element_bytes(array) == POISON[memory]).all(axis=-1))


def _differing(first: Array, second: Array) -> Array:
    both_nan = np.isnan(widened(first)) & np.isnan(widened(second))
    return np.asarray((_element_bytes(first) != _element_bytes(second)).any(axis=-1) & ~both_nan)


def _repeats(trial: Trial, first: Run, *, backward: bool) -> Verdict | None:
    again = trial.run(trial.request(trial.weights if backward else None))
    doing = "when run again"
    return compare_runs(
        trial, trial.demand(again, doing), first, doing, "the first run", backward=backward
    )


def check_unwritten(trial: Trial) -> Verdict | None:
    """No result holds, or depends on, what was in memory before."""
    if trial.expected.is_refused:
        return None
    outcome = trial.outcome()
    if isinstance(outcome, Raised) and not outcome.is_refusal:
        return failure_of(outcome, trial.case)
    _ = trial.forward
    for backward, first, second in _pairs(trial):
        others = trial.results_of(second, backward=backward)
        for name, array in trial.results_of(first, backward=backward).items():
            other = others.get(name, array)
            if (array.shape, array.dtype) != (other.shape, other.dtype):
                continue
            untouched = _holds_poison(array, 0) & _holds_poison(other, 1)
            if untouched.any():
                return Verdict(
                    "fail",
                    f"{_where(name, untouched)} never written, and so is leftover memory",
                    symptom=f"unwritten {backward}",
                    cause="Alloc does not clear memory. Write every element, zeros too.",
                    errors=ErrorMap.of(name, untouched, str(trial.case)),
                )
            if _differing(array, other).any() and (
                differ(trial, second, first, backward=backward)
                and not _repeats(trial, first, backward=backward)
            ):
                return Verdict(
                    "fail",
                    f"{_where(name, _differing(array, other))} made from leftover memory",
                    symptom=f"leftover {backward}",
                    cause="Memory is read before it is written, as by += into a fresh buffer.",
                    errors=ErrorMap.of(name, _differing(array, other), str(trial.case)),
                )
    return Verdict("pass")


def _where(name: str, mask: Array) -> str:
    first = [int(index) for index in np.unravel_index(mask.argmax(), mask.shape)]
    if mask.all():
        return f"{name} is"
    return f"part of {name} ({mask.sum()} of {mask.size} elements, from {first} on) is"


def check_repeatable(trial: Trial) -> Verdict | None:
    _ = trial.forward
    for backward, first, second in _pairs(trial):
        # The run with other poison is already there. Only if it differs is a third one needed.
        if differ(trial, second, first, backward=backward) and (
            verdict := _repeats(trial, first, backward=backward)
        ):
            cause = (
                "State survives between calls, or randomness does not come from "
                "dev_ctx.GetGenerator(). A random op says `random: true` in op.yaml."
            )
            return replace(verdict, cause=cause) if verdict.is_failure else verdict
    if trial.spec.random and trial.case.title == "medium":
        reseeded = trial.run(replace(trial.request(), seed=trial.bench.seed + 1))
        usual = trial.forward
        if isinstance(reseeded, Run) and not differ(trial, reseeded, usual, backward=False):
            return Verdict("pass", notes=("another seed gives the same random outputs",))
    return Verdict("pass")


def check_inputs_intact(trial: Trial) -> Verdict | None:
    _ = trial.forward
    forward = trial.spec.forward
    written = [
        each.input for each in (forward.inplace if forward.works_only_in_place else forward.view)
    ]
    for backward in trial.stages:
        run = trial.outcome(backward=backward)
        labels = run.modified if isinstance(run, Run) else ()
        if modified := [label for label in labels if name_of(label) not in written]:
            return Verdict(
                "fail",
                f"{'backward' if backward else 'forward'} modifies its input "
                + ", ".join(modified),
                symptom=str(backward),
                cause="Inputs are the caller's. A copied DenseTensor still shares their memory.",
            )
    return Verdict("pass")
