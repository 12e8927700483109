"""One input to an op, and how it is written out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from opkit.run.calls import ApiCall, Args, tensors_of
from opkit.run.limits import why_too_large
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.grammar import did_you_mean
from opkit.spec.op_spec import OpSpec

Axes = dict[str, tuple[str | None, ...]]
"""By tensor label, a name for each dimension. Those of one name change size together."""

_MOST_SHOWN = 64


@dataclass(frozen=True, eq=False)
class Case:
    title: str
    dtype: str
    args: Args
    validity: Literal["valid", "doubtful", "invalid"] = "valid"
    """Frameworks differ on whether to take a doubtful one, so either answer passes."""
    axes: Axes = field(default_factory=dict)
    unprepared: Args | None = None
    """What `prepare` was given, if it made `args`."""
    seed: int = 0
    is_structural: bool = True
    """Whether its shape or attributes are the point. Only such a case is worth a static graph."""
    has_unit_cotangents: bool = False
    """The outputs' gradients are 1 and not random, which makes a shrunk failure easier to read."""
    line: str = ""
    call: ApiCall | None = None
    """These two are for a case that is made of a config line."""
    constants: frozenset[str] = frozenset()
    """Inputs that reach the op as plain numbers, and so have no gradient."""

    @property
    def tensors(self) -> dict[str, Array]:
        return tensors_of(self.args)

    @property
    def size(self) -> int:
        return sum(array.size for array in self.tensors.values())

    def __str__(self) -> str:
        def brief(value: Any) -> str:
            if isinstance(value, np.ndarray):
                return f"[{', '.join(map(str, value.shape))}]"
            return f"({', '.join(map(brief, value))})" if isinstance(value, list) else f"{value!r}"

        args = " ".join(f"{name}={brief(value)}" for name, value in self.args.items())
        return self.line or f"{self.dtype} {self.title}: {args}"

    def in_full(self) -> str:
        """With its values, one argument to a line."""
        return "\n".join(f"{name} = {show_value(value)}" for name, value in self.args.items())

    def as_python(self) -> str | None:
        """A dict that `cases()` could yield, unless it would be too long to read."""
        if self.size > 4 * _MOST_SHOWN:
            return None
        return "{" + ", ".join(f'"{k}": {_python(v)}' for k, v in self.args.items()) + "}"


def show_array(array: Array) -> str:
    values = array.astype(np.float32) if dtype_of(array).is_half else array
    text = np.array2string(values, separator=", ", threshold=_MOST_SHOWN, floatmode="unique")
    return " ".join(text.split()).replace("[ ", "[").replace(" ,", ",").replace(" ]", "]")


def show_value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{show_array(value)} ({value.dtype.name}, shape {list(value.shape)})"
    return f"[{', '.join(map(show_value, value))}]" if isinstance(value, list) else repr(value)


def _python(value: Any) -> str:
    if isinstance(value, np.ndarray):
        dtype = "ml_dtypes.bfloat16" if value.dtype.name == "bfloat16" else f'"{value.dtype.name}"'
        if value.size == 0:
            return f"np.zeros({value.shape}, {dtype})"
        return f"np.array({_python(value.tolist())}, {dtype})"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    if isinstance(value, complex):
        return f"complex({_python(value.real)}, {_python(value.imag)})"
    is_named = isinstance(value, float) and not np.isfinite(value)
    return (
        repr(value).replace("inf", "np.inf").replace("nan", "np.nan") if is_named else repr(value)
    )


def complete_args(spec: OpSpec, given: object, dtype: str) -> Args:
    """Arguments that the user wrote, in order, with defaults filled in. Raises `ValueError`."""
    if not isinstance(given, Mapping):
        raise ValueError(f"a case must be a dict of arguments, not {type(given).__name__}")
    names = [arg.name for arg in spec.forward.args]
    for name in given.keys() - names:
        raise ValueError(f"{name} is no argument. {did_you_mean(str(name), names)}".rstrip("."))
    args: Args = {}
    for arg in spec.call_args:
        value = given.get(arg.name)
        try:
            if value is not None and arg.is_tensor:
                fallback = spec.domain(arg.name).dtype or dtype
                tensors = [
                    _tensor(item, fallback) for item in (value if arg.type.is_list else [value])
                ]
                value = tensors if arg.type.is_list else tensors[0]
            elif value is not None:
                value = arg.type.coerce(value)
            elif arg.name not in given and arg.default is not None:
                value = arg.default_value
            elif arg.name not in given and arg.type.kind == "dtype":
                value = dtype
            elif (arg.is_tensor or arg.name not in given) and arg.name not in spec.forward.optional:
                raise ValueError("it is missing, and has no default")
        except (ValueError, TypeError) as error:
            raise ValueError(f"{arg.name}: {error}") from None
        args[arg.name] = value
    return args


def _tensor(value: Any, fallback_dtype: str) -> Array:
    is_typed = hasattr(value, "dtype")
    array = np.asarray(value, None if is_typed else DTYPES[fallback_dtype].numpy)
    if why := why_too_large(array.size):
        raise ValueError(f"it has {why}")
    if array.dtype.name not in DTYPES:
        raise ValueError(f"{array.dtype} is no dtype of Paddle's")
    return np.array(array, order="C")


def dtype_under_check(spec: OpSpec, args: Args) -> str:
    """That of the first input whose dtype is not fixed."""
    for arg in spec.call_args:
        if arg.is_tensor and not spec.domain(arg.name).dtype:
            for array in tensors_of({arg.name: args[arg.name]}).values():
                return str(array.dtype.name)
        elif arg.type.kind == "dtype" and args[arg.name] in spec.dtypes:
            return str(args[arg.name])
    return spec.dtypes[0]
