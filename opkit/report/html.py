"""Views for a notebook or a browser. They need no script and no live kernel."""

from functools import cache

import jinja2
from markupsafe import Markup

from opkit.base.messages import Message, catalogue, translate
from opkit.report.characters import encodable


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("opkit.report"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
        finalize=_translated,
    )
    # The catalogue is looked up at each use, as the language may change while the kit runs.
    environment.install_gettext_callables(  # type: ignore[attr-defined]
        lambda text: catalogue().gettext(text),
        lambda one, several, count: catalogue().ngettext(one, several, count),
        newstyle=True,
    )
    # For a message that is a value in a sentence of the template's own.
    environment.filters["translate"] = translate
    return environment


def _translated(value: object) -> object:
    return translate(value) if isinstance(value, Message) else value


def render_template(name: str, **values: object) -> str:
    """Render one of `templates/`. Every value is escaped, and every message translated."""
    return encodable(_environment().get_template(f"{name}.html.j2").render(values))


def render_page(title: str, view: str) -> str:
    """Return a whole web page around what `render_template` gave."""
    return render_template("page", title=title, view=Markup(view))
