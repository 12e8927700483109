"""Several workers that take tasks as they come free, and whose answers are given in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Generic, TypeVar

from opkit.run.host.handle import Worker

State = TypeVar("State")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

_WAITING_PER_WORKER = 4
"""Behind one slow task, the others run only so far ahead. That bounds what is held."""


@dataclass
class _Slot(Generic[Task]):
    task: Task
    is_done: bool = False
    answer: Any = None
    error: Exception | None = None


class Pool(Generic[State, Task]):
    """A worker is started only when all the others are busy. A task has no time limit."""

    def __init__(self, workers: Iterable[Worker[State]]) -> None:
        self._workers = list(workers)
        self._busy: dict[Worker[State], _Slot[Task]] = {}
        self._slots: deque[_Slot[Task]] = deque()

    def answers(
        self,
        function: Callable[[State, Task], Answer],
        tasks: Iterable[Task],
        *,
        runs_alone: Callable[[Task], bool] = lambda task: False,
    ) -> Iterator[tuple[Task, Answer]]:
        """Yield each task with its answer. A task's error is raised when its turn comes."""
        for task in tasks:
            slot, is_alone = _Slot(task), runs_alone(task)
            self._slots.append(slot)
            yield from self._until_left(1 if is_alone else _WAITING_PER_WORKER * len(self._workers))
            if len(self._busy) == len(self._workers):
                self._collect()
            worker = next(each for each in self._workers if each not in self._busy)
            worker.send(function, [(task,)])
            self._busy[worker] = slot
            yield from self._until_left(0) if is_alone else self._done()
        yield from self._until_left(0)

    @property
    def unanswered(self) -> list[Task]:
        """The tasks that `answers` has taken and not yet yielded."""
        return [slot.task for slot in self._slots]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _until_left(self, count: int) -> Iterator[tuple[Task, Any]]:
        while len(self._slots) > count:
            self._collect()
            yield from self._done()

    def _collect(self) -> None:
        """Wait until a worker is done, and free all that are."""
        by_descriptor = {worker.fileno(): worker for worker in self._busy}
        for descriptor in wait(by_descriptor):
            assert isinstance(descriptor, int)
            worker = by_descriptor[descriptor]
            slot = self._busy.pop(worker)
            slot.is_done = True
            try:
                slot.answer = worker.receive()
            except Exception as error:  # noqa: BLE001 - `_done` raises it in its turn
                slot.error = error

    def _done(self) -> Iterator[tuple[Task, Any]]:
        while self._slots and self._slots[0].is_done:
            if error := self._slots[0].error:
                raise error
            slot = self._slots.popleft()
            yield slot.task, slot.answer
