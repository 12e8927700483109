"""From many failures to a few findings, each with the smallest input that shows it."""

from collections import defaultdict
from dataclasses import dataclass, field

from opkit.check import replay
from opkit.check.case import Case
from opkit.check.checks import CHECKS, Check
from opkit.check.error_map import ErrorMap
from opkit.check.forward import NO_REFUSAL
from opkit.check.mismatch import PLAINLY_WRONG
from opkit.check.plan import Options
from opkit.check.result import Finding, Verdict
from opkit.check.shrinking import shrink, tamed
from opkit.check.suspects import suspect_lines
from opkit.check.trial import Bench, Trial
from opkit.errors import OpkitError
from opkit.spec.folder import OpFolder

_MOST_SHRUNK = 12
_MOST_TRIES = 120
_MOST_CRASHES = 16
"""Each crash costs a new worker."""
_FAILS_WHEN_VALID_TOO = "Valid inputs fail in the same way. Mend that first."

_CaseKey = tuple[str, str, str, int]
"""A case on a target: the target, and the case's dtype, title and seed."""


def _key_of(trial: Trial) -> _CaseKey:
    return trial.bench.runner.target.name, trial.case.dtype, trial.case.title, trial.case.seed


@dataclass
class _Group:
    check: Check
    bench: Bench
    case: Case
    verdict: Verdict
    count: int = 0
    targets: dict[str, None] = field(default_factory=dict)
    dtypes: dict[str, None] = field(default_factory=dict)
    cases: set[_CaseKey] = field(default_factory=set)
    """The valid ones."""
    cause: str = ""
    picture: ErrorMap | None = None
    is_consequence: bool = False
    """Whether it is only what another group's fault leads to."""

    @property
    def is_on_invalid_input(self) -> bool:
        """Whether no valid input fails in this way."""
        return not self.cases


def _precedence(group: _Group) -> tuple[bool, bool, bool, int]:
    """Put causes before consequences, then crashes first, then valid inputs first."""
    depth = CHECKS.index(group.check) if group.check.consequence else 0
    return group.is_consequence, group.verdict.status != "crash", group.is_on_invalid_input, -depth


def _explain(group: _Group, groups: list[_Group], skipped: dict[Check, set[_CaseKey]]) -> None:
    """Mark a group that another one accounts for, and give it a cause that says so.

    Its own cause is a guess from its symptom, and would mislead. A kernel that runs past a tensor
    of the wrong shape has no wrong loop bound, and the values that a race leaves look like any
    wrong values.
    """
    if group.is_on_invalid_input:
        crashes = [each for each in groups if each.verdict.status == "crash" and each.cases]
        if any(each.verdict.symptom == group.verdict.symptom for each in crashes):
            group.is_consequence, group.cause = True, _FAILS_WHEN_VALID_TOO
        elif group.check.consequence:
            group.is_consequence, group.cause = True, NO_REFUSAL
        return
    if group.verdict.status == "crash" and not group.check.reorders_threads:
        return
    start = CHECKS.index(group.check) + 1 if group.check.consequence else 0
    causes = [
        each
        for each in groups
        if each.check in CHECKS[start:] and each.check.consequence and each.cases & group.cases
    ]
    # A check gives up after several crashes, and the cases that it then skips do not clear it.
    if group.cases <= {case for each in causes for case in each.cases | skipped[each.check]}:
        deepest = max((each.check for each in causes), key=CHECKS.index)
        group.is_consequence, group.cause = True, deepest.consequence


class Findings:
    def __init__(self, folder: OpFolder, options: Options) -> None:
        self._folder = folder
        self._options = options
        self._groups: dict[object, _Group] = {}
        self._skipped: dict[Check, set[_CaseKey]] = defaultdict(set)

    def add_skip(self, check: Check, trial: Trial) -> None:
        self._skipped[check].add(_key_of(trial))

    def add(self, check: Check, trial: Trial, verdict: Verdict) -> None:
        key = check.name, verdict.status, verdict.symptom
        group = self._groups.setdefault(key, _Group(check, trial.bench, trial.case, verdict))
        group.count += 1
        case, target = trial.case, trial.bench.runner.target.name
        if not trial.is_invalid:
            if group.is_on_invalid_input:
                # A valid input shows the fault better than an invalid one that came before it.
                group.bench, group.case, group.verdict = trial.bench, case, verdict
            group.cases.add(_key_of(trial))
        group.targets[target] = group.dtypes[case.dtype] = None
        # A pattern such as a constant factor shows among many elements, and not after shrinking.
        group.cause = group.cause or verdict.cause
        pictures = [each for each in (group.picture, verdict.errors) if each]
        group.picture = max(pictures, key=lambda each: each.clarity, default=None)

    def conclude(self) -> list[Finding]:
        groups = [group for group in self._groups.values() if not self._merged(group)]
        for group in groups:
            _explain(group, groups, self._skipped)
        groups.sort(key=_precedence)
        for group in groups[:_MOST_SHRUNK]:
            if not group.verdict.timed_out and group.case.axes:
                self._shrink(group)
        if self._options.is_generated:
            replay.remember(self._folder, [g.case for g in groups if g.case.title != "given"])
        return [self._finding(group) for group in groups]

    def _merged(self, group: _Group) -> bool:
        """A NaN or a huge value gets no blame for a failure that is there without it."""
        plain = self._groups.get((group.check.name, "fail", PLAINLY_WRONG))
        if plain is None or plain is group or group.case.line or group.verdict.status != "fail":
            return False
        judged = self._judged(group, group.bench.afresh(), tamed(self._folder.spec, group.case))
        if not judged or judged[1].symptom != PLAINLY_WRONG:
            return False
        plain.count += group.count
        plain.targets |= group.targets
        plain.dtypes |= group.dtypes
        return True

    @staticmethod
    def _judged(group: _Group, bench: Bench, candidate: Case) -> tuple[Case, Verdict] | None:
        try:
            case = bench.references.prepare(candidate)
            if case is None:
                return None
            trial = Trial(bench, case)
            if trial.is_invalid != group.is_on_invalid_input:
                return None
            verdict = group.check.judge(trial)
        except OpkitError:
            return None  # reference.py trips over this candidate, which proves nothing.
        return (case, verdict) if verdict else None

    def _shrink(self, group: _Group) -> None:
        bench, wanted = group.bench.afresh(), (group.verdict.status, group.verdict.symptom)
        crashes = 0

        def still_fails(candidate: Case) -> bool:
            nonlocal crashes
            judged = self._judged(group, bench, candidate) if crashes < _MOST_CRASHES else None
            crashes += bool(judged and judged[1].status == "crash")
            if not judged or (judged[1].status, judged[1].symptom) != wanted:
                return False
            group.case, group.verdict = judged
            return True

        shrink(self._folder.spec, group.case, still_fails, _MOST_TRIES)

    def _finding(self, group: _Group) -> Finding:
        build = group.bench.runner.build
        return Finding(
            self._folder.spec.name,
            group.check.name,
            group.verdict.status,
            group.verdict.detail,
            tuple(group.targets),
            tuple(group.dtypes),
            group.count,
            f"{group.case.line}\n{group.case.in_full()}".lstrip("\n"),
            group.cause or group.verdict.cause,
            self._reproducer(group),
            suspect_lines(build, group.check.name, group.verdict) if build else "",
            group.picture,
            group.verdict.timed_out,
        )

    def _reproducer(self, group: _Group) -> str:
        options, case = self._options, None if group.case.line else group.case.as_python()
        arguments = [f'targets=["{group.bench.runner.target.name}"]']
        arguments += [f"seed={options.seed}"] * bool(options.seed)
        arguments += ["sanitize=True"] * options.sanitize
        arguments += [f"configs={str(options.configs)!r}"] * bool(options.configs)
        arguments += ["quick=True"] * options.quick
        if case is None:
            arguments += [f"scale={options.scale}"] * (options.scale != 1)
            lines = ["import opkit"]
        else:
            arguments.append("cases=[case]")
            modules = ["ml_dtypes"] * ("ml_dtypes" in case) + ["numpy as np", "opkit"]
            lines = [f"import {', '.join(modules)}", f"case = {case}"]
        check = f"opkit.Op({str(self._folder.path)!r}).check({', '.join(arguments)})"
        return "\n".join([*lines, f"{check}.raise_for_failures()"])
