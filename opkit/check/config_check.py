"""A check whose cases are config lines: which they are, where they run, and a verdict for each."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from opkit.check.case import Case
from opkit.check.config_cases import LineCases
from opkit.check.configs import read_lines
from opkit.check.result import Result
from opkit.run.runner import WITH_PADDLE
from opkit.run.sessions import api_parameters
from opkit.run.targets import PADDLE, PUBLIC_API, Target
from opkit.run.worker import Worker
from opkit.spec.folder import OpFolder
from opkit.spec.origin import ORIGIN

_BEHIND_API = (
    "the folder's kernels ran behind Paddle's API, so the InferMeta that ran is the wheel's"
)


@dataclass
class ConfigCheck:
    folder: OpFolder
    file: Path
    skipped: list[Result] = field(default_factory=list)
    """The lines that gave no case, once the cases have been gone through."""

    @property
    def target(self) -> Target:
        """An op that Paddle does not have can only be called through its own function."""
        is_public = self.folder.spec.builtin or (self.folder.path / ORIGIN).is_file()
        return PUBLIC_API if is_public else PADDLE

    def cases(self, maker: LineCases) -> Iterator[Case]:
        spec = self.folder.spec
        names = {
            name.rpartition(".")[2] for name in (spec.name, spec.builtin, spec.same_as) if name
        }
        with closing(Worker(WITH_PADDLE, dict[str, str], timeout=60)) as worker:
            ask = cache(lambda api: worker.call(api_parameters, api))
            for line in read_lines(self.file, names):
                parameters = ask(line.api)
                try:
                    if isinstance(parameters, str) and self.target is PUBLIC_API:
                        raise ValueError(parameters)
                    yield maker.case_for(line, {} if isinstance(parameters, str) else parameters)
                except ValueError as error:
                    row = spec.name, PADDLE.name, "config", str(line)
                    self.skipped.append(Result(*row, "skip", str(error)))

    def verdict_on(self, case: Case, rows: list[Result]) -> Result:
        """From those of all the checks."""
        row = self.folder.spec.name, PADDLE.name, "config", case.line
        notes = (_BEHIND_API,) * (self.target is PUBLIC_API and self.folder.spec.has_kernels)
        if failures := sorted((r for r in rows if r.is_failure), key=lambda r: r.status):
            worst = failures[0]
            detail = f"{worst.check}: {worst.detail}"
            return Result(*row, worst.status, detail, notes=notes, timed_out=worst.timed_out)
        judged = [r for r in rows if r.check in ("forward", "refusal")]
        if any(r.status == "pass" for r in judged):
            return Result(*row, "pass", notes=notes)
        return Result(*row, "skip", judged[0].detail if judged else "it was not judged")
