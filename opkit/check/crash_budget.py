"""When to give up on a kind of run that only ever crashes, and on a target that keeps hanging.

Each crash costs a new worker, and each hang a timeout.
"""

import enum
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.run.calls import Crash, Outcome, Request

_MOST_HANGS = 4
_MOST_CRASHES = 6


class _End(enum.Enum):
    ANSWERED = enum.auto()
    CRASHED = enum.auto()
    HUNG = enum.auto()
    NOT_RUN = enum.auto()


@dataclass(frozen=True)
class RunRecord:
    """What came of one request."""

    kind: Hashable
    end: _End


class CrashBudget:
    def __init__(self) -> None:
        self._reset()

    def why_not(self, request: Request) -> Message | None:
        """Return why a request is no longer worth running, or None if it is."""
        if not self._crashes:
            return None
        if reason := self._why_not(_kind_of(request)):
            self._history.append(RunRecord(_kind_of(request), _End.NOT_RUN))
        return reason

    def count(self, request: Request, outcome: Outcome) -> None:
        end = _End.ANSWERED
        if isinstance(outcome, Crash):
            end = _End.HUNG if outcome.is_hang else _End.CRASHED
        attempt = RunRecord(_kind_of(request), end)
        is_news = end is not _End.ANSWERED or attempt.kind not in self._answered
        # After a hang any request may be the one at which another budget gives up.
        if is_news or self.hangs:
            self._history.append(attempt)
        self.add([attempt])

    def take_history(self) -> list[RunRecord]:
        """Return what another budget needs to know of these runs, and start afresh."""
        history = self._history
        self._reset()
        return history

    def agrees_with(self, history: Sequence[RunRecord]) -> bool:
        """Return whether this budget would have run the same requests as another one did."""
        trial = CrashBudget()
        trial.hangs, trial._crashes = self.hangs, self._crashes.copy()
        trial._answered = self._answered.copy()
        for attempt in history:
            if bool(trial._why_not(attempt.kind)) != (attempt.end is _End.NOT_RUN):
                return False
            trial.add([attempt])
        return True

    def add(self, history: Sequence[RunRecord]) -> None:
        for attempt in history:
            if attempt.end is _End.ANSWERED:
                self._answered.add(attempt.kind)
            if attempt.end in (_End.CRASHED, _End.HUNG):
                self._crashes[attempt.kind] += 1
            if attempt.end is _End.HUNG:
                self.hangs += 1

    def _reset(self) -> None:
        self.hangs = 0
        self._crashes: Counter[Hashable] = Counter()
        self._answered: set[Hashable] = set()
        self._history: list[RunRecord] = []

    def _why_not(self, kind: Hashable) -> Message | None:
        if self.hangs >= _MOST_HANGS:
            return Message("not run, after {count} timeouts", count=_MOST_HANGS)
        if self._crashes[kind] >= _MOST_CRASHES and kind not in self._answered:
            return Message("not run, as the first {count} all crashed", count=_MOST_CRASHES)
        return None


def _kind_of(request: Request) -> Hashable:
    query = request.backward
    has_unused_output = query is not None and any(each is None for each in query.cotangents)
    is_second_order = query is not None and query.second is not None
    variant = request.mode, request.memory, bool(request.unknown), bool(request.same)
    return request.wrt, has_unused_output, is_second_order, variant
