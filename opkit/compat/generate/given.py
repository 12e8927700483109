"""Arguments that the user chooses, in place of those that the search would find."""

import ast
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from opkit.base.errors import OpkitError
from opkit.compat.generate.calls import TORCH_DTYPES, Constant, Value
from opkit.compat.signatures import OPTIONS, AtenParameter, Overload

_MOST_ELEMENTS = 100_000
_DTYPES = {name: Constant(aten) for aten, name in TORCH_DTYPES.items()}
_EXPECTED = {
    "Tensor": "a shape, such as [2, 3]",
    "int": "an integer",
    "int[]": "a list of integers",
    "float": "a number",
    "Scalar": "a number",
    "float[]": "a list of numbers",
    "bool": "True or False",
    "str": "a string",
    "ScalarType": f"one of {', '.join(_DTYPES)}",
}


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
    _, sign, value = text.partition("=")
    if not sign:
        return word.startswith("=")
    if re.match(r"--\w|\w+=", word):
        return False
    is_open = len(re.findall(r"[\[(]", value)) > len(re.findall(r"[\])]", value))
    return is_open or not value.strip() or value.endswith(",")


def parse_arguments(texts: Iterable[str]) -> dict[str, object]:
    """Each is NAME=VALUE. A value is a Python literal, or else is taken as a string."""
    arguments: dict[str, object] = {}
    for text in texts:
        name, sign, value = (part.strip() for part in text.partition("="))
        if not sign or not name:
            raise OpkitError(f"The argument {text!r} is not NAME=VALUE. Write it as dim=1.")
        try:
            arguments[name] = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError, TypeError):
            arguments[name] = value
    return arguments


def fitting(overloads: Sequence[Overload], arguments: Mapping[str, object]) -> list[Overload]:
    """Those that take all of these arguments."""
    for name, value in arguments.items():
        named = [p for each in overloads for p in each.parameters if p.name == name]
        if not named:
            known = dict.fromkeys(p.name for each in overloads for p in each.parameters)
            raise OpkitError(
                f"{overloads[0].function} has no parameter {name}. Use one of: {', '.join(known)}."
            )
        if not any(_holds(each, value) for each in named):
            expected = dict.fromkeys(_EXPECTED.get(_kind(each), "left out") for each in named)
            raise OpkitError(f"{name} is {value!r}. It must be {' or '.join(expected)}.")
    found = [each for each in overloads if len(converted(each, arguments)) == len(arguments)]
    if not found:
        raise OpkitError(
            f"No one overload of {overloads[0].function} takes {' and '.join(arguments)} like that:"
            + "".join(f"\n  {each.schema}" for each in overloads if not each.outs)
        )
    return found


def converted(overload: Overload, arguments: Mapping[str, object]) -> dict[str, Value]:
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
