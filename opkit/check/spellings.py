"""The checks of what `api` in op.yaml promises: PyTorch's names for arguments, and `out`."""

from dataclasses import replace

from opkit.check.repeat import rerun
from opkit.check.result import Verdict
from opkit.check.trial import Trial
from opkit.run.targets import Ability

_CAUSE = "op.yaml promises it under `api`, and the Python function does not keep the promise."


def check_aliases(trial: Trial) -> Verdict | None:
    aliases = trial.spec.api.aliases
    if not trial.can(Ability.KEYWORDS) or not trial.case.is_structural or not any(aliases.values()):
        return None
    for turn in range(max(map(len, aliases.values()))):
        chosen = {name: each[turn] for name, each in aliases.items() if turn < len(each)}
        keywords: dict[str, str] = {}
        for arg in trial.spec.call_args:
            # Once one is passed by name, all that follow must be.
            if keywords or arg.name in chosen:
                keywords[arg.name] = chosen.get(arg.name, arg.python_name)
        doing = "with " + ", ".join(f"{alias}=" for alias in chosen.values())
        verdict = rerun(trial, doing, "the call by position", keywords=keywords)
        if verdict.is_failure:
            return replace(verdict, cause=_CAUSE)
    return Verdict("pass")


def check_out(trial: Trial) -> Verdict | None:
    if not trial.can(Ability.KEYWORDS) or not trial.case.is_structural or not trial.spec.api.out:
        return None
    verdict = rerun(trial, "with out=", "the call without it", mode="out")
    return replace(verdict, cause=_CAUSE) if verdict.is_failure else verdict
