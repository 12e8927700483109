"""The two signatures that sinking has to reconcile: the function's and the op's."""

import ast
import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.python import defaults_of
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg, Output, parse_args, parse_list, parse_outputs
from opkit.upstream.checkout import Checkout, YamlEntry
from opkit.upstream.slots import YamlItem

HANDLED_FOR_EVERY_API = ("name", "out")
"""Upstream's parser takes these keywords whatever the op's arguments are."""

_COMPAT = "paddle/phi/ops/yaml/op_compat.yaml"
_STATIC = [f"paddle/phi/ops/yaml/inconsistent/{each}_ops.yaml" for each in ("static", "update")]
_AS_TENSOR = ("support_tensor", "tensor_name", "tensors_name")
"""The keys of op_compat.yaml by which the static graph takes an attribute as a tensor."""
_NUMBERS = ("bool", "int", "int64_t", "float", "double")
_UNSUITABLE_TYPES = {
    "tensor": {"int", "float", "bool", "str", "Number", "Numeric"},
    "bool": {"str", "Literal"},
    "int": {"str", "float"},
    "float": {"str"},
    "str": {"int", "float", "bool"},
}
"""By an op's kind of argument, the Python types that the generated parser cannot take for it."""


@dataclass(frozen=True)
class FunctionParameter:
    """A parameter of the Python function."""

    name: str
    annotation: str
    default: ast.expr | None

    def suits(self, arg: Arg) -> bool:
        """Return whether the op's parser is known to take all that the annotation allows."""
        types = set(re.findall(r"\w+", self.annotation))
        if types & {"Sequence", "list", "tuple"} and not arg.type.is_list:
            return False
        return types.isdisjoint(_UNSUITABLE_TYPES.get(arg.type.kind, ()))


def parameters_of(function: ast.FunctionDef) -> list[FunctionParameter]:
    """Return the function's parameters, without those that are handled for every API."""
    return [
        FunctionParameter(
            each.arg,
            ast.unparse(each.annotation) if each.annotation else "",
            default,
        )
        for each, default in defaults_of(function).items()
        if each.arg not in HANDLED_FOR_EVERY_API
    ]


@dataclass(frozen=True)
class OpSignature:
    """An op, as the checkout's YAML files declare it for both graph modes."""

    name: str
    """The name in `_C_ops`, so with the underscore of an in-place form."""
    entries: tuple[YamlEntry, ...]
    """The dynamic graph's entry, and the static graph's if that has its own."""
    args: tuple[Arg, ...]
    static_args: tuple[Arg, ...]
    """The arguments, with the types in which the static graph parses a Scalar or an IntArray."""
    optional: tuple[str, ...]
    mutable: tuple[str, ...]
    """The attributes that are values in the static graph."""
    outputs: tuple[Output, ...]
    """The outputs that it returns, so without the intermediate ones."""

    @classmethod
    def read(cls, checkout: Checkout, name: str) -> "OpSignature | None":
        """Return the signature of `_C_ops.name`, or None if there is no such dense op."""
        entry = checkout.find_entry(name) or checkout.find_entry(name.removesuffix("_"))
        if entry is None:
            return None
        static = [_entry_in(checkout, path, entry.name) for path in _STATIC if path != entry.path]
        entries = (entry, *filter(None, static))
        try:
            keys = [yaml.safe_load(each.mapping) for each in entries]
            args = [parse_args(str(each.get("args"))) for each in keys]
            hidden = parse_list(keys[0].get("intermediate") or "")
            outputs = parse_outputs(str(keys[0].get("output")))
            settings = _attribute_settings(checkout, entry.name)
            return cls(
                name,
                entries,
                args[0],
                tuple(_as_static(arg, settings.get(arg.name, {})) for arg in args[-1]),
                parse_list(keys[0].get("optional") or ""),
                tuple(arg for arg, each in settings.items() if any(map(each.get, _AS_TENSOR))),
                tuple(output for output in outputs if output.name not in hidden),
            )
        except (ValueError, yaml.YAMLError) as error:
            raise OpkitError(
                Message(
                    "The entry of {op} in {path} or op_compat.yaml cannot be read: {error}. "
                    "Mend it, or sink this API by hand.",
                    op=entry.name,
                    path=entry.path,
                    error=error,
                )
            ) from None


def _entry_in(checkout: Checkout, path: str, op: str) -> YamlEntry | None:
    text = checkout.read(path) if checkout.has(path) else ""
    span = YamlItem(path, op).find(text)
    return YamlEntry(op, path, text[slice(*span)]) if span else None


def _attribute_settings(checkout: Checkout, op: str) -> dict[str, dict[str, Any]]:
    """Return what op_compat.yaml says of each Scalar and IntArray of an op."""
    # Upstream's generator of the static graph drops the settings of pow, by that name.
    entry = _entry_in(checkout, _COMPAT, op) if op != "pow" else None
    keys = yaml.safe_load(entry.text)[0] if entry else {}
    return (keys.get("scalar") or {}) | (keys.get("int_array") or {})


def _as_static(arg: Arg, settings: dict[str, Any]) -> Arg:
    outer, _, inner = arg.type_name.rstrip(")").partition("(")
    if outer == "Scalar":
        given = settings.get("data_type")
        return replace(arg, type_name=given if given in _NUMBERS else inner or "float")
    return replace(arg, type_name="int64_t[]") if outer == "IntArray" else arg


def cpp_literal(node: ast.expr | None, arg: Arg) -> str | None:
    """Return a Python constant as ops.yaml would write it for an argument, or None if it cannot."""
    if node is None or arg.is_tensor or arg.type.kind in ("place", "layout"):
        return None
    try:
        value = ast.literal_eval(node)
        if arg.type.is_list and not isinstance(value, list | tuple):
            value = [] if value is None else [value]
        plain = arg.type.coerce(value)
    except (ValueError, TypeError):
        return None
    if arg.type.kind == "dtype":
        return f"DataType::{plain.upper() if plain in DTYPES else 'UNDEFINED'}"
    items = value if arg.type.is_list else [value]
    if any(isinstance(v, complex) or (isinstance(v, float) and math.isinf(v)) for v in items):
        return None
    kind = {"bool": bool, "int": int, "float": float}.get(arg.type.kind)
    text = ", ".join(json.dumps(kind(v) if kind else v) for v in items)
    return f"{{{text}}}" if arg.type.is_list else text


def is_default(literal: str | None, arg: Arg) -> bool:
    """Return whether a C++ literal has the value of the argument's default."""
    if literal is None or arg.default is None:
        return False
    return bool(Arg(arg.type_name, arg.name, literal).default_value == arg.default_value)
