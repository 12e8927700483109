"""From many failures to a few findings, each with the smallest input that shows it."""

from dataclasses import dataclass, field

from opkit.check import replay
from opkit.check.case import Case
from opkit.check.checks import Check
from opkit.check.plan import Options
from opkit.check.result import Finding, Verdict
from opkit.check.shrinking import shrink
from opkit.check.trial import Bench, Trial
from opkit.errors import OpkitError
from opkit.spec.folder import OpFolder

_MOST_SHRUNK = 12
_TRIES = {"fail": 120, "crash": 16}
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
    cause: str = ""


class Findings:
    def __init__(self, folder: OpFolder, options: Options) -> None:
        self._folder = folder
        self._options = options
        self._groups: dict[object, _Group] = {}

    def add(self, check: Check, trial: Trial, verdict: Verdict) -> None:
        key = check.name, verdict.status, verdict.symptom
        group = self._groups.setdefault(key, _Group(check, trial.bench, trial.case, verdict))
        group.count += 1
        group.targets[trial.bench.runner.target.name] = group.dtypes[trial.case.dtype] = None
        # A pattern such as a constant factor shows among many elements, and not after shrinking.
        group.cause = group.cause or verdict.cause

    def conclude(self) -> list[Finding]:
        groups = sorted(self._groups.values(), key=lambda group: group.verdict.status != "crash")
        for group in groups[:_MOST_SHRUNK]:
            if group.verdict.symptom != "hang" and group.case.axes:
                self._shrink(group)
        if self._options.cases is None:
            replay.remember(self._folder, [g.case for g in groups if g.case.title != "given"])
        return [self._finding(group) for group in groups]

    def _shrink(self, group: _Group) -> None:
        bench, symptom = group.bench.afresh(), group.verdict.symptom

        def still_fails(candidate: Case) -> bool:
            try:
                case = bench.references.prepare(candidate)
                verdict = case and group.check.judge(Trial(bench, case))
            except OpkitError:
                return False  # reference.py trips over this candidate, which proves nothing.
            if (
                case
                and verdict
                and (verdict.status, verdict.symptom) == (group.verdict.status, symptom)
            ):
                group.case, group.verdict = case, verdict
                return True
            return False

        shrink(self._folder.spec, group.case, still_fails, _TRIES[group.verdict.status])

    def _finding(self, group: _Group) -> Finding:
        return Finding(
            self._folder.spec.name,
            group.check.name,
            group.verdict.status,
            group.verdict.detail,
            tuple(group.targets),
            tuple(group.dtypes),
            group.count,
            group.case.in_full(),
            group.cause or group.verdict.cause,
            self._reproducer(group),
        )

    def _reproducer(self, group: _Group) -> str:
        options, case = self._options, group.case.as_python()
        arguments = [f'targets=["{group.bench.runner.target.name}"]']
        arguments += [f"seed={options.seed}"] * bool(options.seed)
        arguments += ["sanitize=True"] * options.sanitize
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
