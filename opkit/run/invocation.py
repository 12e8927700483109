"""An entry's `invoke`: a call of another op, which is the folder's own or Paddle's."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from opkit.build.wheel import find_wheel
from opkit.errors import UnsupportedError
from opkit.run.calls import Args, KernelFaultError
from opkit.spec.dtypes import dtype_name
from opkit.spec.entry import Entry
from opkit.spec.grammar import parse_call, split
from opkit.spec.literals import evaluate
from opkit.spec.op_spec import OpSpec

CallOwn = Callable[[Entry, Args], Args]
CallPaddle = Callable[[str, list[Any]], Any]


def invoke(spec: OpSpec, entry: Entry, args: Args, own: CallOwn, paddles: CallPaddle) -> Args:
    """The entry's outputs, by name."""
    assert entry.invoke
    name, texts = parse_call(entry.invoke)
    callee = next((each for each in spec.entries if each.name == name and each.kernel), None)
    if callee is None:
        _parameters_of(name)
    values = [evaluate(text, args) for text in texts]
    if callee is None:
        returned = paddles(name, values)
        results = list(returned) if isinstance(returned, tuple) else [returned]
    else:
        values += [arg.default_value for arg in callee.args[len(values) :] if arg.default]
        _require_count(entry, len(values), len(callee.args), "arguments")
        outputs = own(callee, {a.name: v for a, v in zip(callee.args, values, strict=True)})
        results = [outputs[output.name] for output in callee.visible_outputs]
    _require_count(entry, len(results), len(entry.output), "results")
    return {output.name: result for output, result in zip(entry.output, results, strict=True)}


def _require_count(entry: Entry, count: int, wanted: int, what: str) -> None:
    if count != wanted:
        raise KernelFaultError(
            f"`{entry.invoke}` in op.yaml has {count} {what}, and needs {wanted}"
        )


def call_paddle_op(name: str, values: list[Any]) -> Any:
    """As C++ would call it: with defaults for the rest."""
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
        listed = ", ".join(declared for declared, _ in parameters)
        raise KernelFaultError(
            f"op.yaml invokes {name} with {len(values)} arguments. It takes: {listed}"
        )
    pairs = zip(parameters, values, strict=True)
    return getattr(paddle._C_ops, name)(*(converted(declared, v) for (declared, _), v in pairs))


def _parameters_of(name: str) -> list[tuple[str, str]]:
    """Each with its default, or with nothing."""
    if name not in _declarations():
        raise UnsupportedError(
            f"op.yaml invokes {name}, which is no op of the folder's or of Paddle's. A plain C++ "
            "function of upstream's, such as one that ends in _impl, cannot be run"
        )
    parts = (each.partition("=") for each in split(_declarations()[name]))
    return [
        (head.strip(), default.strip())
        for head, _, default in parts
        if "predefined_out" not in head
    ]


@cache
def _declarations() -> Mapping[str, str]:
    text = (find_wheel().include / "paddle/phi/api/include/api.h").read_text("utf-8", "replace")
    return dict(re.findall(r"^PADDLE_API [^(\n]*?(\w+)\((.*)\);", text, re.MULTILINE))
