"""How long an op takes on the CPU across sizes, beside its references and any built-in."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from opkit.base.errors import BuildError, CheckFailed, OpkitError
from opkit.base.messages import Message, lines, listed, message_of
from opkit.base.results import Progress, Unavailable
from opkit.build.paddle_install import find_paddle_install
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.case_sources import GivenCases
from opkit.check.cases.case import Case
from opkit.check.cases.checklist import Checklist
from opkit.check.job import CheckJob
from opkit.check.options import CheckOptions
from opkit.check.oracle.reference_errors import AbstainedError, RefusedError
from opkit.check.oracle.reference_module import ReferenceModule
from opkit.check.oracle.references import References
from opkit.check.search import outputs_outgrow, search_valid
from opkit.check.target_context import TargetContext
from opkit.check.target_setup import build_for, start_targets
from opkit.run.calls import GradientQuery, Raised, Request, Run, Stage
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CPU, PADDLE
from opkit.run.limits import why_too_large
from opkit.run.loadable import OpUnderTest
from opkit.run.tensors import Args, present
from opkit.run.worker.stopwatch import best_seconds, mean_seconds
from opkit.spec.folder import NUMPY, TORCH, OpFolder

_TIMEOUT = 60.0
_TOO_SLOW = 0.3
"""Seconds for one call, after which larger sizes are left out for that series."""
_DRAWS = 20


@dataclass(frozen=True)
class Point:
    series: str
    stage: str
    """Either "forward" or "backward"."""
    elements: int
    """The size of the largest input or output."""
    seconds: float


@dataclass
class Measured:
    op: str
    dtype: str
    is_kernel_alone: bool
    """If not, the op was called through Paddle, as a built-in is."""
    points: list[Point] = field(default_factory=list)
    cases: dict[int, str] = field(default_factory=dict)
    """The label of the case that was timed, by its `elements`."""
    left_out: dict[tuple[str, Stage], str] = field(default_factory=dict)
    """Why a series and stage has no further points."""
    notes: list[str] = field(default_factory=list)
    """Why a size or a case has none."""


class _NotTimedError(Exception):
    """A run that was to be timed raised or crashed."""


@dataclass(frozen=True)
class _Timer:
    time: Callable[[Request], float | Unavailable]
    has_backward: bool = True


def benchmark_op(
    folder: OpFolder,
    *,
    dtype: str | None,
    sizes: Sequence[int],
    cases: Sequence[Mapping[str, Any]] | None,
    progress: Progress,
) -> Measured:
    spec = folder.spec
    dtype = dtype or spec.dtypes[0]
    _refuse_bad_request(folder, dtype, sizes, cases)
    is_kernel_alone = bool(spec.compiled_entries) and all(each.kernel for each in spec.entries[:2])
    target = CPU if is_kernel_alone else PADDLE
    options = CheckOptions(targets=[target.name], timeout=_TIMEOUT, cases=cases)
    op = OpUnderTest(spec, folder.implementation())
    with ExitStack() as stack:
        references = stack.enter_context(closing(References(spec, folder.reference(), _TIMEOUT)))
        job = CheckJob(op, find_paddle_install(), references, options)
        progress(Message("building"))
        running = start_targets(job, [target], build_for(job, [target]), stack)
        if not running.contexts:
            raise BuildError(lines(*(result.detail for result in running.results)))
        context = running.contexts[0]
        given = list(GivenCases(job).cases())
        dtypes = ", ".join(dict.fromkeys(case.dtype for case in given)) or dtype
        measured, timers = Measured(spec.name, dtypes, is_kernel_alone), _timers(context)
        for case in given or _grown_cases(job, dtype, sizes, measured.notes):
            progress(Message("timing {case}", case=case.label))
            _measure(measured, CaseRun(context, case), timers)
    if not measured.points:
        raise OpkitError(
            Message("No valid input of {op} was found to time. Give some as `cases`.", op=spec.name)
        )
    return measured


def _refuse_bad_request(folder: OpFolder, dtype: str, sizes: Sequence[int], cases: object) -> None:
    spec = folder.spec
    if dtype not in spec.dtypes:
        raise OpkitError(
            Message(
                "dtype must be one of {dtypes}, not {dtype!r}.",
                dtypes=listed(spec.dtypes),
                dtype=dtype,
            )
        )
    if not isinstance(sizes, Sequence) or not all(isinstance(n, int) and n > 0 for n in sizes):
        raise OpkitError(
            Message("sizes must be a list of whole numbers above 0, not {sizes!r}.", sizes=sizes)
        )
    if why := why_too_large(min(sizes, default=0)):
        raise OpkitError(Message("sizes: the smallest is {size}.", size=why))
    if not spec.forward.inputs and not cases:
        raise OpkitError(
            Message(
                "{op} has no tensor to grow. In Python, give one input for each size, as in "
                "op.benchmark(cases=[{{...}}, {{...}}]).",
                op=spec.name,
            )
        )


def _timers(target: TargetContext) -> dict[str, _Timer]:
    """Return a timer for each series, by its name."""
    spec, references = target.job.spec, target.job.references
    timers = {spec.name: _Timer(partial(_time_target, target.runner))}
    if spec.same_as and isinstance(target.same_as, Runner):
        timers[spec.same_as] = _Timer(partial(_time_target, target.same_as))
    if references.has(TORCH):
        timers["torch"] = _Timer(partial(_time_reference, references, TORCH))
    if references.has(NUMPY):
        timers["NumPy"] = _Timer(partial(_time_reference, references, NUMPY), has_backward=False)
    return timers


def _grown_cases(
    job: CheckJob, dtype: str, sizes: Sequence[int], notes: list[str]
) -> Iterator[Case]:
    """Yield a case of each size, all with the same attributes: the defaults, if valid."""
    checklist = Checklist(job.spec, dtype, job.options.seed)
    attributes = [arg for arg in job.spec.call_args if not arg.is_tensor]
    fixed = {a.name: a.default_value for a in attributes if a.default and a.type.kind != "dtype"}
    outgrows = False
    for size in sorted(sizes):
        recipe = replace(next(checklist.sized(size)), title=Message("timed"))
        why = Message("its outputs outgrow its inputs") if outgrows else why_too_large(recipe.size)
        if why is None:
            recipes = [replace(recipe, fixed=fixed), *itertools.repeat(recipe, _DRAWS - 1)]
            if case := search_valid(job.references, map(checklist.draw, recipes)).found:
                fixed = {arg.name: case.args[arg.name] for arg in attributes}
                outgrows = outputs_outgrow(job.references, case)
                yield case
                continue
            why = Message("reference.py takes no input of it")
        notes.append(Message("The size {size:,} is left out: {reason}", size=size, reason=why))


def _measure(measured: Measured, run: CaseRun, timers: dict[str, _Timer]) -> None:
    case = run.case
    try:
        outputs = run.require_answer(run.outcome()).outputs
    except StopCheck as stop:
        raise CheckFailed(
            Message(
                "{op} fails on {case}: {detail}\nCheck it first.",
                op=measured.op,
                case=case.label,
                detail=stop.verdict.detail if stop.verdict else "",
            )
        ) from None
    elements = max(array.size for array in (*case.tensors.values(), *outputs))
    if elements in measured.cases:
        measured.notes.append(
            Message(
                "{case} is left out: another has {elements:,} elements too",
                case=case.label,
                elements=elements,
            )
        )
        return
    measured.cases[elements] = case.label
    for stage in _stages_to_time(run):
        for series, timer in timers.items():
            key = series, stage
            if key in measured.left_out or (stage is Stage.BACKWARD and not timer.has_backward):
                continue
            seconds = timer.time(run.request(stage))
            if isinstance(seconds, Unavailable):
                measured.left_out[key] = Message(
                    "No {series} {stage} from {elements:,} elements on: {reason}",
                    series=series,
                    stage=stage.value,
                    elements=elements,
                    reason=seconds.reason,
                )
                continue
            measured.points.append(Point(series, stage.value, elements, seconds))
            if seconds > _TOO_SLOW:
                measured.left_out[key] = Message(
                    "No {series} {stage} above {elements:,} elements: it is too slow",
                    series=series,
                    stage=stage.value,
                    elements=elements,
                )


def _stages_to_time(run: CaseRun) -> list[Stage]:
    if Stage.BACKWARD in run.stages:
        outcome = run.outcome(Stage.BACKWARD)
        if isinstance(outcome, Run) and not present(outcome.gradients.values()):
            return [Stage.FORWARD]
    return run.stages


def _time_target(runner: Runner, request: Request) -> float | Unavailable:
    def mean_of(runs: int) -> float:
        outcome = runner.run(replace(request, timed_runs=runs))
        if not isinstance(outcome, Run):
            raise _NotTimedError(outcome.message if isinstance(outcome, Raised) else outcome.cause)
        return outcome.seconds

    try:
        return best_seconds(mean_of)
    except _NotTimedError as error:
        return Unavailable(message_of(error))


def _time_reference(references: References, source: str, request: Request) -> float | Unavailable:
    return references.ask(_time_in_worker, source, request.args, request.backward)


def _time_in_worker(
    module: ReferenceModule, source: str, args: Args, query: GradientQuery | None
) -> float | Unavailable:
    try:
        action = module.action(source, args, query)
        return best_seconds(partial(mean_seconds, action))
    except (RefusedError, AbstainedError, RuntimeError) as error:
        return Unavailable(message_of(error))
