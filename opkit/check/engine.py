"""Checking one op, from its sources in memory to its results. Nothing here knows of a folder."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from opkit.base.errors import OpkitError
from opkit.base.machine import job_count
from opkit.base.messages import Message, first_line, listed, sentences
from opkit.base.process import in_background
from opkit.base.results import Progress, Result, ignore_progress
from opkit.build.builder import Build
from opkit.build.custom_agreement import agreement_of
from opkit.build.paddle_install import PaddleInstall
from opkit.build.provenance import from_wheel, parts_left_out
from opkit.check.batches import batches_of
from opkit.check.case_sources import CaseSource, GeneratedCases, GivenCases
from opkit.check.cases.case import Case, CaseKind
from opkit.check.checks.registry import CHECKS, refuse_unknown_waivers
from opkit.check.conclusion import Conclusion
from opkit.check.config_check import ConfigCases
from opkit.check.coverage import CoverageCounter
from opkit.check.failure_groups import FailureGroups
from opkit.check.findings import build_findings, difference_of, finding_of
from opkit.check.huge import check_huge
from opkit.check.job import CheckJob
from opkit.check.options import CheckOptions
from opkit.check.oracle.gradient_oracle import GradientOracle
from opkit.check.oracle.queries import gradient_query
from opkit.check.oracle.references import References
from opkit.check.parallel import judge_batches, prepare_judges
from opkit.check.results import CheckedOp, Finding
from opkit.check.target_context import TargetContext
from opkit.check.target_setup import Attempts, build_for, builds_among, cannot_run, start_targets
from opkit.check.timing import time_kernels
from opkit.check.tracing import Trace
from opkit.run.host.fork_server import server_for
from opkit.run.host.server_configs import server_for_paddle
from opkit.run.host.targets import Ability, Target
from opkit.run.loadable import OpUnderTest
from opkit.spec.implementation import Implementation
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import SPEC, SourceFile

_PREFETCHED_CASES = 400
_PREFETCHED_ELEMENTS = 2**19
_BYTES_PER_BUILD = 1600 * 2**20
"""ninja runs two compilers or more for each."""
_REFERENCE_TIME = 6
"""References may be loops in Python, so they get this many times a kernel's time."""


def check(
    spec: OpSpec,
    implementation: Implementation,
    reference: SourceFile,
    options: CheckOptions,
    *,
    paddle: PaddleInstall,
    replayed: Sequence[Case] = (),
    progress: Progress = ignore_progress,
) -> CheckedOp:
    """Build an op against `paddle`, and run every check on every case and target.

    The op's faults are in the result. If the request or the machine is at fault, this raises
    `OpkitError`. `replayed` are the failing cases of an earlier check, which are tried first.
    """
    started = time.perf_counter()
    refuse_unknown_waivers(spec, implementation.sources.location / SPEC)
    with ExitStack() as stack:
        references = References(
            spec,
            reference,
            _REFERENCE_TIME * options.timeout,
            keeps_answers=not options.is_one_of_many,
        )
        stack.enter_context(closing(references))
        job = CheckJob(OpUnderTest(spec, implementation), paddle, references, options)
        source = _source_of_cases(job, replayed)
        targets = source.targets()
        progress(Message("building"))
        trace = Trace(job, stack) if _is_traced(job) else None
        attempts, cases = _build_and_prefetch(job, targets, trace, source.cases())
        references.load()
        running = start_targets(job, targets, attempts, stack)
        checked = CheckedOp(
            spec.name,
            str(implementation.sources.location),
            tuple(running.results),
            errors=tuple(running.errors),
            seed=options.seed,
            quick=options.quick,
        )
        if contexts := running.contexts:
            traced = [
                replace(each, tracer=trace.tracer_for(each.runner.target)) if trace else each
                for each in contexts
            ]
            checked = _run_cases(checked, source, cases, traced, progress)
            checked = replace(checked, source_coverage=trace.summary() if trace else None)
            if checked.source_coverage and checked.source_coverage.unreached_edits:
                caveat = Message("an edited line is never run")
                checked = replace(checked, caveats=(*checked.caveats, caveat))
            checked = _conclude(checked, job, builds_among(attempts), contexts, progress)
    findings = (*build_findings(running.results), *checked.findings)
    return replace(checked, findings=findings, seconds=time.perf_counter() - started)


def _source_of_cases(job: CheckJob, replayed: Sequence[Case]) -> CaseSource:
    if job.options.configs:
        return ConfigCases(job, job.options.configs)
    if job.options.cases is not None:
        return GivenCases(job)
    return GeneratedCases(job, replayed)


def _is_traced(job: CheckJob) -> bool:
    """Return whether this check measures which lines of C++ its cases reach."""
    options = job.options
    is_brief = options.quick or options.sanitize or options.stops_at_first_failure
    is_wanted = options.measures_source and options.is_generated and not is_brief
    return is_wanted and bool(job.spec.compiled_entries)


def _build_and_prefetch(
    job: CheckJob, targets: Sequence[Target], trace: Trace | None, cases: Iterator[Case]
) -> tuple[Attempts, Iterator[Case]]:
    """Build the op. Meanwhile Paddle is imported, and the first cases go to the references."""
    imports_paddle = any(target.platform.may_import_paddle for target in targets)
    if imports_paddle and job.paddle.is_importable and not job.options.sanitize:
        server_for(server_for_paddle(job.paddle))
    prepare_judges(job.options)
    if not job.spec.compiled_entries:
        if job.options.sanitize:
            raise OpkitError(
                Message(
                    "Sanitizers are compiled into kernels, and {folder} has none. Check it "
                    "without them.",
                    folder=job.op.sources.location,
                )
            )
        return {}, cases
    build_ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        prefetched = pool.submit(_prefetch, job, cases, build_ended)
        try:
            attempts = _build(job, targets, trace)
        finally:
            build_ended.set()
    return attempts, itertools.chain(prefetched.result(), cases)


def _build(job: CheckJob, targets: Sequence[Target], trace: Trace | None) -> Attempts:
    """Build the op and, if there is a core and the memory for both, its traced copy meanwhile."""
    if trace and job_count(_BYTES_PER_BUILD) > 1:
        with in_background(partial(trace.build, targets)) as wait:
            attempts = build_for(job, targets)
            if builds_among(attempts):
                wait()
        return attempts
    attempts = build_for(job, targets)
    if trace and builds_among(attempts):
        trace.build(targets)
    return attempts


def _prefetch(job: CheckJob, cases: Iterator[Case], stop: threading.Event) -> list[Case]:
    """Take cases until `stop` is set, and ask what their checks will ask. The answers are kept."""
    taken, size = list[Case](), 0
    for case in cases:
        size += case.size
        taken.append(case)
        opinions = job.references.expect(case).opinions
        if stop.is_set() or size > _PREFETCHED_ELEMENTS or len(taken) >= _PREFETCHED_CASES:
            break
        if not opinions or case.validity == "invalid":
            continue
        if query := gradient_query(job.spec, case, opinions[0].narrow, job.options.seed):
            sources = [opinion.source for opinion in opinions]
            oracle = GradientOracle(
                job.references, case, query, sources, is_quick=job.options.quick
            )
            oracle.slopes(oracle.sample())
    return taken


def _run_cases(
    checked: CheckedOp,
    source: CaseSource,
    cases: Iterator[Case],
    targets: Sequence[TargetContext],
    progress: Progress,
) -> CheckedOp:
    """Judge every case, then group the failures and shrink them."""
    job = source.job
    results = [*checked.results, *_left_out(job, targets[0].name)]
    failures, coverage = (
        FailureGroups(job),
        CoverageCounter(job.spec, [each.runner.target for each in targets]),
    )
    conclusion = Conclusion(source)
    progress(Message("running the cases"))
    with closing(judge_batches(targets, batches_of(cases))) as batches:
        judged = (pair for batch, verdicts in batches for pair in zip(batch, verdicts, strict=True))
        for number, (case, found) in enumerate(judged, start=1):
            label, verdicts = case.line or sentences(f"#{number}", case.label), []
            is_invalid = found.is_refused or case.validity == "invalid"
            for target_index, check_index, verdict in found.verdicts:
                target, each = targets[target_index], CHECKS[check_index]
                row = len(results)
                failures.add(each, target, case, number, verdict, is_invalid=is_invalid, row=row)
                conclusion.count(target.name, each, case, verdict)
                verdicts.append((each.name, verdict))
                results.append(
                    verdict.as_result(checked.op, target.name, each.name, label, dtype=case.dtype)
                )
            results += source.summary_of(case, verdicts)
            coverage.count(case, verdicts, is_refused=found.is_refused)
            if job.options.stops_at_first_failure and failures.first:
                return replace(checked, results=tuple(results))
            step = Message("case {number}, {dtype}", number=number, dtype=case.dtype)
            progress(_with_first_failure(step, failures))
    progress(_with_first_failure(Message("shrinking"), failures))
    groups = failures.conclude()
    for row in (row for group in failures.differences for row in group.rows):
        results[row] = replace(results[row], status="skip")  # Some are known only by now.
    for result in source.skipped():
        conclusion.skipped(result.detail)
        results.append(result)
    checked = replace(
        checked,
        results=tuple(results),
        findings=tuple(map(finding_of, groups)),
        differences=tuple(map(difference_of, failures.differences)),
        lines=source.lines,
        coverage=coverage.summary(job.options, dropped=source.dropped),
        failing_cases=tuple(
            replace(each.case, frozen=each.failure.frozen)
            for each in groups
            if each.case.kind is not CaseKind.GIVEN
        ),
    )
    not_run = conclusion.targets_not_run
    is_unchecked = len(not_run) == len(targets) and targets[0].can(Ability.LAUNCHES)
    if job.options.targets or is_unchecked:
        errors = [cannot_run(name, checked.op, reason) for name, reason in not_run.items()]
        checked = replace(checked, errors=(*checked.errors, *errors))
    if job.op.is_for_gpu_alone and not is_unchecked:
        # There is no CPU kernel on which another check could judge this gradient.
        gradient = Message("the gradient of {op}", op=checked.op)
        errors = [cannot_run(k, gradient, why) for k, why in conclusion.gradient_not_run.items()]
        checked = replace(checked, errors=(*checked.errors, *errors))
    if is_unchecked or any(result.is_failure for result in results):
        return checked
    # A target that could not be built has its own row, and the headline must not hide it.
    unbuilt = [r.target for r in results if (r.check, r.status) == ("build", "skip")]
    unbuilt += not_run
    caveats = [Message("thin: not run on {target}", target=name) for name in unbuilt]
    if checked.differences:
        caveats.append(Message("differs from the reference in what may be conventions"))
    checked = replace(checked, caveats=(*caveats, *conclusion.caveats()))
    return _with_faults(checked, list(conclusion.faults()), targets)


def _with_first_failure(step: Message, failures: FailureGroups) -> Message:
    """Return a step for the progress line, which shows a failure long before its report."""
    if group := failures.first:
        return Message(
            "{step}; {check} fails on {target}: {detail:.100}",
            step=step,
            check=group.check.name,
            target=group.target.name,
            detail=first_line(group.failure.detail),
        )
    return step


def _with_faults(
    checked: CheckedOp, faults: Sequence[tuple[str, str]], targets: Sequence[TargetContext]
) -> CheckedOp:
    """Add failures that belong to no case. Each is the name of a check, and a detail."""
    names = tuple(target.name for target in targets)
    results = [Result(checked.op, names[0], name, "", "fail", detail) for name, detail in faults]
    findings = [Finding(checked.op, name, "fail", detail, names) for name, detail in faults]
    return replace(
        checked, results=(*checked.results, *results), findings=(*findings, *checked.findings)
    )


def _conclude(
    checked: CheckedOp,
    job: CheckJob,
    builds: Sequence[Build],
    targets: Sequence[TargetContext],
    progress: Progress,
) -> CheckedOp:
    """Add what no ordinary case shows: the huge case, misordered parameters, and timings."""
    results, findings = list(checked.results), list(checked.findings)
    if job.options.huge:
        for target in targets:
            progress(Message("the huge case"))
            more_results, more_findings = check_huge(target)
            results += more_results
            findings += more_findings
    checked = replace(checked, results=tuple(results), findings=tuple(findings))
    if any(result.is_failure for result in results):
        agreements = [
            agreement_of(each.spec, each.sources, each.platform.backend) for each in builds
        ]
        details = [detail for each in agreements for detail in each.misordered_parameters()]
        checked = _with_faults(
            checked, [("build", each) for each in dict.fromkeys(details)], targets
        )
    if builds:
        source = Message("source {digest}", digest=builds[0].source_digest)
        compilers = dict.fromkeys(each.platform.description for each in builds)
        checked = replace(checked, build=listed([source, *compilers]))
        stood_in = dict.fromkeys(name for each in builds for name in each.stood_in)
        checked = replace(checked, stood_in=tuple(stood_in))
        if job.op.sources.is_adopted:
            checked = replace(
                checked, from_wheel=tuple(from_wheel(job.op.sources, builds[0].library))
            )
    options = job.options
    is_whole = options.is_generated and not (options.quick or options.sanitize)
    # The time of a copy to the host would say nothing of the kernel.
    if is_whole and not checked.findings and not checked.stood_in:
        timed = [target for target in targets if target.can(Ability.DEVICE_TIME)]
        checked = replace(checked, timings=tuple(t for each in timed for t in time_kernels(each)))
    return checked


def _left_out(job: CheckJob, target: str) -> list[Result]:
    reasons = parts_left_out(job.spec, job.op.sources)
    return [Result(job.spec.name, target, "left_out", "", "skip", reason) for reason in reasons]
