"""How long an op takes on the CPU across sizes, beside its references and any built-in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from opkit.check.case import Case
from opkit.check.checker import Progress
from opkit.check.checklist import Checklist
from opkit.check.coverage import Tally
from opkit.check.lineup import Lineup
from opkit.check.plan import Options, Plan
from opkit.check.reference_module import (
    NUMPY,
    TORCH,
    AbstainedError,
    ReferenceModule,
    RefusedError,
    Weights,
)
from opkit.check.references import References
from opkit.check.trial import Decided, Trial, weights_for
from opkit.errors import BuildError, CheckFailed, OpkitError
from opkit.run.calls import Args, Raised, Request, Run, present
from opkit.run.limits import why_too_large
from opkit.run.runner import Runner
from opkit.run.stopwatch import best_seconds, mean_seconds
from opkit.run.targets import CPU, PADDLE
from opkit.spec.folder import OpFolder

SIZES = (2**6, 2**10, 2**14, 2**18, 2**21)

_TIMEOUT = 60.0
_TOO_SLOW = 0.3
"""Seconds for one call, after which larger sizes are left out for that series."""
_DRAWS = 20


@dataclass(frozen=True)
class Point:
    series: str
    stage: str
    """Forward or backward."""
    elements: int
    """In the largest input or output."""
    seconds: float


@dataclass
class Measured:
    op: str
    dtype: str
    is_kernel_alone: bool
    """If not, the op was called through Paddle, as a built-in is."""
    points: list[Point] = field(default_factory=list)
    cases: dict[int, str] = field(default_factory=dict)
    """By their elements."""
    left_out: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why a series and stage has no further points."""
    notes: list[str] = field(default_factory=list)
    """Why a size or a case has none."""


class _NotTimedError(Exception):
    pass


Timer = Callable[[Request], float]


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
    is_kernel_alone = spec.has_kernels and all(entry.kernel for entry in spec.entries[:2])
    with ExitStack() as stack:
        references = stack.enter_context(closing(References(folder, _TIMEOUT)))
        target = CPU if is_kernel_alone else PADDLE
        options = Options(targets=[target.name], timeout=_TIMEOUT, cases=cases)
        plan = Plan(folder, options, references, Tally(spec))
        lineup = Lineup(plan, [target])
        progress("building")
        lineup.build()
        if not (benches := lineup.start(stack)):
            raise BuildError("\n".join(row.detail for row in lineup.results))
        (bench,) = benches
        timers: dict[str, Timer] = {spec.name: partial(_time_target, bench.runner)}
        if spec.same_as and isinstance(bench.same_as, Runner):
            timers[spec.same_as] = partial(_time_target, bench.same_as)
        for name, source in (("torch", TORCH), ("NumPy", NUMPY)):
            if source in references.functions:
                timers[name] = partial(_time_reference, references, source)
        given = list(plan.cases()) if cases else []
        dtypes = ", ".join(dict.fromkeys(case.dtype for case in given)) or dtype
        measured = Measured(spec.name, dtypes, is_kernel_alone)
        for case in given or _grown_cases(plan, dtype, sizes, measured.notes):
            progress(f"timing {case}")
            _measure(measured, Trial(bench, case), timers)
    if not measured.points:
        raise OpkitError(f"No valid input of {spec.name} was found to time. Give some as `cases`.")
    return measured


def _refuse_bad_request(folder: OpFolder, dtype: str, sizes: Sequence[int], cases: object) -> None:
    spec = folder.spec
    if dtype not in spec.dtypes:
        raise OpkitError(f"dtype must be one of {', '.join(spec.dtypes)}, not {dtype!r}.")
    if not isinstance(sizes, Sequence) or not all(isinstance(n, int) and n > 0 for n in sizes):
        raise OpkitError(f"sizes must be a list of whole numbers above 0, not {sizes!r}.")
    if why := why_too_large(min(sizes, default=0)):
        raise OpkitError(f"sizes: the smallest is {why}.")
    if not spec.forward.inputs and not cases:
        raise OpkitError(
            f"{spec.name} has no tensor to grow. In Python, give one input for each size, as in "
            "op.benchmark(cases=[{...}, {...}])."
        )


def _grown_cases(plan: Plan, dtype: str, sizes: Sequence[int], notes: list[str]) -> Iterator[Case]:
    """All with the same attributes: their defaults, if those are valid."""
    spec = plan.folder.spec
    checklist = Checklist(spec, dtype, plan.options.seed)
    attributes = [arg for arg in spec.call_args if not arg.is_tensor]
    fixed = {a.name: a.default_value for a in attributes if a.default and a.type.kind != "dtype"}
    outgrows = False
    for size in sorted(sizes):
        recipe = replace(next(checklist.sized(size)), title="timed")
        if why := "its outputs outgrow its inputs" if outgrows else why_too_large(recipe.size):
            notes.append(f"The size {size:,} is left out: {why}")
            continue
        drawn = (checklist.draw(replace(recipe, fixed={} if n else fixed)) for n in range(_DRAWS))
        prepared = filter(None, map(plan.references.prepare, drawn))
        case = next((c for c in prepared if not plan.references.expect(c).is_refused), None)
        if case is None:
            notes.append(f"The size {size:,} is left out: reference.py takes no input of it")
            continue
        fixed = {arg.name: case.args[arg.name] for arg in attributes}
        outgrows = bool(plan.references.expect(case).opinions) and not plan.is_scalable(case)
        yield case


def _measure(measured: Measured, trial: Trial, timers: dict[str, Timer]) -> None:
    case = trial.case
    try:
        outputs = trial.demand(trial.outcome()).outputs
    except Decided as decided:
        said = decided.verdict.detail if decided.verdict else ""
        raise CheckFailed(f"{measured.op} fails on {case}: {said}\nCheck it first.") from None
    elements = max(array.size for array in (*case.tensors.values(), *outputs))
    if elements in measured.cases:
        measured.notes.append(f"{case} is left out: another has {elements:,} elements too")
        return
    measured.cases[elements] = str(case)
    weights = weights_for(trial.spec, case, outputs, trial.bench.seed)
    backward = trial.outcome(backward=True) if weights else None
    if isinstance(backward, Run) and not present(backward.gradients.values()):
        weights = None
    requests = {"forward": trial.request()} | (
        {"backward": trial.request(weights)} if weights else {}
    )
    for stage, request in requests.items():
        for series, timer in timers.items():
            if (series, stage) in measured.left_out or (series, stage) == ("NumPy", "backward"):
                continue
            try:
                seconds = timer(request)
            except _NotTimedError as error:
                measured.left_out[series, stage] = f"from {elements:,} elements on: {error}"
                continue
            measured.points.append(Point(series, stage, elements, seconds))
            if seconds > _TOO_SLOW:
                measured.left_out[series, stage] = f"above {elements:,} elements: it is too slow"


def _time_target(runner: Runner, request: Request) -> float:
    def mean_of(runs: int) -> float:
        outcome = runner.run(replace(request, timed_runs=runs))
        if not isinstance(outcome, Run):
            raise _NotTimedError(outcome.message if isinstance(outcome, Raised) else outcome.cause)
        return outcome.seconds

    return best_seconds(mean_of)


def _time_reference(references: References, source: str, request: Request) -> float:
    weights = Weights(request.cotangents, request.wrt) if request.cotangents else None
    answer = references.ask(_time_in_worker, source, request.args, weights)
    if isinstance(answer, str):
        raise _NotTimedError(answer)
    return answer


def _time_in_worker(
    module: ReferenceModule, source: str, args: Args, weights: Weights | None
) -> float | str:
    try:
        action = module.action(source, args, weights)
        return best_seconds(partial(mean_seconds, action))
    except (RefusedError, AbstainedError, RuntimeError) as error:
        return str(error)
