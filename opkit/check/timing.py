"""How long the GPU kernels take, beside torch's on the same input."""

from collections.abc import Iterator
from dataclasses import replace

from opkit.base.errors import UnsupportedError
from opkit.base.messages import message_of
from opkit.base.results import Unavailable
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.cases.checklist import MEDIUM, Checklist
from opkit.check.oracle.queries import gradient_query
from opkit.check.oracle.reference_errors import AbstainedError, RefusedError
from opkit.check.oracle.reference_module import ReferenceModule
from opkit.check.results import Timing
from opkit.check.search import is_scalable
from opkit.check.target_context import TargetContext
from opkit.run.calls import GradientQuery, Run, Stage
from opkit.run.tensors import Args
from opkit.spec.folder import TORCH

ELEMENTS = 2**24
"""Enough to hide the cost of a launch, and to fill any GPU's cache."""

_RUNS = 20
_SECONDS = 120.0


def time_kernels(target: TargetContext) -> Iterator[Timing]:
    """Time forward, then backward. An op that has no valid input of this size is not timed."""
    spec, references, seed = target.job.spec, target.job.references, target.job.options.seed
    checklist = Checklist(spec, spec.dtypes[0], seed)
    medium = references.prepare(checklist.draw(next(checklist.sized(MEDIUM))))
    if medium is None or not medium.tensors or not is_scalable(references, medium):
        return
    case = references.prepare(checklist.draw(next(checklist.sized(ELEMENTS))))
    if case is None:
        return
    run, query = CaseRun(target, case), None
    for stage in Stage:
        try:
            with target.runner.longer_timeout(_SECONDS):
                answer = run.run(replace(run.request(), backward=query, timed_runs=_RUNS))
        except (StopCheck, UnsupportedError):
            return
        if not isinstance(answer, Run):
            return
        timing = Timing(target.name, stage.value, case.label, answer.seconds, None)
        by_torch = references.ask(_time_torch, case.args, query)
        if isinstance(by_torch, Unavailable):
            yield replace(timing, why_not=by_torch.reason)
        else:
            yield replace(timing, torch_seconds=by_torch)
        query = gradient_query(spec, case, answer.outputs, seed)
        if query is None:
            return


def _time_torch(
    module: ReferenceModule, args: Args, query: GradientQuery | None
) -> float | Unavailable:
    """Return the seconds between two device events, for one run in the reference worker."""
    try:
        action = module.action(TORCH, args, query, "cuda")
        import torch

        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        action()
        start.record()
        for _ in range(_RUNS):
            action()
        end.record()
        end.synchronize()
    except (RefusedError, AbstainedError, RuntimeError) as error:
        return Unavailable(message_of(error))
    return float(start.elapsed_time(end)) / 1000 / _RUNS
