"""Where each argument of an op comes from, in the function that calls it."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from opkit.spec.grammar import Arg
from opkit.upstream.sink.flow import Flow
from opkit.upstream.sink.signatures import FunctionParameter, OpSignature, cpp_literal


@dataclass(frozen=True)
class Binding:
    arg: Arg
    parameter: FunctionParameter | None
    """The one that stands for it, as it is or converted."""
    constant: str | None
    """In C++, if every call passes the same."""
    is_computed: bool

    @property
    def default(self) -> str | None:
        """The function's, in C++."""
        return cpp_literal(self.parameter.default, self.arg) if self.parameter else None


def bind(
    op: OpSignature, parameters: Sequence[FunctionParameter], flows: Sequence[Flow]
) -> list[Binding]:
    by_name = {each.name: each for each in parameters}
    passed = [
        [(flow, call.args[at]) for flow in flows for call in flow.calls if at < len(call.args)]
        for at in range(len(op.args))
    ]
    texts = [{ast.unparse(value) for _, value in each} for each in passed]
    taken = {name for each in texts for name in each} & by_name.keys()
    bindings = []
    for arg, values, written in zip(op.args, passed, texts, strict=True):
        direct = sorted(written & by_name.keys())
        origins = {name for flow, value in values for name in flow.origins(value, taken)}
        free = sorted((origins & by_name.keys()) - taken)
        free = [arg.name] if arg.name in free else free
        name = direct[0] if direct else free[0] if len(free) == 1 else ""
        taken.add(name)
        literals = {cpp_literal(value, arg) for _, value in values} if values else {arg.default}
        constant = literals.pop() if len(literals) == 1 else None
        is_absent = written <= {"None"} and arg.name in op.optional
        is_plain = written == {name} and not any(name in flow.assigned for flow in flows)
        is_computed = not (is_plain or is_absent or constant is not None)
        if name and (default := by_name[name].default) and arg.name not in op.optional:
            is_computed |= cpp_literal(default, arg) is None
        bindings.append(Binding(arg, by_name.get(name), constant, is_computed))
    return bindings


def order_difference(parameters: Sequence[FunctionParameter], bindings: Sequence[Binding]) -> str:
    theirs = list(dict.fromkeys(each.parameter.name for each in bindings if each.parameter))
    ours = [each.name for each in parameters if each.name in theirs]
    if ours == theirs:
        return ""
    return f"it takes ({', '.join(ours)}), and passes them on in the order ({', '.join(theirs)})"


def mismatches(
    op: OpSignature, parameters: Sequence[FunctionParameter], bindings: Sequence[Binding]
) -> list[str]:
    """Why the parser that upstream generates from ops.yaml would misread a call."""
    bound = [each.parameter for each in bindings]
    last = max((at for at, each in enumerate(bound) if each), default=-1)
    found = [
        f"the op has no argument for `{each.name}`" for each in parameters if each not in bound
    ]
    for at, binding in enumerate(bindings):
        arg, parameter = binding.arg, binding.parameter
        is_optional = arg.name in op.optional
        if parameter is None:
            if at < last:
                found.append(
                    f"the op's `{arg.name}` is no parameter, and stands before ones that are"
                )
            elif arg.default is None and not is_optional:
                found.append(f"the op's `{arg.name}` is no parameter, and has no default")
        elif bound.count(parameter) > 1:
            found.append(f"`{parameter.name}` is passed more than once")
        elif parameter.is_foreign_to(arg):
            found.append(
                f"`{parameter.name}` is {parameter.annotation}, and the op takes {arg.type_name}"
            )
        elif arg.name != parameter.name and any(each.name == arg.name for each in parameters):
            found.append(f"`{arg.name}` means one thing to the function and another to the op")
        elif parameter.default and binding.default is None and not is_optional:
            found.append(
                f"`{parameter.name}` defaults to {ast.unparse(parameter.default)}, which ops.yaml "
                f"cannot give to {arg.type_name}"
            )
    return list(dict.fromkeys(found))
