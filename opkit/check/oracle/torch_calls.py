"""Calls of torch, which is imported only in the reference worker and only when it is needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.check.oracle.reference_errors import AbstainedError
from opkit.run.tensors import TensorRef
from opkit.run.worker.user_code import describe
from opkit.spec.dtypes import Array


def to_torch(array: Array) -> Any:
    try:
        import torch
    except ImportError:
        raise AbstainedError(Message("torch is not installed")) from None
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(array.copy())


def differentiate(
    outputs: Sequence[Any],
    cotangents: Sequence[Any],
    wrt: dict[TensorRef, Any],
    second: dict[TensorRef, Array] | None,
) -> dict[TensorRef, Any]:
    """Return the gradients of `wrt` or, given `second`, the gradients of those gradients."""
    if second is None:
        return _autograd(outputs, cotangents, wrt)
    more = {
        TensorRef.to_cotangent(i): c.requires_grad_()
        for i, c in enumerate(cotangents)
        if c is not None
    }
    first = _autograd(outputs, cotangents, wrt, keep_graph=True)
    weights = [to_torch(second[ref]) for ref in first]
    return _autograd(list(first.values()), weights, wrt | more, allow_constant=True)


def _autograd(
    outputs: Sequence[Any],
    cotangents: Sequence[Any],
    wrt: dict[TensorRef, Any],
    *,
    keep_graph: bool = False,
    allow_constant: bool = False,
) -> dict[TensorRef, Any]:
    import torch

    try:
        # One number is differentiated: passing `grad_outputs` imports sympy, which takes a second.
        terms = [
            torch.real(output * cotangent.conj()).sum()
            for output, cotangent in zip(outputs, cotangents, strict=True)
            if cotangent is not None and getattr(output, "requires_grad", False)
        ]
        if not terms and allow_constant:
            return {ref: torch.zeros_like(tensor) for ref, tensor in wrt.items()}
        if not terms:
            raise AbstainedError(Message("no output depends on an input through autograd"))
        found = torch.autograd.grad(
            sum(terms), list(wrt.values()), create_graph=keep_graph, allow_unused=True
        )
    except RecursionError:
        raise
    except (RuntimeError, ValueError) as error:
        raise AbstainedError(describe(error)) from None
    return {
        ref: torch.zeros_like(tensor) if gradient is None else gradient
        for (ref, tensor), gradient in zip(wrt.items(), found, strict=True)
    }
