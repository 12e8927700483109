"""An entry's `invoke`: a call of another op, which is the folder's own or Paddle's."""

import importlib.util
import pkgutil
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from opkit.base.errors import UnsupportedError
from opkit.base.files import text_or_nothing
from opkit.base.messages import Message
from opkit.run.calls import KernelFaultError
from opkit.run.tensors import Args
from opkit.source.cpp import split_arguments
from opkit.spec.dtypes import dtype_name
from opkit.spec.entry import Entry
from opkit.spec.grammar import parse_call
from opkit.spec.literals import evaluate
from opkit.spec.op_spec import OpSpec

CallOwn = Callable[[Entry, Args], Args]
CallPaddle = Callable[[str, list[Any]], Any]


def invoke(
    spec: OpSpec, entry: Entry, args: Args, call_own: CallOwn, call_paddle: CallPaddle
) -> Args:
    """Make the call, and return the entry's outputs by name."""
    assert entry.invoke
    name, texts = parse_call(entry.invoke)
    callee = next((each for each in spec.entries if each.name == name and each.kernel), None)
    if callee is None:
        _parameters_of(name)  # It raises for an unknown op, whose arguments may not evaluate.
    values = [evaluate(text, args) for text in texts]
    if callee is None:
        returned = call_paddle(name, values)
        results = list(returned) if isinstance(returned, tuple) else [returned]
    else:
        values += [arg.default_value for arg in callee.args[len(values) :] if arg.default]
        if len(values) != len(callee.args):
            raise KernelFaultError(
                Message(
                    "`{call}` in op.yaml has {count} arguments, and needs {wanted}",
                    call=entry.invoke,
                    count=len(values),
                    wanted=len(callee.args),
                )
            )
        outputs = call_own(callee, {a.name: v for a, v in zip(callee.args, values, strict=True)})
        results = [outputs[output.name] for output in callee.visible_outputs]
    if len(results) != len(entry.output):
        raise KernelFaultError(
            Message(
                "`{call}` in op.yaml has {count} results, and needs {wanted}",
                call=entry.invoke,
                count=len(results),
                wanted=len(entry.output),
            )
        )
    return {output.name: result for output, result in zip(entry.output, results, strict=True)}


def resolve_dotted(name: str) -> Any:
    """Return what a dotted name is in Python code. A function there hides a module of its name."""
    owner, _, short = name.rpartition(".")
    return getattr(pkgutil.resolve_name(owner), short)


def call_paddle_op(name: str, values: list[Any]) -> Any:
    """Call one of Paddle's ops as C++ would, with defaults for the arguments that are left out."""
    import paddle

    def converted(declared: str, value: Any) -> Any:
        if "Place" in declared:
            return paddle.CPUPlace()
        if "DataType" in declared:
            kinds = paddle.base.core.DataType
            is_undefined = value is None or value == "UNDEFINED"
            return kinds.UNDEFINED if is_undefined else getattr(kinds, dtype_name(value).upper())
        return [value] if "IntArray" in declared and isinstance(value, int) else value

    parameters = _parameters_of(name)
    values = values + [evaluate(default) for _, default in parameters[len(values) :] if default]
    if len(values) != len(parameters):
        takes = ", ".join(declared for declared, _ in parameters)
        raise KernelFaultError(
            Message(
                "op.yaml invokes {name} with {count} arguments. It takes: {takes}",
                name=name,
                count=len(values),
                takes=takes,
            )
        )
    pairs = zip(parameters, values, strict=True)
    return getattr(paddle._C_ops, name)(*(converted(declared, v) for (declared, _), v in pairs))


def _parameters_of(name: str) -> list[tuple[str, str]]:
    """Return the declaration of each parameter of one of Paddle's ops, with its default or ""."""
    # api.h is generated with one declaration on each line.
    overloads = re.findall(rf"^PADDLE_API [^(]* {re.escape(name)}(\(.*)", _api_header(), re.M)
    if not overloads:
        raise UnsupportedError(
            Message(
                "op.yaml invokes {name}, which is no op of the folder's or of Paddle's. A "
                "plain C++ function of upstream's, such as one that ends in _impl, cannot be "
                "run",
                name=name,
            )
        )
    spans = split_arguments(overloads[-1], 0) or []
    parts = (overloads[-1][start:end].partition("=") for start, end in spans)
    return [
        (head.strip(), default.strip())
        for head, _, default in parts
        if "predefined_out" not in head
    ]


@cache
def _api_header() -> str:
    """Return the header that declares the ops of the Paddle that this process would import."""
    package = importlib.util.find_spec("paddle")
    if package is None or package.origin is None:
        return ""
    return text_or_nothing(Path(package.origin).parent / "include/paddle/phi/api/include/api.h")
