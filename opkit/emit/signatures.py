"""The C++ signatures that an entry asks for, laid out as clang-format does upstream."""

from dataclasses import dataclass

from opkit.source.cpp import CppParameter
from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg, camel_case, parse_arg
from opkit.spec.literals import evaluate

_COLUMNS = 80


@dataclass(frozen=True)
class Signature:
    function: str
    parameters: tuple[CppParameter, ...]
    result: str = "void"

    def __str__(self) -> str:
        head = f"{self.result} {self.function}"
        return head + parameter_list([str(p) for p in self.parameters], column=len(head))


def parameter_list(parameters: list[str], *, column: int, tail: str = " {") -> str:
    """Return the list in parentheses, when its `(` stands in `column` and `tail` follows it."""
    line = ", ".join(parameters)
    room = _COLUMNS - len(f"(){tail}")
    if column + len(line) <= room:
        return f"({line})"
    # clang-format finds the break after `(` cheaper than four or more breaks between parameters.
    if len(parameters) > 4 and len(line) + 3 <= room:
        return f"(\n    {line})"
    if column + max(map(len, parameters)) <= room:
        return "(" + (",\n" + " " * (column + 1)).join(parameters) + ")"
    return "(\n    " + ",\n    ".join(parameters) + ")"


def resolve_params(entry: Entry, params: tuple[str | bool | int | float, ...]) -> list[Arg]:
    """Return the arguments that a `param` list names. A literal becomes one with that default."""
    return [entry.arg(param) or _literal(param, index) for index, param in enumerate(params)]


def _literal(param: str | bool | int | float, index: int) -> Arg:
    text = str(param).lower() if isinstance(param, bool) else str(param)
    names = {bool: "bool", int: "int", float: "float", str: "str", list: "int[]"}
    enumeration = next((name for name in ("DataType", "DataLayout") if f"{name}::" in text), None)
    type_name = enumeration or names.get(type(evaluate(text)), "Place")
    return parse_arg(f"{type_name} literal_{index} = {text}")


def kernel_signature(entry: Entry) -> Signature:
    assert entry.kernel
    parameters = [CppParameter("const Context&", "dev_ctx")]
    for arg in resolve_params(entry, entry.params_of(entry.kernel)):
        is_optional = arg.name in entry.optional
        parameters.append(
            CppParameter(_optional(arg.type.cpp) if is_optional else arg.type.cpp, arg.name)
        )
    return Signature(
        f"{camel_case(entry.kernel.name)}Kernel", (*parameters, *_outputs(entry, "DenseTensor"))
    )


def infer_meta_signature(entry: Entry) -> Signature:
    assert entry.infer_meta
    parameters = []
    for arg in resolve_params(entry, entry.params_of(entry.infer_meta)):
        cpp = arg.type.cpp.replace("DenseTensor", "MetaTensor")
        # A MetaTensor can itself be empty, so only an optional list is wrapped.
        is_wrapped = arg.name in entry.optional and arg.type.is_list
        parameters.append(CppParameter(_optional(cpp) if is_wrapped else cpp, arg.name))
    return Signature(entry.infer_meta.func, (*parameters, *_outputs(entry, "MetaTensor")))


def _optional(cpp: str) -> str:
    return f"const paddle::optional<{cpp.removeprefix('const ').removesuffix('&')}>&"


def _outputs(entry: Entry, tensor: str) -> list[CppParameter]:
    return [
        CppParameter(f"std::vector<{tensor}*>" if output.is_list else f"{tensor}*", output.name)
        for output in entry.output
    ]
