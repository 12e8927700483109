"""What the names in `cases` may refer to. Each rule raises `Invalid` with a key of `cases`.

A case is drawn in four steps, and an expression may use only what an earlier step has settled:

1. the attributes whose `range` and `choices` are plain numbers;
2. the sizes, and with them the shapes;
3. the other attributes;
4. the values of the tensors.

A name that stands alone in some shape is a size, even if an attribute has that name too.
"""

from collections.abc import Mapping
from typing import Any

from opkit.base.messages import Message
from opkit.spec.domain import NUMERIC_KINDS, Domain, expressions_in
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg, did_you_mean
from opkit.spec.literals import evaluate
from opkit.spec.problems import Invalid
from opkit.spec.shapes import Dim, names_in

Names = Mapping[str, Any]
"""The value of each name: a number, or a list for a group of sizes or a list attribute."""


def value_of(written: Any, names: Names) -> Any:
    """Return a number, an expression or a list of them, worked out. Raises `ValueError`."""
    if isinstance(written, list | tuple):
        return [value_of(item, names) for item in written]
    if not isinstance(written, str):
        return written
    # An attribute that is `null` in this case has no value to compute with.
    return evaluate(written, {name: value for name, value in names.items() if value is not None})


def check_expressions(entry: Entry, domains: Mapping[str, Domain]) -> None:
    """Try each expression on sample values of the names that it may use."""
    dims = [(name, dim) for name, domain in domains.items() for dim in domain.dims]
    groups = {dim.text: [8] * 4 for _, dim in dims if dim.variadic}
    singles = {dim.text: 8 for _, dim in dims if dim.is_free and not dim.variadic}
    numbers = [arg for arg in entry.attributes if arg.type.kind in NUMERIC_KINDS]
    plain = [arg for arg in numbers if not domains.get(arg.name, Domain()).expressions(arg)]
    sizes = {**groups, **singles}
    for name, dim in dims:
        if dim.text in groups and dim.text in singles and not dim.is_anonymous:
            message = Message("{name} is used both with * and without", name=dim.text)
            raise Invalid(name, "shape", message=message)
        _check_dim(name, dim, domains, _samples(plain) | sizes)
    for arg in entry.args:
        domain = domains.get(arg.name, Domain())
        names = _samples(numbers if arg.is_tensor else plain) | sizes
        for bound in expressions_in(domain.range):
            _require_number(bound, _tried(bound, names, arg.name, "range"), arg.name, "range")
        for choice in domain.choices or ():
            if arg.type.kind in NUMERIC_KINDS and expressions_in(choice):
                _check_choice(arg, choice, _tried(choice, names, arg.name, "choices"))


def _samples(attributes: list[Arg]) -> dict[str, Any]:
    samples: dict[str, Any] = {}
    for arg in attributes:
        number = 2.0 if arg.type.kind == "float" else 2
        samples[arg.name] = [number] * 9 if arg.type.is_list else number
    return samples


def _check_dim(tensor: str, dim: Dim, domains: Mapping[str, Domain], names: Names) -> None:
    computed = [] if dim.is_free else [dim.text]
    for text in computed + [text for _, text in dim.rules]:
        if not isinstance(_tried(text, names, tensor, "shape"), int):
            message = Message("{text} is not a whole number, as a size must be", text=text)
            raise Invalid(tensor, "shape", message=message)
    if dim.along:
        axis = dim.along[0]
        owner = domains.get(domains.get(axis, Domain()).axis_of or "", Domain())
        is_int = isinstance(names.get(axis), int)
        if not is_int or [each.text for each in owner.shape or ()] != [dim.text]:
            message = Message(
                "{axis} must be one of min, max and multiple_of, or else an int attribute with "
                "`axis_of` an input whose shape is *{group}",
                axis=axis,
                group=dim.text,
            )
            raise Invalid(tensor, "shape", message=message)


def _tried(written: Any, names: Names, *key: str) -> Any:
    for text in expressions_in(written):
        for name in names_in(text):
            if name in names:
                continue
            message = Message(
                "{text} uses {name}, which must also stand alone in some shape, or be a number "
                "attribute that depends on no size",
                text=text,
                name=name,
            )
            if text == name:
                message = Message(
                    "{text!r} is not a number, nor a size in some shape, nor an attribute that "
                    "depends on no size",
                    text=text,
                )
            suggestion = did_you_mean(name, names) if names else ""
            raise Invalid(*key, message=message, suggestion=suggestion)
    try:
        return value_of(written, names)
    except ValueError:
        message = Message("{text} is neither a number nor arithmetic such as n-1", text=written)
        raise Invalid(*key, message=message) from None


def _require_number(written: Any, value: Any, *key: str) -> None:
    if not isinstance(value, int | float):
        raise Invalid(*key, message=Message("{text} is not one number", text=written))


def _check_choice(arg: Arg, written: Any, value: Any) -> None:
    if arg.is_tensor:
        _require_number(written, value, arg.name, "choices")
        return
    try:
        arg.type.coerce(value)
    except ValueError:
        message = Message("{text} is no value for {arg}", text=written, arg=arg)
        raise Invalid(arg.name, "choices", message=message) from None
