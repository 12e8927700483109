"""A check whose cases are config lines: which they are, where they run, and a verdict for each."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from opkit.base.messages import Message, joined, message_of
from opkit.base.results import Result, Unavailable, Verdict
from opkit.check.case_sources import CaseSource
from opkit.check.cases.case import Case
from opkit.check.cases.config_cases import LineCases
from opkit.check.cases.config_lines import read_lines
from opkit.check.job import CheckJob
from opkit.run.host.handle import Worker
from opkit.run.host.runner import server_with_paddle
from opkit.run.host.targets import PADDLE, PUBLIC_API, Target, choose_targets
from opkit.run.worker.sessions import api_parameters

_BEHIND_API = Message(
    "the folder's kernels ran behind Paddle's API, so the InferMeta that ran is the wheel's"
)


class ConfigCases(CaseSource):
    def __init__(self, job: CheckJob, file: Path) -> None:
        super().__init__(job)
        self._file = file
        self._skipped: list[Result] = []
        # An op that Paddle does not have can only be called through its own function.
        self._calls_public_api = job.op.implementation.is_in_paddle

    def targets(self) -> list[Target]:
        choose_targets(self.job.op, self.job.paddle, [PADDLE.name], quick=False)  # It may raise.
        return [PUBLIC_API if self._calls_public_api else PADDLE]

    def cases(self) -> Iterator[Case]:
        spec, options = self.job.spec, self.job.options
        maker = LineCases(spec, options.seed, options.scale, self.job.references.prepare_leniently)
        apis = [name for name in (spec.name, spec.builtin, spec.same_as) if name]
        server = server_with_paddle(self.job.paddle)
        with closing(Worker(server, dict[str, str], timeout=60)) as worker:
            parameters_of = cache(lambda api: worker.call(api_parameters, api))
            for line in read_lines(self._file, {api.rpartition(".")[2] for api in apis}):
                parameters = parameters_of(line.api)
                if isinstance(parameters, Unavailable):
                    if self._calls_public_api:
                        self._skip(line.title, parameters.reason)
                        continue
                    parameters = {}
                try:
                    case = maker.case_for(line, parameters)
                except ValueError as error:
                    self._skip(line.title, message_of(error))
                else:
                    yield case

    def skipped(self) -> list[Result]:
        return self._skipped

    def summary_of(self, case: Case, results: Sequence[Result]) -> list[Result]:
        is_behind_api = self._calls_public_api and bool(self.job.spec.compiled_entries)
        verdict = _verdict_on_line(results, notes=(_BEHIND_API,) if is_behind_api else ())
        return [self._result(case.line, verdict)]

    def _skip(self, line: str, reason: str) -> None:
        self._skipped.append(self._result(line, Verdict("skip", reason)))

    def _result(self, line: str, verdict: Verdict) -> Result:
        return verdict.as_result(self.job.spec.name, PADDLE.name, "config", line)


def _verdict_on_line(results: Sequence[Result], notes: tuple[str, ...]) -> Verdict:
    if failures := [result for result in results if result.is_failure]:
        worst = next((each for each in failures if each.status == "crash"), failures[0])
        detail = joined(": ", [worst.check, worst.detail])
        return Verdict(worst.status, detail, notes=notes, timed_out=worst.timed_out)
    judged = [result for result in results if result.check in ("forward", "refusal")]
    if any(result.status == "pass" for result in judged):
        return Verdict("pass", notes=notes)
    return Verdict("skip", judged[0].detail if judged else Message("it was not judged"))
