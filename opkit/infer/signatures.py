"""The parameters of a function of Paddle's or torch's, from its type hints or its ATen schema."""

import enum
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Kind = Literal["tensor", "tensors", "bool", "int", "ints", "float", "str", "dtype", "none"]


class Required(enum.Enum):
    """The default of a parameter that has none."""

    VALUE = enum.auto()


_LIST = r"(?:Sequence|[Ll]ist|[Tt]uple)\[[^\]]*"
_KINDS_IN_HINTS: dict[Kind, str] = {
    "tensors": rf"{_LIST}(?<!int \| )Tensor[^\]]*\]",
    "ints": rf"{_LIST}int[^\]]*\]|ShapeLike|(?=Size\d)",
    "tensor": r"Tensor\b|TensorLike",
    "bool": r"\bbool\b",
    "int": r"\bint\b|Size\d",
    "float": r"\bfloat\b|[Nn]umber|Numeric",
    "dtype": r"DTypeLike|dtype",
    "str": r"\bstr\b|Literal",
    "none": r"None|Optional",
}
"""Lists come first. Each match is cut out, so that a list's items are not found again alone."""
_AXIS = re.compile(r"(\w+_)?(ax[ei]s|dims?)\d?|source|destination")
_QUOTED = re.compile(r"""['"]([A-Za-z][\w-]{0,39})['"]""")


@dataclass(frozen=True)
class ApiParameter:
    name: str
    kinds: frozenset[Kind]
    """What it takes. There are none if it has no hint."""
    default: Any = Required.VALUE
    words: tuple[str, ...] = ()
    """The texts that it may take."""
    is_keyword_only: bool = False

    @property
    def is_required(self) -> bool:
        return self.default is Required.VALUE

    @property
    def is_axis(self) -> bool:
        return bool(_AXIS.fullmatch(self.name))

    @property
    def is_tensor(self) -> bool:
        """Whether it takes no plain value in place of a tensor."""
        return self.takes_tensor and self.kinds <= {"tensor", "tensors", "none"}

    @property
    def takes_tensor(self) -> bool:
        return bool(self.kinds & {"tensor", "tensors"})


Signature = tuple[ApiParameter, ...]


def signature_of(function: Callable[..., Any]) -> Signature:
    """Return the parameters of a Python function. A `*args` that comes first counts as one."""
    try:
        declared = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ()
    found: list[ApiParameter] = []
    for each in declared:
        if each.kind is each.VAR_KEYWORD or (each.kind is each.VAR_POSITIONAL and found):
            continue
        written = each.annotation
        hint = written if isinstance(written, str) else inspect.formatannotation(written)
        hint = "" if written is each.empty else _expanded(hint, function)
        default = Required.VALUE if each.default is each.empty else plain(each.default)
        kinds = _kinds_in(hint) | _kinds_of(default)
        words = _words(hint, function) if "str" in kinds else ()
        is_keyword_only = each.kind is each.KEYWORD_ONLY
        found.append(ApiParameter(each.name, kinds, default, words, is_keyword_only))
    return tuple(found)


def overloads_of(function: Callable[..., Any]) -> list[Signature]:
    """Return the signatures of a function of torch's, without those that write to an `out`."""
    import torch

    if inspect.isfunction(function) and function.__code__.co_argcount:
        return [signature_of(function)]
    packet = getattr(torch.ops.aten, function.__name__, None)
    schemas = [getattr(packet, name)._schema for name in packet.overloads()] if packet else []
    return [
        tuple(_from_schema(each, function) for each in schema.arguments)
        for schema in schemas
        # TorchScript's arithmetic on plain numbers shares these names.
        if "Tensor" in str(schema).partition("(")[2]
        and not any(each.is_out for each in schema.arguments)
    ]


def _from_schema(argument: Any, function: Callable[..., Any]) -> ApiParameter:
    name = "input" if argument.name == "self" else argument.name
    kinds = _kinds_in(str(argument.type))
    default = argument.default_value if argument.has_default_value() else Required.VALUE
    if name == "dtype":
        kinds = frozenset({"dtype", "none"})  # A schema has it as an int.
    words = _words("", function) if "str" in kinds else ()
    return ApiParameter(name, kinds, default, words, argument.kwarg_only)


def bind(
    signature: Signature, positional: Sequence[Any], keywords: dict[str, Any]
) -> dict[str, Any] | None:
    """Return a value for each parameter, or None if the call does not fit the signature."""
    given = dict(zip((each.name for each in signature), positional, strict=False)) | keywords
    args = {each.name: given.get(each.name, each.default) for each in signature}
    fits = len(positional) <= len(signature) and given.keys() <= args.keys()
    return args if fits and not any(value is Required.VALUE for value in args.values()) else None


def plain(value: Any) -> Any:
    """Return a value of either framework as NumPy's or Python's. Any other object is its text."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "detach") and not inspect.isclass(value):
        return value.detach().numpy().copy()
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return str(value).rpartition(".")[2]  # Of a dtype, that is its name.


def _kinds_in(hint: str) -> frozenset[Kind]:
    found = set[Kind]()
    for kind, pattern in _KINDS_IN_HINTS.items():
        hint, count = re.subn(pattern, "", hint)
        if count:
            found.add(kind)
    return frozenset(found)


def _kinds_of(default: Any) -> frozenset[Kind]:
    names: dict[type, Kind] = {bool: "bool", int: "int", float: "float", str: "str", list: "ints"}
    kind = "none" if default is None else names.get(type(default))
    return frozenset([kind] if kind else [])


def _expanded(hint: str, function: Callable[..., Any]) -> str:
    """Add what each alias in a hint stands for. Paddle defines them only for type checkers."""
    for alias in re.findall(r"\b_[A-Z]\w+", hint):
        with suppress(OSError, TypeError, KeyError):
            source = inspect.getsource(sys.modules[inspect.unwrap(function).__module__])
            defined = re.search(rf"^\s*{alias}\b[^=\n]*=\s*(Literal\[[^\]]*\])", source, re.M)
            hint += f" | {defined[1]}" if defined else ""
    return hint


def _words(hint: str, function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the texts that a hint names or, failing that, all that the docstring quotes."""
    return tuple(dict.fromkeys(_QUOTED.findall(hint) or _QUOTED.findall(function.__doc__ or "")))
