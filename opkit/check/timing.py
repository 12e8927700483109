"""How long the GPU kernels take, beside torch's on the same input."""

from collections.abc import Iterator
from dataclasses import replace

from opkit.check.checklist import Checklist
from opkit.check.plan import Plan
from opkit.check.reference_module import (
    TORCH,
    AbstainedError,
    ReferenceModule,
    RefusedError,
    Weights,
)
from opkit.check.result import Timing
from opkit.check.trial import Bench, Decided, Trial, weights_for
from opkit.errors import UnsupportedError
from opkit.run.calls import Args, Run

ELEMENTS = 2**24
"""Enough to hide the cost of a launch, and to fill any GPU's cache."""

_RUNS = 20
_SECONDS = 120.0


def time_kernels(plan: Plan, bench: Bench) -> Iterator[Timing]:
    """Forward, then backward. There is none for an op that has no valid input of this size."""
    checklist = Checklist(bench.spec, bench.spec.dtypes[0], plan.options.seed)
    medium = plan.references.prepare(checklist.draw(next(checklist.sized(300))))
    if medium is None or not medium.tensors or not plan.is_scalable(medium):
        return
    case = plan.references.prepare(checklist.draw(next(checklist.sized(ELEMENTS))))
    if case is None:
        return
    trial, weights = Trial(bench, case), None
    for stage in ("forward", "backward"):
        try:
            with bench.runner.patience(_SECONDS):
                run = trial.run(replace(trial.request(weights), timed_runs=_RUNS))
        except (Decided, UnsupportedError):
            return
        if not isinstance(run, Run):
            return
        theirs = plan.references.ask(_time_torch, case.args, weights)
        torch_seconds, why_not = (None, theirs) if isinstance(theirs, str) else (theirs, "")
        yield Timing(
            bench.runner.target.name, stage, str(case), run.seconds, torch_seconds, why_not
        )
        if not (weights := weights_for(bench.spec, case, run.outputs, plan.options.seed)):
            return


def _time_torch(module: ReferenceModule, args: Args, weights: Weights | None) -> float | str:
    """Seconds between two device events, for one run. Or why there are none."""
    try:
        action = module.action(TORCH, args, weights, "cuda")
        import torch

        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        action()
        start.record()
        for _ in range(_RUNS):
            action()
        end.record()
        end.synchronize()
    except (RefusedError, AbstainedError, RuntimeError) as error:
        return str(error)
    return float(start.elapsed_time(end)) / 1000 / _RUNS
