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
from opkit.compat.signatures import OPTIONS, AtenOverload, AtenParameter, rivals_of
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
"""The C++ type for each of the schema's. Any other type has its own name in namespace at."""
_TAKEN = ("file", "file_name", "result")
"""The names that the template gives to variables of its own."""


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
    """Return the C++ in Paddle's format, which is PaddleCppAPITest's too."""
    return formatted(Tree(Path(__file__).parent), "test.cpp", text)


def _body(call: AtenCall) -> _Body:
    overload, variables, spelt = call.overload, [], {}
    has_ended = False
    for position, parameter in enumerate((*overload.parameters, *overload.outs)):
        value = call.arguments[parameter.name]
        if value == Default():
            # A default is written out only while the call would be ambiguous without it.
            has_ended = has_ended or not _is_ambiguous(overload, position)
            if has_ended:
                continue
            value = default_of(parameter)
        if parameter.holds_tensors and value is not None:
            name = f"{parameter.name}_tensor" if parameter.name in _TAKEN else parameter.name
            variables.append(_Variable(_type(parameter.type), name, value))
            spelt[parameter.name] = name
        else:
            spelt[parameter.name] = _spelt(parameter, value, _is_contested(call, position))
    outs = [spelt.pop(each.name) for each in overload.outs]
    changed = list(spelt.values())[:1] if overload.effect == "inplace" else outs
    callee = f"at::{overload.cpp_name}"
    if call.style == "method":
        callee = f"{spelt.pop('self')}.{overload.cpp_name}"
    return _Body(variables, f"{callee}({', '.join([*outs, *spelt.values()])})", changed)


def _is_ambiguous(overload: AtenOverload, count: int) -> bool:
    """Return whether another overload also fits a call that stops after `count` arguments."""

    def start(each: AtenOverload) -> list[tuple[str, bool]]:
        return [(own.type, own.is_optional) for own in each.parameters[:count]]

    return any(
        start(rival) == start(overload) and all(p.has_default for p in rival.parameters[count:])
        for rival in rivals_of(overload)
    )


def _is_contested(call: AtenCall, position: int) -> bool:
    """Return whether a bare literal at this position might choose another overload."""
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
    """Return an argument as C++. If overloads contest it, its type is written out."""
    cpp = _type(parameter.type)
    if parameter.type == OPTIONS:
        return f"{cpp}()" + ("" if value is None else f".dtype({_literal(value)})")
    if value is None:
        absent = "at::OptionalIntArrayRef" if parameter.type == "int[]" else f"std::optional<{cpp}>"
        return f"{absent}()" if is_contested else "std::nullopt"
    if isinstance(value, tuple):
        is_named = (is_contested or parameter.is_optional) and parameter.type != "bool[]"
        return cpp + _braced(value) if is_named else _braced(value)
    if parameter.type == "float" and type(value) is int:
        value = float(value)
    literal = _literal(value)
    if isinstance(value, Constant) and parameter.type == "MemoryFormat":
        literal = f"at::MemoryFormat::{value.name}"
    elif isinstance(value, Constant) and parameter.type == "Device":
        literal = f"{cpp}({literal})"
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
    if isinstance(value, float) and math.isnan(value):
        return "NAN"
    if isinstance(value, float) and math.isinf(value):
        return "-INFINITY" if value < 0 else "INFINITY"
    return json.dumps(value, ensure_ascii=False)
