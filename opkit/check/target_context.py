"""A target that has started, with all that its cases share."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from opkit.base.messages import Message
from opkit.base.results import Unavailable
from opkit.check.job import CheckJob
from opkit.run.calls import Crash, Outcome, Request
from opkit.run.host.runner import Runner
from opkit.run.host.targets import Ability

_MOST_HANGS = 4
_MOST_CRASHES = 6


class CrashBudget:
    """Gives up on a kind of run that only ever crashes, and on a target that keeps hanging.

    Each crash costs a new worker, and each hang a timeout.
    """

    def __init__(self) -> None:
        self._hangs = 0
        self._crashes: Counter[Hashable] = Counter()
        self._answered: set[Hashable] = set()

    def why_not(self, request: Request) -> Message | None:
        """Return why a request is no longer worth running, or None if it is."""
        kind = _kind_of(request)
        if self._hangs >= _MOST_HANGS:
            return Message("not run, after {count} timeouts", count=_MOST_HANGS)
        if self._crashes[kind] >= _MOST_CRASHES and kind not in self._answered:
            return Message("not run, as the first {count} all crashed", count=_MOST_CRASHES)
        return None

    def count(self, request: Request, outcome: Outcome) -> None:
        if not isinstance(outcome, Crash):
            self._answered.add(_kind_of(request))
            return
        self._crashes[_kind_of(request)] += 1
        if outcome.is_hang:
            self._hangs += 1


def _kind_of(request: Request) -> Hashable:
    query = request.backward
    has_unused_output = query is not None and any(each is None for each in query.cotangents)
    is_second_order = query is not None and query.second is not None
    return request.wrt, has_unused_output, is_second_order, request.mode, request.memory


@dataclass(frozen=True)
class TargetContext:
    job: CheckJob
    runner: Runner
    gpu_only_dtypes: frozenset[str] = frozenset()
    """The dtypes in op.yaml that this target has no kernels for, and need not have."""
    same_as: Runner | Unavailable | None = None
    """The built-in to compare with, if one is to be."""
    cpu: "TargetContext | Unavailable | None" = None
    """For a GPU target, the CPU kernels to compare with, if they are to be."""
    budget: CrashBudget = field(default_factory=CrashBudget)

    @property
    def name(self) -> str:
        return self.runner.target.name

    def can(self, ability: Ability) -> bool:
        return ability in self.runner.target.abilities

    def with_new_budget(self) -> "TargetContext":
        return replace(self, budget=CrashBudget())
