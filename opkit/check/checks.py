"""The list of checks. Each is a function from a trial to a verdict, or to `None` if it has none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opkit.check import backward, forward, inplace, memory, repeat, same_as, spellings, threads
from opkit.check.result import Verdict
from opkit.check.trial import Decided, Trial
from opkit.errors import OpkitError, UnsupportedError
from opkit.spec.folder import SPEC, OpFolder
from opkit.spec.grammar import did_you_mean

_AFTER_BOUNDS = "This follows from the bad access that `bounds` reports. Mend that first."
_AFTER_UNWRITTEN = "This follows from leftover memory that `unwritten` reports. Mend that first."
_AFTER_RACES = "This follows from the race that `races` reports. Mend that first."
_AFTER_BARRIERS = "This follows from the missed barrier that `barriers` reports. Mend that first."
_AFTER_LAUNCH = "This follows from the failed launch that `launch` reports. Mend that first."


@dataclass(frozen=True)
class Check:
    name: str
    function: Callable[[Trial], Verdict | None]
    is_quick: bool = True
    consequence: str = ""
    """For a check whose failure accounts for wrong values in the same case, what a finding of
    those values gives as its cause. Of such checks, a later one accounts for an earlier."""
    reorders_threads: bool = False
    """Whether even a crash in this check can be the consequence of a race."""

    def judge(self, trial: Trial) -> Verdict | None:
        try:
            with np.errstate(all="ignore"):
                verdict = self.function(trial)
        except Decided as decided:
            verdict = decided.verdict
        except UnsupportedError as error:
            verdict = Verdict("skip", str(error))
        if verdict and verdict.status == "fail":
            for waiver in trial.spec.waive:
                if waiver.check == self.name and waiver.dtype in (None, trial.case.dtype):
                    return Verdict("skip", f"waived: {waiver.reason}")
        return verdict


CHECKS = (
    Check("forward", forward.check_forward),
    Check("shape", forward.check_shape),
    Check("dtype", forward.check_dtype),
    Check("infermeta", forward.check_infer_meta),
    Check("refusal", forward.check_refusal),
    Check("backward", backward.check_backward),
    Check("frozen_input", backward.check_frozen_input),
    Check("unused_output", backward.check_unused_output),
    Check("second_order", backward.check_second_order, is_quick=False),
    Check("bounds", memory.check_bounds, consequence=_AFTER_BOUNDS),
    Check("unwritten", memory.check_unwritten, consequence=_AFTER_UNWRITTEN),
    Check("inputs_intact", memory.check_inputs_intact),
    Check("repeatable", memory.check_repeatable),
    Check("inplace", inplace.check_inplace),
    Check("strided", repeat.check_strided, is_quick=False),
    Check("static", repeat.check_static, is_quick=False),
    Check("aliases", spellings.check_aliases, is_quick=False),
    Check("out", spellings.check_out, is_quick=False),
    Check("same_as", same_as.check_same_as, is_quick=False),
    Check("same_as_cpu", same_as.check_same_as_cpu, is_quick=False),
    Check("thread_order", threads.check_thread_order, is_quick=False, reorders_threads=True),
    # These look back over the runs of all the others.
    Check("races", threads.check_races, consequence=_AFTER_RACES),
    Check("barriers", threads.check_barriers, consequence=_AFTER_BARRIERS),
    Check("launch", threads.check_launch, consequence=_AFTER_LAUNCH),
)


def refuse_unknown_waivers(folder: OpFolder) -> None:
    names = [check.name for check in CHECKS]
    for index, waiver in enumerate(folder.spec.waive):
        if waiver.check not in names:
            raise OpkitError(
                f"{folder.path / SPEC}: waive[{index}].check: there is no check {waiver.check!r} "
                f"to waive. {did_you_mean(waiver.check, names)}"
            )
