"""All checks, in the order in which they run. Each module lists its own."""

from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.check.checks import api, backward, forward, gpu, memory, same_as, static, variants
from opkit.check.checks.definition import Check
from opkit.spec.grammar import did_you_mean
from opkit.spec.op_spec import OpSpec

# Those of `gpu` come last, for they look back over the runs of all the others.
CHECKS: tuple[Check, ...] = (
    *forward.CHECKS,
    *backward.CHECKS,
    *memory.CHECKS,
    *variants.CHECKS,
    *static.CHECKS,
    *api.CHECKS,
    *same_as.CHECKS,
    *gpu.CHECKS,
)


def refuse_unknown_waivers(spec: OpSpec, file: Path) -> None:
    names = [check.name for check in CHECKS]
    for index, waiver in enumerate(spec.waive):
        if waiver.check not in names:
            unknown = Message(
                "{file}: waive[{index}].check: there is no check {check!r} to waive.",
                file=file,
                index=index,
                check=waiver.check,
            )
            raise OpkitError(sentences(unknown, did_you_mean(waiver.check, names)))
