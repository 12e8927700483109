"""A compared file as text for a terminal, in the reader's language."""

import textwrap
from collections.abc import Iterator, Sequence

from opkit.base.columns import paragraph
from opkit.base.messages import Message, joined, listed, translate
from opkit.compat.lines import shortened
from opkit.compat.results import ComparedCase, ComparedFile, ComparisonKind
from opkit.compat.summary import kind_name, title_of

_INDENT = " " * 6
_MOST_LABELS = 40


def describe_file(file: ComparedFile) -> str:
    """Return a file's title and its cases. Failures come last, where the reader's eye is."""
    lines = [translate(title_of(file))]
    for group in sorted(file.groups, key=lambda cases: cases[0].is_failure):
        lines += _describe_group(group)
    return "\n".join(line.rstrip() for line in lines)


def wrapped(text: str) -> str:
    """Return a message as an indented paragraph."""
    return paragraph(translate(text), "  ", _INDENT)


def _describe_group(cases: Sequence[ComparedCase]) -> Iterator[str]:
    """Yield the lines for cases that are alike. The first of them stands for all."""
    first, *others = cases[:_MOST_LABELS]
    yield wrapped(_heading(cases))
    if first.is_same:
        return
    yield textwrap.indent(translate(first.detail), _INDENT)
    if not first.is_failure:
        return
    yield from _describe_site(first)
    if first.kind is not ComparisonKind.DOES_NOT_COMPILE and (first.paddle or first.torch):
        for side, excerpt in (("paddle", first.paddle), ("torch", first.torch)):
            yield f"{_INDENT}{side:<6} | {shortened(first.label)} {translate(excerpt)}"
    for case in others:
        yield from _describe_site(case)


def _heading(cases: Sequence[ComparedCase]) -> str:
    """Return the kind of these cases, and their labels."""
    first = cases[0]
    kind = translate(kind_name(first))
    if first.is_failure:
        kind = kind.upper()
    elif first.is_same:
        kind = listed([kind, *first.reasons])
    labels = [shortened(case.label) for case in cases[:_MOST_LABELS] if case.label]
    if len(cases) > _MOST_LABELS:
        labels.append(Message("and {count} more", count=len(cases) - _MOST_LABELS))
    return joined(": ", [kind, listed(labels)]) if labels else kind


def _describe_site(case: ComparedCase) -> Iterator[str]:
    """Yield a case's place, and under it the source that makes its inputs and its call."""
    site = case.site
    if not site.place:
        return
    where = Message("{label}, at {place}", label=shortened(case.label), place=site.place)
    yield _INDENT + translate(where)
    for line in (*site.inputs, *site.call.splitlines()):
        yield f"{_INDENT}  {line}"
