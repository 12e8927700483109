"""The outcome of checking one op or several."""

import json
from dataclasses import asdict, dataclass
from itertools import zip_longest

from opkit.check.result import CheckedOp, Finding, Result
from opkit.errors import CheckFailed
from opkit.report import html, text
from opkit.report.characters import encodable

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as text, and draws itself in a notebook."""

    _ops: tuple[CheckedOp, ...]
    _unchecked: tuple[str, ...] = ()
    """Why folders could not be checked at all."""
    _unchecked_folders: tuple[str, ...] = ()
    """Those folders, in the same order."""

    @property
    def _errors(self) -> tuple[str, ...]:
        return self._unchecked + tuple(error for op in self._ops for error in op.errors)

    @property
    def passed(self) -> bool:
        """No failure, no crash, and for each op at least one value compared."""
        return bool(self._ops) and not self._errors and all(op.passed for op in self._ops)

    @property
    def results(self) -> list[Result]:
        """One for each target, check and case."""
        return [result for op in self._ops for result in op.results]

    @property
    def findings(self) -> list[Finding]:
        """The failures, grouped with their like."""
        return [finding for op in self._ops for finding in op.findings]

    def raise_for_failures(self) -> None:
        """Raise `CheckFailed`, with the findings as its message, unless the report passed."""
        if not self.passed:
            failed = ", ".join(op.op for op in self._ops if not op.passed)
            lines = [line for finding in self.findings for line in text.describe_finding(finding)]
            message = "\n".join([f"{failed} did not pass.", *lines, *self._errors])
            raise CheckFailed(encodable(message))

    def to_json(self) -> str:
        data = {
            "format": FORMAT,
            "passed": self.passed,
            "results": [vars(result) for result in self.results],
            "findings": [
                {key: value for key, value in vars(finding).items() if key != "picture"}
                for finding in self.findings
            ],
            "coverage": [{"op": op.op, **asdict(op.coverage)} for op in self._ops],
            "timings": [{"op": op.op, **vars(each)} for op in self._ops for each in op.timings],
            "errors": self._errors,
        }
        return json.dumps(data, indent=1)

    def to_html(self) -> str:
        """A whole page."""
        return self._html(page=True)

    def to_junit(self) -> str:
        from opkit.report import junit  # Its library is slow to import, and is seldom wanted.

        return junit.render(self._ops, self._errors)

    def __repr__(self) -> str:
        return encodable("\n\n".join([*map(text.render, self._ops), *self._errors]))

    def _repr_html_(self) -> str:
        return self._html(page=False)

    def _html(self, *, page: bool) -> str:
        unchecked = zip_longest(self._unchecked_folders, self._unchecked, fillvalue="")
        return html.render(self._ops, list(unchecked), page=page)
