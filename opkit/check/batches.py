"""Judging cases a batch at a time.

A round trip to a worker costs more than a small case does, since each of the two processes finds
the processor's caches cold. So each check goes through a whole batch before the next check begins,
and the runs that it is going to need are made in one round trip. Which cases share a batch depends
on the cases alone, and never on the machine.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opkit.base.errors import UnsupportedError
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun
from opkit.check.cases.case import Case, CaseKind
from opkit.check.checks.registry import CHECKS
from opkit.check.oracle.queries import gradient_query
from opkit.check.target_context import TargetContext
from opkit.run.calls import Request, Run

_MOST_CASES = 12
_MOST_ELEMENTS = 2**15
"""Beyond this the runs take longer than their round trips, and a batch only holds memory."""
_PACED = (CaseKind.LARGE, CaseKind.VERY_LARGE)
"""These are timed run by run, for `Pace`."""

Batch = Sequence[Case]


@dataclass(frozen=True)
class CaseVerdicts:
    """All that came of one case. It is plain data, and can be sent to another process."""

    is_refused: bool
    """Whether every reference refuses the case."""
    verdicts: list[tuple[int, int, Verdict]]
    """Each after the index of its target, and that of its check in `CHECKS`."""


def batches_of(cases: Iterable[Case]) -> Iterator[Batch]:
    """Yield the cases in order. A very large one stays with the large one that gives its pace."""
    batch: list[Case] = []
    for case in cases:
        if batch and not _has_room(batch, case):
            yield batch
            batch = []
        batch.append(case)
    if batch:
        yield batch


def run_unjudged(targets: Sequence[TargetContext], cases: Iterable[Case]) -> None:
    """Make the usual runs of cases only for what they may leave behind in an op that has state."""
    for case in cases:
        for target in targets:
            if case.needs and not target.can(case.needs):
                continue
            seed = target.job.options.seed
            request = Request(case.args, seed=seed, call=case.call)
            with suppress(UnsupportedError):
                outcome = target.runner.run(request)
                outputs = outcome.outputs if isinstance(outcome, Run) else ()
                if outputs and (query := gradient_query(target.job.spec, case, outputs, seed)):
                    target.runner.run(replace(request, backward=query))


def is_small(case: Case) -> bool:
    return case.kind not in _PACED and case.size <= _MOST_ELEMENTS


def _has_room(batch: Batch, case: Case) -> bool:
    if case.kind in _PACED or batch[0].kind in _PACED:
        return case.kind is CaseKind.VERY_LARGE and batch[0].kind in _PACED
    size = case.size + sum(each.size for each in batch)
    return len(batch) < _MOST_CASES and size <= _MOST_ELEMENTS


def judge_batch(targets: Sequence[TargetContext], batch: Batch) -> list[CaseVerdicts]:
    """Run every check on each case, on each target that the case is for."""
    if len(batch) > 1 and batch[0].kind in _PACED:
        return [each for case in batch for each in judge_batch(targets, [case])]
    job = targets[0].job
    judged = {case: CaseVerdicts(job.references.expect(case).is_refused, []) for case in batch}
    for target_index, target in enumerate(targets):
        runs = [CaseRun(target, case) for case in batch if not case.needs or target.can(case.needs)]
        for check_index, check in enumerate(CHECKS):
            if job.options.quick and not check.is_quick:
                continue
            if len(runs) > 1:
                CaseRun.run_ahead([(run, each) for run in runs for each in check.requests_for(run)])
            for run in runs:
                if verdict := check.judge(run):
                    judged[run.case].verdicts.append((target_index, check_index, verdict))
        if target.tracer:
            target.tracer.repeat()
    for case in batch:
        job.references.forget(case)
    return list(judged.values())
