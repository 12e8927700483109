"""What a target is asked, and what it answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import Array

Args = dict[str, Any]
"""By name: an array, a list of arrays, `None` for an absent input, or an attribute's value."""

POISON = (0xFF, 0x5A)
"""The byte that fills fresh memory, for each `Request.memory`. The first makes a float NaN."""


@dataclass(frozen=True)
class Given:
    """Stands for the op's argument of this name."""

    name: str


@dataclass(frozen=True)
class ApiCall:
    api: str
    positional: tuple[Any, ...]
    keywords: dict[str, Any]


@dataclass(frozen=True)
class Request:
    args: Args
    cotangents: tuple[Array | None, ...] | None = None
    """The gradient of each output, `None` for one that is unused. With these, backward runs too."""
    wrt: tuple[str, ...] = ()
    """The tensors to differentiate, by label. The others are frozen."""
    second: dict[str, Array] | None = None
    """Gradients of the gradients, by label. With these, the answer is of second order."""
    memory: int = 0
    """Which poison to use, and which end of each buffer to guard."""
    mode: Literal["dynamic", "static", "strided", "inplace", "out"] = "dynamic"
    keywords: dict[str, str] = field(default_factory=dict)
    """The arguments to pass by name, each with the name to use."""
    seed: int = 0
    is_reversed: bool = False
    """Whether a GPU's blocks and threads run last to first, where the target has a say."""
    timed_runs: int = 0
    """How many times to run the last kernel or call again, for `Run.seconds`."""
    call: ApiCall | None = None
    """For a target that calls whichever API it is told to."""


@dataclass(frozen=True)
class Meta:
    shape: tuple[int, ...] | None
    dtype: str | None

    def __str__(self) -> str:
        shape = "no shape" if self.shape is None else str(list(self.shape))
        return f"{self.dtype or 'no dtype'} {shape}"


@dataclass(frozen=True)
class Declared:
    """What InferMeta said of an output, beside what the kernel made."""

    name: str
    inferred: Meta
    actual: Meta


@dataclass(frozen=True)
class Hazard:
    """A fault of a GPU kernel that the run survived, and that its results may not show."""

    check: str
    text: str
    frames: tuple[tuple[int, ...], ...]
    """For each thread that had a part in it, offsets into the op's library, innermost first."""


@dataclass(frozen=True)
class Run:
    outputs: tuple[Array, ...]
    """Lists are spread out."""
    gradients: dict[str, Array | None] = field(default_factory=dict)
    declared: tuple[Declared, ...] = ()
    modified: tuple[str, ...] = ()
    """The inputs that the op wrote to."""
    hazards: tuple[Hazard, ...] = ()
    seconds: float = 0.0
    """For one of the timed runs."""
    printed: str = ""


@dataclass(frozen=True)
class Raised:
    """The op raised a Python error."""

    message: str
    is_refusal: bool = True
    """False if the kit raised it, over what the op left behind."""
    printed: str = ""


@dataclass(frozen=True)
class Crash:
    """The worker died, or was stopped for taking too long."""

    cause: str
    place: str = ""
    """The innermost line of the user's source, if one is known."""
    is_hang: bool = False
    is_out_of_bounds: bool = False
    is_on_wrong_side: bool = False
    """Host code touched device memory."""
    printed: str = ""


Outcome = Run | Raised | Crash


class KernelFaultError(Exception):
    """The kernel did wrong, as by leaving an output unallocated. That is no refusal."""


def tensors_of(args: Mapping[str, Any]) -> dict[str, Array]:
    """Every array, under a label: its argument's name, and for a list its index too."""
    found = {}
    for name, value in args.items():
        if isinstance(value, np.ndarray):
            found[name] = value
        elif isinstance(value, list) and value and isinstance(value[0], np.ndarray):
            found |= {f"{name}[{index}]": item for index, item in enumerate(value)}
    return found


def with_tensors(args: Args, replacements: Mapping[str, Any]) -> Args:
    """`args` with other values under these labels."""
    return {
        name: [replacements.get(f"{name}[{index}]", item) for index, item in enumerate(value)]
        if isinstance(value, list)
        else replacements.get(name, value)
        for name, value in args.items()
    }


def items_of(value: Any) -> list[Any]:
    """The tensors of one argument or output."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def regroup(like: Args, flat: Iterable[Any]) -> Args:
    """`flat` laid out as the tensors of `like` are."""
    items = iter(flat)
    return {
        name: [next(items) for _ in value]
        if isinstance(value, list | tuple)
        else (None if value is None else next(items))
        for name, value in like.items()
    }


def gather(
    derivative: Derivative,
    args: Args,
    outputs: Args,
    incoming: Args,
    zeros_like: Callable[[Any], Any],
) -> Args:
    """A backward entry's arguments, from its parent's arguments, outputs and output gradients."""
    gathered: Args = {}
    for name, source in derivative.sources.items():
        if source.role == "output_grad":
            made, given = items_of(outputs[source.name]), items_of(incoming.get(source.name))
            if not present(made) or (name in derivative.entry.optional and not present(given)):
                gathered[name] = None
                continue
            pairs = zip(made, given or [None] * len(made), strict=True)
            filled = [zeros_like(output) if each is None else each for output, each in pairs]
            gathered[name] = filled if isinstance(outputs[source.name], list) else filled[0]
        elif source.role == "default":
            arg = derivative.entry.arg(name)
            gathered[name] = arg and arg.default_value
        else:
            gathered[name] = (args if source.role == "arg" else outputs).get(source.name)
    return gathered


def name_of(label: str) -> str:
    return label.partition("[")[0]


def cotangent_label(index: int) -> str:
    """In second order, the gradient of an output is itself differentiated."""
    return f"the gradient of output {index}"


def spread(returned: Any) -> list[Any]:
    """What a function returned, as a flat list."""
    if isinstance(returned, tuple | list):
        return [item for part in returned for item in spread(part)]
    return [returned]


def present(items: Iterable[Any]) -> list[Any]:
    return [item for item in items if item is not None]
