"""Which way of sinking fits a function. The rules go by its shape, and name no op."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.upstream.checkout import Checkout
from opkit.upstream.sink.binding import Binding, bind, mismatches, order_difference
from opkit.upstream.sink.flow import Flow
from opkit.upstream.sink.signatures import FunctionParameter, OpSignature, is_default, parameters_of
from opkit.upstream.sink.source import ApiDefinition, ApiFinder
from opkit.upstream.slots import YamlItem
from opkit.upstream.sunk import API_INFO

ALIAS_DECORATORS = ("param_one_alias", "param_two_alias", "ParamAliasDecorator")
MODE_DECORATORS = ("inplace_apis_in_dygraph_only", "dygraph_only")
_MOST_IN_OUT = 7


@dataclass(frozen=True)
class Unsinkable:
    reason: str


@dataclass(frozen=True)
class Sinkable:
    scenario: int
    reason: str
    function: ast.FunctionDef
    op: OpSignature
    parameters: Sequence[FunctionParameter]
    bindings: Sequence[Binding]
    dynamic: Flow
    static: Flow
    has_logic: bool
    """Whether there is anything for a person to port."""

    @property
    def quoted(self) -> str:
        """What it does in both graphs."""
        texts = dict.fromkeys([self.dynamic.quoted(), self.static.quoted()])
        return "\n# In the static graph:\n".join(texts)

    @property
    def takes_out(self) -> bool:
        """Upstream generates `out` for a few plain tensors."""
        outputs = self.op.outputs
        is_plain = len(outputs) <= _MOST_IN_OUT and not any(each.is_list for each in outputs)
        return is_plain and not self.op.name.endswith("_")


def analyse(checkout: Checkout, finder: ApiFinder, found: ApiDefinition) -> Sinkable | Unsinkable:
    if (function := found.function) is None:
        return Unsinkable("it is a class or is made at import time, so it has no `def` to move")
    dynamic, static = Flow.of(function, "dynamic"), Flow.of(function, "static")
    if not static.calls:  # It has only the legacy graph's branch, or none.
        static = dynamic
    if reason := _wrapping(function) or _composition(dynamic, static):
        return Unsinkable(reason)
    [name] = dynamic.ops
    if (op := OpSignature.read(checkout, name)) is None:
        return Unsinkable(f"_C_ops.{name} is sparse or written by hand: no dense op has that name")
    if [each.name for each in op.args] != [each.name for each in op.static_args]:
        return Unsinkable(f"{name} has other arguments in the static graph than in the dynamic one")
    for call in (*dynamic.calls, *static.calls):
        if any(isinstance(each, ast.Starred) for each in call.args) or call.args[len(op.args) :]:
            return Unsinkable(f"`{ast.unparse(call)}` does not line up with the op's arguments")
        if any(each.arg != "out" for each in call.keywords):
            return Unsinkable(f"`{ast.unparse(call)}` relies on the op's present keywords")
    parameters = parameters_of(function)
    bindings = bind(op, parameters, [dynamic, static])
    if reason := _other_owner(finder, found, name) or order_difference(parameters, bindings):
        return Unsinkable(reason)
    steps = _pre_processing(bindings, dynamic)
    if differences := mismatches(op, parameters, bindings):
        scenario, reason = 3, "; ".join(differences)
        for arg in op.args:
            if arg.is_tensor and (arg.type.is_list or arg.name in op.optional):
                kind = "a list" if arg.type.is_list else "optional"
                return Unsinkable(
                    f"it needs a mapper ({reason}), and upstream's generator gives a mapper only "
                    f"plain tensors, while `{arg.name}` is {kind}"
                )
    elif work := steps or _constants(bindings):
        scenario, reason = 2, f"its parameters line up with the op's, but {work}"
    else:
        scenario, reason = 1, f"it hands its parameters to _C_ops.{name} as they are"
    return Sinkable(
        scenario, reason, function, op, parameters, bindings, dynamic, static, bool(steps)
    )


def decorator_name(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]


def _wrapping(function: ast.FunctionDef) -> str:
    for name in map(decorator_name, function.decorator_list):
        if name not in (*ALIAS_DECORATORS, *MODE_DECORATORS):
            return f"what its decorator @{name} does would be lost"
    if function.args.vararg or function.args.kwarg:
        return "it takes any number of arguments, and an op takes a fixed list"
    return ""


def _composition(dynamic: Flow, static: Flow) -> str:
    if not dynamic.ops:
        return "it calls no op through _C_ops itself, and is composed of other Python code"
    if len(ops := sorted({*dynamic.ops, *static.ops})) > 1:
        return f"it uses several ops ({', '.join(ops)}), and a sunk API is one"
    if line := dynamic.detour or static.detour:
        return f"it does not always return the op's result as it is (`{line}`)"
    return ""


def _other_owner(finder: ApiFinder, found: ApiDefinition, op: str) -> str:
    """An op has one parser, and so can serve one signature."""
    if YamlItem(API_INFO, op).read(finder.tree):
        return (
            f"{op} has an entry in python_api_info.yaml already. If the signatures agree, add this "
            "API to its names by hand"
        )
    for dotted in (f"paddle.{op}", f"paddle.nn.functional.{op}") if op != found.name else ():
        if (owner := finder.resolve(dotted)) and owner != found:
            return f"its op has one parser, which belongs to {dotted}"
    return ""


def _pre_processing(bindings: Sequence[Binding], dynamic: Flow) -> str:
    if computed := [f"`{each.arg.name}`" for each in bindings if each.is_computed]:
        return f"it computes {' and '.join(computed)} before the call"
    # What the static graph alone does, and no argument depends on, is taken for a check.
    if dynamic.logic:
        return f"it first runs `{ast.unparse(dynamic.logic[0]).splitlines()[0].rstrip(':')}`"
    return ""


def _constants(bindings: Sequence[Binding]) -> str:
    return " and ".join(
        f"it sets `{each.arg.name}` to {each.constant}, which is not the op's default"
        for each in bindings
        if each.constant is not None and not is_default(each.constant, each.arg)
    )
