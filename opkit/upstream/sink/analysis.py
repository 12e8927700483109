"""Which way of sinking fits a function. The rules go by its shape, and name no op.

To sink an API is to replace its Python function by the binding that upstream generates for its op.
That can be done only if the function ends by returning the result of one op, in both graph modes.
What it does before that call decides the `Scenario`.
"""

import ast
import enum
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.base.messages import Message, joined, listed
from opkit.spec.grammar import Arg
from opkit.upstream.checkout import Checkout
from opkit.upstream.sink.binding import Binding, bind, mismatches, order_difference
from opkit.upstream.sink.finder import ApiDefinition, ApiFinder
from opkit.upstream.sink.flow import Flow
from opkit.upstream.sink.signatures import FunctionParameter, OpSignature, parameters_of
from opkit.upstream.slots import YamlItem
from opkit.upstream.sunk import API_INFO

ALIAS_DECORATORS = ("param_one_alias", "param_two_alias", "ParamAliasDecorator")
MODE_DECORATORS = ("inplace_apis_in_dygraph_only", "dygraph_only")
_MOST_TENSORS_IN_OUT = 7


class Scenario(enum.Enum):
    """The ways to sink a function, each with the number that it is shown by."""

    ALIASES_ONLY = 1
    """The generated parser does it all, and needs only to be told the further keywords."""
    PRE_PROCESS = 2
    """The generated parser reads the call, and a C++ function then checks or changes the values."""
    MAPPER = 3
    """The function's parameters are not the op's, so a C++ function parses the call itself."""


@dataclass(frozen=True)
class Unsinkable:
    reason: Message


@dataclass(frozen=True)
class Sinkable:
    scenario: Scenario
    reason: Message
    function: ast.FunctionDef
    op: OpSignature
    parameters: Sequence[FunctionParameter]
    bindings: Sequence[Binding]
    dynamic: Flow
    static: Flow
    has_logic: bool
    """Whether there is anything for a person to port."""

    @property
    def code(self) -> str:
        """The Python that runs in the dynamic graph, and that of the static one if it differs."""
        texts = dict.fromkeys([self.dynamic.code, self.static.code])
        return "\n# In the static graph:\n".join(texts)

    @property
    def takes_out(self) -> bool:
        """Whether upstream generates `out` for it, which it does for a few plain tensors."""
        outputs = self.op.outputs
        is_plain = len(outputs) <= _MOST_TENSORS_IN_OUT and not any(o.is_list for o in outputs)
        return is_plain and not self.op.name.endswith("_")


def analyse(checkout: Checkout, finder: ApiFinder, found: ApiDefinition) -> Sinkable | Unsinkable:
    """Return how an API can be sunk, or the first reason why it cannot."""
    function = found.function
    if function is None:
        return Unsinkable(
            Message("it is a class or is made at import time, so it has no `def` to move")
        )
    dynamic, static = Flow.of(function, "dynamic"), Flow.of(function, "static")
    if not static.calls:  # It has only the legacy graph's branch, or none.
        static = dynamic
    if reason := _wrapping(function) or _composition(dynamic, static):
        return Unsinkable(reason)
    [name] = dynamic.ops
    op = OpSignature.read(checkout, name)
    if op is None:
        return Unsinkable(
            Message("_C_ops.{op} is sparse or written by hand: no dense op has that name", op=name)
        )
    if reason := _irregular_call(op, [*dynamic.calls, *static.calls]):
        return Unsinkable(reason)
    parameters = parameters_of(function)
    bindings = bind(op, parameters, [dynamic, static])
    if reason := _other_owner(finder, found, name) or order_difference(parameters, bindings):
        return Unsinkable(reason)

    logic = _logic_before_call(bindings, dynamic)
    if differences := mismatches(op, parameters, bindings):
        scenario, reason = Scenario.MAPPER, joined(Message("; "), differences)
        for arg in op.args:
            if arg.is_tensor and (arg.type.is_list or arg.name in op.optional):
                return Unsinkable(_beyond_a_mapper(arg, reason))
    elif work := logic or _constants(bindings):
        scenario = Scenario.PRE_PROCESS
        reason = Message("its parameters line up with the op's, but {work}", work=work)
    else:
        scenario = Scenario.ALIASES_ONLY
        reason = Message("it hands its parameters to _C_ops.{op} as they are", op=name)
    has_logic = logic is not None
    return Sinkable(
        scenario, reason, function, op, parameters, bindings, dynamic, static, has_logic
    )


def decorator_name(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]


def _wrapping(function: ast.FunctionDef) -> Message | None:
    """Return what the function's head has that a generated binding cannot have."""
    for name in map(decorator_name, function.decorator_list):
        if name not in (*ALIAS_DECORATORS, *MODE_DECORATORS):
            return Message("what its decorator @{decorator} does would be lost", decorator=name)
    if function.args.vararg or function.args.kwarg:
        return Message("it takes any number of arguments, and an op takes a fixed list")
    return None


def _composition(dynamic: Flow, static: Flow) -> Message | None:
    """Return how the function's result is anything but the result of one op."""
    if not dynamic.ops:
        return Message("it calls no op through _C_ops itself, and is composed of other Python code")
    ops = sorted({*dynamic.ops, *static.ops})
    if len(ops) > 1:
        return Message("it uses several ops ({ops}), and a sunk API is one", ops=listed(ops))
    if line := dynamic.indirect_result or static.indirect_result:
        return Message("it does not always return the op's result as it is (`{line}`)", line=line)
    return None


def _irregular_call(op: OpSignature, calls: Sequence[ast.Call]) -> Message | None:
    """Return why the calls cannot be matched with the op's arguments by position."""
    if [each.name for each in op.args] != [each.name for each in op.static_args]:
        return Message(
            "{op} has other arguments in the static graph than in the dynamic one", op=op.name
        )
    for call in calls:
        code = ast.unparse(call)
        is_unpacked = any(isinstance(each, ast.Starred) for each in call.args)
        if is_unpacked or len(call.args) > len(op.args):
            return Message("`{call}` does not line up with the op's arguments", call=code)
        if any(each.arg != "out" for each in call.keywords):
            return Message("`{call}` relies on the op's present keywords", call=code)
    return None


def _other_owner(finder: ApiFinder, found: ApiDefinition, op: str) -> Message | None:
    """Return what else has a claim on the op. An op has one parser, and so one signature."""
    if YamlItem(API_INFO, op).read(finder.tree):
        return Message(
            "{op} has an entry in python_api_info.yaml already. If the signatures agree, add this "
            "API to its names by hand",
            op=op,
        )
    if op == found.name:
        return None
    for dotted in (f"paddle.{op}", f"paddle.nn.functional.{op}"):
        if finder.resolve(dotted) not in (None, found):
            return Message("its op has one parser, which belongs to {api}", api=dotted)
    return None


def _beyond_a_mapper(arg: Arg, need: Message) -> Message:
    if arg.type.is_list:
        return Message(
            "it needs a mapper ({need}), and upstream's generator gives a mapper only plain "
            "tensors, while `{arg}` is a list",
            need=need,
            arg=arg.name,
        )
    return Message(
        "it needs a mapper ({need}), and upstream's generator gives a mapper only plain tensors, "
        "while `{arg}` is optional",
        need=need,
        arg=arg.name,
    )


def _logic_before_call(bindings: Sequence[Binding], dynamic: Flow) -> Message | None:
    """Return what the function does before it calls the op, which a person has to port."""
    if computed := [f"`{each.arg.name}`" for each in bindings if each.is_computed]:
        return Message(
            "it computes {args} before the call", args=joined(Message(" and "), computed)
        )
    # What the static graph alone does, and no argument depends on, is taken for a check.
    if dynamic.logic:
        first_line = ast.unparse(dynamic.logic[0]).splitlines()[0]
        return Message("it first runs `{line}`", line=first_line.rstrip(":"))
    return None


def _constants(bindings: Sequence[Binding]) -> Message | None:
    """Return which constants the function passes that the op would not take by default."""
    settings = [
        Message(
            "it sets `{arg}` to {constant}, which is not the op's default",
            arg=each.arg.name,
            constant=each.constant,
        )
        for each in bindings
        if each.overrides_default
    ]
    return joined(Message(" and "), settings) if settings else None
