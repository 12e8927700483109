"""The report of a sweep: its APIs by verdict, with the crashes first."""

from dataclasses import asdict, dataclass
from typing import get_args

from opkit.base.messages import Message, first_line, joined, lines, listed, translate
from opkit.base.results import Result, Status, Suite
from opkit.report import html
from opkit.report.base import BaseReport
from opkit.report.summary import difference_in_brief, title_of
from opkit.report.text import aligned
from opkit.sweeping.results import APIS, ApiVerdict, SweepFolder, SweptApi, SweptFinding

_HEADINGS: dict[ApiVerdict, Message] = {
    "crash": Message("crash"),
    "fail": Message("fail"),
    "pass": Message("pass"),
    "unchecked": Message("not checked"),
}
_STATUSES: dict[ApiVerdict, Status] = {
    "crash": "crash",
    "fail": "fail",
    "pass": "pass",
    "unchecked": "skip",
}


@dataclass(frozen=True, repr=False)
class Sweep(BaseReport):
    """The outcome of a sweep. It prints as text, and draws itself in a notebook."""

    apis: tuple[SweptApi, ...]
    _folder: SweepFolder

    _page_title = Message("opkit sweep")

    @property
    def has_verdicts(self) -> bool:
        """Whether any API could be checked."""
        return any(each.verdict != "unchecked" for each in self.apis)

    @property
    def passed(self) -> bool:
        """Some API was checked, and none has a fault."""
        return self.has_verdicts and not self.findings

    @property
    def findings(self) -> list[SweptFinding]:
        return [finding for each in self.apis for finding in each.findings]

    @property
    def conclusion(self) -> str:
        counts = [
            Message("{count} {status}", count=len(apis), status=_HEADINGS[verdict])
            for verdict, apis in self._by_verdict.items()
        ]
        return Message(
            "{total} APIs: {counts}. Reproducers show {confirmed} of the {findings} findings.",
            total=len(self.apis),
            counts=listed(counts),
            confirmed=sum(each.is_confirmed for each in self.findings),
            findings=len(self.findings),
        )

    @property
    def _by_verdict(self) -> dict[ApiVerdict, list[SweptApi]]:
        return {
            verdict: [each for each in self.apis if each.verdict == verdict]
            for verdict in get_args(ApiVerdict)
        }

    def _suites(self) -> list[Suite]:
        results = []
        for each in self.apis:
            details = [lines(title_of(f), f.detail, f.reproduce) for f in each.findings]
            detail = each.reason or joined("\n\n", details)
            status = _STATUSES[each.verdict]
            results.append(
                Result(
                    each.api, "paddle", "sweep", each.api, status, detail, compared=each.compared
                )
            )
        return [Suite("sweep", results)]

    def _json_fields(self) -> dict[str, object]:
        return {"settings": self._folder.settings, "apis": [asdict(each) for each in self.apis]}

    def _text(self) -> str:
        rows = [
            [_HEADINGS[verdict], each.api, translate(_in_brief(each))[:90]]
            for verdict, apis in self._by_verdict.items()
            for each in apis
        ]
        page = Message("The report is {file}", file=self._folder.path / "index.html")
        return lines(*aligned(rows), self.conclusion, page)

    def _html(self, pages: str = "") -> str:
        """`pages` is the way to the report of each API. A notebook has none."""
        return html.render_template(
            "sweep",
            sweep=self,
            settings=self._folder.settings,
            sections=[(_HEADINGS[k], _STATUSES[k], apis) for k, apis in self._by_verdict.items()],
            pages=pages,
            in_brief=_in_brief,
            title_of=title_of,
            difference_in_brief=difference_in_brief,
        )

    def to_html(self) -> str:
        return html.render_page(self._page_title, self._html(APIS))


def _in_brief(swept: SweptApi) -> str:
    if swept.findings:
        first = swept.findings[0]
        return joined(": ", [first.check, first_line(first.detail)])
    return first_line(swept.reason or joined("; ", swept.caveats))
