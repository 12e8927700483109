"""What a target is asked, and what it answers."""

import enum
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from opkit.base.messages import Message, first_line, joined
from opkit.run.tensors import Args, TensorRef, items_of, present
from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import Array

POISON = (0xFF, 0x5A)
"""The byte that fills fresh memory, for each `Request.memory`. The first makes a float NaN."""

Mode = Literal["dynamic", "static", "inferred", "strided", "inplace", "inplace on views", "out"]
"""`inferred` also runs the shape and dtype functions of an op that has no InferMeta."""


class Stage(enum.Enum):
    FORWARD = "forward"
    BACKWARD = "backward"


@dataclass(frozen=True)
class GradientQuery:
    """Which derivative is wanted: that of the sum of each output times its cotangent."""

    cotangents: tuple[Array | None, ...]
    """The gradient of each output, or `None` for an output that is not used."""
    wrt: tuple[TensorRef, ...]
    """The inputs to differentiate with respect to. The others are frozen."""
    second: dict[TensorRef, Array] | None = None
    """A cotangent for the gradient of each of `wrt`. With these, the answer is of second order."""

    @property
    def used_outputs(self) -> list[int]:
        return [index for index, each in enumerate(self.cotangents) if each is not None]

    @property
    def arrays(self) -> tuple[Array | None, ...]:
        """The cotangents of the outputs, and then those of second order."""
        return (*self.cotangents, *(self.second or {}).values())

    def with_arrays(self, arrays: Sequence[Any]) -> "GradientQuery":
        """Return the query with others in the places of its `arrays`."""
        count = len(self.cotangents)
        if self.second is None:
            return GradientQuery(tuple(arrays), self.wrt)
        second = dict(zip(self.second, arrays[count:], strict=True))
        return GradientQuery(tuple(arrays[:count]), self.wrt, second)

    def converted(self, convert: Callable[[Array], Array]) -> "GradientQuery":
        """Return the query with each of its arrays converted, as to another dtype."""
        return self.with_arrays([None if each is None else convert(each) for each in self.arrays])

    def from_output(self, index: int) -> "GradientQuery":
        """Return the query in which only this output is used."""
        alone = tuple(each if at == index else None for at, each in enumerate(self.cotangents))
        return replace(self, cotangents=alone)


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
    backward: GradientQuery | None = None
    """With this, the backward pass runs too."""
    memory: int = 0
    """Which poison to use, and which end of each buffer to guard."""
    mode: Mode = "dynamic"
    unknown: Mapping[TensorRef, tuple[int, ...]] = field(default_factory=dict)
    """In a static graph, the dimensions of each input whose size is given as -1."""
    same: tuple[TensorRef, TensorRef] | None = None
    """Two equal inputs that are passed as one tensor. Each gets the sum of their gradients."""
    keywords: dict[str, str] = field(default_factory=dict)
    """The arguments to pass by name, each with the name to use."""
    seed: int = 0
    is_reversed: bool = False
    """Whether a GPU's blocks and threads run last to first, where the target has a say."""
    timed_runs: int = 0
    """How many times to run the last kernel or call again, for `Run.seconds`."""
    call: ApiCall | None = None
    """For a target that calls whichever API it is told to."""

    @property
    def is_in_place(self) -> bool:
        return self.mode in ("inplace", "inplace on views")

    @property
    def wrt(self) -> tuple[TensorRef, ...]:
        return self.backward.wrt if self.backward else ()

    @property
    def identity(self) -> Hashable:
        """It is equal for requests that ask the same of the very same arrays."""
        arrays = tuple(map(id, self.backward.arrays)) if self.backward else None
        others = [value for name, value in vars(self).items() if name not in ("args", "backward")]
        return id(self.args), arrays, self.wrt, repr(others)


@dataclass(frozen=True)
class Meta:
    shape: tuple[int, ...] | None
    dtype: str | None

    @property
    def title(self) -> str:
        shape = Message("no shape") if self.shape is None else str(list(self.shape))
        return joined(" ", [self.dtype or Message("no dtype"), shape])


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
    """The visible outputs, with lists spread out."""
    gradients: dict[TensorRef, Array | None] = field(default_factory=dict)
    declared: tuple[Declared, ...] = ()
    modified: tuple[TensorRef, ...] = ()
    """The inputs that the op wrote to."""
    inputs_after: dict[TensorRef, Array] = field(default_factory=dict)
    """After a call of an API in place, what its caller finds in the inputs."""
    hazards: tuple[Hazard, ...] = ()
    seconds: float = 0.0
    """How long one of the timed runs took."""
    printed: str = ""


@dataclass(frozen=True)
class Raised:
    """The op raised a Python error."""

    message: str
    is_refusal: bool = True
    """False for a slip, and if the kit raised it over what the op left behind."""
    is_slip: bool = False
    """Whether it is a mistake in the op's Python, such as a NameError."""
    is_accident: bool = False
    """Whether it came about unmeant, as an IndexError can. It refuses only an invalid input."""
    is_out_of_device_memory: bool = False
    throw_site: tuple[int, ...] = ()
    """If the op's C++ threw, its frames that led there, as offsets into its library."""
    printed: str = ""

    @property
    def first_line(self) -> str:
        return first_line(self.message)

    @property
    def fingerprint(self) -> str:
        """It is equal for errors that differ only in their numbers, and so come from one place."""
        return fingerprint_of(self.first_line)[:48]


def fingerprint_of(error: str) -> str:
    """Return the letters of an error's text. Shapes and numbers of any length leave no trace."""
    return "".join(filter(str.isalpha, error))


@dataclass(frozen=True)
class Crash:
    """The worker died, or was stopped for taking too long."""

    cause: str
    kind: str = ""
    """The signal, or the first word of a report. Crashes of one kind at one place are one fault."""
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


class DeviceMemoryError(KernelFaultError):
    """The GPU has too little memory for a run."""


def gather(
    derivative: Derivative,
    args: Args,
    outputs: Args,
    incoming: Args,
    zeros_like: Callable[[Any], Any],
) -> Args:
    """Return a backward entry's arguments, from its parent's arguments, outputs and gradients."""
    gathered: Args = {}
    for name, source in derivative.sources.items():
        if source.role == "output_grad":
            made, given = items_of(outputs[source.name]), items_of(incoming.get(source.name))
            if not present(made) or (derivative.may_lack(name) and not present(given)):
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
