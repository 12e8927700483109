"""What cannot be read off the two frameworks, for the few APIs that need it: adapters.yaml."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from opkit.infer.signatures import Signature
from opkit.spec.document import parse_value
from opkit.spec.model import Model

_FILE = Path(__file__).with_name("adapters.yaml")


@dataclass(frozen=True, kw_only=True)
class Adapter(Model):
    """Python in these fields uses the API's own names for its parameters."""

    torch: str = ""
    """The name of torch's function if it has another, or a whole expression."""
    numpy: str = ""
    """An expression for a second reference, where either of two answers is right."""
    unjudged: str = ""
    """A condition on torch's tensors, under which the reference abstains."""
    prepare: str = ""
    """An expression for a dict of arguments that are made valid."""
    example: dict[str, Any] = field(default_factory=dict)
    """Values in place of those in the docstring. That of a tensor is its `shape` and `dtype`."""
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Keys of `cases` in op.yaml, in place of those that would be found."""
    without_dtypes: tuple[str, ...] = ()
    convention: str = ""
    """The deliberate difference from torch that the other fields allow for."""
    why_not: str = ""
    """Why the API cannot be held to torch at all."""

    @property
    def has_formula(self) -> bool:
        return "(" in self.torch

    def fits(self, written_for: Signature, other: Signature) -> bool:
        """Return whether another signature has all the parameters that this adapter uses."""
        missing = {each.name for each in written_for} - {each.name for each in other}
        used = {*re.findall(r"\w+", self.torch if self.has_formula else ""), *self.example}
        return not any(name in used or self.mentions(name) for name in missing)

    def mentions(self, parameter: str) -> bool:
        return parameter in re.findall(r"\w+", f"{self.numpy} {self.unjudged} {self.prepare}")


@cache
def all_adapters() -> dict[str, Adapter]:
    """Return them by API. In the file, a key is one name or several, without "paddle."."""
    written = parse_value(_FILE.read_text(encoding="utf-8"), str(_FILE))
    return {
        f"paddle.{name}": Adapter.parse(fields)
        for names, fields in written.items()
        for name in names.split()
    }


def adapter_for(aliases: Iterable[str]) -> Adapter:
    names = [name.replace("paddle.Tensor.", "paddle.") for name in aliases]
    return next(filter(None, map(all_adapters().get, names)), Adapter())
