"""One input to an op, and how it is written out."""

import enum
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from opkit.base.messages import Message, joined, lines
from opkit.check.arrays import without_half
from opkit.run.calls import ApiCall
from opkit.run.host.targets import Ability
from opkit.run.tensors import Args, TensorRef, tensors_of
from opkit.spec.dtypes import Array

Axes = dict[TensorRef, tuple[str | None, ...]]
"""A name for each dimension of each tensor. Dimensions of one name change size together."""

_MOST_SHOWN = 64


class CaseKind(enum.Enum):
    """What a case is there to try, or else where it came from."""

    SMALL = enum.auto()
    LOWEST_RANK = enum.auto()
    SPECIAL_SHAPE = enum.auto()
    HIGH_RANK = enum.auto()
    TILE_EDGE = enum.auto()
    """A size is at or beside a multiple of a usual tile, warp or block."""
    EMPTY = enum.auto()
    BROADCAST = enum.auto()
    MEDIUM = enum.auto()
    """A few hundred elements. It shows how the outputs grow, before a large case is made."""
    LARGE = enum.auto()
    VERY_LARGE = enum.auto()
    """More than 16 bits can count, or than a capped grid covers. Only the usual runs are made."""
    SAME_INPUTS = enum.auto()
    """Two inputs are equal, so that one tensor can be passed as both."""
    MIXED_DTYPES = enum.auto()
    PRESENCE = enum.auto()
    """Optional inputs are absent, or lists have other lengths."""
    SPECIAL_VALUES = enum.auto()
    ATTRIBUTES = enum.auto()
    OFF_DEFAULT = enum.auto()
    """An attribute of which op.yaml gives only the default has another value."""
    SENTINEL = enum.auto()
    """An integer tensor holds the value of an attribute, as labels may hold `ignore_index`."""
    RANDOM = enum.auto()
    INVALID = enum.auto()
    GIVEN = enum.auto()
    """The user wrote it."""
    CONFIG_LINE = enum.auto()
    SHRUNK = enum.auto()
    """It is a smaller form of a case that failed, in this check or in an earlier one."""


Validity = Literal["valid", "doubtful", "optional", "invalid"]
"""What is asked of an op for a case.

- valid: the right results, or an error if every reference refuses it.
- doubtful: frameworks differ on whether to take it, so the forward pass may refuse it.
- optional: op.yaml does not promise it, so any pass may refuse it. Results must still be right.
  It is run only if the references do not refuse it.
- invalid: it breaks op.yaml on purpose. The op must refuse it if the references do.
"""


@dataclass(frozen=True)
class OffDefault:
    """The attribute that a case has moved away from its default."""

    name: str
    is_ignored: bool = False
    """Whether the references give the same at every value that was tried."""


@dataclass(frozen=True, eq=False)
class Case:
    kind: CaseKind
    title: str
    """It is only ever shown."""
    dtype: str
    args: Args
    validity: Validity = "valid"
    axes: Axes = field(default_factory=dict)
    unprepared: Args | None = None
    """What `prepare` was given, if it made `args`."""
    seed: int = 0
    is_structural: bool = True
    """Whether its shape or attributes are the point. Only such a case is worth a static graph."""
    has_unit_cotangents: bool = False
    """The outputs' gradients are 1 and not random, which makes a shrunk failure easier to read."""
    line: str = ""
    """The config line that it was made of, if any."""
    call: ApiCall | None = None
    """The call that the config line makes."""
    constants: frozenset[str] = frozenset()
    """Inputs that reach the op as plain numbers, and so have no gradient."""
    needs: Ability | None = None
    """It runs only on the targets that have this."""
    off_default: OffDefault | None = None
    frozen: tuple[str, ...] = ()
    """Of a case that has failed, the inputs that were frozen then."""

    @property
    def tensors(self) -> dict[TensorRef, Array]:
        return tensors_of(self.args)

    @property
    def is_asked_for(self) -> bool:
        """Whether it has failed or the user wrote it, and so would be missed from a test."""
        return self.kind in (CaseKind.SHRUNK, CaseKind.GIVEN)

    @property
    def size(self) -> int:
        return sum(array.size for array in self.tensors.values())

    @property
    def label(self) -> str:
        """One line with its title, shapes and attributes."""

        def brief(value: Any) -> str:
            if isinstance(value, np.ndarray):
                return f"[{', '.join(map(str, value.shape))}]"
            return f"({', '.join(map(brief, value))})" if isinstance(value, list) else f"{value!r}"

        args = " ".join(f"{name}={brief(value)}" for name, value in self.args.items())
        return self.line or Message(
            "{dtype} {title}: {args}", dtype=self.dtype, title=self.title, args=args
        )

    def in_full(self) -> str:
        """Return its values, one argument to a line."""
        return lines(*(show_named(name, value) for name, value in self.args.items()))

    def as_python(self) -> str | None:
        """Return a dict that `cases()` could yield, or None if it would be too long to read."""
        if self.size > 4 * _MOST_SHOWN:
            return None
        return "{" + ", ".join(f'"{k}": {as_literal(v)}' for k, v in self.args.items()) + "}"


def show_array(array: Array) -> str:
    values = without_half(array)
    text = np.array2string(values, separator=", ", threshold=_MOST_SHOWN, floatmode="unique")
    return " ".join(text.split()).replace("[ ", "[").replace(" ,", ",").replace(" ]", "]")


def show_named(name: str, value: Any) -> str:
    return joined(" = ", [name, _show_value(value)])


def _show_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return Message(
            "{values} ({dtype}, shape {shape})",
            values=show_array(value),
            dtype=value.dtype.name,
            shape=list(value.shape),
        )
    if isinstance(value, list):
        return joined("", ["[", joined(", ", map(_show_value, value)), "]"])
    return repr(value)


def as_literal(value: Any) -> str:
    """Return Python for an argument's value. It may use `np`."""
    if isinstance(value, np.ndarray):
        dtype = "ml_dtypes.bfloat16" if value.dtype.name == "bfloat16" else f'"{value.dtype.name}"'
        if value.size == 0:
            return f"np.zeros({value.shape}, {dtype})"
        return f"np.array({as_literal(value.tolist())}, {dtype})"
    if isinstance(value, list):
        return f"[{', '.join(map(as_literal, value))}]"
    if isinstance(value, complex):
        return f"complex({as_literal(value.real)}, {as_literal(value.imag)})"
    is_named = isinstance(value, float) and not np.isfinite(value)
    return (
        repr(value).replace("inf", "np.inf").replace("nan", "np.nan") if is_named else repr(value)
    )
