"""The small languages inside the strings of an ops.yaml entry. Each prints what it parsed.

Parsers raise `ValueError` with a message for the user, as `problems` describes.
"""

import difflib
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from opkit.base.messages import Message, listed
from opkit.spec.literals import evaluate
from opkit.spec.problems import Invalid
from opkit.spec.types import TYPES, ArgType

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TYPE_HINTS = {"string": "str", "int64": "int64_t", "long": "int64_t", "int32": "int"}
_PIECE = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)


@dataclass(frozen=True)
class Arg:
    type_name: str
    name: str
    default: str | None = None
    """A C++ expression."""

    @property
    def type(self) -> ArgType:
        return TYPES[self.type_name]

    @property
    def is_tensor(self) -> bool:
        return self.type.kind == "tensor"

    @property
    def python_name(self) -> str:
        """The name in Python, where upstream's attribute `lambda` is spelt `lambda_`."""
        return f"{self.name}_" if keyword.iskeyword(self.name) else self.name

    @property
    def default_value(self) -> Any:
        assert self.default is not None
        return self.type.coerce(evaluate(self.default))

    def __str__(self) -> str:
        declaration = f"{self.type_name} {self.name}"
        return declaration if self.default is None else f"{declaration} = {self.default}"


@dataclass(frozen=True)
class Output:
    is_list: bool = False
    given_name: str | None = None
    size: str | None = None
    """A C++ expression for the length of a list."""

    @property
    def name(self) -> str:
        return self.given_name or "out"

    def __str__(self) -> str:
        text = "Tensor[]" if self.is_list else "Tensor"
        text += f"({self.given_name})" if self.given_name else ""
        return text + (f"{{{self.size}}}" if self.size else "")


@dataclass(frozen=True)
class Prototype:
    """The `forward` line of a backward entry."""

    name: str
    args: tuple[Arg, ...]
    outputs: tuple[Output, ...]

    def __str__(self) -> str:
        return f"{self.name} ({join(self.args)}) -> {join(self.outputs)}"


@dataclass(frozen=True)
class KernelVariant:
    """One item of `kernel.func`, such as `sqrt {dense -> dense}`."""

    name: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    @property
    def is_dense(self) -> bool:
        return all(kind == "dense" for kind in self.inputs + self.outputs)

    def __str__(self) -> str:
        if not self.outputs:
            return self.name
        return f"{self.name} {{{join(self.inputs)} -> {join(self.outputs)}}}"


@dataclass(frozen=True)
class Alias:
    """One item of `inplace` or `view`."""

    input: str
    output: str

    def __str__(self) -> str:
        return f"({self.input} -> {self.output})"


def join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def did_you_mean(word: str, known: Iterable[str]) -> Message:
    """Return a sentence that offers the nearest of `known`, or all of them."""
    by_lower = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7):
        return Message("Did you mean {name}?", name=by_lower[near[0]])
    if by_lower:
        return Message("Use one of: {names}.", names=listed(by_lower.values()))
    return Message("There is none to choose.")


def split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and string literals."""
    items, depth = [""], 0
    for piece in _PIECE.findall(text):
        if len(piece) == 1 and not piece.isascii():
            raise ValueError(
                Message(
                    "{character!r} (U+{code:04X}) is not ASCII. Retype it in English mode",
                    character=piece,
                    code=ord(piece),
                )
            )
        if piece in ("(", "{", "["):
            depth += 1
        elif piece in (")", "}", "]"):
            depth -= 1
        if depth < 0:
            break
        if piece == "," and depth == 0:
            items.append("")
        else:
            items[-1] += piece
    if depth:
        raise ValueError(Message("the brackets in {text!r} do not match", text=text))
    return [item.strip() for item in items if item.strip()]


def parse_name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError(
            Message(
                "{text!r} is not a name. Use ASCII letters, digits and _, and no digit first",
                text=text,
            )
        )
    return text


def parse_arg(text: str) -> Arg:
    match = re.fullmatch(
        rf"([\w:]+(?:\s*\(\s*\w+\s*\))?(?:\s*\[\])?)\s*(?<!\w)({NAME})\s*(?:=\s*(\S.*))?",
        text,
        re.DOTALL,
    )
    if not match:
        raise ValueError(
            Message("{text!r} is not of the form `type name` or `type name = default`", text=text)
        )
    type_name = "".join(match[1].split())
    if type_name not in TYPES:
        raise Invalid(
            message=Message("{name} has the unknown type {type}", name=match[2], type=type_name),
            suggestion=did_you_mean(_TYPE_HINTS.get(type_name, type_name), TYPES),
        )
    arg = Arg(type_name, match[2], match[3])
    if arg.default is not None:
        _check_default(arg, arg.default)
    return arg


def _check_default(arg: Arg, default: str) -> None:
    if arg.is_tensor:
        raise ValueError(
            Message("the tensor {name} cannot have a default. List it in `optional`", name=arg.name)
        )
    try:
        arg.type.coerce(evaluate(default))
    except ValueError as error:
        raise ValueError(
            Message(
                "the default of {type} {name}: {problem}",
                type=arg.type_name,
                name=arg.name,
                problem=error,
            )
        ) from None


def parse_args(text: str) -> tuple[Arg, ...]:
    text = text.strip()
    split(text)  # A fullwidth parenthesis is named as such, and not as a missing one.
    if not (text.startswith("(") and text.endswith(")")):
        raise ValueError(
            Message("{text!r} must be in parentheses, as in (Tensor x, float a = 1.0)", text=text)
        )
    return tuple(parse_arg(item) for item in split(text[1:-1]))


def parse_outputs(text: str) -> tuple[Output, ...]:
    outputs = []
    for item in split(text):
        match = re.fullmatch(rf"Tensor\s*(\[\])?\s*(?:\(\s*({NAME})\s*\))?\s*(?:\{{(.+)\}})?", item)
        if not match:
            raise ValueError(
                Message(
                    "{item!r} is not of the form Tensor(name) or Tensor[](name){{size}}", item=item
                )
            )
        outputs.append(Output(bool(match[1]), match[2], match[3] and match[3].strip()))
    if not outputs:
        raise ValueError(Message("there must be an output, such as Tensor(out)"))
    return tuple(outputs)


def parse_prototype(text: str) -> Prototype:
    match = re.fullmatch(rf"\s*({NAME})\s*(\(.*\))\s*->\s*(.+)", text, re.DOTALL)
    if not match:
        raise ValueError(
            Message("{text!r} is not of the form `name (Tensor x) -> Tensor(out)`", text=text)
        )
    return Prototype(match[1], parse_args(match[2]), parse_outputs(match[3]))


def parse_call(text: str) -> tuple[str, list[str]]:
    """Return the function of an `invoke`, and its arguments."""
    match = re.fullmatch(rf"\s*({NAME})\s*\((.*)\)\s*", text, re.DOTALL)
    if not match:
        raise ValueError(Message("{text!r} is not of the form `flip(out_grad, axis)`", text=text))
    return match[1], split(match[2])


def parse_variants(text: str) -> tuple[KernelVariant, ...]:
    variant = rf"({NAME})\s*(?:\{{([\w\s,]*)->([\w\s,]+)\}})?"
    if not re.fullmatch(rf"\s*(?:{variant}(?!\w)[\s,]*)+", text):
        raise ValueError(
            Message("{text!r} is not of the form `name` or `name {{dense -> dense}}`", text=text)
        )
    return tuple(
        KernelVariant(name, tuple(split(inputs)), tuple(split(outputs)))
        for name, inputs, outputs in re.findall(variant, text)
    )


def parse_aliases(text: str) -> tuple[Alias, ...]:
    pair = rf"({NAME})\s*->\s*({NAME})"
    if re.sub(pair, "", text).strip("(), \n"):
        raise ValueError(Message("{text!r} is not of the form (x -> out)", text=text))
    return tuple(Alias(*names) for names in re.findall(pair, text))


def parse_list(text: str) -> tuple[str, ...]:
    return tuple(split(text))
