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
from opkit.compat.signatures import AtenParameter, Overload, camel_case

_ODD_SHAPE = (5, 7)
_OUT_OF_RANGE = 9

_Changes = Iterator[tuple[str, Sequence[Value]]]
"""A label, and values of which the first to have the wanted effect is taken."""


def argument_cases(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    for parameter in search.overload.parameters:
        if parameter.name not in search.given:
            yield from _cases(search, base, parameter, _valid(search, base, parameter), False)


def error_cases(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    for parameter in search.overload.parameters:
        yield from _cases(search, base, parameter, _invalid(search, base, parameter), True)


def out_case(search: ArgumentSearch, base: Attempt, overload: Overload) -> PlannedCase | None:
    """Its outs have the shapes and dtypes that the plain call returns."""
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
    are_errors: bool,
) -> Iterator[PlannedCase]:
    for label, values in changes:
        for value in values:
            arguments = without_gaps(
                search.overload, {**base.call.arguments, parameter.name: value}
            )
            call = replace(base.call, arguments=arguments)
            answer = search.oracle.ask(call)
            is_sound = not answer.has_died and not answer.is_unwritable
            if is_sound and bool(answer.refusal) == are_errors and call != base.call:
                yield PlannedCase(label, call, answer)
                break


def _valid(search: ArgumentSearch, base: Attempt, parameter: AtenParameter) -> _Changes:
    name, now = camel_case(parameter.name), base.call.arguments[parameter.name]
    meant = default_of(parameter) if now == Default() else now
    others = [
        each
        for each in choices(search.overload, parameter, base.main_input)
        if each not in (meant, Default(), None)
    ]
    if is_dim(parameter):
        is_list = parameter.type == "int[]"
        yield f"Other{name}", [(1,), (0,)] if is_list else others[::-1]
        yield f"Negative{name}", [(-1,), (-2, -1), (-1, -2)] if is_list else [-1, -2]
        yield f"Several{name.removesuffix('s')}s", [(0, 1)] * is_list
    elif parameter == main_parameter_of(search.overload):
        yield f"Single{name.removesuffix('s')}", others if parameter.type == "Tensor[]" else []
    elif isinstance(now, TensorSpec):
        yield f"Broadcast{name}", [with_shape(now, now.shape[-1:])]
        yield f"Float64{name}", [replace(now, dtype="Double")] * (now.dtype == "Float")
    elif parameter.name in ("shape", "size") and parameter.type == "int[]":
        yield f"Inferred{name}", [(-1,), (-1, *base.main_input.shape[1:])]
        yield f"Other{name}", others
    else:
        yield f"{'With' if now in (Default(), None) else 'Other'}{name}", others
    if parameter.is_optional and now not in (Default(), None):
        yield f"Without{name}", [None]


def _invalid(search: ArgumentSearch, base: Attempt, parameter: AtenParameter) -> _Changes:
    name, now = camel_case(parameter.name), base.call.arguments[parameter.name]
    if is_dim(parameter):
        far: Value = _OUT_OF_RANGE if parameter.type == "int" else (_OUT_OF_RANGE,)
        yield f"{name}OutOfRange", [far]
        yield f"Repeated{name}", [(0, 0)] * (parameter.type == "int[]")
    elif isinstance(now, TensorSpec) and parameter != main_parameter_of(search.overload):
        yield f"Mismatched{name}", [with_shape(now, _ODD_SHAPE)]
        yield f"{name}OutOfRange", [replace(now, values=(99.0,))] * (now.dtype == "Long")
    elif parameter.type == "Tensor[]" and isinstance(now, tuple):
        yield f"Mismatched{name}", [(now[0], with_shape(now[0], _ODD_SHAPE))]
        yield f"No{name}", [()]
    elif parameter.type == "int[]":
        yield f"Mismatched{name}", [_ODD_SHAPE]
        yield f"Negative{name}", [(-2, 3)]
    elif parameter.type == "int":
        yield f"{name}OutOfRange", [99, -99]
    elif parameter.type == "str":
        yield f"Unknown{name}", ["unknown"]
