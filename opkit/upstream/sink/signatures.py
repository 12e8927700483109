"""The two signatures that sinking has to reconcile: the function's and the op's."""

import ast
import json
import math
import re
from dataclasses import dataclass

import yaml

from opkit.errors import OpkitError
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg, parse_args, parse_list
from opkit.upstream.checkout import Checkout, YamlEntry, find_entries
from opkit.upstream.python_slots import defaults_of

_COMPAT = "paddle/phi/ops/yaml/op_compat.yaml"
_FOREIGN = {
    "tensor": {"int", "float", "bool", "str", "Number", "Numeric"},
    "bool": {"str", "Literal"},
    "int": {"str", "float"},
    "float": {"str"},
    "str": {"int", "float", "bool"},
}
"""By an op's kind of argument, the Python types that the generated parser cannot take for it."""


@dataclass(frozen=True)
class Parameter:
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


def parameters_of(function: ast.FunctionDef) -> list[Parameter]:
    """Without `name` and `out`, which upstream's parser handles for every API."""
    return [
        Parameter(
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
    entry: YamlEntry
    args: tuple[Arg, ...]
    optional: tuple[str, ...]
    mutable: tuple[str, ...]
    """The attributes that are values in the static graph."""
    outputs: int

    @classmethod
    def read(cls, checkout: Checkout, name: str) -> "OpSignature | None":
        """None if there is no such dense op."""
        for each in (name, name.removesuffix("_")):
            try:
                entry = checkout.entry(each)
            except OpkitError:
                continue
            try:
                keys = yaml.safe_load(entry.mapping)
                args = parse_args(str(keys.get("args")))
                optional = parse_list(keys.get("optional") or "")
                hidden = parse_list(keys.get("intermediate") or "")
                outputs = len(parse_list(keys.get("output") or "")) - len(hidden)
                return cls(name, entry, args, optional, _mutable(checkout, each), outputs)
            except (ValueError, yaml.YAMLError) as error:
                raise OpkitError(
                    f"The entry of {each} in {entry.path} or op_compat.yaml cannot be read: "
                    f"{error}. Mend it, or sink this API by hand."
                ) from None
        return None


def _mutable(checkout: Checkout, op: str) -> tuple[str, ...]:
    text = checkout.read(_COMPAT) if checkout.has(_COMPAT) else ""
    for _, name, span in find_entries(text):
        if name == op:
            [keys] = yaml.safe_load(text[slice(*span)])
            return (*(keys.get("scalar") or ()), *(keys.get("int_array") or ()))
    return ()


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
