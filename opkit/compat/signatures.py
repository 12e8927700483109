"""ATen's functions, from the native_functions.yaml that torch ships. torch is not imported."""

import difflib
import importlib.resources
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, joined, listed, sentences
from opkit.compat.sources import CppTestFile, call_pattern

OPTIONS = "TensorOptions"
"""The type of C++'s one parameter for a schema's dtype, layout, device and pin_memory."""

Effect = Literal["functional", "inplace", "out"]

_UNINITIALISED = re.compile(r"(?:new_)?empty(?:_\w+)?|resize(?:_as)?")


@dataclass(frozen=True)
class AtenParameter:
    name: str
    type: str
    """The schema's type, with SymInt as int, and without any `?` or length: `int[]`, `Tensor`."""
    is_optional: bool = False
    length: int | None = None
    default: str = "None"
    has_default: bool = False
    """Whether it has a default in C++, which withholds some of the schema's."""

    @property
    def holds_tensors(self) -> bool:
        return self.type.startswith("Tensor") and self.type != OPTIONS


@dataclass(frozen=True)
class AtenOverload:
    function: str
    """The function's name, without the mark of an in-place or out= variant."""
    operator: str
    """The overload's name in torch's dispatcher, such as `abs_` or `sum.dim_IntList`."""
    schema: str
    effect: Effect
    parameters: tuple[AtenParameter, ...]
    """The parameters in C++'s order, without the outs, which come first there."""
    outs: tuple[AtenParameter, ...]
    returns: tuple[str, ...]
    is_function: bool
    is_method: bool
    is_generated: bool
    """Whether torch's build generates it, for its compilers and not for people."""
    is_repeatable: bool
    """False if the values of its result are random, or are whatever memory held."""
    equivalent: str = ""
    """If torch's dispatcher lacks this overload, an operator that gives the same result."""

    @property
    def cpp_name(self) -> str:
        name = self.operator.partition(".")[0]
        return f"{name}_out" if self.effect == "out" else name


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))


@cache
def all_functions() -> dict[str, tuple[AtenOverload, ...]]:
    """Return the overloads of each function, with its in-place and out= variants among them."""
    try:
        from torchgen.gen import parse_native_yaml
    except ImportError:
        raise OpkitError(Message("torch was not found. Install it: pip install torch")) from None
    folder = importlib.resources.files("torchgen") / "packaged/ATen/native"
    parsed = parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml"))
    functions = defaultdict(list)
    for overload in map(_overload, parsed.native_functions):
        functions[overload.function].append(overload)
    functions |= {each.function: [each] for each in _hand_written()}
    return {name: tuple(overloads) for name, overloads in functions.items()}


def _hand_written() -> Iterator[AtenOverload]:
    """Yield the functions that have no schema.

    They take plain memory, for which a tensor stands here. The test's template spells their calls.
    """
    for name, parameter, equivalent, signature in (
        ("from_blob", "data", "alias", "(void* data, int[] sizes, int[] strides, options)"),
        ("tensor", "values", "ravel", "(T[] values)"),
    ):
        yield AtenOverload(
            function=name,
            operator=name,
            schema=f"{name}{signature} -> Tensor",
            effect="functional",
            parameters=(AtenParameter(parameter, "Tensor"),),
            outs=(),
            returns=("Tensor",),
            is_function=True,
            is_method=False,
            is_generated=False,
            is_repeatable=True,
            equivalent=equivalent,
        )


def function_under_test(source: CppTestFile) -> str | None:
    """Return the function that a file is named for and calls: zeros_like for ZerosLikeTest.cpp."""
    function = _by_camel_case().get(source.path.stem.removeprefix("unmatch_").removesuffix("Test"))
    return function if function and call_pattern(function).search(source.code) else None


@cache
def _by_camel_case() -> dict[str, str]:
    """Return the functions by their names in CamelCase. `softmax` wins over `_softmax`."""
    return {camel_case(name): name for name in sorted(all_functions(), key=len, reverse=True)}


def find_overloads(name: str) -> tuple[AtenOverload, ...]:
    """Return the overloads that a name means.

    `sum` and `at::sum` mean all of them. `sum.dim_IntList` means that one and its variants.
    """
    functions = all_functions()
    bare = re.sub(r"^(?:(?:at|aten|torch)(?:::|\.))?(?:Tensor(?:::|\.))?", "", str(name).strip())
    function, dot, _ = bare.partition(".")
    spellings = (function, function.removesuffix("_out"), function.removesuffix("_"))
    overloads = next((functions[each] for each in spellings if each in functions), None)
    if overloads is None:
        near = difflib.get_close_matches(function.lower(), functions, n=3, cutoff=0.7)
        if near:
            hint = Message("Did you mean {name}?", name=joined(Message(" or "), near))
        else:
            hint = Message("Name a function, such as sum.")
        raise OpkitError(sentences(Message("ATen has no function {name!r}.", name=name), hint))
    if not dot:
        return overloads
    chosen = next((each for each in overloads if each.operator == bare.rstrip(".")), None)
    if chosen is None:
        known = listed(each.operator for each in overloads if each.effect != "out")
        raise OpkitError(
            Message(
                "{function} has no overload {overload}. Use one of: {known}.",
                function=function,
                overload=bare,
                known=known,
            )
        )
    return tuple(each for each in overloads if is_variant(each, chosen))


def rivals_of(overload: AtenOverload) -> list[AtenOverload]:
    """Return the other overloads of the same C++ name, among which the compiler chooses."""
    overloads = all_functions()[overload.function]
    return [each for each in overloads if each.cpp_name == overload.cpp_name and each != overload]


def is_variant(left: AtenOverload, right: AtenOverload) -> bool:
    """Return whether two overloads take the same inputs, apart from options, which an out gives."""

    def inputs(overload: AtenOverload) -> list[tuple[str, str]]:
        return [(each.name, each.type) for each in overload.parameters if each.type != OPTIONS]

    return inputs(left) == inputs(right)


def _overload(native: Any) -> AtenOverload:
    from torchgen.model import SelfArgument, TensorOptionsArguments

    parameters = []
    for argument in native.func.arguments.non_out:
        if isinstance(argument, TensorOptionsArguments):
            has_default = all(each.default is not None for each in argument.all())
            parameters.append(AtenParameter("options", OPTIONS, has_default=has_default))
        else:
            plain = argument.argument if isinstance(argument, SelfArgument) else argument
            parameters.append(_parameter(plain, native))
    variants, name = {each.name for each in native.variants}, native.func.name.name
    function = str(name) if name.dunder_method or name.functional_overload else name.base
    outs = tuple(_parameter(each, native) for each in native.func.arguments.out)
    returns = [str(each.type) for each in native.func.returns]
    if not native.manual_cpp_binding:
        returns = [each.replace("SymInt", "int") for each in returns]
    effect: Effect = "functional"
    if outs:
        effect = "out"
    elif name.inplace:
        effect = "inplace"
    return AtenOverload(
        function=function,
        operator=str(native.func.name),
        schema=str(native.func),
        effect=effect,
        parameters=tuple(parameters),
        outs=outs,
        returns=tuple(returns),
        is_function="function" in variants,
        is_method="method" in variants,
        is_generated="generated" in native.tags,
        is_repeatable="nondeterministic_seeded" not in native.tags
        and not _UNINITIALISED.fullmatch(function),
    )


def _parameter(argument: Any, native: Any) -> AtenParameter:
    written = str(argument.type).replace("SymInt", "int")
    length = re.search(r"\[(\d+)\]", written)
    return AtenParameter(
        argument.name,
        re.sub(r"\[\d+\]", "[]", written).removesuffix("?"),
        is_optional=written.endswith("?"),
        length=int(length[1]) if length else None,
        default=argument.default or "None",
        has_default=argument.default is not None
        and argument.name not in native.cpp_no_default_args,
    )
