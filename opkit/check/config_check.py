"""A check whose cases are config lines: which they are, where they run, and a verdict for each."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

from opkit.base.messages import Message, joined, message_of
from opkit.base.results import Result, Unavailable, Verdict
from opkit.check.case_sources import CaseSource
from opkit.check.cases.case import Case
from opkit.check.cases.config_cases import LineCases
from opkit.check.cases.config_lines import read_lines
from opkit.check.failure import Failure, Symptom
from opkit.check.job import CheckJob
from opkit.check.results import LineOutcome
from opkit.check.verdicts import AllowedRefusal
from opkit.run.host.handle import Worker
from opkit.run.host.server_configs import server_for_paddle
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
        server = server_for_paddle(self.job.paddle)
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

    def summary_of(self, case: Case, verdicts: Sequence[tuple[str, Verdict]]) -> list[Result]:
        is_behind_api = self._calls_public_api and bool(self.job.spec.compiled_entries)
        self.lines[case.line], verdict = _end_of_line(verdicts)
        if is_behind_api and verdict.status != "skip":
            verdict = replace(verdict, notes=(_BEHIND_API,))
        return [self._result(case.line, verdict)]

    def _skip(self, line: str, reason: str) -> None:
        self.lines[line] = LineOutcome.SKIPPED
        self._skipped.append(self._result(line, Verdict("skip", reason)))

    def _result(self, line: str, verdict: Verdict) -> Result:
        return verdict.as_result(self.job.spec.name, PADDLE.name, "config", line)


def _end_of_line(verdicts: Sequence[tuple[str, Verdict]]) -> tuple[LineOutcome, Verdict]:
    if failures := [(check, verdict) for check, verdict in verdicts if verdict.is_failure]:
        check, worst = next((each for each in failures if each[1].status == "crash"), failures[0])
        summary = Verdict(
            worst.status, joined(": ", [check, worst.detail]), timed_out=worst.timed_out
        )
        return LineOutcome.CRASHED if worst.status == "crash" else LineOutcome.FAILED, summary
    judged = [(check, verdict) for check, verdict in verdicts if check in ("forward", "refusal")]
    for check, verdict in judged:
        if verdict.status == "pass" and (check == "refusal" or isinstance(verdict, AllowedRefusal)):
            return LineOutcome.REFUSED, Verdict("pass", verdict.detail)
        if isinstance(verdict, Failure) and verdict.symptom is Symptom.RAISED:
            return LineOutcome.REFUSED, Verdict("skip", verdict.detail)  # It is a difference.
        if verdict.status == "pass":
            return LineOutcome.COMPARED, Verdict("pass")
    reason = judged[0][1].detail if judged else Message("it was not judged")
    return LineOutcome.SKIPPED, Verdict("skip", reason)
