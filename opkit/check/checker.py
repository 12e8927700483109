"""Checking one op, from its folder to its results."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from opkit.build.agreement import check_registered, misordered_parameters
from opkit.build.builder import Build, build
from opkit.build.toolchain import Profile
from opkit.check.case import Case
from opkit.check.checks import CHECKS, refuse_unknown_waivers
from opkit.check.coverage import Tally
from opkit.check.findings import Findings
from opkit.check.plan import Options, Plan
from opkit.check.references import References
from opkit.check.result import CheckedOp, Finding, Result
from opkit.check.trial import Bench, Trial, weights_for
from opkit.check.witnesses import Witnesses
from opkit.errors import BuildError, OpkitError
from opkit.run.fork_server import server_for
from opkit.run.targets import SAME_AS, Runner, Target, choose_targets, flavour_for
from opkit.spec.folder import OpFolder

Progress = Callable[[str], None]

_PREFETCHED = 40
_REFERENCE_PATIENCE = 6
"""References may be loops in Python, so they get this many times a kernel's time."""


def check_op(folder: OpFolder, options: Options, progress: Progress = lambda _: None) -> CheckedOp:
    """Raises `OpkitError` if the request or the machine is at fault. An op's faults are results."""
    started = time.perf_counter()
    refuse_unknown_waivers(folder)
    targets = choose_targets(folder, options.targets, quick=options.quick)
    with ExitStack() as stack:
        references = stack.enter_context(
            closing(References(folder, _REFERENCE_PATIENCE * options.timeout))
        )
        plan = Plan(folder, options, references, Tally(folder.spec))
        try:
            progress("building")
            built, cases = _build_and_prefetch(plan, targets)
            benches = _start(stack, plan, targets, built)
        except BuildError as error:
            checked = _unbuilt(folder, targets, str(error))
        else:
            checked = _judge(plan, built, benches, cases, progress)
    seconds = time.perf_counter() - started
    return replace(checked, seed=options.seed, quick=options.quick, seconds=seconds)


def _build_and_prefetch(plan: Plan, targets: list[Target]) -> tuple[Build | None, Iterable[Case]]:
    """The first cases are made, and put to the references, while the compiler runs."""
    options, cases = plan.options, plan.cases()
    if not options.sanitize:
        server_for(flavour_for(None))
    if not plan.folder.spec.has_kernels:
        if options.sanitize:
            raise OpkitError(
                f"Sanitizers are compiled into kernels, and {plan.folder.path} has none. "
                "Check it without them."
            )
        return None, cases
    profile = (
        Profile.SANITIZE if options.sanitize else Profile.QUICK if options.quick else Profile.FULL
    )
    build_ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        prefetched = pool.submit(_prefetch, plan, cases, build_ended)
        try:
            built = build(plan.folder, profile, bridge=any(t.needs_bridge for t in targets))
        except BuildError:
            build_ended.set()
            prefetched.result()  # A fault in reference.py outranks one in the op.
            raise
        finally:
            build_ended.set()
    return built, itertools.chain(prefetched.result(), cases)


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


def _start(stack: ExitStack, plan: Plan, targets: list[Target], built: Build | None) -> list[Bench]:
    folder, options = plan.folder, plan.options

    def started(target: Target, build: Build | None) -> Runner:
        runner = stack.enter_context(closing(Runner(target, folder, build, options.timeout)))
        registered = runner.start()
        if build and (problems := check_registered(build.sources, registered)):
            raise BuildError("\n".join(problems))
        return runner

    _ = plan.references.functions
    same_as = started(SAME_AS, None) if folder.spec.same_as and not options.quick else None
    return [
        Bench(folder.spec, plan.references, started(target, built), same_as, options.seed)
        for target in targets
    ]


def _unbuilt(folder: OpFolder, targets: list[Target], message: str) -> CheckedOp:
    name, names = folder.spec.name, tuple(target.name for target in targets)
    results = tuple(Result(name, target, "build", "", "fail", message) for target in names)
    return CheckedOp(
        name, str(folder.path), results, (Finding(name, "build", "fail", message, names),)
    )


def _judge(
    plan: Plan, built: Build | None, benches: list[Bench], cases: Iterable[Case], progress: Progress
) -> CheckedOp:
    folder, name = plan.folder, plan.folder.spec.name
    targets = tuple(bench.runner.target.name for bench in benches)
    results = [Result(name, target, "build", "", "pass") for target in targets if built]
    results += _left_out(built, targets[0]) if built and not plan.options.quick else []
    findings = Findings(folder, plan.options)
    for number, case in enumerate(cases, start=1):
        progress(f"case {number}, {case.dtype}")
        results += _judge_case(plan, benches, findings, case, f"#{number} {case}")
    progress("shrinking")
    found = findings.conclude()
    for check, message in _overall_faults(built, results):
        results.append(Result(name, targets[0], check, "", "fail", message))
        found.insert(0, Finding(name, check, "fail", message, targets))
    described = f"source {built.source_digest}, {built.toolchain.compiler.version}" if built else ""
    coverage = plan.tally.coverage(quick=plan.options.quick)
    return CheckedOp(name, str(folder.path), tuple(results), tuple(found), coverage, described)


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
    judged_by = {result.check for result in results if result.status != "skip"}
    plan.tally.count(case, judged_by=judged_by, is_refused=plan.references.expect(case).is_refused)
    plan.references.forget(case)
    return results


def _left_out(built: Build, target: str) -> list[Result]:
    """What the folder has, and a pass says nothing about."""
    spec, results = built.sources.folder.spec, []
    if any(name.endswith(".cu") for name in built.sources.files):
        results.append(
            Result(spec.name, "cuda", "compile", "", "skip", "GPU kernels are not built")
        )
    if spec.forward.inplace:
        results.append(
            Result(spec.name, target, "inplace", "", "skip", f"{spec.name}_ is not built")
        )
    return results


def _overall_faults(built: Build | None, results: list[Result]) -> list[tuple[str, str]]:
    """What no single case shows."""
    if any(result.is_failure for result in results):
        return [("build", each) for each in misordered_parameters(built.sources)] if built else []
    # A gradient may have been held against the op's own outputs, which proves nothing by itself.
    if any(result.compared for result in results if result.check in ("forward", "same_as")):
        return []
    skips = Counter(r.detail for r in results if r.check == "forward" and r.status == "skip")
    reason = "every case was dropped by prepare, was refused, or gave empty outputs"
    reason = skips.most_common(1)[0][0] if skips else reason
    return [("forward", f"no value was compared, so nothing is known to be right: {reason}")]
