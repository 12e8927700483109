"""The Python API's parameters: their hints and defaults, and what the pages say of each."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opkit.source.python import defaults_of
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec
from opkit.upstream.export.literals import python
from opkit.upstream.export.subject import Subject

_HINTS = {"tensor": "Tensor", "scalar": "float", "layout": "str", "dtype": "DTypeLike"}
_DOCUMENTED = {"DTypeLike": "str|paddle.dtype|np.dtype"}


@dataclass(frozen=True)
class ApiParameter:
    arg: Arg
    name: str
    is_nullable: bool
    default: str | None
    """As Python source."""
    aliases: tuple[str, ...]
    dtypes: tuple[str, ...]
    shape: str | None
    range: tuple[float, float] | None
    choices: tuple[str, ...]
    """Of a string, as Python source. The choices of a number are only what was tried."""
    axis_of: str | None

    @property
    def hint(self) -> str:
        item = _HINTS.get(self.arg.type.kind, self.arg.type.kind)
        return (
            f"Sequence[{item}]" if self.arg.type.is_list else item
        ) + " | None" * self.is_nullable

    @property
    def documented_type(self) -> str:
        plain = self.hint.replace(" ", "").replace("Sequence", "list")
        return "|".join(_DOCUMENTED.get(each, each) for each in plain.split("|"))

    @property
    def declaration(self) -> str:
        return f"{self.name}: {self.hint}" + f" = {self.default}" * (self.default is not None)


def parameters_of(subject: Subject, dtypes: Sequence[str]) -> list[ApiParameter]:
    """One for each of the op's arguments. An api.py may give it another name and default."""
    derived, own = _derived(subject.spec, dtypes), _own_parameters(subject)
    return [
        replace(each, name=name, default=default)
        for each, (name, default) in zip(derived, own.items(), strict=False)
    ] + derived[len(own) :]


def further_parameters(subject: Subject) -> dict[str, str | None]:
    """Those after the op's arguments, with their defaults. The `out` of op.yaml is not one."""
    spec = subject.spec
    if subject.own_api is None:
        return {} if spec.forward.arg("name") else {"name": "None"}
    further = list(_own_parameters(subject).items())[len(spec.call_args) :]
    return {name: default for name, default in further if name != "out" or not spec.api.out}


def bare_signature(subject: Subject, name: str, parameters: Sequence[ApiParameter]) -> str:
    """Without hints, as the Chinese page has it."""
    if function := subject.own_function(name):
        bare = copy.deepcopy(function.args)
        for each in ast.walk(bare):
            if isinstance(each, ast.arg):
                each.annotation = None
        return ast.unparse(bare)
    defaults = {each.name: each.default for each in parameters} | further_parameters(subject)
    listed = [each if value is None else f"{each}={value}" for each, value in defaults.items()]
    return ", ".join(listed + ["*, out=None"] * (subject.spec.api.out and name == subject.name))


def _own_parameters(subject: Subject) -> dict[str, str | None]:
    function = subject.own_function(subject.name)
    defaults = defaults_of(function) if function else {}
    return {each.arg: ast.unparse(value) if value else None for each, value in defaults.items()}


def _derived(spec: OpSpec, dtypes: Sequence[str]) -> list[ApiParameter]:
    found: list[ApiParameter] = []
    rest_have_defaults = True
    for arg in reversed(spec.call_args):
        domain, is_optional = spec.domain(arg.name), arg.name in spec.forward.optional
        rest_have_defaults &= is_optional or arg.default is not None
        default = None if arg.default is None else _as_written(arg, arg.default_value)
        is_nullable = is_optional or (arg.default is not None and default is None)
        takes_dtypes = arg.is_tensor or (arg.type.kind == "dtype" and not spec.forward.inputs)
        choices = domain.choices if arg.type.kind == "str" and not arg.type.is_list else None
        found.append(
            ApiParameter(
                arg,
                arg.python_name,
                is_nullable,
                python(default) if rest_have_defaults else None,
                spec.api.aliases.get(arg.name, ()),
                ((domain.dtype,) if domain.dtype else tuple(dtypes)) if takes_dtypes else (),
                None
                if domain.shape is None
                else ", ".join(map(str, domain.shape)).replace("#", ""),
                domain.range if arg.is_tensor and not domain.dtype else None,
                tuple(map(python, choices or ())),
                domain.axis_of,
            )
        )
    return found[::-1]


def _as_written(arg: Arg, value: Any) -> Any:
    """A float is not rounded to 32 bits, and a list is a tuple, which cannot be changed."""
    if isinstance(value, list):
        return tuple(_as_written(arg, each) for each in value)
    is_narrow = arg.type_name in ("float", "float[]", "Scalar(float)")
    return float(str(np.float32(value))) if is_narrow else value
