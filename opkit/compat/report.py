"""The outcome of a comparison as text, HTML, JSON and JUnit."""

from collections.abc import Sequence
from dataclasses import dataclass

from opkit.base.messages import Message, joined, lines
from opkit.base.results import Result, Suite
from opkit.compat.lines import shortened
from opkit.compat.results import Comparison
from opkit.compat.summary import headline_of, kind_name, remarks_on, title_of
from opkit.compat.text import describe_file, wrapped
from opkit.report.base import BaseReport
from opkit.report.html import render_template


@dataclass(frozen=True, repr=False)
class CompatReport(BaseReport):
    """How C++ tests compare on Paddle and PyTorch. It prints as text, and draws in a notebook."""

    _comparison: Comparison

    _page_title = Message("opkit compat")

    @property
    def passed(self) -> bool:
        """Whether nothing differs, crashes or fails to compile, and some value was compared."""
        return self._comparison.passed

    @property
    def results(self) -> list[Result]:
        """A result for each line that a test wrote, with the line's label as its `case`."""
        return [result for file in self._comparison.files for result in file.results]

    @property
    def conclusion(self) -> str:
        return lines(headline_of(self._comparison), *map(wrapped, remarks_on(self._comparison)))

    def _suites(self) -> list[Suite]:
        return [Suite(file.name, file.results) for file in self._comparison.files]

    def _request_errors(self) -> Sequence[str]:
        return self._comparison.errors

    def _why_not_passed(self) -> str:
        return headline_of(self._comparison)

    def _failure_message(self) -> str:
        failed = [describe_file(file) for file in self._comparison.files if file.status == "fail"]
        return joined("\n", [*failed, *self._comparison.errors, self.conclusion])

    def _json_fields(self) -> dict[str, object]:
        results = [
            {
                **vars(result),
                "file": file.path,
                "kind": case.kind.value,
                "missing": [api.description for api in case.missing],
                "paddle": case.paddle,
                "torch": case.torch,
                "place": case.site.place,
                "call": case.site.call,
                "inputs": case.site.inputs,
            }
            for file in self._comparison.files
            for case, result in zip(file.cases, file.results, strict=True)
        ]
        notes = remarks_on(self._comparison)
        return {"results": results, "notes": notes, "errors": self._comparison.errors}

    def _text(self) -> str:
        files = map(describe_file, self._comparison.files)
        return joined("\n\n", [*files, *self._comparison.errors, self.conclusion])

    def _html(self) -> str:
        return render_template(
            "compat",
            passed=self.passed,
            headline=headline_of(self._comparison),
            remarks=remarks_on(self._comparison),
            errors=self._comparison.errors,
            files=self._comparison.files,
            title_of=title_of,
            kind_name=kind_name,
            shortened=shortened,
        )
