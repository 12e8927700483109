"""An entry of op.yaml as the Python function that `_C_ops` would have for it."""

import inspect
from typing import Any

import paddle

from opkit.base.errors import ArgumentTypeError, ArgumentValueError
from opkit.base.messages import Message, joined, message_of
from opkit.run.tensors import Args, items_of, regroup
from opkit.run.worker.autograd import Autograd
from opkit.run.worker.spellings import with_spellings
from opkit.spec.grammar import Arg
from opkit.spec.implementation import PaddleFunction
from opkit.spec.op_spec import OpSpec


def entry_function(autograd: Autograd, name: str, origin: str) -> PaddleFunction:
    """Return the function of this name. With a trailing underscore, it works in place."""
    spec, forward = autograd.spec, autograd.spec.forward
    signature = _signature(spec)
    in_place = forward.works_only_in_place or (name.endswith("_") and bool(forward.inplace))

    def function(*positional: Any, **keywords: Any) -> Any:
        try:
            bound = signature.bind(*positional, **keywords)
        except TypeError as error:
            raise TypeError(f"{name}{signature}: {error}") from None
        bound.apply_defaults()
        args = {a.name: _checked(spec, a, bound.arguments[a.python_name]) for a in forward.args}
        outputs = _in_place(autograd, args) if in_place else autograd.apply(forward, args)
        visible = [outputs[output.name] for output in forward.visible_outputs]
        return visible[0] if len(visible) == 1 else tuple(visible)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{name} from {origin}."
    function.__signature__ = signature  # type: ignore[attr-defined]
    spelled = with_spellings(spec, function, takes_out=spec.api.out and not in_place)
    # It builds graphs as it is, and neither of to_static's translators gets through its source.
    # Paddle 3.0 has only the older marker.
    mark = paddle.jit.marker.unified if hasattr(paddle.jit, "marker") else paddle.jit.not_to_static
    return mark(spelled)  # type: ignore[no-any-return]


def _in_place(autograd: Autograd, args: Args) -> Args:
    """Run the op, and store its results with one of Paddle's ops, so autograd sees the change."""
    forward = autograd.spec.forward
    written = {alias.input: args[alias.input] for alias in forward.inplace}
    tensors = [tensor for value in written.values() for tensor in items_of(value)]
    # The gradient kernel may read an input as it was.
    inputs = [tensor for arg in forward.inputs for tensor in items_of(args[arg.name])]
    has_gradient = not all(tensor.stop_gradient for tensor in inputs)
    kept = regroup(written, [each.clone() if has_gradient else each for each in tensors])
    outputs = autograd.apply(forward, args | kept, in_place=True)
    for alias in forward.inplace:
        pairs = zip(items_of(written[alias.input]), items_of(outputs[alias.output]), strict=False)
        stored = [_store(result, tensor) for tensor, result in pairs]
        outputs |= regroup({alias.output: outputs[alias.output]}, stored) if stored else {}
    return outputs


def _store(result: Any, tensor: Any) -> Any:
    if not paddle.in_dynamic_mode():
        if tensor.stop_gradient or tensor.persistable:
            paddle.assign(result, tensor)
        return result
    if tensor.dtype != result.dtype:
        tensor.cast_(result.dtype)
    if tensor.shape != result.shape:
        if tensor.size != result.size:
            raise ArgumentValueError(
                Message(
                    "a result of shape {shape} does not fit in {room}",
                    shape=result.shape,
                    room=tensor.shape,
                )
            )
        tensor.reshape_(result.shape)
    paddle.assign(result, tensor)
    return tensor


def _signature(spec: OpSpec) -> inspect.Signature:
    parameters: list[inspect.Parameter] = []
    rest_have_defaults = True
    for arg in reversed(spec.forward.args):
        may_be_none = arg.name in spec.forward.optional or arg.type.kind == "place"
        rest_have_defaults &= may_be_none or arg.default is not None
        default = arg.default_value if arg.default is not None else None
        parameters.append(
            inspect.Parameter(
                arg.python_name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=default if rest_have_defaults else inspect.Parameter.empty,
            )
        )
    return inspect.Signature(parameters[::-1])


def _checked(spec: OpSpec, arg: Arg, value: Any) -> Any:
    if value is None and (arg.name in spec.forward.optional or not arg.is_tensor):
        return None
    if not arg.is_tensor:
        try:
            return arg.type.coerce(_plain(value))
        except ValueError as error:
            raise ArgumentTypeError(
                joined(": ", [spec.name, f"{arg.type_name} {arg.name}", message_of(error)])
            ) from None
    is_list = isinstance(value, list | tuple)
    tensors = value if is_list else [value]
    if is_list != arg.type.is_list or not all(
        isinstance(tensor, paddle.Tensor | paddle.pir.Value) for tensor in tensors
    ):
        wanted = (
            Message("a list of Paddle tensors") if arg.type.is_list else Message("a Paddle tensor")
        )
        raise ArgumentTypeError(
            Message(
                "{op}: {name} must be {wanted}, not {given}",
                op=spec.name,
                name=arg.name,
                wanted=wanted,
                given=type(value).__name__,
            )
        )
    if paddle.in_dynamic_mode() and not all(tensor.place.is_cpu_place() for tensor in tensors):
        raise ArgumentValueError(
            Message(
                "{op}: {name} must be on the CPU. Call .cpu() on it", op=spec.name, name=arg.name
            )
        )
    return list(value) if is_list else value


def _plain(value: Any) -> Any:
    """Return an attribute's value. Paddle's APIs take a tensor for a Scalar or an IntArray."""
    if isinstance(value, paddle.pir.Value):
        raise ValueError(
            Message("its value must be known when a static graph is built, so give a number")
        )
    if isinstance(value, paddle.Tensor):
        return value.item() if value.size == 1 else value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
