"""From many failures to a few groups, each with the smallest input that shows it."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.shrinking import shrink, with_ordinary_values
from opkit.check.checks.definition import Check
from opkit.check.checks.forward import advice_to_refuse
from opkit.check.checks.registry import CHECKS
from opkit.check.conventions import why_only_a_difference_when_shrunk
from opkit.check.error_map import ErrorMap
from opkit.check.failure import Failure, Symptom
from opkit.check.job import CheckJob
from opkit.check.target_context import TargetContext

_MOST_SHRUNK = 12
_MOST_TRIES = 120
_MOST_CRASHES = 16
"""Shrinking stops after so many, for each crash costs a new worker."""
_FAILS_WHEN_VALID_TOO = Message("Valid inputs fail in the same way. Mend that first.")

_CaseOnTarget = tuple[int, str]
"""The number of a case, and the name of a target."""


@dataclass
class FailureGroup:
    """The failures of one check that have one signature. One of them stands for all."""

    check: Check
    target: TargetContext
    case: Case
    failure: Failure
    count: int = 0
    targets: dict[str, None] = field(default_factory=dict)
    dtypes: dict[str, None] = field(default_factory=dict)
    valid_cases: set[_CaseOnTarget] = field(default_factory=set)
    rows: list[int] = field(default_factory=list)
    """The places of its failures among the results."""
    cause: str = ""
    picture: ErrorMap | None = None
    is_consequence: bool = False
    """Whether it is only what another group's fault leads to."""

    @property
    def is_on_invalid_input(self) -> bool:
        """Whether no valid input fails in this way."""
        return not self.valid_cases

    @property
    def is_crash(self) -> bool:
        return self.failure.status == "crash"


class FailureGroups:
    def __init__(self, job: CheckJob) -> None:
        self._job = job
        self._groups: dict[tuple[Check, Hashable], FailureGroup] = {}
        self._differences: dict[tuple[Check, Hashable], FailureGroup] = {}
        self._skipped: dict[Check, set[_CaseOnTarget]] = defaultdict(set)

    def add(
        self,
        check: Check,
        target: TargetContext,
        case: Case,
        number: int,
        verdict: Verdict,
        *,
        is_invalid: bool,
        row: int,
    ) -> None:
        """Take note of a check's verdict on the case of this number."""
        if verdict.status == "skip":
            self._skipped[check].add((number, target.name))
        if not isinstance(verdict, Failure):
            return
        first = FailureGroup(check, target, case, verdict)
        groups = self._groups if verdict.is_failure else self._differences
        kind = verdict.signature if verdict.is_failure else (verdict.signature, verdict.cause)
        group = groups.setdefault((check, kind), first)
        group.count += 1
        group.rows.append(row)
        if not is_invalid:
            if group.is_on_invalid_input:
                # A valid input shows the fault better than an invalid one that came before it.
                group.target, group.case, group.failure = target, case, verdict
            group.valid_cases.add((number, target.name))
        group.targets[target.name] = group.dtypes[case.dtype] = None
        # A pattern such as a constant factor shows among many elements, and not after shrinking.
        if case.kind is not CaseKind.SHRUNK:
            group.cause = group.cause or verdict.cause
        pictures = [each for each in (group.picture, verdict.errors) if each]
        group.picture = max(pictures, key=lambda each: each.clarity, default=None)

    @property
    def first(self) -> FailureGroup | None:
        """The group of the first failure so far."""
        return next(iter(self._groups.values()), None)

    @property
    def differences(self) -> list[FailureGroup]:
        """The groups that fail nothing, since the op is not `strict`."""
        return list(self._differences.values())

    def conclude(self) -> list[FailureGroup]:
        """Merge and explain the groups, shrink their cases, and return them in reading order."""
        groups = []
        for group in self._groups.values():
            if plain := self._plain_form_of(group):
                plain.count += group.count
                plain.rows += group.rows
                plain.targets |= group.targets
                plain.dtypes |= group.dtypes
            else:
                groups.append(group)
        for group in groups:
            if cause := self._consequence_of(group, groups):
                group.is_consequence, group.cause = True, cause
        groups.sort(key=_precedence)
        for group in groups[:_MOST_SHRUNK]:
            if not group.failure.timed_out and group.case.axes:
                self._shrink(group)
        if self._job.spec.strict:
            return groups
        for group in groups:
            if reason := why_only_a_difference_when_shrunk(group.case, group.failure):
                group.failure = group.failure.as_difference(reason)
                self._differences[group.check, (group.failure.signature, reason)] = group
        return [group for group in groups if group.failure.is_failure]

    def _plain_form_of(self, group: FailureGroup) -> FailureGroup | None:
        """Return the group of plainly wrong values, if this group's case fails so without its NaN.

        A NaN, an infinity or a huge value gets no blame for a failure that is there without it.
        """
        plain = self._groups.get((group.check, ("fail", Symptom.WRONG_VALUES, None)))
        if plain is None or plain is group or group.case.line or group.is_crash:
            return None
        ordinary = with_ordinary_values(self._job.spec, group.case)
        failed = _failure_on(ordinary, group, group.target.with_new_budget())
        return plain if failed and failed[1].symptom is Symptom.WRONG_VALUES else None

    def _consequence_of(self, group: FailureGroup, groups: list[FailureGroup]) -> str:
        """Return a cause that names the group which accounts for this one, or "" if none does.

        A group's own cause is a guess from its symptom, and would mislead. A kernel that runs past
        a tensor of the wrong shape has no wrong loop bound, and the values that a race leaves look
        like any wrong values.
        """
        if group.is_on_invalid_input:
            crashes = [each for each in groups if each.is_crash and each.valid_cases]
            if any(each.failure.signature == group.failure.signature for each in crashes):
                return _FAILS_WHEN_VALID_TOO
            return advice_to_refuse(group.target.job.spec) if group.check.consequence else ""
        if group.is_crash and not group.check.reorders_threads:
            return ""
        start = CHECKS.index(group.check) + 1 if group.check.consequence else 0
        deeper = [check for check in CHECKS[start:] if check.consequence]
        causes = [e for e in groups if e.check in deeper and e.valid_cases & group.valid_cases]
        # A check gives up after several crashes, and the cases that it then skips do not clear it.
        covered = {case for e in causes for case in e.valid_cases | self._skipped[e.check]}
        if not group.valid_cases <= covered:
            return ""
        return max((each.check for each in causes), key=CHECKS.index).consequence

    def _shrink(self, group: FailureGroup) -> None:
        target, signature = group.target.with_new_budget(), group.failure.signature
        crashes = 0

        def still_fails(candidate: Case) -> bool:
            nonlocal crashes
            failed = _failure_on(candidate, group, target) if crashes < _MOST_CRASHES else None
            if failed is None:
                return False
            case, failure = failed
            if failure.status == "crash":
                crashes += 1
            if failure.signature != signature:
                return False
            group.case, group.failure = case, failure
            return True

        is_slow = group.case.kind is CaseKind.VERY_LARGE
        shrink(
            self._job.spec, group.case, still_fails, _MOST_TRIES // 4 if is_slow else _MOST_TRIES
        )


def _failure_on(
    candidate: Case, group: FailureGroup, target: TargetContext
) -> tuple[Case, Failure] | None:
    """Run a group's check on another case. If it fails, return that case and the failure."""
    try:
        case = target.job.references.prepare(candidate)
        if case is None:
            return None
        run = CaseRun(target, case)
        if run.is_invalid != group.is_on_invalid_input:
            return None
        verdict = group.check.judge(run)
    except OpkitError:
        return None  # reference.py trips over this candidate, which proves nothing.
    return (case, verdict) if isinstance(verdict, Failure) and verdict.is_failure else None


def _precedence(group: FailureGroup) -> tuple[bool, bool, bool, int]:
    """Put causes before consequences, then crashes first, then valid inputs first."""
    depth = CHECKS.index(group.check) if group.check.consequence else 0
    return group.is_consequence, not group.is_crash, group.is_on_invalid_input, -depth
