"""The Python API's parameters: their hints and defaults, and what the pages say of each."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opkit.source.python import defaults_of
from opkit.spec.domain import Bound
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec
from opkit.upstream.export.literals import python
from opkit.upstream.export.subject import Subject

_HINTS = {"tensor": "Tensor", "scalar": "float", "layout": "str", "dtype": "DTypeLike"}
_DOCUMENTED = {"DTypeLike": "str|paddle.dtype|np.dtype"}


@dataclass(frozen=True)
class ExportedParameter:
    """The parameter of the Python API that stands for one of the op's arguments."""

    arg: Arg
    name: str
    is_nullable: bool
    default: str | None
    """The default as Python source, or None if the parameter has none."""
    aliases: tuple[str, ...]
    dtypes: tuple[str, ...]
    shape: str | None
    range: tuple[Bound, Bound] | None
    choices: tuple[str, ...]
    """The choices of a string, as Python source. Those of a number are only what was tried."""
    axis_of: str | None

    @property
    def hint(self) -> str:
        hint = _HINTS.get(self.arg.type.kind, self.arg.type.kind)
        if self.arg.type.is_list:
            hint = f"Sequence[{hint}]"
        return f"{hint} | None" if self.is_nullable else hint

    @property
    def documented_type(self) -> str:
        plain = self.hint.replace(" ", "").replace("Sequence", "list")
        return "|".join(_DOCUMENTED.get(each, each) for each in plain.split("|"))

    @property
    def declaration(self) -> str:
        annotated = f"{self.name}: {self.hint}"
        return annotated if self.default is None else f"{annotated} = {self.default}"


def parameters_of(subject: Subject, dtypes: Sequence[str]) -> list[ExportedParameter]:
    """Return a parameter for each argument. An api.py may give it another name and default."""
    derived, own = _derived(subject.spec, dtypes), _own_parameters(subject)
    return [
        replace(each, name=name, default=default)
        for each, (name, default) in zip(derived, own.items(), strict=False)
    ] + derived[len(own) :]


def further_parameters(subject: Subject) -> dict[str, str | None]:
    """Return the parameters after the op's arguments, with defaults, but not op.yaml's `out`."""
    spec = subject.spec
    if subject.own_api is None:
        return {} if spec.forward.arg("name") else {"name": "None"}
    further = list(_own_parameters(subject).items())[len(spec.call_args) :]
    return {name: default for name, default in further if name != "out" or not spec.api.out}


def bare_signature(subject: Subject, name: str, parameters: Sequence[ExportedParameter]) -> str:
    """Return the parameter list of a function without hints, as the Chinese page has it."""
    if function := subject.own_function(name):
        bare = copy.deepcopy(function.args)
        for each in ast.walk(bare):
            if isinstance(each, ast.arg):
                each.annotation = None
        return ast.unparse(bare)
    defaults = {each.name: each.default for each in parameters} | further_parameters(subject)
    listed = [each if value is None else f"{each}={value}" for each, value in defaults.items()]
    if subject.spec.api.out and name == subject.name:
        listed.append("*, out=None")
    return ", ".join(listed)


def _own_parameters(subject: Subject) -> dict[str, str | None]:
    function = subject.own_function(subject.name)
    defaults = defaults_of(function) if function else {}
    return {each.arg: ast.unparse(value) if value else None for each, value in defaults.items()}


def _derived(spec: OpSpec, dtypes: Sequence[str]) -> list[ExportedParameter]:
    """Return the parameters as op.yaml alone gives them."""
    parameters = [_parameter_for(spec, arg, dtypes) for arg in spec.call_args]
    # Python allows no default ahead of a parameter that has none.
    required = [index for index, each in enumerate(parameters) if each.default is None]
    end = max(required, default=0)
    return [replace(each, default=None) for each in parameters[:end]] + parameters[end:]


def _parameter_for(spec: OpSpec, arg: Arg, dtypes: Sequence[str]) -> ExportedParameter:
    domain, is_optional = spec.domain(arg.name), arg.name in spec.forward.optional
    has_default = is_optional or arg.default is not None
    default = None if arg.default is None else _as_written(arg, arg.default_value)
    own_dtypes: tuple[str, ...] = ()
    if arg.is_tensor or (arg.type.kind == "dtype" and not spec.forward.inputs):
        own_dtypes = (domain.dtype,) if domain.dtype else tuple(dtypes)
    shape = None
    if domain.shape is not None and not any(dim.along for dim in domain.shape):
        shape = ", ".join(dim.plain for dim in domain.shape).replace("#", "")
    choices = domain.choices if arg.type.kind == "str" and not arg.type.is_list else None
    return ExportedParameter(
        arg,
        arg.python_name,
        is_nullable=is_optional or (has_default and default is None),
        default=python(default) if has_default else None,
        aliases=spec.api.aliases.get(arg.name, ()),
        dtypes=own_dtypes,
        shape=shape,
        range=domain.range if arg.is_tensor and not domain.dtype else None,
        choices=tuple(map(python, choices or ())),
        axis_of=domain.axis_of,
    )


def _as_written(arg: Arg, value: Any) -> Any:
    """Return a default as a person would write it: 0.1 unrounded, and a tuple for a list."""
    if isinstance(value, list):
        return tuple(_as_written(arg, each) for each in value)
    is_narrow = arg.type_name in ("float", "float[]", "Scalar(float)")
    return float(str(np.float32(value))) if is_narrow else value
