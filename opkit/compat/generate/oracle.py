"""Asking torch whether it accepts a call. A signature does not say which arguments are valid."""

import re
import resource
import warnings
from collections.abc import Mapping
from typing import Any

import psutil

from opkit.base.errors import OpkitError
from opkit.compat.generate.calls import (
    TORCH_DTYPES,
    AtenCall,
    Constant,
    Default,
    TensorSpec,
    TorchAnswer,
    Value,
)
from opkit.compat.signatures import OPTIONS
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError

_SECONDS = 20
_MOST_ELEMENTS = 200_000
_MOST_DEATHS = 20
_SPARE_BYTES = 2**28
_ATEN_DTYPES = {name: aten for aten, name in TORCH_DTYPES.items()}
_CONSTANTS = {"Contiguous": "contiguous_format", "Strided": "strided"} | TORCH_DTYPES


class TorchOracle:
    """In a worker, since some of torch's functions crash on what they should refuse."""

    def __init__(self) -> None:
        self._worker = Worker(ServerConfig(("torch", __name__)), _import_torch, timeout=_SECONDS)
        self._answers: dict[str, TorchAnswer] = {}
        self._deaths = 0

    def ask(self, call: AtenCall) -> TorchAnswer:
        arguments = {
            each.name if each.type != OPTIONS else "dtype": call.arguments[each.name]
            for each in (*call.overload.parameters, *call.overload.outs)
            if call.arguments[each.name] != Default()
        }
        # A default such as `int[2] stride=1` has two elements in Python, and one in C++.
        for each in call.overload.parameters:
            if each.type == "int[]" and each.default.isdigit():
                arguments.setdefault(each.name, (int(each.default),))
        if any(each.numel > _MOST_ELEMENTS for each in call.tensors):
            return TorchAnswer("an input is too large", is_unwritable=True)
        operator = call.overload.likeness or call.overload.operator
        if call.overload.likeness:
            arguments = {"self": call.tensors[0]}
        key = f"{operator} {arguments}"
        if key not in self._answers:
            try:
                self._answers[key] = self._worker.call(_try, operator, arguments)
            except WorkerDiedError as death:
                self._answers[key] = TorchAnswer(f"it crashes: {death}", has_died=True)
                self._deaths += 1
                if self._deaths > _MOST_DEATHS:
                    raise OpkitError(
                        f"torch keeps crashing on the arguments tried for {call.api}: {death}. "
                        "Give valid ones with --arg."
                    ) from None
        return self._answers[key]

    def close(self) -> None:
        self._worker.close()


def _import_torch() -> Any:
    import torch

    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    # Some calls that are tried, such as eye(10000), would spend seconds on filling gigabytes.
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if ceiling == resource.RLIM_INFINITY:
        limit = psutil.Process().memory_info().data + _SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (limit, ceiling))
    return torch


def _try(torch: Any, operator: str, arguments: Mapping[str, Value]) -> TorchAnswer:
    name, _, overload = operator.partition(".")
    torch.manual_seed(0)
    try:
        function = getattr(getattr(torch.ops.aten, name), overload or "default")
        result = function(**{key: _made(torch, value) for key, value in arguments.items()})
    except Exception as error:  # noqa: BLE001 - torch refuses with errors of many classes
        said = re.split(r"\n|(?<=\.) (?=[A-Z])", str(error).strip())[0].rstrip(".")
        if isinstance(error, MemoryError) or re.search("allocate memory|bad_alloc", str(error)):
            return TorchAnswer("it takes too much memory", is_unwritable=True)
        return TorchAnswer(said or "an error", has_no_kernel="from the 'CPU' backend" in said)
    parts = result if isinstance(result, tuple | list) else [result]
    flat = [each for part in parts for each in (part if isinstance(part, list) else [part])]
    tensors = [each for each in flat if isinstance(each, torch.Tensor)]
    if any(each.layout != torch.strided or each.is_quantized or each.is_nested for each in tensors):
        return TorchAnswer("its result is not a dense tensor", is_unwritable=True)
    if sum(each.numel() for each in tensors) > _MOST_ELEMENTS:
        return TorchAnswer("its result is too large to write", is_unwritable=True)
    dtypes = [_ATEN_DTYPES.get(str(each.dtype).removeprefix("torch."), "") for each in tensors]
    if not all(dtypes):
        return TorchAnswer("the dtype of its result cannot be written", is_unwritable=True)
    made = (
        TensorSpec(tuple(t.shape), dtype, (0,)) for t, dtype in zip(tensors, dtypes, strict=True)
    )
    is_finite = all(each.isfinite().all() for each in tensors if each.is_floating_point())
    return TorchAnswer(tensors=tuple(made), is_finite=is_finite)


def _made(torch: Any, value: Value) -> Any:
    """As the helpers in templates/test.cpp.j2 make it."""
    if isinstance(value, tuple):
        return [_made(torch, each) for each in value]
    if value == Constant("CPU"):
        return torch.device("cpu")
    if isinstance(value, Constant):
        return getattr(torch, _CONSTANTS[value.name])
    if not isinstance(value, TensorSpec):
        return value
    dtype = getattr(torch, TORCH_DTYPES[value.dtype])
    index = torch.arange(value.numel * (1 + dtype.is_complex))
    if value.values:
        flat = torch.tensor(value.values, dtype=torch.float64)[index % len(value.values)]
    else:
        side = max([1, *value.stored_shape[-1:]])
        flat = 1 + side * (index // side % side == index % side)
    if dtype.is_complex:
        flat = torch.complex(flat[::2].double(), flat[1::2].double())
    made = flat.to(dtype).reshape(value.stored_shape).clone()
    return made.transpose(0, -1) if value.is_transposed else made
