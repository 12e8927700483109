"""A target that has started, with all that its cases share."""

from dataclasses import dataclass, field, replace

from opkit.base.messages import Message
from opkit.base.results import Unavailable
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import GRID_FILLING
from opkit.check.crash_budget import CrashBudget
from opkit.check.job import CheckJob
from opkit.check.tracing import Tracer
from opkit.run.calls import Crash, Outcome, Request
from opkit.run.host.runner import Runner
from opkit.run.host.targets import Ability


class Pace:
    """Tells from the last large case how long a very large one will take, before it is run.

    On the CPU a kernel may well be quadratic, as a simple sort is. It must not be accused of
    hanging for that. A GPU's kernels are taken to be linear.
    """

    def __init__(self, power: int) -> None:
        self._power = power
        self._size = 1
        self._seconds = 0.0
        self._case: Case | None = None
        self._timeout: float | Unavailable | None = None

    def timeout_for(self, case: Case, usual: float) -> float | Unavailable | None:
        """Return a longer timeout if the case needs one, or why it is not to be run."""
        if case is self._case:
            return self._timeout
        if case.kind not in (CaseKind.LARGE, CaseKind.VERY_LARGE):
            return None
        estimate = self._seconds * (case.size / self._size) ** self._power
        self._case, self._timeout = case, None
        if case.kind is CaseKind.VERY_LARGE:
            # A grid is seldom capped unless it has a thread for each element, and that is fast.
            limit = usual / 4 if case.size >= GRID_FILLING else usual
            if estimate > limit:
                self._timeout = Unavailable(Message("a very large case would take too long"))
                return self._timeout
            self._timeout = usual + 3 * estimate
        self._size, self._seconds = max(1, case.size), 0.0
        return self._timeout

    def note(self, case: Case, seconds: float) -> None:
        if case is self._case:
            self._seconds = max(self._seconds, seconds)


@dataclass(frozen=True)
class TargetContext:
    job: CheckJob
    runner: Runner
    pace: Pace
    gpu_only_dtypes: frozenset[str] = frozenset()
    """The dtypes in op.yaml that this target has no kernels for, and need not have."""
    same_as: Runner | Unavailable | None = None
    """The built-in to compare with, if one is to be."""
    cpu: "TargetContext | Unavailable | None" = None
    """For a GPU target, the CPU kernels to compare with, if they are to be."""
    tracer: Tracer | None = None
    """It repeats the runs on a build that records which lines they reach."""
    budget: CrashBudget = field(default_factory=CrashBudget)

    @property
    def name(self) -> str:
        return self.runner.target.name

    def can(self, ability: Ability) -> bool:
        return ability in self.runner.target.abilities

    def note(self, request: Request, outcome: Outcome, seconds: float) -> None:
        """Take note of a run that a check answers for."""
        self.budget.count(request, outcome)
        if self.tracer and not isinstance(outcome, Crash):
            self.tracer.add(request, seconds)

    def with_new_budget(self) -> "TargetContext":
        return replace(self, budget=CrashBudget(), tracer=None)
