"""Judging batches on all cores, with the verdicts that one core would have given.

Judging is mostly Python, so it takes processes and not threads. Each *judge* is a process with a
copy of the targets and the references. It forks workers of its own from the same fork servers.

A batch depends on those before it in two ways.

- An op may wrongly keep state: `static const T inverse = 1 / limit` is right for the first call
  alone. On one core the later cases show that. So a judge first runs the check's first case of each
  dtype, and before each batch the case that precedes it. State that takes more calls than those to
  build up is still found within a judge, but not always in the same cases.
- Whether a run is made at all depends on how many have crashed or hung. A judge cannot know that,
  so it starts each batch with a fresh `CrashBudget` and sends back its history. The histories are
  replayed in order on the true budgets. At the first batch where those would have chosen
  otherwise, or after the first hang, the judges are stopped and this process does the rest. It
  does so too if a judge, or a fork server that it uses, dies.
"""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial

from opkit.base.errors import OpkitError
from opkit.base.machine import job_count
from opkit.base.messages import Message, message_of
from opkit.check.batches import Batch, CaseVerdicts, is_small, judge_batch, run_unjudged
from opkit.check.cases.case import Case
from opkit.check.crash_budget import RunRecord
from opkit.check.options import CheckOptions
from opkit.check.oracle.references import References
from opkit.check.target_context import TargetContext
from opkit.run.host.fork_server import ServerConfig, SharedServerLostError, server_for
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
    first_cases: dict[str, Case]
    """The first of each dtype, among the cases before this batch."""
    previous: list[Case]
    """The case just before this batch, if it is small."""


@dataclass
class _Judge:
    targets: Sequence[TargetContext]
    dtypes_begun: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Answer:
    judged: list[CaseVerdicts]
    histories: list[list[RunRecord]]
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
        left = yield from _judge_in_parallel(targets, rest, count)
        rest = itertools.chain(left, rest)
    for batch in rest:
        yield batch, judge_batch(targets, batch)


def _judge_count(options: CheckOptions) -> int:
    # A quick check is over before judges would have started. A sanitizer needs all the memory.
    if options.quick or options.sanitize or options.is_one_of_many:
        return 1
    return min(job_count(_BYTES_PER_JUDGE), _MOST_JUDGES)


def _judge_in_parallel(
    targets: Sequence[TargetContext], batches: Iterator[Batch], count: int
) -> Generator[tuple[Batch, list[CaseVerdicts]], None, list[Batch]]:
    """Yield verdicts for as long as judges can give them. Return the batches that they left."""
    references = targets[0].job.references
    servers = list({references.server, *(runner.server for runner in _runners_of(targets))})
    setup = partial(_Judge, targets)
    judges = [Worker(_SERVER, setup, timeout=60, uses_servers=servers) for _ in range(count)]
    left: list[_Task] = []
    last = None
    with closing(Pool[_Judge, _Task](judges)) as pool, suppress(WorkerDiedError):
        tasks = _tasks_of(references, batches)
        for last, answer in pool.answers(_judge, tasks, runs_alone=_is_too_large):
            if answer is None or not _accept(targets, answer):
                left.append(last)
                break
            for case in last.batch:
                references.forget(case)
            yield last.batch, answer.judged
            if _has_hung(targets):
                break
    left += pool.unanswered
    # This process's own workers go on from here, if only to shrink, and have run nothing yet.
    if (task := left[0] if left else last) and not _has_hung(targets):
        run_unjudged(targets, [*task.first_cases.values(), *task.previous])
    return [task.batch for task in left]


def _tasks_of(references: References, batches: Iterable[Batch]) -> Iterator[_Task]:
    first_cases: dict[str, Case] = {}
    previous: list[Case] = []
    for batch in batches:
        memories = [references.memory_of(case) for case in batch]
        yield _Task(batch, memories, dict(first_cases), previous)
        previous = list(filter(is_small, batch[-1:]))
        for case in filter(is_small, batch):
            if case.validity == "valid" and (case.size or not case.tensors):
                first_cases.setdefault(case.dtype, case)


def _has_hung(targets: Sequence[TargetContext]) -> bool:
    return any(target.budget.hangs for target in _with_peers(targets))


def _is_too_large(task: _Task) -> bool:
    """Return whether a batch needs more than one judge's share of the memory."""
    return any(case.size > _MOST_ELEMENTS for case in task.batch)


def _judge(judge: _Judge, task: _Task) -> _Answer | None:
    """Run in a judge. Return None if it cannot go on."""
    targets = judge.targets
    for case, memory in zip(task.batch, task.memories, strict=True):
        targets[0].job.references.memory_of(case).update(memory)
    firsts = [case for dtype, case in task.first_cases.items() if dtype not in judge.dtypes_begun]
    judge.dtypes_begun.update(task.first_cases)
    try:
        run_unjudged(targets, [*firsts, *task.previous])
        judged = judge_batch(targets, task.batch)
    except SharedServerLostError:
        return None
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
