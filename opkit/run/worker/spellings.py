"""Giving an op's function PyTorch's names for its arguments, and `out`."""

import functools
import inspect
from typing import Any

import paddle

from opkit.base.errors import ArgumentTypeError
from opkit.base.messages import Message
from opkit.run.tensors import items_of
from opkit.spec.implementation import PaddleFunction
from opkit.spec.op_spec import OpSpec


def with_spellings(spec: OpSpec, function: PaddleFunction, *, takes_out: bool) -> PaddleFunction:
    meant = {
        alias: arg.python_name
        for arg in spec.call_args
        for alias in spec.api.aliases.get(arg.name, ())
    }

    @functools.wraps(function)
    def spelled(*positional: Any, **keywords: Any) -> Any:
        out = keywords.pop("out", None) if takes_out else None
        for alias in sorted(meant.keys() & keywords.keys()):
            if meant[alias] in keywords:
                raise ArgumentTypeError(
                    Message(
                        "{op}: {alias} is {name}, which is given already",
                        op=spec.name,
                        alias=alias,
                        name=meant[alias],
                    )
                )
            keywords[meant[alias]] = keywords.pop(alias)
        returned = function(*positional, **keywords)
        return returned if out is None else _stored_in(out, returned, spec.name)

    if takes_out:
        signature = inspect.signature(function)
        out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
        parameters = [*signature.parameters.values(), out]
        spelled.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return spelled


def _stored_in(out: Any, returned: Any, name: str) -> Any:
    results, targets = items_of(returned), items_of(out)
    kinds = paddle.Tensor | paddle.pir.Value
    if len(results) != len(targets) or not all(isinstance(each, kinds) for each in targets):
        wanted = Message("a Paddle tensor")
        if len(results) > 1:
            wanted = Message("a tuple of {count} Paddle tensors", count=len(results))
        raise ArgumentTypeError(Message("{op}: out must be {wanted}", op=name, wanted=wanted))
    for result, target in zip(results, targets, strict=True):
        paddle.assign(result, target)
    # A static graph's values cannot change, so what follows must use the result itself.
    return out if paddle.in_dynamic_mode() else returned
