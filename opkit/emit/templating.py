"""Filling the Jinja templates that lie in a package's templates/."""

from functools import cache

import jinja2


@cache
def template_environment(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: object) -> str:
    """Return the text of one of this package's templates."""
    return template_environment(__package__).get_template(f"{template}.j2").render(values)
