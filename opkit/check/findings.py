"""From many failures to a few findings, each with the smallest input that shows it."""

from dataclasses import dataclass, field

from opkit.check import replay
from opkit.check.case import Case
from opkit.check.checks import CHECKS, Check
from opkit.check.error_map import ErrorMap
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


@dataclass
class _Group:
    check: Check
    bench: Bench
    case: Case
    verdict: Verdict
    count: int = 0
    targets: dict[str, None] = field(default_factory=dict)
    dtypes: dict[str, None] = field(default_factory=dict)
    cases: set[tuple[str, int]] = field(default_factory=set)
    """By title and seed."""
    cause: str = ""
    picture: ErrorMap | None = None


def _precedence(group: _Group) -> tuple[bool, int]:
    """Crashes come first, and a cause before what follows from it."""
    return group.verdict.status != "crash", -CHECKS.index(group.check) * group.check.explains


class Findings:
    def __init__(self, folder: OpFolder, options: Options) -> None:
        self._folder = folder
        self._options = options
        self._groups: dict[object, _Group] = {}

    def add(self, check: Check, trial: Trial, verdict: Verdict) -> None:
        key = check.name, verdict.status, verdict.symptom
        group = self._groups.setdefault(key, _Group(check, trial.bench, trial.case, verdict))
        group.count += 1
        group.cases.add((trial.case.title, trial.case.seed))
        group.targets[trial.bench.runner.target.name] = group.dtypes[trial.case.dtype] = None
        # A pattern such as a constant factor shows among many elements, and not after shrinking.
        group.cause = group.cause or verdict.cause
        pictures = [each for each in (group.picture, verdict.errors) if each]
        group.picture = max(pictures, key=lambda each: each.clarity, default=None)

    def conclude(self) -> list[Finding]:
        groups = [group for group in self._groups.values() if not self._merged(group)]
        groups.sort(key=_precedence)
        for group in groups[:_MOST_SHRUNK]:
            if group.verdict.symptom != "hang" and group.case.axes:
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
            verdict = case and group.check.judge(Trial(bench, case))
        except OpkitError:
            return None  # reference.py trips over this candidate, which proves nothing.
        return (case, verdict) if case and isinstance(verdict, Verdict) else None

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
            self._cause(group),
            self._reproducer(group),
            suspect_lines(build, group.check.name, group.verdict) if build else "",
            group.picture,
        )

    def _cause(self, group: _Group) -> str:
        """Leftover memory looks like any wrong value, so a guess from the values would mislead."""
        explained = {
            name for each in self._groups.values() if each.check.explains for name in each.cases
        }
        if not group.check.explains and group.verdict.status == "fail" and group.cases <= explained:
            return "It follows from the fault above."
        return group.cause or group.verdict.cause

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
