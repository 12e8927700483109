"""The cases that change one argument of a call that works: to another that is valid, or is not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opkit.compat.generate.calls import AtenCall, Default, PlannedCase, TensorSpec, Value
from opkit.compat.generate.candidates import (
    choices,
    default_of,
    is_dim,
    main_parameter_of,
    with_shape,
)
from opkit.compat.generate.search import ArgumentSearch, Attempt, without_gaps
from opkit.compat.signatures import AtenOverload, AtenParameter, camel_case

_ODD_SHAPE = (5, 7)
_OUT_OF_RANGE = 9

_Changes = Iterator[tuple[str, Sequence[Value]]]
"""Labels, each with values for one argument. The first value with the wanted effect is taken."""


def argument_cases(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    for parameter in search.overload.parameters:
        if parameter.name not in search.given:
            yield from _cases(
                search, base, parameter, _valid_changes(search, base, parameter), are_errors=False
            )


def error_cases(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    for parameter in search.overload.parameters:
        yield from _cases(
            search, base, parameter, _invalid_changes(search, base, parameter), are_errors=True
        )


def out_case(search: ArgumentSearch, base: Attempt, overload: AtenOverload) -> PlannedCase | None:
    """Return a call of an out= variant, with outs like the tensors that the base call returns."""
    made = base.answer.tensors
    if len(made) != len(overload.outs):
        return None
    arguments = {each.name: base.call.arguments[each.name] for each in overload.parameters}
    arguments |= {each.name: tensor for each, tensor in zip(overload.outs, made, strict=True)}
    call = AtenCall(overload, "function", without_gaps(overload, arguments))
    answer = search.oracle.ask(call)
    return None if answer.refusal else PlannedCase("Out", call, answer)


def _cases(
    search: ArgumentSearch,
    base: Attempt,
    parameter: AtenParameter,
    changes: _Changes,
    *,
    are_errors: bool,
) -> Iterator[PlannedCase]:
    for label, values in changes:
        for value in values:
            arguments = without_gaps(
                search.overload, {**base.call.arguments, parameter.name: value}
            )
            call = replace(base.call, arguments=arguments)
            answer = search.oracle.ask(call)
            if answer.is_testable and bool(answer.refusal) == are_errors and call != base.call:
                yield PlannedCase(label, call, answer)
                break


def _valid_changes(search: ArgumentSearch, base: Attempt, parameter: AtenParameter) -> _Changes:
    name, current = camel_case(parameter.name), base.call.arguments[parameter.name]
    meant = default_of(parameter) if current == Default() else current
    others = [
        each
        for each in choices(search.overload, parameter, base.main_input)
        if each not in (meant, Default(), None)
    ]
    if is_dim(parameter) and parameter.type == "int[]":
        yield f"Other{name}", [(1,), (0,)]
        yield f"Negative{name}", [(-1,), (-2, -1), (-1, -2)]
        yield f"Several{name.removesuffix('s')}s", [(0, 1)]
    elif is_dim(parameter):
        yield f"Other{name}", others[::-1]
        yield f"Negative{name}", [-1, -2]
    elif parameter == main_parameter_of(search.overload):
        if parameter.type == "Tensor[]":
            yield f"Single{name.removesuffix('s')}", others
    elif isinstance(current, TensorSpec):
        yield f"Broadcast{name}", [with_shape(current, current.shape[-1:])]
        if current.dtype == "Float":
            yield f"Float64{name}", [replace(current, dtype="Double")]
    elif parameter.name in ("shape", "size") and parameter.type == "int[]":
        yield f"Inferred{name}", [(-1,), (-1, *base.main_input.shape[1:])]
        yield f"Other{name}", others
    elif current in (Default(), None):
        yield f"With{name}", others
    else:
        yield f"Other{name}", others
    if parameter.is_optional and current not in (Default(), None):
        yield f"Without{name}", [None]


def _invalid_changes(search: ArgumentSearch, base: Attempt, parameter: AtenParameter) -> _Changes:
    name, current = camel_case(parameter.name), base.call.arguments[parameter.name]
    if is_dim(parameter) and parameter.type == "int[]":
        yield f"{name}OutOfRange", [(_OUT_OF_RANGE,)]
        yield f"Repeated{name}", [(0, 0)]
    elif is_dim(parameter):
        yield f"{name}OutOfRange", [_OUT_OF_RANGE]
    elif isinstance(current, TensorSpec) and parameter != main_parameter_of(search.overload):
        yield f"Mismatched{name}", [with_shape(current, _ODD_SHAPE)]
        if current.dtype == "Long":
            yield f"{name}OutOfRange", [replace(current, values=(99.0,))]
    elif parameter.type == "Tensor[]" and isinstance(current, tuple):
        yield f"Mismatched{name}", [(current[0], with_shape(current[0], _ODD_SHAPE))]
        yield f"No{name}", [()]
    elif parameter.type == "int[]":
        yield f"Mismatched{name}", [_ODD_SHAPE]
        yield f"Negative{name}", [(-2, 3)]
    elif parameter.type == "int":
        yield f"{name}OutOfRange", [99, -99]
    elif parameter.type == "str":
        yield f"Unknown{name}", ["unknown"]
