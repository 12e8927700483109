"""Shape patterns in jaxtyping's notation, such as "m n" or "*#batch 3"."""

import re
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.spec.grammar import NAME
from opkit.spec.literals import evaluate

MAX_RANK = 9
"""The most dimensions that `phi::DDim` holds."""


@dataclass(frozen=True)
class Dim:
    text: str
    """A name, `_` or `...` for one that is shared with nothing, or arithmetic on names."""
    variadic: bool = False
    broadcasts: bool = False

    @property
    def is_free(self) -> bool:
        """Whether its size is to be chosen, as opposed to computed."""
        return self.text == "..." or bool(re.fullmatch(NAME, self.text))

    @property
    def is_anonymous(self) -> bool:
        return self.text == "..." or self.text.startswith("_")

    @property
    def names(self) -> list[str]:
        return re.findall(NAME, self.text)

    def __str__(self) -> str:
        star = "*" if self.variadic and self.text != "..." else ""
        return star + ("#" if self.broadcasts else "") + self.text


def parse_shape(text: str) -> tuple[Dim, ...]:
    dims = tuple(_parse_dim(word) for word in text.split())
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
    return dims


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
