"""Judging batches on all cores, with the verdicts that one core would have given.

Judging is mostly Python, so it takes processes and not threads. Each *judge* is a process with a
copy of the targets and the references. It forks workers of its own from the same fork servers.

Batches are independent, but for one thing: whether a run is made at all depends on how many runs
have crashed or hung before it. A judge cannot know that, so it starts each batch with a fresh
`CrashBudget` and sends back its history. The histories are replayed in order on the true budgets.
At the first batch where those would have chosen otherwise, or after the first hang, the judges are
stopped and this process does the rest. It does so too if a judge dies.
"""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from opkit.base.errors import OpkitError
from opkit.base.machine import job_count
from opkit.base.messages import Message, message_of
from opkit.check.batches import Batch, CaseVerdicts, judge_batch
from opkit.check.crash_budget import Attempt
from opkit.check.options import CheckOptions
from opkit.check.target_context import TargetContext
from opkit.run.host.fork_server import ServerConfig, server_for
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.pool import Pool
from opkit.run.host.runner import Runner
from opkit.run.host.targets import Ability
from opkit.run.limits import BYTES_PER_ELEMENT

_SERVER = ServerConfig((__name__, "numpy.random"))
_BYTES_PER_JUDGE = 600 * 2**20
"""A judge and its workers take 200 MB, and the largest case of the checklist takes the rest."""
_MOST_ELEMENTS = 400 * 2**20 // BYTES_PER_ELEMENT
_MOST_JUDGES = 8
"""With more, they would wait for the cases, which are made in one process."""


@dataclass(frozen=True)
class _Task:
    batch: Batch
    memories: list[dict[object, object]]
    """What the references have said of each case so far."""


@dataclass(frozen=True)
class _Answer:
    judged: list[CaseVerdicts]
    histories: list[list[Attempt]]
    """One for each of `_with_peers`."""
    trace_gaps: list[set[Message]]
    """One for each target."""


def prepare_judges(options: CheckOptions) -> None:
    """Start the judges' fork server if a check may use them, so that it imports meanwhile."""
    if options.is_generated and _judge_count(options) > 1:
        server_for(_SERVER)


def judge_batches(
    targets: Sequence[TargetContext], batches: Iterable[Batch]
) -> Generator[tuple[Batch, list[CaseVerdicts]], None, None]:
    """Yield each batch with its verdicts, in order."""
    rest = iter(batches)
    first = list(itertools.islice(rest, 2))
    rest = itertools.chain(first, rest)
    count = _judge_count(targets[0].job.options)
    # Processes that shared a GPU would run out of its memory, and slow each other.
    if count > 1 and len(first) > 1 and not any(each.can(Ability.DEVICE_TIME) for each in targets):
        left: list[Batch] = []
        yield from _judge_in_parallel(targets, rest, count, left)
        rest = itertools.chain(left, rest)
    for batch in rest:
        yield batch, judge_batch(targets, batch)


def _judge_count(options: CheckOptions) -> int:
    # A quick check is over before judges would have started. A sanitizer needs all the memory.
    if options.quick or options.sanitize:
        return 1
    return min(job_count(_BYTES_PER_JUDGE), _MOST_JUDGES)


def _judge_in_parallel(
    targets: Sequence[TargetContext], batches: Iterator[Batch], count: int, left: list[Batch]
) -> Iterator[tuple[Batch, list[CaseVerdicts]]]:
    """Yield verdicts for as long as judges can give them. Add to `left` what they took and lost."""
    references = targets[0].job.references
    servers = {references.server, *(runner.server for runner in _runners_of(targets))}
    setup = partial(list[TargetContext], targets)
    judges = [Worker(_SERVER, setup, timeout=60, uses_servers=list(servers)) for _ in range(count)]

    def tasks(some: Iterable[Batch]) -> Iterator[_Task]:
        for batch in some:
            yield _Task(batch, [references.memory_of(case) for case in batch])

    with closing(Pool[list[TargetContext], _Task](judges)) as pool, suppress(WorkerDiedError):
        try:
            for task, answer in pool.answers(_judge, tasks(batches), runs_alone=_is_too_large):
                if not _accept(targets, answer):
                    left.append(task.batch)
                    return
                for case in task.batch:
                    references.forget(case)
                yield task.batch, answer.judged
                if any(target.budget.hangs for target in _with_peers(targets)):
                    return
        finally:
            left += [task.batch for task in pool.unanswered]


def _is_too_large(task: _Task) -> bool:
    """Return whether a batch needs more than one judge's share of the memory."""
    return any(case.size > _MOST_ELEMENTS for case in task.batch)


def _judge(targets: list[TargetContext], task: _Task) -> _Answer:
    """Run in a judge."""
    for case, memory in zip(task.batch, task.memories, strict=True):
        targets[0].job.references.memory_of(case).update(memory)
    try:
        judged = judge_batch(targets, task.batch)
    except OpkitError as error:
        raise OpkitError(message_of(error)) from None  # Not every subclass can be pickled.
    return _Answer(
        judged,
        [target.budget.take_history() for target in _with_peers(targets)],
        [target.tracer.gaps if target.tracer else set() for target in targets],
    )


def _accept(targets: Sequence[TargetContext], answer: _Answer) -> bool:
    """Bring the targets up to date with a judge's runs, unless they would have made others."""
    pairs = list(zip(_with_peers(targets), answer.histories, strict=True))
    if not all(target.budget.agrees_with(history) for target, history in pairs):
        return False
    for target, history in pairs:
        target.budget.add(history)
        if target.budget.hangs:
            target.runner.note_hang()
    for target, gaps in zip(targets, answer.trace_gaps, strict=True):
        if target.tracer:
            target.tracer.gaps |= gaps
    return True


def _with_peers(targets: Sequence[TargetContext]) -> list[TargetContext]:
    """Return the targets, and any that they are compared with. Each budget comes once."""
    peers = [target.cpu for target in targets if isinstance(target.cpu, TargetContext)]
    return list({target.budget: target for target in (*targets, *peers)}.values())


def _runners_of(targets: Sequence[TargetContext]) -> Iterator[Runner]:
    for target in _with_peers(targets):
        yield target.runner
        if isinstance(target.same_as, Runner):
            yield target.same_as
        if target.tracer:
            yield target.tracer.runner
