"""How much a whole check has proved. No failure is needed for it to have proved too little."""

from collections import Counter
from collections.abc import Iterator

from opkit.base.messages import Message, listed, plural
from opkit.base.results import Verdict
from opkit.check.case_sources import CaseSource
from opkit.check.cases.case import Case
from opkit.check.checks.definition import Check
from opkit.check.failure import Failure
from opkit.check.search import Fate
from opkit.check.verdicts import GradientVerdict, TooSlow, Unsupported, Verified, Waived
from opkit.run.host.targets import Ability

_NEARLY_NONE = 0.15
"""With a smaller share of its cases kept, a check fails."""
_THIN = 0.5

_WHY_LOST = {
    Fate.DROPPED_BY_PREPARE: Message(
        "prepare dropped most of them. Have it mend a case and not return None, or describe the "
        "valid shapes in `cases` of op.yaml"
    ),
    Fate.REFUSED: Message(
        "the references refused most of them. Describe the valid inputs in `cases` of op.yaml, or "
        "make them valid in prepare"
    ),
    Fate.ABSTAINED: Message(
        "the references abstained from most of them. Describe the inputs that they take in `cases` "
        "of op.yaml"
    ),
}


class Conclusion:
    """Counts the verdicts of a check, to say what is wrong with it as a whole, and what is thin."""

    def __init__(self, source: CaseSource) -> None:
        self._job = source.job
        self._source = source
        self._fates = source.fates
        self._was_too_slow_for_grid = False
        self._compared = Counter[str]()
        """The values of outputs that were compared, by dtype."""
        self._skips: dict[str, Counter[str]] = {"forward": Counter(), "backward": Counter()}
        self._gradients = _Judged()
        self._verified = _Judged()
        self._waived = 0
        self._valid = 0
        self._excused = 0
        """How many of the `_valid` cases have ended in a difference, and so were not judged."""
        self._compared_on = Counter[str]()
        self._unsupported: dict[tuple[str, str], str] = {}
        """By target and check, the first reason for which a run could not be made there."""

    def count(self, target: str, check: Check, case: Case, verdict: Verdict) -> None:
        if isinstance(verdict, Unsupported):
            self._unsupported.setdefault((target, check.name), verdict.detail)
        if isinstance(verdict, TooSlow) and case.needs is Ability.LAUNCHES:
            self._was_too_slow_for_grid = True
        # A gradient may have been judged by the op's own outputs, which proves nothing by itself.
        if check.name in ("forward", "same_as"):
            self._compared[case.dtype] += verdict.compared
            self._compared_on[target] += verdict.compared
        if check.name in self._skips and verdict.status == "skip":
            self._skips[check.name][verdict.detail] += 1
        if check.name == "backward" and isinstance(verdict, GradientVerdict):
            self._gradients.count(verdict)
        if isinstance(verdict, Verified):
            self._verified.count(verdict)
        if isinstance(verdict, Waived):
            self._waived += 1
        if check.name == "forward" and case.validity == "valid":
            self._valid += 1
            if isinstance(verdict, Failure) and not verdict.is_failure:
                self._excused += 1

    def skipped(self, reason: str) -> None:
        """Take note of something that was asked for, and gave no case."""
        self._skips["forward"][reason] += 1

    @property
    def targets_not_run(self) -> dict[str, str]:
        """The targets that lack something which the op always needs, each with the reason."""
        return {
            target: reason
            for (target, check), reason in self._unsupported.items()
            if check == "forward" and not self._compared_on[target]
        }

    @property
    def gradient_not_run(self) -> dict[str, str]:
        """The targets that cannot run a declared gradient, with the reasons, if none has run it."""
        spec = self._job.spec
        is_promised = spec.derivatives and self._job.options.is_generated
        if not is_promised or self._gradients.judged or spec.waives("backward"):
            return {}
        return {
            target: reason
            for (target, check), reason in self._unsupported.items()
            if check == "backward"
        }

    def faults(self) -> Iterator[tuple[str, Message]]:
        """Yield why a check with no failure does not pass, each after the check to blame."""
        spec, kept, total = self._job.spec, self._fates[Fate.KEPT], self._fates.total()
        if not self._compared.total():
            reason = self._commonest_skip("forward") or Message(
                "every case was dropped by prepare, was refused, or gave empty outputs"
            )
            yield (
                "forward",
                Message(
                    "no value was compared, so nothing is known to be right: {reason}",
                    reason=reason,
                ),
            )
        elif kept < _NEARLY_NONE * total:
            yield (
                "forward",
                Message(
                    "only {kept} of {total} cases could be judged, so next to nothing is known to "
                    "be right: {reason}.",
                    kept=kept,
                    total=total,
                    reason=_WHY_LOST[max(_WHY_LOST, key=self._fates.__getitem__)],
                ),
            )
        elif self._excused > (1 - _NEARLY_NONE) * self._valid:
            yield (
                "forward",
                Message(
                    "the op differs from the reference for {count} of {total} valid inputs, so "
                    "next to nothing is known to be right: {reason}",
                    count=self._excused,
                    total=self._valid,
                    reason=self._commonest_skip("forward"),
                ),
            )
        is_promised = spec.derivatives and self._job.options.is_generated
        if is_promised and self._gradients.unjudged and not spec.waives("backward"):
            yield (
                "backward",
                Message(
                    "no element of the gradient of {inputs} was judged: {reason}. Write a "
                    "torch_reference or a numpy_reference or, for a random op, register the "
                    "kernels for double too.",
                    inputs=listed(self._gradients.unjudged),
                    reason=self._commonest_skip("backward") or Message("each was at a kink"),
                ),
            )

    def caveats(self) -> Iterator[Message]:
        """Yield what the reader of a pass must know in order not to trust it too far."""
        spec, options = self._job.spec, self._job.options
        kept, total = self._fates[Fate.KEPT], self._fates.total()
        if kept < _THIN * total:
            yield Message(
                "thin: only {kept} of {total} cases could be judged", kept=kept, total=total
            )
        if self._excused > (1 - _THIN) * self._valid:
            yield Message(
                "thin: it differs for {count} of {total} valid inputs",
                count=self._excused,
                total=self._valid,
            )
        lacking = [dtype for dtype in spec.dtypes if not self._compared[dtype]]
        if lacking and options.is_generated and not options.quick:
            yield Message("thin: no value in {dtypes} was compared", dtypes=listed(lacking))
        if self._gradients.unjudged:
            yield Message(
                "thin: the gradient of {inputs} was not judged",
                inputs=listed(self._gradients.unjudged),
            )
        elif (
            self._skips["backward"]
            and not self._gradients.judged
            and (spec.derivatives or not spec.strict)
        ):
            yield Message("thin: no gradient was judged")
        for target, check in self._unsupported:
            is_central = check in ("forward", "backward", "second_order")
            if is_central and target not in self.targets_not_run:
                yield Message(
                    "thin: {check} was not always run on {target}", check=check, target=target
                )
        if self._was_too_slow_for_grid or self._source.was_too_slow_for_grid:
            yield Message(
                "thin: a capped grid would not show, since the largest cases need a longer timeout"
            )
        if self._verified.judged:
            yield Message("outputs judged by verify alone")
        if self._verified.unjudged:
            yield Message(
                "thin: verify does not look at {outputs}", outputs=listed(self._verified.unjudged)
            )
        if self._waived:
            yield plural("{count} failure waived", "{count} failures waived", self._waived)
        if spec.waives("refusal") and options.is_generated:
            yield Message("invalid inputs waived")

    def _commonest_skip(self, check: str) -> str:
        return next((reason for reason, _ in self._skips[check].most_common(1)), "")


class _Judged:
    """The names of the tensors that were to be judged, and of those that were."""

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self.judged: set[str] = set()

    def count(self, verdict: GradientVerdict | Verified) -> None:
        self._asked |= verdict.asked
        self.judged |= verdict.judged

    @property
    def unjudged(self) -> list[str]:
        return sorted(self._asked - self.judged)
