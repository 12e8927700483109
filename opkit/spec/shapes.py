"""Shape patterns in jaxtyping's notation, such as "m n" or "*#batch 3".

A name may have rules in brackets after it, which that notation lacks:

    h[min=kh]                 h is at least kh. `max` is its opposite.
    c[multiple_of=groups]     c is a multiple of an attribute, a size or a number.
    *dims[axis=k]             the shape `dims`, but with the size k along the attribute `axis`.
"""

import re
from dataclasses import dataclass, field, replace

from opkit.base.messages import Message
from opkit.spec.grammar import NAME, split
from opkit.spec.literals import evaluate

MAX_RANK = 9
"""The most dimensions that `phi::DDim` holds."""

_RULES = ("min", "max", "multiple_of")
_WORD = re.compile(r"(?:[^\s\[]|\[(?:[^\[\]]|\[[^\]]*\])*\]|\[)+")
"""Spaces separate dimensions, but not inside brackets."""


@dataclass(frozen=True)
class Dim:
    text: str
    """A name, `_` or `...` for one that is shared with nothing, or arithmetic on names."""
    variadic: bool = False
    broadcasts: bool = False
    # The first release named its remembered failures by a repr, which these two stay out of.
    rules: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Pairs of a word of `_RULES` and an expression. A group's hold for each of its sizes."""
    along: "tuple[str, Dim] | None" = field(default=None, repr=False)
    """For a group, an attribute that is an axis, and the size that stands there."""

    @property
    def is_free(self) -> bool:
        """Whether its size is to be chosen, as opposed to computed."""
        return self.text == "..." or bool(re.fullmatch(NAME, self.text))

    @property
    def is_anonymous(self) -> bool:
        return self.text == "..." or self.text.startswith("_")

    @property
    def names(self) -> list[str]:
        return names_in(self.text)

    @property
    def parts(self) -> "tuple[Dim, ...]":
        """This dimension, and the one along its axis if it has any."""
        return (self, self.along[1]) if self.along else (self,)

    @property
    def plain(self) -> str:
        """Its text without the rules."""
        star = "*" if self.variadic and self.text != "..." else ""
        return star + ("#" if self.broadcasts else "") + self.text

    def __str__(self) -> str:
        pairs = self.rules
        if self.along:
            axis, size = self.along
            pairs = ((axis, size.text), *size.rules)
        written = ",".join(f"{key}={value}" for key, value in pairs)
        return f"{self.plain}[{written}]" if written else self.plain


def names_in(expression: str) -> list[str]:
    """Return the variables of an expression. Methods, functions and exponents are none."""
    return re.findall(rf"(?<![\w.]){NAME}\b(?!\s*\()", expression)


def parse_shape(text: str) -> tuple[Dim, ...]:
    dims = tuple(_parse_word(word) for word in _WORD.findall(text))
    if sum(dim.variadic for dim in dims) > 1:
        raise ValueError(Message("{text!r} has more than one *name. Keep one", text=text))
    if len(dims) > MAX_RANK:
        raise ValueError(
            Message(
                "{text!r} has more than the {max_rank} dimensions that Paddle allows",
                text=text,
                max_rank=MAX_RANK,
            )
        )
    if len(dims) > 1 and any(dim.along for dim in dims):
        raise ValueError(
            Message(
                '{text!r} names an axis, and so must be one group, as in "*dims[axis=k]"', text=text
            )
        )
    return dims


def _parse_word(word: str) -> Dim:
    match = re.fullmatch(r"([^\[]+)\[(.*=.*)\]", word)
    if match is None:
        return _parse_dim(word)
    dim = _parse_dim(match[1])
    pairs = [item.replace(" ", "").partition("=")[::2] for item in split(match[2])]
    rules = tuple(pair for pair in pairs if pair[0] in _RULES)
    axes = [pair for pair in pairs if pair[0] not in _RULES]
    ruled = _parse_dim(axes[0][1]) if axes and axes[0][1] else dim
    takes_axis = dim.variadic and not dim.broadcasts and not ruled.variadic
    most_axes = 1 if takes_axis else 0
    if len(axes) > most_axes or not dim.is_free or (rules and not ruled.is_free):
        raise ValueError(
            Message(
                "{word!r} is not a name with rules. Write them as in n[min=k,max=9,multiple_of=2], "
                "or *dims[axis=k] for a group",
                word=word,
            )
        )
    ruled = replace(ruled, rules=rules)
    return replace(dim, along=(axes[0][0], ruled)) if axes else ruled


def _parse_dim(word: str) -> Dim:
    text = word.rpartition("=")[2]  # In `rows=3` the name is only documentation.
    body = text.lstrip("*#")
    marks = text.removesuffix(body)
    dim = Dim(body, variadic="*" in marks or body == "...", broadcasts="#" in marks)
    if dim.is_free:
        return dim
    # Anything else must be arithmetic, which is tried with a size of 8 for every name.
    try:
        size = evaluate(body, dict.fromkeys(dim.names, 8))
    except ValueError:
        size = None
    if dim.variadic or not isinstance(size, int) or (size < 0 and not dim.names):
        raise ValueError(
            Message(
                '{word!r} is not a dimension. Separate them by spaces, as in "m n" or "*batch 3"',
                word=word,
            )
        )
    return dim
