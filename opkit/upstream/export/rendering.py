"""The templates of what an export writes."""

from opkit.emit.templating import template_environment
from opkit.upstream.export import literals
from opkit.upstream.export.docs import escaping


def render(template: str, **values: object) -> str:
    environment = template_environment(__package__)
    environment.filters.update(
        rst=escaping.rst,
        rst_literal=escaping.rst_literal,
        markdown=escaping.markdown,
        fenced=escaping.fenced,
        python=literals.python,
    )
    return environment.get_template(f"{template}.j2").render(values)
