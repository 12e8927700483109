"""Views for a notebook or a browser. They need no script and no live kernel."""

from collections.abc import Sequence
from functools import cache

import jinja2

from opkit.check.result import CheckedOp
from opkit.report.characters import encodable
from opkit.report.summary import Summary, overall_verdict, title_of


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("opkit.report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_template(name: str, **values: object) -> str:
    """One of `templates/`, in which every value is escaped."""
    return encodable(_environment().get_template(f"{name}.html.j2").render(values))


def render(ops: Sequence[CheckedOp], unchecked: Sequence[tuple[str, str]], *, page: bool) -> str:
    """Return the view of a check. `unchecked` has each folder that ended in an error, and why."""
    summaries = [Summary(checked) for checked in ops]
    is_one_op = len(ops) == 1 and not unchecked
    return render_template(
        "report",
        summaries=summaries,
        unchecked=unchecked,
        overall="" if is_one_op else overall_verdict(summaries, len(unchecked)),
        passed=not unchecked and all(checked.passed for checked in ops),
        page=page,
        title_of=title_of,
    )
