"""A plan as a C++ file. The statements are in templates/; this spells the values in them."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from opkit.compat.checklist import WAIVER
from opkit.compat.generate.calls import AtenCall, Constant, Default, TensorSpec, Value
from opkit.compat.generate.candidates import default_of
from opkit.compat.generate.plan import CasePlan
from opkit.compat.signatures import OPTIONS, AtenParameter, Overload, rivals_of
from opkit.compat.sources import NEWER_PADDLE
from opkit.upstream.style import formatted
from opkit.upstream.tree import Tree

_TYPES = {
    "int": "int64_t",
    "float": "double",
    "bool": "bool",
    "str": "std::string_view",
    "int[]": "at::IntArrayRef",
    "float[]": "at::ArrayRef<double>",
    "Scalar[]": "at::ArrayRef<at::Scalar>",
    "Tensor[]": "std::vector<at::Tensor>",
    "Tensor?[]": "c10::List<std::optional<at::Tensor>>",
}
"""Any other has its own name in namespace at."""
_TAKEN = ("file", "file_name", "result")


@dataclass(frozen=True)
class _Variable:
    type: str
    name: str
    value: Value


@dataclass(frozen=True)
class _Body:
    variables: list[_Variable]
    expression: str
    changed: list[str]
    """The variables that the call writes to, which are then its result."""


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"braced": _braced}
    environment.tests |= {"tensor": lambda value: isinstance(value, TensorSpec)}
    return environment.get_template("test.cpp.j2")


def render(plan: CasePlan, suite: str) -> str:
    overloads = [case.call.overload for case in plan.cases]
    bodies = [_body(case.call) for case in plan.cases]
    inputs = [each for case in plan.cases for each in case.call.tensors]
    tensors = inputs + [each for case in plan.cases for each in case.answer.tensors]
    return _template().render(
        plan=plan,
        suite=suite,
        function=overloads[0].function,
        schemas=list(dict.fromkeys(each.schema for each in overloads)),
        cases=list(zip(plan.cases, bodies, strict=True)),
        returns={kind for each in overloads for kind in each.returns},
        has_tuples=any(len(each.returns) > 1 and not each.outs for each in overloads),
        has_inputs=bool(inputs),
        has_definite=any(not each.values for each in tensors),
        has_complex=any(each.dtype.startswith("Complex") for each in tensors),
        is_repeatable=all(each.is_repeatable for each in overloads),
        guard=NEWER_PADDLE,
        waiver=WAIVER,
    )


def tidy(text: str) -> str:
    """In Paddle's format, which is PaddleCppAPITest's too."""
    return formatted(Tree(Path(__file__).parent), "test.cpp", text)


def _body(call: AtenCall) -> _Body:
    overload, variables, spelt = call.overload, [], {}
    has_ended = False
    for position, parameter in enumerate((*overload.parameters, *overload.outs)):
        value = call.arguments[parameter.name]
        if value == Default():
            has_ended = has_ended or not _is_ambiguous(overload, position)
            if has_ended:
                continue
            value = default_of(parameter)
        if parameter.holds_tensors and value is not None:
            name = parameter.name + "_tensor" * (parameter.name in _TAKEN)
            variables.append(_Variable(_type(parameter.type), name, value))
            spelt[parameter.name] = name
        else:
            spelt[parameter.name] = _spelt(parameter, value, _is_contested(call, position))
    outs = [spelt.pop(each.name) for each in overload.outs]
    changed = outs or list(spelt.values())[: overload.effect == "inplace"]
    callee = f"at::{overload.cpp_name}"
    if call.style == "method":
        callee = f"{spelt.pop('self')}.{overload.cpp_name}"
    return _Body(variables, f"{callee}({', '.join([*outs, *spelt.values()])})", changed)


def _is_ambiguous(overload: Overload, count: int) -> bool:
    """Whether another overload would do as well for a call that stops after so many arguments."""

    def start(each: Overload) -> list[tuple[str, bool]]:
        return [(own.type, own.is_optional) for own in each.parameters[:count]]

    return any(
        start(rival) == start(overload) and all(p.has_default for p in rival.parameters[count:])
        for rival in rivals_of(overload)
    )


def _is_contested(call: AtenCall, position: int) -> bool:
    """Whether a bare literal might choose another overload."""
    own = call.overload.parameters[position]
    return any(
        (rival.type, rival.is_optional) != (own.type, own.is_optional)
        and (not rival.holds_tensors or own.type.endswith("[]") or rival.is_optional)
        for each in rivals_of(call.overload)
        for rival in each.parameters[position : position + 1]
    )


def _type(name: str) -> str:
    return _TYPES.get(name, f"at::{name}")


def _spelt(parameter: AtenParameter, value: Value, is_contested: bool) -> str:
    cpp = _type(parameter.type)
    if parameter.type == OPTIONS:
        return f"{cpp}()" + ("" if value is None else f".dtype({_literal(value)})")
    if value is None:
        absent = "at::OptionalIntArrayRef" if parameter.type == "int[]" else f"std::optional<{cpp}>"
        return f"{absent}()" if is_contested else "std::nullopt"
    if isinstance(value, tuple):
        is_named = (is_contested or parameter.is_optional) and parameter.type != "bool[]"
        return cpp * is_named + _braced(value)
    literal = _literal(float(value) if parameter.type == "float" and type(value) is int else value)
    if isinstance(value, Constant):
        literal = (
            f"at::{parameter.type}::{value.name}" if parameter.type == "MemoryFormat" else literal
        )
        literal = f"{cpp}({literal})" if parameter.type == "Device" else literal
    if is_contested and parameter.is_optional:
        return f"std::optional<{cpp}>({literal})"
    if is_contested and parameter.type in ("int", "Scalar", "str"):
        return f"{cpp}{{{literal}}}" if parameter.type == "int" else f"{cpp}({literal})"
    return literal


def _braced(values: tuple[Value, ...]) -> str:
    return f"{{{', '.join(map(_literal, values))}}}"


def _literal(value: Value) -> str:
    if isinstance(value, Constant):
        return f"at::k{value.name}"
    if isinstance(value, float) and not math.isfinite(value):
        return "NAN" if math.isnan(value) else "-" * (value < 0) + "INFINITY"
    return json.dumps(value, ensure_ascii=False)
