"""The checks of what `api` in op.yaml promises: PyTorch's names for arguments, and `out`."""

from dataclasses import replace

from opkit.base.messages import Message, listed
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, fullest_request, judge_variant
from opkit.check.failure import with_cause
from opkit.run.host.targets import Ability

_CAUSE = Message(
    "op.yaml promises it under `api`, and the Python function does not keep the promise."
)
_WITH_OUT = Contrast(Message("with {keywords}", keywords="out="), Message("the call without it"))


def check_aliases(run: CaseRun) -> Verdict | None:
    """A call that names arguments by their aliases gives what the call by position gives."""
    aliases = run.spec.api.aliases
    if not run.case.is_structural or not any(aliases.values()):
        return None
    for turn in range(max(map(len, aliases.values()))):
        chosen = {name: each[turn] for name, each in aliases.items() if turn < len(each)}
        keywords: dict[str, str] = {}
        for arg in run.spec.call_args:
            # Once one is passed by name, all that follow must be.
            if keywords or arg.name in chosen:
                keywords[arg.name] = chosen.get(arg.name, arg.python_name)
        setting = Message("with {keywords}", keywords=listed(f"{a}=" for a in chosen.values()))
        contrast = Contrast(setting, Message("the call by position"))
        request = replace(fullest_request(run), keywords=keywords)
        verdict = judge_variant(run, request, run.run(request), contrast)
        if verdict.is_failure:
            return with_cause(verdict, _CAUSE)
    return Verdict("pass")


def check_out(run: CaseRun) -> Verdict | None:
    """A call with `out` stores there what the call without it returns."""
    if not run.case.is_structural or not run.spec.api.out:
        return None
    request = replace(fullest_request(run), mode="out")
    return with_cause(judge_variant(run, request, run.run(request), _WITH_OUT), _CAUSE)


CHECKS = (
    Check("aliases", check_aliases, Ability.KEYWORDS, is_quick=False),
    Check("out", check_out, Ability.KEYWORDS, is_quick=False),
)
