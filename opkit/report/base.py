"""What all reports share: whether they passed, and their text, HTML, JSON and JUnit forms."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

from opkit.base.errors import CheckFailed
from opkit.base.messages import Message, translate
from opkit.base.results import Suite
from opkit.report import html
from opkit.report.characters import encodable

FORMAT = 1
"""The version of every JSON report."""


class View(ABC):
    """Something that prints as text, and draws itself in a notebook.

    A subclass that is a dataclass needs `repr=False`.
    """

    _page_title = "opkit"

    @abstractmethod
    def _text(self) -> str:
        """Return the view for a terminal, in the reader's language."""

    @abstractmethod
    def _html(self) -> str:
        """Return the view for a notebook, from `html.render_template`."""

    def to_html(self) -> str:
        """Return the view as a whole web page."""
        return html.render_page(self._page_title, self._html())

    def __repr__(self) -> str:
        return encodable(translate(self._text()))

    def _repr_html_(self) -> str:
        return self._html()


class BaseReport(View):
    """A view of something that passed or failed. Its JSON and JUnit forms are in English."""

    @property
    @abstractmethod
    def passed(self) -> bool:
        """Whether nothing failed."""

    @property
    @abstractmethod
    def conclusion(self) -> str:
        """The last lines of the text, for a command that has printed the rest as it went."""

    @abstractmethod
    def _suites(self) -> Sequence[Suite]:
        """Return every result."""

    def _request_errors(self) -> Sequence[str]:
        """Return why parts of the request could not be carried out at all."""
        return ()

    def _failure_message(self) -> str:
        return self.conclusion

    def _json_fields(self) -> dict[str, object]:
        """Return what follows "format" and "passed" in the JSON."""
        return {
            "results": [vars(result) for suite in self._suites() for result in suite.results],
            "errors": self._request_errors(),
        }

    def raise_for_failures(self) -> None:
        """Raise `CheckFailed`, with the failures as its message, unless the report passed."""
        if not self.passed:
            raise CheckFailed(encodable(translate(self._failure_message())))

    def to_json(self) -> str:
        return json.dumps(
            {"format": FORMAT, "passed": self.passed, **self._json_fields()}, indent=1
        )

    def to_junit(self) -> str:
        from opkit.report import junit  # Its library is slow to import, and is seldom wanted.

        errors = self._request_errors()
        suites = self._suites()
        shows_failure = any(result.is_failure for each in suites for result in each.results)
        if not (self.passed or errors or shows_failure):
            # A CI system would take a run that compared nothing for a pass.
            errors = [self._why_not_passed()]
        return junit.render(suites, errors)

    def _why_not_passed(self) -> str:
        """Return, in English, why the report did not pass although no result failed."""
        return Message("Nothing failed, and nothing was compared.")
