"""Checking one op, from its folder to its results."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from opkit.build.agreement import misordered_parameters
from opkit.build.builder import Build
from opkit.build.provenance import from_wheel
from opkit.build.wheel import find_wheel
from opkit.check.case import Case
from opkit.check.checks import CHECKS, refuse_unknown_waivers
from opkit.check.config_check import ConfigCheck
from opkit.check.coverage import Tally
from opkit.check.findings import Findings
from opkit.check.huge import check_huge
from opkit.check.lineup import Lineup
from opkit.check.plan import Options, Plan
from opkit.check.references import References
from opkit.check.result import CheckedOp, Finding, Result, Timing
from opkit.check.timing import time_kernels
from opkit.check.trial import Bench, Trial, weights_for
from opkit.check.witnesses import Witnesses
from opkit.errors import OpkitError
from opkit.run.fork_server import server_for
from opkit.run.runner import WITH_PADDLE
from opkit.run.targets import Ability, choose_targets
from opkit.spec.folder import OpFolder
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import ORIGIN

Progress = Callable[[str], None]

_PREFETCHED = 40
_REFERENCE_PATIENCE = 6
"""References may be loops in Python, so they get this many times a kernel's time."""


def check_op(folder: OpFolder, options: Options, progress: Progress = lambda _: None) -> CheckedOp:
    """Raises `OpkitError` if the request or the machine is at fault. An op's faults are results."""
    started = time.perf_counter()
    refuse_unknown_waivers(folder)
    configs = ConfigCheck(folder, options.configs) if options.configs else None
    targets = choose_targets(
        folder, ["paddle"] if configs else options.targets, quick=options.quick
    )
    targets = [configs.target] if configs else targets
    with ExitStack() as stack:
        references = stack.enter_context(
            closing(References(folder, _REFERENCE_PATIENCE * options.timeout))
        )
        plan = Plan(folder, options, references, Tally(folder.spec), configs)
        lineup = Lineup(plan, targets)
        progress("building")
        cases = _build_and_prefetch(lineup)
        checked = _judge(lineup, lineup.start(stack), cases, progress)
    seconds = time.perf_counter() - started
    return replace(checked, seed=options.seed, quick=options.quick, seconds=seconds)


def _build_and_prefetch(lineup: Lineup) -> Iterable[Case]:
    """The first cases are made, and put to the references, while the compiler runs."""
    plan, cases = lineup.plan, lineup.plan.cases()
    imports_paddle = any(target.platform.may_import_paddle for target in lineup.targets)
    if imports_paddle and find_wheel().is_installed and not plan.options.sanitize:
        server_for(WITH_PADDLE)
    if not plan.folder.spec.has_kernels:
        if plan.options.sanitize:
            raise OpkitError(
                f"Sanitizers are compiled into kernels, and {plan.folder.path} has none. "
                "Check it without them."
            )
        return cases
    build_ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        prefetched = pool.submit(_prefetch, plan, cases, build_ended)
        try:
            lineup.build()
        finally:
            build_ended.set()
    return itertools.chain(prefetched.result(), cases)


def _prefetch(plan: Plan, cases: Iterator[Case], stop: threading.Event) -> list[Case]:
    taken = []
    for case in itertools.islice(cases, _PREFETCHED):
        taken.append(case)
        opinions = plan.references.expect(case).opinions
        if stop.is_set():
            break
        outputs, sources = opinions[0].narrow if opinions else (), [o.source for o in opinions]
        weights = weights_for(plan.folder.spec, case, outputs, plan.options.seed)
        if weights and case.validity != "invalid":
            witnesses = Witnesses(plan.references, case, weights, sources)
            witnesses.slopes(witnesses.sample())
    return taken


def _judge(
    lineup: Lineup, benches: list[Bench], cases: Iterable[Case], progress: Progress
) -> CheckedOp:
    plan, builds, results = lineup.plan, lineup.builds, list(lineup.results)
    folder, name = plan.folder, plan.folder.spec.name
    checked = CheckedOp(
        name, str(folder.path), (), tuple(lineup.findings), errors=tuple(lineup.errors)
    )
    if not benches:
        return replace(checked, results=tuple(results))
    targets = tuple(bench.runner.target.name for bench in benches)
    results += _left_out(folder.spec, targets[0])
    findings = Findings(folder, plan.options)
    for number, case in enumerate(cases, start=1):
        progress(f"case {number}, {case.dtype}")
        rows = _judge_case(plan, benches, findings, case, case.line or f"#{number} {case}")
        results += [*rows, plan.configs.verdict_on(case, rows)] if plan.configs else rows
    results += plan.configs.skipped if plan.configs else []
    progress("shrinking")
    found = findings.conclude()
    for bench in benches if plan.options.huge else ():
        progress("the huge case")
        rows, failures = check_huge(plan, bench)
        results, found = results + rows, found + failures
    for check, message in _overall_faults(builds, results):
        results.append(Result(name, targets[0], check, "", "fail", message))
        found.insert(0, Finding(name, check, "fail", message, targets))
    described = [f"source {each.source_digest}" for each in builds[:1]]
    described += dict.fromkeys(each.platform.description for each in builds)
    adopted = [each for each in builds[:1] if (folder.path / ORIGIN).is_file()]
    return replace(
        checked,
        results=tuple(results),
        findings=(*checked.findings, *found),
        coverage=plan.tally.coverage(
            quick=plan.options.quick, is_generated=plan.options.is_generated
        ),
        build=", ".join(described),
        from_wheel=tuple(name for b in adopted for name in from_wheel(b.sources, b.library)),
        timings=() if found else tuple(_timings(plan, benches)),
    )


def _timings(plan: Plan, benches: list[Bench]) -> Iterator[Timing]:
    options = plan.options
    if options.quick or options.sanitize or not options.is_generated:
        return
    for bench in benches:
        if Ability.DEVICE_TIME in bench.runner.target.abilities:
            yield from time_kernels(plan, bench)


def _judge_case(
    plan: Plan, benches: list[Bench], findings: Findings, case: Case, label: str
) -> list[Result]:
    results = []
    for bench in benches:
        trial = Trial(bench, case)
        for check in CHECKS:
            if (check.is_quick or not plan.options.quick) and (verdict := check.judge(trial)):
                where = bench.spec.name, bench.runner.target.name, check.name, label
                results.append(verdict.as_result(*where, dtype=case.dtype))
                if verdict.is_failure:
                    findings.add(check, trial, verdict)
                elif verdict.status == "skip":
                    findings.add_skip(check, trial)
    judged_by = {result.check for result in results if result.status != "skip"}
    plan.tally.count(case, judged_by=judged_by, is_refused=plan.references.expect(case).is_refused)
    plan.references.forget(case)
    return results


def _left_out(spec: OpSpec, target: str) -> list[Result]:
    """What op.yaml names, and a pass says nothing about."""
    entries = spec.entries if spec.has_kernels else ()
    variants = [each for entry in entries if entry.kernel for each in entry.kernel.func]
    reasons = [f"{each} is sparse or SelectedRows" for each in variants if not each.is_dense]
    reasons += [f"{entry.name} is beyond second order" for entry in entries[3:]]
    return [Result(spec.name, target, "left_out", "", "skip", reason) for reason in reasons]


def _overall_faults(builds: list[Build], results: list[Result]) -> list[tuple[str, str]]:
    """What no single case shows."""
    if any(result.is_failure for result in results):
        messages = (misordered_parameters(each.sources, each.platform.backend) for each in builds)
        return [("build", message) for message in dict.fromkeys(itertools.chain(*messages))]
    # A gradient may have been held against the op's own outputs, which proves nothing by itself.
    if any(result.compared for result in results if result.check in ("forward", "same_as")):
        return []
    skips = Counter(
        r.detail for r in results if r.check in ("forward", "config") and r.status == "skip"
    )
    reason = "every case was dropped by prepare, was refused, or gave empty outputs"
    reason = skips.most_common(1)[0][0] if skips else reason
    return [("forward", f"no value was compared, so nothing is known to be right: {reason}")]
