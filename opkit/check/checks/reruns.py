"""Running a case again in another way, and comparing that run with the usual one."""

from dataclasses import dataclass, replace

from opkit.base.messages import Message
from opkit.base.results import Verdict
from opkit.check.arrays import dtype_and_shape
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.checks.forward import unlike_infer_meta
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle.mismatch import Mismatch
from opkit.check.oracle.tolerance import SHORT_SUM, same_results
from opkit.run.calls import Outcome, Request, Run, Stage
from opkit.run.tensors import GradientRef


@dataclass(frozen=True)
class Contrast:
    """The words for how a second run differs from the usual one."""

    setting: str
    """How the second run is made, as in "in a static graph"."""
    usual: str
    """What the usual run is called beside it, as in "the dynamic graph"."""


def compare_runs(
    run: CaseRun, other: Run, usual: Run, stage: Stage, contrast: Contrast
) -> Failure | None:
    """Return the first way in which the results of `other` differ from the usual ones, if any."""
    results, expected = run.results_of(other, stage), run.results_of(usual, stage)
    setting = contrast.setting
    if stage is Stage.FORWARD and len(results) != len(expected):
        detail = Message(
            "{setting}, there are {count} outputs, not {expected}",
            setting=setting,
            count=len(results),
            expected=len(expected),
        )
        return Failure(detail, Symptom.WRONG_COUNT)
    for tensor, gradient in other.gradients.items():
        wanted = expected.get(GradientRef(tensor))
        if gradient is None and wanted is not None and wanted.any():
            detail = Message(
                "{setting}, {input} gets no gradient", setting=setting, input=tensor.title
            )
            return Failure(detail, Symptom.NO_GRADIENT)
    for ref, got in results.items():
        wanted = expected.get(ref, got)
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            detail = Message(
                "{setting}, {result} is {got}, and {source} gives {expected}",
                setting=setting,
                result=ref.title,
                got=dtype_and_shape(got),
                source=contrast.usual,
                expected=dtype_and_shape(wanted),
            )
            return Failure(detail, Symptom.WRONG_SHAPE)
        if got.tobytes() == wanted.tobytes():
            continue
        wrong = ~same_results(got, wanted, min(run.length, SHORT_SUM))
        if wrong.any():
            wrong &= ~same_results(got, wanted, run.sum_lengths(ref, run.request(stage).backward))
        if wrong.any():
            failure = Mismatch(ref, got, wanted, wrong, contrast.usual, setting).failure(run.case)
            return replace(failure, symptom=Symptom.UNLIKE_OTHER_RUN, variant=None, cause="")
    return None


def differ(run: CaseRun, other: Run, usual: Run, stage: Stage) -> bool:
    return compare_runs(run, other, usual, stage, Contrast("", "")) is not None


def rerun(run: CaseRun, request: Request, stage: Stage, contrast: Contrast) -> Verdict | None:
    """Make a run, and return None if it gives the usual results for its stage.

    Otherwise return its failure, or the skip of a run that could not be made.
    """
    usual = run.require_usual(stage)
    try:
        other = run.require_answer(run.run(request), contrast.setting)
    except StopCheck as stop:
        return stop.verdict
    return compare_runs(run, other, usual, stage, contrast)


def fullest_request(run: CaseRun) -> Request:
    """Return the usual request for backward if that gives an answer, or else for forward."""
    run.require_usual()
    if Stage.BACKWARD in run.stages and isinstance(run.outcome(Stage.BACKWARD), Run):
        return run.request(Stage.BACKWARD)
    return run.request()


def judge_variant(run: CaseRun, request: Request, outcome: Outcome, contrast: Contrast) -> Verdict:
    """Judge the outputs and any gradients that a changed `fullest_request` gave."""
    other = run.require_answer(outcome, contrast.setting)
    failure = unlike_infer_meta(run.spec, other)
    for stage in Stage if request.backward else [Stage.FORWARD]:
        failure = failure or compare_runs(run, other, run.require_usual(stage), stage, contrast)
    return failure or Verdict("pass")
