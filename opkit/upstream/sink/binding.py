"""Where each argument of an op comes from, in the function that calls it."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from opkit.base.messages import Message, listed
from opkit.spec.grammar import Arg
from opkit.upstream.sink.flow import Flow
from opkit.upstream.sink.signatures import FunctionParameter, OpSignature, cpp_literal, is_default


@dataclass(frozen=True)
class Binding:
    """What the function passes for one argument of the op."""

    arg: Arg
    parameter: FunctionParameter | None
    """The parameter that stands for the argument, whether it is passed as it is or converted."""
    constant: str | None
    """The value as C++, if every call passes the same literal."""
    is_computed: bool
    """Whether Python code makes the value, so that a person has to port that code."""

    @property
    def default(self) -> str | None:
        """The default of the function's parameter, as C++."""
        return cpp_literal(self.parameter.default, self.arg) if self.parameter else None

    @property
    def overrides_default(self) -> bool:
        """Whether the function passes a constant other than the op's default."""
        return self.constant is not None and not is_default(self.constant, self.arg)


@dataclass(frozen=True)
class _Passed:
    """The expression that one call of the op passes for an argument."""

    flow: Flow
    value: ast.expr

    @property
    def code(self) -> str:
        return ast.unparse(self.value)


def bind(
    op: OpSignature, parameters: Sequence[FunctionParameter], flows: Sequence[Flow]
) -> list[Binding]:
    """Return a binding for each of the op's arguments, in their order.

    Take `_C_ops.logsumexp(x, axis or [], keepdim, not axis)`. The parameters `x` and `keepdim` are
    passed as they are, so they are taken first. The second argument is computed from `axis`, which
    is still free, and so takes it. The last is computed from `axis` too, and gets no parameter.
    """
    by_name = {each.name: each for each in parameters}
    passed_for_args = [_passed_at(position, flows) for position in range(len(op.args))]
    taken = {each.code for passed in passed_for_args for each in passed} & by_name.keys()
    bindings = []
    for arg, passed in zip(op.args, passed_for_args, strict=True):
        name = _parameter_behind(arg, passed, by_name, taken)
        parameter = by_name[name] if name else None
        if name:
            taken.add(name)
        constant = _constant(arg, passed)
        codes, is_optional = {each.code for each in passed}, arg.name in op.optional
        is_absent = is_optional and codes <= {"None"}
        is_as_given = codes == {name} and not any(name in flow.assigned for flow in flows)
        is_computed = not (is_as_given or is_absent or constant is not None)
        # A default that ops.yaml cannot hold has to be supplied by code too.
        if parameter and parameter.default and not is_optional:
            is_computed = is_computed or cpp_literal(parameter.default, arg) is None
        bindings.append(Binding(arg, parameter, constant, is_computed))
    return bindings


def _passed_at(position: int, flows: Sequence[Flow]) -> list[_Passed]:
    return [
        _Passed(flow, call.args[position])
        for flow in flows
        for call in flow.calls
        if position < len(call.args)
    ]


def _parameter_behind(
    arg: Arg, passed: Sequence[_Passed], parameters: Collection[str], taken: set[str]
) -> str | None:
    """Return the parameter that is passed as it is, or else the one that the value is made of."""
    if direct := [each.code for each in passed if each.code in parameters]:
        return min(direct)
    origins = {name for each in passed for name in each.flow.origins(each.value, taken)}
    free = origins.intersection(parameters) - taken
    if arg.name in free:
        return arg.name
    return free.pop() if len(free) == 1 else None


def _constant(arg: Arg, passed: Sequence[_Passed]) -> str | None:
    if not passed:
        return arg.default
    literals = {cpp_literal(each.value, arg) for each in passed}
    return literals.pop() if len(literals) == 1 else None


def order_difference(
    parameters: Sequence[FunctionParameter], bindings: Sequence[Binding]
) -> Message | None:
    """Return how the function's order of parameters differs from the op's, if it does."""
    as_passed = list(dict.fromkeys(each.parameter.name for each in bindings if each.parameter))
    as_taken = [each.name for each in parameters if each.name in as_passed]
    if as_taken == as_passed:
        return None
    return Message(
        "it takes ({taken}), and passes them on in the order ({passed})",
        taken=listed(as_taken),
        passed=listed(as_passed),
    )


def mismatches(
    op: OpSignature, parameters: Sequence[FunctionParameter], bindings: Sequence[Binding]
) -> list[Message]:
    """Return each reason why the parser that is generated from ops.yaml would misread a call."""
    bound = [each.parameter for each in bindings]
    found = [
        Message("the op has no argument for `{parameter}`", parameter=each.name)
        for each in parameters
        if each not in bound
    ]
    for position, binding in enumerate(bindings):
        arg, parameter = binding.arg, binding.parameter
        is_optional = arg.name in op.optional
        if parameter is None:
            if any(bound[position:]):
                found.append(
                    Message(
                        "the op's `{arg}` is no parameter, and stands before ones that are",
                        arg=arg.name,
                    )
                )
            elif arg.default is None and not is_optional:
                found.append(
                    Message("the op's `{arg}` is no parameter, and has no default", arg=arg.name)
                )
        elif bound.count(parameter) > 1:
            if parameter not in bound[:position]:
                found.append(
                    Message("`{parameter}` is passed more than once", parameter=parameter.name)
                )
        elif not parameter.suits(arg):
            found.append(
                Message(
                    "`{parameter}` is {annotation}, and the op takes {type}",
                    parameter=parameter.name,
                    annotation=parameter.annotation,
                    type=arg.type_name,
                )
            )
        elif arg.name != parameter.name and any(each.name == arg.name for each in parameters):
            found.append(
                Message(
                    "`{name}` means one thing to the function and another to the op", name=arg.name
                )
            )
        elif parameter.default and binding.default is None and not is_optional:
            found.append(
                Message(
                    "`{parameter}` defaults to {default}, which ops.yaml cannot give to {type}",
                    parameter=parameter.name,
                    default=ast.unparse(parameter.default),
                    type=arg.type_name,
                )
            )
    return found
