"""The pre-process and mapper functions, each in a form for the dynamic and the static graph."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.emit.sources import template_environment
from opkit.source.python import names_read
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition, Include
from opkit.upstream.sink.analysis import Sinkable
from opkit.upstream.sink.binding import Binding
from opkit.upstream.sink.signatures import is_default
from opkit.upstream.tree import Tree

MARK = "TODO(port)"
STEMS = {2: "paddle/fluid/pybind/arg_pre_process", 3: "paddle/fluid/pybind/args_mapper"}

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
_COMMENT_WIDTH = 72


@dataclass(frozen=True)
class _Argument:
    """An op's argument in one graph mode."""

    binding: Binding
    type: str
    cast: str
    is_value: bool
    """An attribute that the static graph takes as a value."""

    @property
    def name(self) -> str:
        return self.binding.arg.name


def function_name(api: Sinkable) -> str:
    stem = "".join(part.capitalize() for part in api.function.name.split("_"))
    kind = "Mapper" if api.scenario == 3 else "PreProcess"
    return stem + "Inplace" * api.function.name.endswith("_") + kind


def involved(api: Sinkable) -> list[Binding]:
    """A mapper fills every argument, and a pre-process gets those that it needs."""
    read = names_read([*api.dynamic.logic, *api.static.logic])
    for flow in (api.dynamic, api.static):
        for call in flow.calls:
            passed = zip(api.bindings, call.args, strict=False)
            read |= names_read(value for each, value in passed if each.is_computed)
    return [
        each
        for each in api.bindings
        if api.scenario == 3
        or each is api.bindings[0]  # Its type tells the two graphs' overloads apart.
        or each.is_computed
        or (each.parameter and each.parameter.name in read)
        or (each.constant is not None and not is_default(each.constant, each.arg))
    ]


def write(tree: Tree, api: Sinkable, keywords: Mapping[str, Sequence[str]]) -> None:
    """`keywords` has all the spellings of each parameter."""
    name, stem = function_name(api), STEMS[api.scenario]
    if re.search(rf"\b{name}\b", tree.read(f"{stem}.h") + tree.read(f"{stem}.cc")):
        raise OpkitError(f"{stem}.h or .cc has a {name} already. Remove or rename it.")
    dynamic, static = (_definition(api, keywords, static=each) for each in (False, True))
    if _head(dynamic) == _head(static):  # An op of no tensors has one function for both graphs.
        definitions = [_definition(api, keywords, static=False, is_both=True)]
    else:
        definitions = [dynamic, static]
    declarations = [f"{_head(each)};" for each in definitions]
    CppDeclaration(f"{stem}.h", name, "pybind").write(tree, "\n".join(declarations))
    CppDefinition(f"{stem}.cc", name, "pybind").write(tree, "\n\n".join(definitions))
    if api.has_logic:
        Include(f"{stem}.cc", '"paddle/phi/core/enforce.h"').add(tree)
    for word, header in (
        ("std::string", "<string>"),
        ("std::vector", "<vector>"),
        (_INT_ARRAY, '"paddle/phi/common/int_array.h"'),
        ("paddle::optional", '"paddle/utils/optional.h"'),
    ):
        if word in "".join(declarations):
            Include(f"{stem}.h", header).add(tree)


def _definition(
    api: Sinkable, keywords: Mapping[str, Sequence[str]], *, static: bool, is_both: bool = False
) -> str:
    logic = api.quoted if is_both else (api.static if static else api.dynamic).quoted()
    template = "mapper.cc.j2" if api.scenario == 3 else "pre_process.cc.j2"
    values = {
        "api": api,
        "name": function_name(api),
        "args": [_argument(api, each, static=static) for each in involved(api)],
        "keywords": keywords,
        "mark": MARK,
        "quoted": _comment_lines(logic) if api.has_logic else [],
    }
    return template_environment(__package__).get_template(template).render(values).strip()


def _head(definition: str) -> str:
    return definition.partition(" {\n")[0]


def _argument(api: Sinkable, binding: Binding, *, static: bool) -> _Argument:
    arg, is_optional = binding.arg, binding.arg.name in api.op.optional
    if arg.is_tensor:
        held = "pir::Value" if static else "paddle::Tensor"
        held = f"std::vector<{held}>" if arg.type.is_list else held
        held = f"paddle::optional<{held}>" if is_optional else held
        return _Argument(binding, held, "", is_value=False)
    parsed = api.op.static_args[api.op.args.index(arg)] if static else arg
    key = parsed.type_name.partition("(")[0]
    if key not in _PARSED_AS:
        raise OpkitError(f"No parser is known for {arg}. Sink {api.function.name} by hand.")
    held, cast = _PARSED_AS[key]
    is_value = static and arg.name in api.op.mutable
    return _Argument(binding, "pir::Value" if is_value else held, cast, is_value)


def _comment_lines(code: str) -> list[str]:
    """Cut to fit, since a formatter would reflow them. None may continue onto the next line."""
    lines = []
    for line in code.splitlines():
        indent = " " * min(len(line) - len(line.lstrip()), _COMMENT_WIDTH // 2)
        lines += textwrap.wrap(
            line, _COMMENT_WIDTH, subsequent_indent=f"{indent}    ", break_on_hyphens=False
        )
    # cpplint looks for block comments even within a line comment.
    lines = [line.replace("/*", "/ *").replace("*/", "* /") for line in lines]
    return [f"{line} #" if line.endswith(("\\", "??/")) else line for line in lines]
