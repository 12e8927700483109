"""The two signatures that sinking has to reconcile: the function's and the op's."""

import ast
import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from opkit.base.errors import OpkitError
from opkit.source.python import defaults_of
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg, Output, parse_args, parse_list, parse_outputs
from opkit.upstream.checkout import Checkout, YamlEntry
from opkit.upstream.slots import YamlItem

_COMPAT = "paddle/phi/ops/yaml/op_compat.yaml"
_STATIC = [f"paddle/phi/ops/yaml/inconsistent/{each}_ops.yaml" for each in ("static", "update")]
_AS_TENSOR = ("support_tensor", "tensor_name", "tensors_name")
_NUMBERS = ("bool", "int", "int64_t", "float", "double")
_FOREIGN = {
    "tensor": {"int", "float", "bool", "str", "Number", "Numeric"},
    "bool": {"str", "Literal"},
    "int": {"str", "float"},
    "float": {"str"},
    "str": {"int", "float", "bool"},
}
"""By an op's kind of argument, the Python types that the generated parser cannot take for it."""


@dataclass(frozen=True)
class FunctionParameter:
    name: str
    annotation: str
    default: ast.expr | None
    is_keyword_only: bool

    @property
    def defaults_to_none(self) -> bool:
        return isinstance(self.default, ast.Constant) and self.default.value is None

    def is_foreign_to(self, arg: Arg) -> bool:
        words = set(re.findall(r"\w+", self.annotation))
        is_many = bool(words & {"Sequence", "list", "tuple"})
        return bool(words & _FOREIGN.get(arg.type.kind, set())) or is_many > arg.type.is_list


def parameters_of(function: ast.FunctionDef) -> list[FunctionParameter]:
    """Without `name` and `out`, which upstream's parser handles for every API."""
    return [
        FunctionParameter(
            each.arg,
            ast.unparse(each.annotation) if each.annotation else "",
            default,
            each in function.args.kwonlyargs,
        )
        for each, default in defaults_of(function).items()
        if each.arg not in ("name", "out")
    ]


@dataclass(frozen=True)
class OpSignature:
    name: str
    """As `_C_ops` has it, so with the underscore of an inplace form."""
    entries: tuple[YamlEntry, ...]
    """The dynamic graph's, and the static graph's if that has its own."""
    args: tuple[Arg, ...]
    static_args: tuple[Arg, ...]
    """With the types that the static graph parses a Scalar in."""
    optional: tuple[str, ...]
    mutable: tuple[str, ...]
    """The attributes that are values in the static graph."""
    outputs: tuple[Output, ...]
    """Those that it returns."""

    @classmethod
    def read(cls, checkout: Checkout, name: str) -> "OpSignature | None":
        """None if there is no such dense op."""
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
                f"The entry of {entry.name} in {entry.path} or op_compat.yaml cannot be read: "
                f"{error}. Mend it, or sink this API by hand."
            ) from None


def _entry_in(checkout: Checkout, path: str, op: str) -> YamlEntry | None:
    text = checkout.read(path) if checkout.has(path) else ""
    span = YamlItem(path, op).find(text)
    return span and YamlEntry(op, path, text[slice(*span)])


def _attribute_settings(checkout: Checkout, op: str) -> dict[str, dict[str, Any]]:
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
    """A Python constant as ops.yaml would write it for that argument, if it can be written."""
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
    if literal is None or arg.default is None:
        return False
    return bool(Arg(arg.type_name, arg.name, literal).default_value == arg.default_value)
