"""The `paddle` target's side in a worker: a function run in Paddle's dynamic or static graph."""

import ctypes
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import paddle

from opkit.base.messages import Message
from opkit.run.calls import POISON, Declared, GradientQuery, KernelFaultError, Meta, Request, Run
from opkit.run.tensors import OutputRef, TensorRef, present, spread, tensors_of, with_tensors
from opkit.run.worker.invocation import call_paddle_op
from opkit.run.worker.stopwatch import mean_seconds
from opkit.spec.dtypes import DTYPES, Array, dtype_name

_M_PERTURB = -6
_libc = ctypes.CDLL(None)


@dataclass(frozen=True)
class GraphRun:
    function: Callable[..., Any]
    """It takes the request's arguments by position."""
    request: Request

    def answer(self) -> Run:
        paddle.seed(self.request.seed)
        paddle.set_grad_enabled(True)  # A backward pass that raises leaves it off.
        if self.request.timed_runs:
            return self._timed()
        if self.request.mode != "static":
            return self._dynamic()
        paddle.enable_static()
        try:
            with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
                return self._static()
        finally:
            paddle.disable_static()

    def _call(self, tensors: dict[TensorRef, Any]) -> list[Any]:
        for ref, tensor in tensors.items():
            tensor.stop_gradient = ref not in self.request.wrt
        args = with_tensors(self.request.args, tensors)
        keywords = {spelling: args.pop(name) for name, spelling in self.request.keywords.items()}
        outputs = present(spread(self.function(*args.values(), **keywords)))
        if self.request.mode != "out":
            return outputs
        given = [paddle.full(each.shape, 1, each.dtype) for each in outputs]
        paddle.seed(self.request.seed)
        returned = self.function(*args.values(), out=tuple(given) if given[1:] else given[0])
        pairs = zip(spread(returned), given, strict=True)
        if any(_array(result).tobytes() != _array(out).tobytes() for result, out in pairs):
            raise KernelFaultError(Message("out does not hold what is returned"))
        return given

    def _dynamic(self) -> Run:
        request, arrays = self.request, tensors_of(self.request.args)
        convert = _strided_tensor if request.mode == "strided" else _tensor
        tensors = {ref: convert(array) for ref, array in arrays.items()}
        views = {}
        if request.mode == "inplace on views":
            views = {
                ref: _View(array) for ref, array in arrays.items() if array.ndim and array.size
            }
            tensors |= {ref: view.tensor for ref, view in views.items()}
        if request.same:
            tensors[request.same[1]] = tensors[request.same[0]]
        gradients = {}
        with _poisoning(request.memory):
            outputs = self._call(tensors)
            if request.backward:
                gradients = _dynamic_gradients(request.backward, tensors, outputs, convert)
        after = {ref: _array(tensor) for ref, tensor in tensors.items()}
        for ref, view in views.items():
            view.require_written_through(ref)
        return Run(
            tuple(map(_array, outputs)),
            {ref: None if value is None else _array(value) for ref, value in gradients.items()},
            modified=tuple(
                k for k, array in arrays.items() if after[k].tobytes() != array.tobytes()
            ),
            inputs_after=after if request.is_in_place else {},
        )

    def _timed(self) -> Run:
        """Time the forward pass or, if the request has one, the backward pass alone."""
        request = self.request
        tensors = {ref: _tensor(array) for ref, array in tensors_of(request.args).items()}
        outputs = self._call(tensors)
        action = partial(self.function, *with_tensors(request.args, tensors).values())
        if request.backward:
            cotangents = [
                None if array is None else _tensor(array) for array in request.backward.cotangents
            ]
            wrt = {ref: tensors[ref] for ref in request.wrt}
            action = partial(_gradients, outputs, cotangents, wrt, retain_graph=True)
        return Run((), seconds=mean_seconds(action, request.timed_runs))

    def _static(self) -> Run:
        feed: dict[str, Array] = {}

        def placeholder(array: Array, unknown: Collection[int]) -> Any:
            name = f"feed_{len(feed)}"
            feed[name] = _paddle_view(array)
            shape = [-1 if at in unknown else size for at, size in enumerate(array.shape)]
            return paddle.static.data(name, shape, array.dtype.name)

        request = self.request
        tensors = {
            ref: placeholder(array, request.unknown.get(ref, ()))
            for ref, array in tensors_of(request.args).items()
        }
        outputs = self._call(tensors)
        inferred = [Meta(tuple(out.shape), dtype_name(out.dtype)) for out in outputs]
        for index, meta in enumerate(inferred):
            if min(meta.shape or (), default=0) < -1:
                raise KernelFaultError(
                    Message(
                        "{output} is inferred as {meta}. A size that is not known must be -1",
                        output=OutputRef(index).title,
                        meta=meta.title,
                    )
                )
        gradients = {}
        if request.backward:
            cotangents = [
                None if array is None else placeholder(array, _unknown_in(output))
                for array, output in zip(request.backward.cotangents, outputs, strict=True)
            ]
            gradients = _gradients(outputs, cotangents, {k: tensors[k] for k in request.wrt})
        executor, wanted = paddle.static.Executor(paddle.CPUPlace()), present(gradients.values())
        with _poisoning(request.memory):
            fetched = executor.run(
                feed=feed, fetch_list=outputs + wanted, scope=paddle.static.Scope()
            )
        arrays = iter(map(_from_paddle_view, fetched))
        values = tuple(next(arrays) for _ in outputs)
        return Run(
            values,
            {ref: None if value is None else next(arrays) for ref, value in gradients.items()},
            declared=tuple(
                Declared(OutputRef(index).title, meta, Meta(value.shape, value.dtype.name))
                for index, (meta, value) in enumerate(zip(inferred, values, strict=True))
            ),
        )


@contextmanager
def _poisoning(memory: int) -> Iterator[None]:
    """Paddle's CPU allocator is malloc, and glibc fills what that returns with the complement.

    It must not stay on. Python reads a request in pieces, and allocates room for all of it for each
    piece, so filling would make the time quadratic in a request's size.
    """
    _libc.mallopt(_M_PERTURB, 0x100 | (POISON[memory] ^ 0xFF))
    try:
        yield
    finally:
        _libc.mallopt(_M_PERTURB, 0)


def call_on_arrays(name: str, values: list[Any]) -> Any:
    """Call one of Paddle's ops, from arrays to arrays."""
    return as_arrays(call_paddle_op(name, as_tensors(values)))


def as_arrays(value: Any) -> Any:
    return _mapped(_array, paddle.Tensor, value)


def as_tensors(value: Any) -> Any:
    return _mapped(_tensor, np.ndarray, value)


def _mapped(convert: Callable[[Any], Any], kind: type, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_mapped(convert, kind, item) for item in value)
    return convert(value) if isinstance(value, kind) else value


def _dynamic_gradients(
    query: GradientQuery,
    tensors: dict[TensorRef, Any],
    outputs: list[Any],
    convert: Callable[[Array], Any],
) -> dict[TensorRef, Any]:
    cotangents = [None if array is None else convert(array) for array in query.cotangents]
    wrt = {ref: tensors[ref] for ref in query.wrt}
    if query.second is None:
        return _gradients(outputs, cotangents, wrt)
    # A gradient depends on the cotangents too, so in second order they are differentiated.
    variables = {TensorRef.to_cotangent(i): c for i, c in enumerate(cotangents) if c is not None}
    for cotangent in variables.values():
        cotangent.stop_gradient = False
    first = _gradients(outputs, cotangents, wrt, create_graph=True)
    second = [_tensor(query.second[ref]) for ref in first]
    return _gradients(list(first.values()), second, wrt | variables)


def _gradients(
    outputs: list[Any], cotangents: list[Any], inputs: dict[TensorRef, Any], **keeping: bool
) -> dict[TensorRef, Any]:
    used = [
        (output, cotangent)
        for output, cotangent in zip(outputs, cotangents, strict=True)
        if cotangent is not None and output is not None and not output.stop_gradient
    ]
    if not used:
        return dict.fromkeys(inputs)
    ends, seeds = map(list, zip(*used, strict=True))
    # One tensor may stand for two inputs, and Paddle refuses to be asked for it twice.
    distinct = {id(tensor): tensor for tensor in inputs.values()}
    if paddle.in_dynamic_mode():
        found = paddle.grad(ends, [*distinct.values()], seeds, allow_unused=True, **keeping)
    else:
        found = paddle.autograd.ir_backward.grad(
            ends, [*distinct.values()], seeds, allow_unused=True
        )
    by_tensor = dict(zip(distinct, found, strict=True))
    return {ref: by_tensor[id(tensor)] for ref, tensor in inputs.items()}


def _unknown_in(value: Any) -> list[int]:
    return [at for at, size in enumerate(value.shape) if size == -1]


def _paddle_view(array: Array) -> Array:
    """Paddle holds bfloat16 in NumPy's uint16."""
    return array.view(np.uint16) if array.dtype.name == "bfloat16" else array


def _from_paddle_view(array: Array) -> Array:
    return array.view(DTYPES["bfloat16"].numpy) if array.dtype == np.uint16 else array


def _tensor(array: Array) -> Any:
    return paddle.to_tensor(_paddle_view(np.array(array, order="C")), place=paddle.CPUPlace())


class _View:
    """An array's values as a view with an offset, gaps, and its dimensions in reverse."""

    def __init__(self, array: Array) -> None:
        spaced = np.zeros((2 * array.shape[-1], *array.T.shape[1:]), array.dtype)
        spaced[1::2] = array.T
        self._base = _tensor(spaced)
        # Not by slicing, which stops at six dimensions.
        strides = [stride // array.itemsize for stride in spaced[1::2].T.strides]
        self.tensor = self._base.as_strided(list(array.shape), strides, spaced[0].nbytes).detach()
        self._form, self._strides = (self.tensor.shape, self.tensor.dtype), self.tensor.strides

    def require_written_through(self, ref: TensorRef) -> None:
        """Raise `KernelFaultError` unless the base has the view's values, and nothing else new."""
        base = _array(self._base)
        if _paddle_view(base)[::2].any():
            problem = Message(
                "it writes into the gaps between the elements of {input}", input=ref.title
            )
            raise KernelFaultError(problem)
        # cast_ makes another tensor of it, and transpose_ another view of the same memory.
        tensor = self.tensor
        is_other_view = tensor.strides != self._strides and tensor._is_shared_buffer_with(
            self._base
        )
        if (tensor.shape, tensor.dtype) != self._form or is_other_view:
            return
        if base[1::2].T.tobytes() != _array(self.tensor).tobytes():
            problem = Message(
                "the tensor of which {input} is a view is not changed", input=ref.title
            )
            raise KernelFaultError(problem)


def _strided_tensor(array: Array) -> Any:
    return _View(array).tensor if array.ndim and array.size else _tensor(array)


def _array(value: Any) -> Array:
    if not isinstance(value, paddle.Tensor):
        return np.asarray(value)
    return _from_paddle_view(np.array(value.numpy(), order="C"))
