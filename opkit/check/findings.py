"""Findings: what the reader is shown of each group of failures."""

from collections.abc import Sequence
from dataclasses import replace

from opkit.base.messages import first_line, lines
from opkit.base.results import Result
from opkit.check.case_run import CaseRun
from opkit.check.cases.case import Case
from opkit.check.failure import Failure
from opkit.check.failure_groups import FailureGroup
from opkit.check.results import Finding
from opkit.check.standalone import standalone_script
from opkit.check.suspects import suspect_lines
from opkit.check.target_context import TargetContext


def finding_of(group: FailureGroup) -> Finding:
    build, failure = group.target.runner.build, group.failure
    return Finding(
        group.target.job.spec.name,
        group.check.name,
        failure.status,
        failure.detail,
        tuple(group.targets),
        tuple(group.dtypes),
        group.count,
        input=lines(group.case.line, group.case.in_full()),
        cause=group.cause or failure.cause,
        reproduce=_standalone(group) or _reproducer(group.target, group.case),
        source=suspect_lines(build, group.check, failure) if build else "",
        picture=group.picture,
        timed_out=failure.timed_out,
        is_consequence=group.is_consequence,
    )


def difference_of(group: FailureGroup) -> Finding:
    """Return the brief finding of a group that fails nothing."""
    return Finding(
        group.target.job.spec.name,
        group.check.name,
        group.failure.status,
        first_line(group.failure.detail),
        tuple(group.targets),
        tuple(group.dtypes),
        group.count,
        input=group.case.label,
        cause=group.failure.cause,
    )


def build_findings(results: Sequence[Result]) -> list[Finding]:
    """Return one finding for each failed build, with all the targets that it is the build of."""
    targets: dict[Result, list[str]] = {}
    for result in results:
        if result.is_failure:
            targets.setdefault(replace(result, target=""), []).append(result.target)
    return [
        Finding(result.op, result.check, result.status, result.detail, tuple(names))
        for result, names in targets.items()
    ]


def _standalone(group: FailureGroup) -> str | None:
    """Return a script that needs no opkit, for an API that is held to torch."""
    job = group.target.job
    if job.spec.strict or not job.spec.builtin:
        return None
    run = CaseRun(group.target.with_new_budget(), group.case)
    failure = group.check.judge(run)
    if not (isinstance(failure, Failure) and run.last_request):
        return None
    is_variant = not group.check.follows_references
    return standalone_script(
        job.spec, job.references.text, group.case, run.last_request, failure, is_variant=is_variant
    )


def _reproducer(target: TargetContext, case: Case) -> str:
    """Return Python that runs this case again, or the whole check if it is too large to write."""
    options, literal = target.job.options, None if case.line else case.as_python()
    arguments = [f'targets=["{target.name}"]']
    if options.seed:
        arguments.append(f"seed={options.seed}")
    if options.sanitize:
        arguments.append("sanitize=True")
    if options.configs:
        arguments.append(f"configs={str(options.configs)!r}")
    if options.quick:
        arguments.append("quick=True")
    if literal is None:
        statements = ["import opkit"]
        if options.scale != 1:
            arguments.append(f"scale={options.scale}")
    else:
        modules = "numpy as np, opkit"
        if any(array.dtype.name == "bfloat16" for array in case.tensors.values()):
            modules = f"ml_dtypes, {modules}"
        statements = [f"import {modules}", f"case = {literal}"]
        arguments.append("cases=[case]")
    call = f"opkit.Op({str(target.job.op.sources.location)!r}).check({', '.join(arguments)})"
    return "\n".join([*statements, f"{call}.raise_for_failures()"])
