"""The pre-process and mapper functions, each in a form for the dynamic and the static graph."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.emit.templating import template_environment
from opkit.source.python import names_read
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition, Include
from opkit.upstream.sink.analysis import Scenario, Sinkable
from opkit.upstream.sink.binding import Binding
from opkit.upstream.tree import Tree

MARK = "TODO(port)"
"""This stands in the C++ wherever a person has Python to port."""
STEMS = {
    Scenario.PRE_PROCESS: "paddle/fluid/pybind/arg_pre_process",
    Scenario.MAPPER: "paddle/fluid/pybind/args_mapper",
}
"""The header and the source file that hold each kind of function, without their suffixes."""

_SCALAR, _INT_ARRAY = "paddle::experimental::Scalar", "paddle::experimental::IntArray"
_PARSED_AS = {
    "bool": ("bool", "Boolean"),
    "int": ("int", "Int"),
    "int64_t": ("int64_t", "Long"),
    "float": ("float", "Float"),
    "double": ("double", "Double"),
    "str": ("std::string", "String"),
    "bool[]": ("std::vector<bool>", "Booleans"),
    "int[]": ("std::vector<int>", "Ints"),
    "int64_t[]": ("std::vector<int64_t>", "Longs"),
    "float[]": ("std::vector<float>", "Floats"),
    "double[]": ("std::vector<double>", "Float64s"),
    "str[]": ("std::vector<std::string>", "Strings"),
    "Scalar": (_SCALAR, "Scalar"),
    "Scalar[]": ("std::vector<phi::Scalar>", "ScalarArray"),
    "IntArray": (_INT_ARRAY, "IntArray"),
    "DataType": ("phi::DataType", "DataType"),
    "Place": ("phi::Place", "Place"),
}
"""The type that upstream's bindings hold an attribute in, and the CastPyArg2 that makes it."""
_HEADERS = {
    "std::string": "<string>",
    "std::vector": "<vector>",
    _INT_ARRAY: '"paddle/phi/common/int_array.h"',
    "paddle::optional": '"paddle/utils/optional.h"',
}
_COMMENT_WIDTH = 72
"""With its indent and its slashes, a quoted line then stays within upstream's 80 columns."""


@dataclass(frozen=True)
class _Argument:
    """An op's argument in one graph mode."""

    binding: Binding
    type: str
    cast: str
    """What follows CastPyArg2 in the name of the function that parses an attribute."""
    is_value: bool
    """Whether it is an attribute that the static graph takes as a `pir::Value`."""

    @property
    def name(self) -> str:
        return self.binding.arg.name


def function_name(api: Sinkable) -> str:
    """Return the name of the C++ function, such as LogsumexpPreProcess or AddInplaceMapper."""
    name = "".join(part.capitalize() for part in api.function.name.split("_"))
    if api.function.name.endswith("_"):
        name += "Inplace"
    return name + ("Mapper" if api.scenario is Scenario.MAPPER else "PreProcess")


def needed_bindings(api: Sinkable) -> list[Binding]:
    """Return the arguments that the C++ function gets.

    A mapper fills every argument. A pre-process function gets those that it reads or sets.
    """
    if api.scenario is Scenario.MAPPER:
        return list(api.bindings)
    read = names_read([*api.dynamic.logic, *api.static.logic])
    for call in (*api.dynamic.calls, *api.static.calls):
        passed = zip(api.bindings, call.args, strict=False)
        read |= names_read(value for each, value in passed if each.is_computed)
    return [
        each
        for each in api.bindings
        if each is api.bindings[0]  # Its type tells the two graphs' overloads apart.
        or each.is_computed
        or each.overrides_default
        or (each.parameter and each.parameter.name in read)
    ]


def write(tree: Tree, api: Sinkable, keywords: Mapping[str, Sequence[str]]) -> None:
    """Declare and define the function. `keywords` has all the spellings of each parameter."""
    name, stem = function_name(api), STEMS[api.scenario]
    if re.search(rf"\b{name}\b", tree.read(f"{stem}.h") + tree.read(f"{stem}.cc")):
        raise OpkitError(
            Message(
                "{stem}.h or .cc has a {function} already. Remove or rename it.",
                stem=stem,
                function=name,
            )
        )
    dynamic = _definition(api, keywords, api.dynamic.code, static=False)
    static = _definition(api, keywords, api.static.code, static=True)
    if _head(dynamic) == _head(static):  # An op of no tensors has one function for both graphs.
        definitions = [_definition(api, keywords, api.code, static=False)]
    else:
        definitions = [dynamic, static]
    declarations = [f"{_head(each)};" for each in definitions]
    CppDeclaration(f"{stem}.h", name, "pybind").write(tree, "\n".join(declarations))
    CppDefinition(f"{stem}.cc", name, "pybind").write(tree, "\n\n".join(definitions))
    if api.has_logic:
        Include(f"{stem}.cc", '"paddle/phi/core/enforce.h"').add(tree)
    for cpp_type, header in _HEADERS.items():
        if cpp_type in "".join(declarations):
            Include(f"{stem}.h", header).add(tree)


def _definition(
    api: Sinkable, keywords: Mapping[str, Sequence[str]], logic: str, *, static: bool
) -> str:
    template = "mapper.cc.j2" if api.scenario is Scenario.MAPPER else "pre_process.cc.j2"
    values = {
        "api": api,
        "name": function_name(api),
        "args": [_argument(api, each, static=static) for each in needed_bindings(api)],
        "keywords": keywords,
        "mark": MARK,
        "quoted": _comment_lines(logic) if api.has_logic else [],
    }
    return template_environment(__package__).get_template(template).render(values).strip()


def _head(definition: str) -> str:
    return definition.partition(" {\n")[0]


def _argument(api: Sinkable, binding: Binding, *, static: bool) -> _Argument:
    arg = binding.arg
    if arg.is_tensor:
        held = "pir::Value" if static else "paddle::Tensor"
        if arg.type.is_list:
            held = f"std::vector<{held}>"
        if arg.name in api.op.optional:
            held = f"paddle::optional<{held}>"
        return _Argument(binding, held, "", is_value=False)
    parsed = api.op.static_args[api.op.args.index(arg)] if static else arg
    key = parsed.type_name.partition("(")[0]
    if key not in _PARSED_AS:
        raise OpkitError(
            Message(
                "No parser is known for {arg}. Sink {api} by hand.", arg=arg, api=api.function.name
            )
        )
    held, cast = _PARSED_AS[key]
    is_value = static and arg.name in api.op.mutable
    return _Argument(binding, "pir::Value" if is_value else held, cast, is_value)


def _comment_lines(code: str) -> list[str]:
    """Return code as the lines of a comment. They are cut to fit, or a formatter would reflow."""
    lines = []
    for line in code.splitlines():
        indent = " " * min(len(line) - len(line.lstrip()), _COMMENT_WIDTH // 2)
        lines += textwrap.wrap(
            line, _COMMENT_WIDTH, subsequent_indent=f"{indent}    ", break_on_hyphens=False
        )
    # cpplint looks for block comments even within a line comment.
    lines = [line.replace("/*", "/ *").replace("*/", "* /") for line in lines]
    # A backslash at its end, or the trigraph for one, would continue a comment on the next line.
    return [f"{line} #" if line.endswith(("\\", "??/")) else line for line in lines]
