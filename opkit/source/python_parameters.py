"""The parameter list of a Python function, as pieces of text that can be rearranged.

`ast` knows each parameter, but not the commas and comments between them. So the text within the
parentheses is cut at its commas, and each piece keeps the blanks and comments that follow it:

    def f(
        x: Array,  # the input
        scale=1.0,
    ):

Here the first piece has the text "x: Array", a comma, and a gap that runs from there up to "scale".
So a comment moves, stays or goes with the parameter on whose line it stands.
"""

import ast
import re
from dataclasses import dataclass, replace
from itertools import pairwise

from opkit.source.python import NEWLINE, Module, defaults_of
from opkit.source.spans import Edit, Span, splice

_END = r"(?:\r\n|\r(?!\n)|\n)"
# The whole lines of a gap. A backslash outside a comment joins two lines into one.
_WHOLE_LINES = re.compile(rf"(?:(?:[ \t\f]|\\{_END})*(?:#[^\r\n]*)?{_END})*")


@dataclass(frozen=True)
class WrittenParameter:
    """What stands between two commas of a `def`. That may also be a bare `*` or a `/`."""

    name: str
    """With the stars of `*args` and `**kwargs`."""
    rest: str = ""
    """The annotation and the default, as they are written."""
    has_default: bool = False
    comma: str = ""
    """With any blanks before it. The last parameter may have none, and a new one has none yet."""
    gap: str = ""
    """The blanks and comments up to the next parameter, or up to the closing parenthesis."""


@dataclass
class ParameterList:
    """A function's parameters, by kind. Change `positional` and `keyword_only`, then use `edit`."""

    span: Span
    """From the first parameter up to the closing parenthesis."""
    indent: str | None
    """What the first parameter is indented by, or None if it is on the line of the `def`."""
    newline: str
    positional_only: list[WrittenParameter]
    slash: WrittenParameter | None
    positional: list[WrittenParameter]
    star: WrittenParameter | None
    """Either `*args` or a bare `*`."""
    keyword_only: list[WrittenParameter]
    double_star: WrittenParameter | None

    def edit(self) -> Edit:
        """Return the edit that writes the list back, with its commas and lines put right."""
        star = self.star
        if star and star.name == "*" and not self.keyword_only:
            star = None  # Python wants a parameter after a bare `*`.
        last_group = self.keyword_only or self.positional
        is_followed = self.double_star or (star and not self.keyword_only)
        last = last_group[-1] if last_group and not is_followed else None
        pieces = [
            *self.positional_only,
            self.slash,
            *(self._laid_out(each, is_last=each is last) for each in self.positional),
            star,
            *(self._laid_out(each, is_last=each is last) for each in self.keyword_only),
            self.double_star,
        ]
        return self.span, _text_of([each for each in pieces if each])

    def _laid_out(self, parameter: WrittenParameter, *, is_last: bool) -> WrittenParameter:
        """Give a parameter a line of its own if the first has one. Else drop a final comma."""
        whole_lines, _ = _split_gap(parameter.gap)
        if self.indent is not None:
            next_indent = "" if is_last else self.indent
            return replace(parameter, comma=",", gap=(whole_lines or self.newline) + next_indent)
        if is_last and parameter.comma and not whole_lines:
            return replace(parameter, comma="", gap="")
        return parameter


def read_parameters(
    module: Module, function: ast.FunctionDef | ast.AsyncFunctionDef
) -> ParameterList:
    """Return the parameter list of a top-level function."""
    text, args = module.text, function.args
    outline = _outline(module, function)
    cuts = _cuts(outline, module.span(function)[0])
    # The span of each parameter, without the blanks around it. A final comma is followed by none.
    spans = []
    for after, before in pairwise(cuts):
        if found := re.compile(r"\S(?:.*\S)?", re.DOTALL).search(outline, after + 1, before):
            spans.append(found.span())
    starts = [*(start for start, _ in spans), cuts[-1]]
    with_default = {each.arg for each, default in defaults_of(function).items() if default}
    pieces = []
    for (start, end), next_start in zip(spans, starts[1:], strict=True):
        name = re.split(r"[:=]", outline[start:end])[0].rstrip()
        gap_start = outline.find(",", end, next_start) + 1 or end
        pieces.append(
            WrittenParameter(
                text[start : start + len(name)],
                text[start + len(name) : end],
                name in with_default,
                comma=text[end:gap_start],
                gap=text[gap_start:next_start],
            )
        )
    whole_lines, indent = _split_gap(text[cuts[0] + 1 : starts[0]])
    newline = NEWLINE.search(text)
    remaining = iter(pieces)
    return ParameterList(
        span=(starts[0], cuts[-1]),
        indent=indent if whole_lines else None,
        newline=newline[0] if newline else "\n",
        positional_only=[next(remaining) for _ in args.posonlyargs],
        slash=next(remaining) if args.posonlyargs else None,
        positional=[next(remaining) for _ in args.args],
        star=next(remaining) if args.vararg or args.kwonlyargs else None,
        keyword_only=[next(remaining) for _ in args.kwonlyargs],
        double_star=next(remaining, None),
    )


def _outline(module: Module, function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    """Return the text, such that the function's head has only its own commas and brackets.

    Each expression there is overwritten with zeros, and each comment with spaces. Offsets stay.
    """
    args = function.args
    parameters = [*defaults_of(function), args.vararg, args.kwarg]
    expressions = [
        *function.decorator_list,
        *getattr(function, "type_params", ()),  # These came with Python 3.12.
        *(each.annotation for each in parameters if each),
        *defaults_of(function).values(),
    ]
    spans = [module.span(each) for each in expressions if each]
    text = splice(module.text, [((start, end), "0" * (end - start)) for start, end in spans])
    return re.sub(r"#[^\r\n]*|\\", lambda found: " " * len(found[0]), text)


def _cuts(outline: str, start: int) -> list[int]:
    """Return the offsets of the parentheses of the `def` after `start`, and of the commas within.

    An annotation or a default may have parentheses around it, which are not part of its node.
    """
    opening = outline.index("(", outline.index("def", start))
    cuts, depth = [opening], 0
    for found in re.compile(r"[(),]").finditer(outline, opening + 1):
        if found[0] == ",":
            cuts.append(found.start())
        elif found[0] == "(":
            depth += 1
        elif depth:
            depth -= 1
        else:
            return [*cuts, found.start()]
    raise AssertionError("A function that was parsed has a closing parenthesis.")


def _split_gap(gap: str) -> tuple[str, str]:
    """Return a gap up to its last line break, and the indent after that."""
    found = _WHOLE_LINES.match(gap)
    at = found.end() if found else 0
    return gap[:at], gap[at:]


def _text_of(pieces: list[WrittenParameter]) -> str:
    texts = []
    for index, piece in enumerate(pieces, start=1):
        comma = piece.comma
        if not comma and index < len(pieces):
            comma = ", "
        texts.append(f"{piece.name}{piece.rest}{comma}{piece.gap}")
    return "".join(texts)
