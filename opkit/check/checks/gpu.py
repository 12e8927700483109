"""Checks of what GPU kernels do beyond their results: launches, barriers and races."""

from collections.abc import Iterator
from dataclasses import replace

from opkit.base.messages import Message, lines
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, compare_runs
from opkit.check.failure import Failure, Symptom
from opkit.run.calls import Hazard, Request, Run
from opkit.run.host.crash import at_place
from opkit.run.host.targets import Ability

_REVERSED = Contrast(Message("with the threads in reverse order"), Message("the usual order"))


def check_thread_order(run: CaseRun) -> Verdict | None:
    """Results do not depend on the order of threads. Atomics hide from `races` what shows here."""
    run.require_usual()
    for stage in run.stages:
        usual, request = run.require_usual(stage), replace(run.request(stage), is_reversed=True)
        other = run.require_answer(run.run(request), _REVERSED.setting)
        failure = compare_runs(run, other, usual, stage, _REVERSED)
        # Where there are many right answers, the order of threads may well choose among them.
        if failure and not run.has_many_right_answers:
            return replace(failure, cause=Message("A GPU runs blocks and warps in no fixed order."))
    return Verdict("pass")


def _in_reverse(run: CaseRun) -> Iterator[Request]:
    for stage in run.stages:
        run.require_usual(stage)
        yield replace(run.request(stage), is_reversed=True)


def _hazard_check(name: str, needs: Ability, *, cause: str, consequence: str) -> Check:
    """Return the check that reports the runtime's hazards of this name."""

    def check_hazards(run: CaseRun) -> Verdict | None:
        # Forward is judged first, since the target may be unable to run backward.
        for stage in run.stages:
            run.outcome(stage)
            # Every run of the case counts, for one with a frozen input may take a path of its own.
            for hazard in run.hazards:
                if hazard.check == name:
                    return replace(_failure(run, hazard), cause=cause)
        return Verdict("pass") if isinstance(run.outcome(), Run) else None

    return Check(name, check_hazards, needs, is_cheap=True, consequence=consequence)


def _failure(run: CaseRun, hazard: Hazard) -> Failure:
    places = list(dict.fromkeys(run.target.runner.places_of(hazard)))
    where = [at_place(place) for place in places[:1]]
    where += [Message("and at {place}", place=place) for place in places[1:]]
    return Failure(
        lines(hazard.text, *where),
        Symptom.GPU_HAZARD,
        variant=min(places, default=""),
        has_place=bool(places),
    )


CHECKS = (
    Check(
        "thread_order",
        check_thread_order,
        Ability.THREADS,
        is_quick=False,
        reorders_threads=True,
        requests=_in_reverse,
    ),
    _hazard_check(
        "races",
        Ability.THREADS,
        cause=Message(
            "Within a block, put a barrier between the two. Where several threads add to one "
            "element, use CudaAtomicAdd. An index that leaves out blockIdx or threadIdx does this "
            "too."
        ),
        consequence=Message("This follows from the race that `races` reports. Mend that first."),
    ),
    _hazard_check(
        "barriers",
        Ability.THREADS,
        cause=Message(
            "Every thread that has not left by `return` must reach the same __syncthreads(), and "
            "every lane in a mask its warp function. Move the call out of the condition or the "
            "loop."
        ),
        consequence=Message(
            "This follows from the missed barrier that `barriers` reports. Mend that first."
        ),
    ),
    _hazard_check(
        "launch",
        Ability.LAUNCHES,
        cause=Message(
            "Return before launching for an empty tensor, and cover a large one with a loop."
        ),
        consequence=Message(
            "This follows from the failed launch that `launch` reports. Mend that first."
        ),
    ),
)
