"""The report for a notebook or a browser. It needs no script and no live kernel."""

from collections.abc import Sequence
from functools import cache

import jinja2

from opkit.check.result import CheckedOp
from opkit.report.summary import Summary, title_of


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("opkit.report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2")


def render(ops: Sequence[CheckedOp], errors: Sequence[str], *, page: bool) -> str:
    summaries = [Summary(checked) for checked in ops]
    return _template().render(summaries=summaries, errors=errors, page=page, title_of=title_of)
