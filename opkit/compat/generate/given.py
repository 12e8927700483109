"""Arguments that the user chooses, in place of those that the search would find."""

import ast
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, joined, listed
from opkit.compat.generate.calls import TORCH_DTYPES, Constant, Value
from opkit.compat.signatures import OPTIONS, AtenOverload, AtenParameter

_MOST_ELEMENTS = 100_000
_DTYPES = {name: Constant(aten) for aten, name in TORCH_DTYPES.items()}
_EXPECTED = {
    "Tensor": Message("a shape, such as [2, 3]"),
    "int": Message("an integer"),
    "int[]": Message("a list of integers"),
    "float": Message("a number"),
    "Scalar": Message("a number"),
    "float[]": Message("a list of numbers"),
    "bool": Message("True or False"),
    "str": Message("a string"),
    "ScalarType": Message("one of {dtypes}", dtypes=listed(_DTYPES)),
}
"""What a value must be, by its parameter's type. No other type can be given one."""


def rejoin(words: Iterable[str]) -> list[str]:
    """Put together each NAME=VALUE that was split at a space inside brackets or beside its `=`."""
    texts: list[str] = []
    for word in words:
        if texts and _continues(texts[-1], word):
            texts[-1] += f" {word}"
        else:
            if texts and re.match(r"\w+=", word):
                texts[-1] = texts[-1].removesuffix(",")  # As in `self=[4, 4], dim=1`.
            texts.append(word)
    return texts


def _continues(text: str, word: str) -> bool:
    """Return whether `word` belongs to the NAME=VALUE that `text` begins."""
    _, sign, value = text.partition("=")
    if not sign:
        return word.startswith("=")
    if re.match(r"--\w|\w+=", word):
        return False
    is_open = len(re.findall(r"[\[(]", value)) > len(re.findall(r"[\])]", value))
    return is_open or not value.strip() or value.endswith(",")


def parse_arguments(texts: Iterable[str]) -> dict[str, object]:
    """Read texts of the form NAME=VALUE. A value that is no Python literal is a string."""
    arguments: dict[str, object] = {}
    for text in texts:
        name, sign, value = (part.strip() for part in text.partition("="))
        if not sign or not name:
            raise OpkitError(
                Message("The argument {text!r} is not NAME=VALUE. Write it as dim=1.", text=text)
            )
        try:
            arguments[name] = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError, TypeError):
            arguments[name] = value
    return arguments


def fitting_overloads(
    overloads: Sequence[AtenOverload], arguments: Mapping[str, object]
) -> list[AtenOverload]:
    """Return the overloads that take all of these arguments. There must be one."""
    for name, value in arguments.items():
        _require_taken(overloads, name, value)
    found = [each for each in overloads if len(converted(each, arguments)) == len(arguments)]
    if not found:
        raise OpkitError(
            Message(
                "No one overload of {function} takes {names} like that:{schemas}",
                function=overloads[0].function,
                names=joined(Message(" and "), arguments),
                schemas=indented_lines(each.schema for each in overloads if not each.outs),
            )
        )
    return found


def indented_lines(items: Iterable[str]) -> Message:
    """Return a list to follow a sentence, with each item on a new line of its own."""
    return joined("\n  ", ["", *items])


def _require_taken(overloads: Sequence[AtenOverload], name: str, value: object) -> None:
    """Raise unless some overload has a parameter of this name that can hold this value."""
    parameters = [each for overload in overloads for each in overload.parameters]
    named = [each for each in parameters if each.name == name]
    if not named:
        raise OpkitError(
            Message(
                "{function} has no parameter {name}. Use one of: {known}.",
                function=overloads[0].function,
                name=name,
                known=listed(dict.fromkeys(each.name for each in parameters)),
            )
        )
    if not any(_holds(each, value) for each in named):
        expected = dict.fromkeys(_EXPECTED.get(_kind(each), Message("left out")) for each in named)
        raise OpkitError(
            Message(
                "{name} is {value!r}. It must be {expected}.",
                name=name,
                value=value,
                expected=joined(Message(" or "), expected),
            )
        )


def converted(overload: AtenOverload, arguments: Mapping[str, object]) -> dict[str, Value]:
    """Return those of the arguments that this overload takes, as values of a call."""
    return {
        each.name: _value(each, arguments[each.name])
        for each in overload.parameters
        if each.name in arguments and _holds(each, arguments[each.name])
    }


def _kind(parameter: AtenParameter) -> str:
    if parameter.holds_tensors:
        return "Tensor"
    return {OPTIONS: "ScalarType", "Scalar[]": "float[]"}.get(parameter.type, parameter.type)


def _holds(parameter: AtenParameter, value: object) -> bool:
    def is_integer(each: object) -> bool:
        return type(each) is int and abs(each) < 2**63

    def is_number(each: object) -> bool:
        return is_integer(each) or type(each) is float

    items = list(value) if isinstance(value, list | tuple) else None
    match _kind(parameter):
        case _ if value is None:
            return parameter.is_optional
        case "Tensor" if items is not None and all(map(is_integer, items)):
            return min(items, default=0) >= 0 and math.prod(items) <= _MOST_ELEMENTS
        case "int":
            return is_integer(value)
        case "int[]":
            return all(map(is_integer, [value] if items is None else items))
        case "float" | "Scalar":
            return is_number(value)
        case "float[]":
            return items is not None and all(map(is_number, items))
        case "bool":
            return isinstance(value, bool)
        case "str":
            return isinstance(value, str) and value.isprintable()
        case "ScalarType":
            return isinstance(value, str) and value in _DTYPES
    return False


def _value(parameter: AtenParameter, value: object) -> Value:
    if isinstance(value, list | tuple):
        return tuple(value)
    assert value is None or isinstance(value, int | float | str)
    if isinstance(value, str) and _kind(parameter) == "ScalarType":
        return _DTYPES[value]
    if parameter.type == "int[]" and value is not None:
        return (value,) * (parameter.length or 1)
    return value
