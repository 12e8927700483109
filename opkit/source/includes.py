"""Finding the #include lines of a C++ file.

A directive is a line and no part of C++'s grammar, so the file is not parsed. A parser would be
slower, and would lose the directives that follow a macro which it cannot read.
"""

import re
from dataclasses import dataclass

from opkit.source.cpp import code_of
from opkit.source.spans import Span

_DIRECTIVE = re.compile(
    r'^[ \t]*#[ \t]*(?:include[ \t]*(?P<header>"[^\n"]+"|<[^\n>]+>).*\n?'
    r"|(?P<condition>if.*)|(?P<end>endif)|define|undef)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class IncludeLine:
    written: str
    """The header's name with its quotes or its angle brackets."""
    span: Span
    """Where `written` stands."""
    line_span: Span
    """The whole line, with its line break."""
    is_leading: bool
    """Whether it comes before the file's first #if, #define and #undef."""
    conditions: str
    """The #if lines that it stands under, in whichever of their branches."""

    @property
    def header(self) -> str:
        return self.written[1:-1]

    @property
    def is_for_gpus(self) -> bool:
        """Whether it stands under an #if that asks about a GPU build."""
        return bool(re.search("CUDA|NVCC|HIP", self.conditions))

    @property
    def is_quoted(self) -> bool:
        return self.written.startswith('"')


def find_includes(text: str) -> list[IncludeLine]:
    """Return the includes in every branch of every #if. Those in comments are left out."""
    found = []
    is_leading = True
    conditions: list[str] = []
    for match in _DIRECTIVE.finditer(code_of(text)):
        if match["header"]:
            start, end = match.span("header")
            written, under = text[start:end], "\n".join(conditions)
            found.append(IncludeLine(written, (start, end), match.span(), is_leading, under))
            continue
        is_leading = False
        if match["condition"]:
            conditions.append(match["condition"])
        elif match["end"]:
            conditions = conditions[:-1]
    return found


def quoted_headers(text: str) -> list[str]:
    """Return the names of the headers that are included in quotes."""
    return [each.header for each in find_includes(text) if each.is_quoted]
