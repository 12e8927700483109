"""What a check is: a named function from one case on one target to a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message, message_of
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun, StopCheck
from opkit.run.host.targets import Ability


@dataclass(frozen=True)
class Check:
    name: str
    function: Callable[[CaseRun], Verdict | None]
    """It returns `None` for a case that the check does not apply to."""
    needs: Ability | None = None
    """The check applies only on a target that has this."""
    is_quick: bool = True
    """Whether the quick check runs it too."""
    order: int | None = None
    """The order of the entry whose code it is about, with 0 for forward, if that is always one."""
    infer_meta_sets: tuple[str, ...] | None = None
    """For a check that InferMeta answers for, the properties of an output that decide it."""
    consequence: str = ""
    """For a check whose failure accounts for wrong values in the same case, what a finding of
    those values gives as its cause. Of such checks, a later one accounts for an earlier."""
    reorders_threads: bool = False
    """Whether even a crash in this check can be the consequence of a race."""

    def judge(self, run: CaseRun) -> Verdict | None:
        if self.needs and not run.target.can(self.needs):
            return None
        try:
            with np.errstate(all="ignore"):
                verdict = self.function(run)
        except StopCheck as stop:
            verdict = stop.verdict
        except UnsupportedError as error:
            verdict = Verdict("skip", message_of(error))
        if verdict and verdict.status == "fail":
            for waiver in run.spec.waive:
                if waiver.check == self.name and waiver.dtype in (None, run.case.dtype):
                    return Verdict("skip", Message("waived: {reason}", reason=waiver.reason))
        return verdict
