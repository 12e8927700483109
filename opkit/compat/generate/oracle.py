"""Asking torch whether it accepts a call. A signature does not say which arguments are valid."""

import re
import resource
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import psutil

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.compat.generate.calls import (
    TORCH_DTYPES,
    AtenCall,
    Constant,
    Default,
    RefusalCause,
    TensorSpec,
    TorchAnswer,
    TorchRefusal,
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
    """Tries calls on torch, in a worker, as some functions crash on what they should refuse."""

    def __init__(self) -> None:
        self._worker = Worker(ServerConfig(("torch", __name__)), _import_torch, timeout=_SECONDS)
        self._answers: dict[str, TorchAnswer] = {}
        self._deaths = 0

    def ask(self, call: AtenCall) -> TorchAnswer:
        if any(each.numel > _MOST_ELEMENTS for each in call.tensors):
            return _refused(RefusalCause.INPUT_TOO_LARGE, Message("an input is too large"))
        operator = call.overload.equivalent or call.overload.operator
        arguments = _python_arguments(call)
        key = f"{operator} {arguments}"
        if key not in self._answers:
            try:
                self._answers[key] = self._worker.call(_try, operator, arguments)
            except WorkerDiedError as death:
                self._answers[key] = self._answer_for_death(call, death)
        return self._answers[key]

    def close(self) -> None:
        self._worker.close()

    def _answer_for_death(self, call: AtenCall, death: WorkerDiedError) -> TorchAnswer:
        self._deaths += 1
        if self._deaths > _MOST_DEATHS:
            raise OpkitError(
                Message(
                    "torch keeps crashing on the arguments tried for {api}: {crash}. "
                    "Give valid ones with --arg.",
                    api=call.api,
                    crash=death,
                )
            ) from None
        reason = Message("it crashes: {crash}", crash=death)
        return _refused(RefusalCause.CRASH, reason, (death.signal_number, death.timeout))


def _refused(cause: RefusalCause, reason: str, fingerprint: Hashable = None) -> TorchAnswer:
    return TorchAnswer(TorchRefusal(cause, reason, fingerprint))


def _python_arguments(call: AtenCall) -> dict[str, Value]:
    """Return the keyword arguments with which torch.ops.aten does what the C++ call does."""
    overload = call.overload
    if overload.equivalent:
        return {"self": call.tensors[0]}
    arguments = {
        "dtype" if each.type == OPTIONS else each.name: call.arguments[each.name]
        for each in (*overload.parameters, *overload.outs)
        if call.arguments[each.name] != Default()
    }
    # A default such as `int[2] stride=1` has two elements in Python, and one in C++.
    for each in overload.parameters:
        if each.type == "int[]" and each.default.isdigit():
            arguments.setdefault(each.name, (int(each.default),))
    return arguments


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
        return _answer_for_error(error)
    return _answer_for_result(torch, result)


def _answer_for_error(error: Exception) -> TorchAnswer:
    if isinstance(error, MemoryError) or re.search("allocate memory|bad_alloc", str(error)):
        return _refused(RefusalCause.OUT_OF_MEMORY, Message("it takes too much memory"))
    sentence = re.split(r"\n|(?<=\.) (?=[A-Z])", str(error).strip())[0].rstrip(".")
    has_no_kernel = "from the 'CPU' backend" in sentence
    cause = RefusalCause.NO_CPU_KERNEL if has_no_kernel else RefusalCause.EXCEPTION
    without_numbers = re.sub(r"\[.*\]|\(.*\)|\d+", "", sentence)
    return _refused(cause, sentence or Message("an error"), without_numbers)


def _answer_for_result(torch: Any, result: object) -> TorchAnswer:
    parts = result if isinstance(result, tuple | list) else [result]
    flat = [each for part in parts for each in (part if isinstance(part, list) else [part])]
    tensors = [each for each in flat if isinstance(each, torch.Tensor)]
    if any(each.layout != torch.strided or each.is_quantized or each.is_nested for each in tensors):
        return _refused(RefusalCause.RESULT_NOT_DENSE, Message("its result is not a dense tensor"))
    if sum(each.numel() for each in tensors) > _MOST_ELEMENTS:
        return _refused(RefusalCause.RESULT_TOO_LARGE, Message("its result is too large to write"))
    dtypes = [_ATEN_DTYPES.get(str(each.dtype).removeprefix("torch."), "") for each in tensors]
    if not all(dtypes):
        return _refused(
            RefusalCause.RESULT_DTYPE, Message("the dtype of its result cannot be written")
        )
    made = (
        TensorSpec(tuple(t.shape), dtype, (0,)) for t, dtype in zip(tensors, dtypes, strict=True)
    )
    is_finite = all(each.isfinite().all() for each in tensors if each.is_floating_point())
    return TorchAnswer(tensors=tuple(made), is_finite=is_finite)


def _made(torch: Any, value: Value) -> Any:
    """Return torch's object for a value, made as the helpers in templates/test.cpp.j2 make it."""
    if isinstance(value, tuple):
        return [_made(torch, each) for each in value]
    if value == Constant("CPU"):
        return torch.device("cpu")
    if isinstance(value, Constant):
        return getattr(torch, _CONSTANTS[value.name])
    if not isinstance(value, TensorSpec):
        return value
    dtype = getattr(torch, TORCH_DTYPES[value.dtype])
    index = torch.arange(2 * value.numel if dtype.is_complex else value.numel)
    if value.values:
        flat = torch.tensor(value.values, dtype=torch.float64)[index % len(value.values)]
    else:
        # Ones, with a diagonal that outweighs them, make each matrix positive definite.
        side = max([1, *value.stored_shape[-1:]])
        flat = 1 + side * (index // side % side == index % side)
    if dtype.is_complex:
        flat = torch.complex(flat[::2].double(), flat[1::2].double())
    made = flat.to(dtype).reshape(value.stored_shape).clone()
    return made.transpose(0, -1) if value.is_transposed else made
