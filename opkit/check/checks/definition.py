"""What a check is: a named function from one case on one target to a verdict."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message, message_of
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.cases.case import CaseKind
from opkit.check.conventions import why_only_a_difference
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle.references import ReferenceDiedError
from opkit.check.verdicts import Unsupported, Waived
from opkit.run.calls import Request
from opkit.run.host.targets import Ability

_CAUSES_IN_CUSTOM_OP = {
    Symptom.WRONG_SHAPE: Message("The op makes this output with a wrong shape for this input."),
    Symptom.WRONG_DTYPE: Message("Look at the dtype with which the op makes this output."),
    Symptom.UNLIKE_INFER_META: Message(
        "The functions given to SetInferShapeFn and SetInferDtypeFn must say what the op makes. "
        "Without them, Paddle takes an output to be like the one input. A size that depends on the "
        "data is -1."
    ),
    Symptom.UNWRITTEN: Message("paddle::empty does not clear memory. Write every element."),
    Symptom.MODIFIED_INPUT: Message(
        "Inputs are the caller's. An op that writes over one must say so in SetInplaceMap."
    ),
}
"""These stand in place of the causes that speak of InferMeta and of a kernel's context."""


@dataclass(frozen=True, eq=False)
class Check:
    name: str
    function: Callable[[CaseRun], Verdict | None]
    """It returns `None` for a case that the check does not apply to."""
    needs: Ability | None = None
    """The check applies only on a target that has this."""
    is_quick: bool = True
    """Whether the quick check runs it too."""
    is_cheap: bool = False
    """Whether it makes only the usual runs, and so can be afforded on a very large case."""
    follows_references: bool = False
    """Whether it holds the op to the results of the references."""
    order: int | None = None
    """The order of the entry whose code it is about, with 0 for forward, if that is always one."""
    infer_meta_sets: tuple[str, ...] | None = None
    """For a check that InferMeta answers for, the properties of an output that decide it."""
    consequence: str = ""
    """For a check whose failure accounts for wrong values in the same case, what a finding of
    those values gives as its cause. Of such checks, a later one accounts for an earlier."""
    reorders_threads: bool = False
    """Whether even a crash in this check can be the consequence of a race."""
    requests: Callable[[CaseRun], Iterable[Request]] | None = None
    """It gives the runs that `function` is going to ask for, so that those of many cases can be
    made in one round trip. That only saves time: any other run is made when it is asked for."""

    def requests_for(self, run: CaseRun) -> list[Request]:
        if self.requests and self._applies_to(run):
            with suppress(StopCheck, UnsupportedError):
                return list(self.requests(run))
        return []

    def _applies_to(self, run: CaseRun) -> bool:
        if self.needs and not run.target.can(self.needs):
            return False
        return self.is_cheap or run.case.kind is not CaseKind.VERY_LARGE

    def judge(self, run: CaseRun) -> Verdict | None:
        if not self._applies_to(run):
            return None
        try:
            with np.errstate(all="ignore"):
                verdict = self.function(run)
        except StopCheck as stop:
            verdict = stop.verdict
        except UnsupportedError as error:
            verdict = Unsupported("skip", message_of(error))
        except ReferenceDiedError as error:
            if run.spec.strict or not error.may_be_torchs_fault(run.case):
                raise
            verdict = Verdict("skip", Message("reference.py crashed on this input"))
        if isinstance(verdict, Failure) and not run.spec.strict:
            reason = why_only_a_difference(run, verdict, follows_references=self.follows_references)
            if reason:
                return verdict.as_difference(reason)
        if isinstance(verdict, Failure) and not run.spec.kind.has_infer_meta:
            verdict = replace(
                verdict, cause=_CAUSES_IN_CUSTOM_OP.get(verdict.symptom, verdict.cause)
            )
        if verdict is None or verdict.status != "fail":
            return verdict
        moved = run.case.off_default
        if moved and moved.is_ignored and self.follows_references:
            return ignored_by_references(moved.name)
        if waiver := run.spec.waives(self.name, run.case.dtype):
            return Waived("skip", Message("waived: {reason}", reason=waiver.reason))
        return verdict


def ignored_by_references(attribute: str) -> Verdict:
    note = Message(
        "the op depends on {attribute}, which the references ignore", attribute=attribute
    )
    return Verdict("skip", note, notes=(note,))
