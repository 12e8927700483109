"""Building an op for its targets and starting them. One that fails does not stop the others."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from opkit.base.errors import BuildError, OpkitError, UnsupportedError
from opkit.base.messages import Message, message_of
from opkit.base.results import Result, Unavailable, Verdict
from opkit.build.builder import Build, build
from opkit.build.custom_agreement import agreement_of
from opkit.build.emulator import Emulator
from opkit.build.nvcc import Cuda, CudaCompileOnly
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import Platform
from opkit.check.job import CheckJob
from opkit.check.target_context import Pace, TargetContext
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CPU, CUDA, SAME_AS, Target

Attempts = dict[type[Platform], Build | BuildError | UnsupportedError]
"""For each platform, its build or why there is none."""


@dataclass
class StartedTargets:
    contexts: list[TargetContext] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """The rows of the checks `build` and `compile`."""
    errors: list[str] = field(default_factory=list)
    """Why a target that was asked for by name does not run."""


def build_for(job: CheckJob, targets: Sequence[Target]) -> Attempts:
    """Build the op for every platform that these targets, or a comparison of them, need."""
    if not job.spec.compiled_entries:
        return {}
    # The CPU comes first. If the op fails there, it is not built again only to fail again.
    kinds = sorted((target.platform for target in targets), key=lambda kind: kind is not Platform)
    if _compares_with_cpu(job, targets):
        kinds.append(Platform)
    if _compiles_for_gpu(job, targets):
        kinds.append(CudaCompileOnly)
    attempts: Attempts = {}
    for kind in dict.fromkeys(kinds):
        if _is_cpu_at_fault(targets, attempts):
            attempts[kind] = UnsupportedError(Message("not built, as the CPU kernels do not build"))
        else:
            attempts[kind] = _attempt(job, targets, kind)

    # If nvcc builds what the emulator does not, the emulator falls short and the op is sound.
    nvcc_builds = any(
        isinstance(each.platform, Cuda) and not each.omission for each in builds_among(attempts)
    )
    if isinstance(attempts.get(Emulator), BuildError) and nvcc_builds:
        excuse = Message("nvcc takes it, and the emulator does not:")
        attempts[Emulator] = _attempt(job, targets, Emulator, excuse)
    return attempts


def builds_among(attempts: Attempts) -> list[Build]:
    return [attempt for attempt in attempts.values() if isinstance(attempt, Build)]


def start_targets(
    job: CheckJob, targets: Sequence[Target], attempts: Attempts, stack: ExitStack
) -> StartedTargets:
    """Start a worker for each target that was built. They end when `stack` is closed."""
    started, op = StartedTargets(), job.spec.name
    for target in targets:
        try:
            started.contexts.append(_start(job, target, attempts, stack))
        except BuildError as error:
            started.results.append(Result(op, target.name, "build", "", "fail", message_of(error)))
        except UnsupportedError as error:
            started.results.append(Result(op, target.name, "build", "", "skip", message_of(error)))
            if job.options.targets and not _is_cpu_at_fault(targets, attempts):
                started.errors.append(cannot_run(target.name, op, message_of(error)))
        else:
            if target.platform in attempts:
                started.results.append(Result(op, target.name, "build", "", "pass"))
    is_op_at_fault = any(result.is_failure for result in started.results)
    if not (job.options.targets or started.contexts or is_op_at_fault):
        # Every target was skipped, so there is no verdict to give.
        started.errors += [cannot_run(row.target, op, row.detail) for row in started.results]
    if CudaCompileOnly in attempts:
        verdict = _verdict_of_nvcc(attempts[CudaCompileOnly])
        started.results.append(verdict.as_result(op, CUDA.name, "compile", ""))
    if started.contexts and not (job.options.quick or job.options.configs):
        same_as = _start_same_as(job, stack)
        cpu = _cpu_to_compare_with(job, targets, started.contexts, attempts, stack)
        started.contexts = [
            replace(each, same_as=same_as, cpu=cpu if _is_on_gpu(each.runner.target) else None)
            for each in started.contexts
        ]
    return started


def cannot_run(target: str, op: str, reason: str) -> Message:
    return Message(
        "The target {target} cannot run {op}: {reason}", target=target, op=op, reason=reason
    )


def _is_on_gpu(target: Target) -> bool:
    return target.platform.backend == "GPU"


def _compares_with_cpu(job: CheckJob, targets: Sequence[Target]) -> bool:
    has_both = any(map(_is_on_gpu, targets)) and not job.op.is_for_gpu_alone
    return has_both and not job.options.quick


def _compiles_for_gpu(job: CheckJob, targets: Sequence[Target]) -> bool:
    """Return whether nvcc is to compile GPU kernels that no GPU is going to run."""
    is_whole = not (job.options.quick or job.options.targets or job.options.configs)
    return is_whole and job.op.sources.has_gpu_kernels and CUDA not in targets


def _is_cpu_at_fault(targets: Sequence[Target], attempts: Attempts) -> bool:
    is_checked = any(target.platform is Platform for target in targets)
    return is_checked and isinstance(attempts.get(Platform), BuildError)


def _attempt(
    job: CheckJob, targets: Sequence[Target], kind: type[Platform], excuse: str = ""
) -> Build | BuildError | UnsupportedError:
    profile = Profile.QUICK if job.options.quick else Profile.FULL
    if job.options.sanitize:
        profile = Profile.SANITIZE
    extras = [each for target in targets if target.platform is kind for each in target.extras]
    try:
        return build(
            job.spec, job.op.sources, job.paddle, profile, extras=extras, kind=kind, excuse=excuse
        )
    except (BuildError, UnsupportedError) as error:
        return error
    except OpkitError as error:
        if kind is not CudaCompileOnly:
            raise
        # Nobody asked for nvcc, so a broken one must not keep the rest from being checked.
        return UnsupportedError(message_of(error))


def _start(job: CheckJob, target: Target, attempts: Attempts, stack: ExitStack) -> TargetContext:
    built = attempts.get(target.platform)
    if isinstance(built, Exception):
        raise built
    runner = Runner(target, job.op, job.paddle, built, timeout=job.options.timeout)
    registered = stack.enter_context(closing(runner)).start()
    agreement = agreement_of(job.spec, job.op.sources, target.platform.backend)
    pace = Pace(power=1 if _is_on_gpu(target) else 2)
    return TargetContext(job, runner, pace, frozenset(agreement.gpu_only_dtypes(registered)))


def _start_same_as(job: CheckJob, stack: ExitStack) -> Runner | Unavailable | None:
    if not job.spec.same_as:
        return None
    return SAME_AS.why_not(job.op, job.paddle) or _start(job, SAME_AS, {}, stack).runner


def _cpu_to_compare_with(
    job: CheckJob,
    targets: Sequence[Target],
    contexts: Sequence[TargetContext],
    attempts: Attempts,
    stack: ExitStack,
) -> TargetContext | Unavailable | None:
    if not _compares_with_cpu(job, targets):
        return None
    for context in contexts:
        if context.runner.target is CPU:
            return context
    try:
        return _start(job, CPU, attempts, stack)
    except (BuildError, UnsupportedError) as error:
        return Unavailable(Message("the CPU kernels do not run: {reason}", reason=error))


def _verdict_of_nvcc(attempt: Build | BuildError | UnsupportedError) -> Verdict:
    if isinstance(attempt, Build) and attempt.omission:
        return Verdict("skip", attempt.omission.reason)
    if isinstance(attempt, Build):
        return Verdict("pass", Message("{nvcc}, and not run", nvcc=attempt.platform.description))
    return Verdict("fail" if isinstance(attempt, BuildError) else "skip", message_of(attempt))
