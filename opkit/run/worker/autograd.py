"""An op's entries joined by Paddle's autograd, to any order.

A custom op has one gradient, and that must be a kernel. Where op.yaml asks for more, a PyLayer
stands in for it, and its backward applies the next entry in the same way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import paddle
from paddle.jit.dy2static.py_layer import StaticPyLayerContext

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message
from opkit.run.calls import gather
from opkit.run.tensors import Args, items_of, regroup
from opkit.run.worker.array_bridge import ArrayBridge
from opkit.run.worker.bridge import Bridge
from opkit.run.worker.invocation import call_paddle_op, invoke
from opkit.spec.derivative import Derivative
from opkit.spec.entry import Entry
from opkit.spec.op_spec import OpSpec


@dataclass(frozen=True)
class Autograd:
    spec: OpSpec
    bridge: Bridge | ArrayBridge | None

    def apply(self, entry: Entry, args: Args, *, in_place: bool = False) -> Args:
        """The entry's outputs, by name. In place, the inputs are still left as they were."""
        derivative = self._derivative_of(entry)
        if entry.invoke and entry is not self.spec.forward:
            return self._plain(entry, args, in_place)  # What it invokes has its own gradient.
        if derivative is None:
            with paddle.no_grad():
                return self._plain(entry, args, in_place)
        goes_on = paddle.in_dynamic_mode() and self._derivative_of(derivative.entry)
        has_kernels = entry.kernel and derivative.entry.kernel
        if self.bridge and self.bridge.has_gradients and has_kernels and not goes_on:
            return self.bridge.call(entry, args, derivative, in_place)
        return self._layer(entry, args, derivative, in_place)

    def _derivative_of(self, entry: Entry) -> Derivative | None:
        following = self.spec.derivatives[self.spec.entries.index(entry) :]
        return following[0] if following and following[0].entry.is_runnable else None

    def _plain(self, entry: Entry, args: Args, in_place: bool) -> Args:
        if entry.invoke:
            return invoke(self.spec, entry, args, self.apply, call_paddle_op)
        assert self.bridge
        return self.bridge.call(entry, args, None, in_place)

    def _layer(self, entry: Entry, args: Args, derivative: Derivative, in_place: bool) -> Args:
        given = {arg.name: args[arg.name] for arg in entry.inputs}
        inputs = [
            tensor if name in derivative.gradient_of.values() else tensor.detach()
            for name, value in given.items()
            for tensor in items_of(value)
        ]
        # A layer's backward must get its tensors through the context, so only layouts are kept.
        wanted = [not tensor.stop_gradient for tensor in inputs]
        input_layout, output_layout = regroup(given, wanted), dict[str, Any]()
        attributes = {name: value for name, value in args.items() if name not in given}

        def forward(context: Any, *tensors: Any) -> tuple[Any, ...]:
            outputs = self._plain(entry, attributes | regroup(input_layout, tensors), in_place)
            made = [tensor for value in outputs.values() for tensor in items_of(value)]
            output_layout.update(regroup(outputs, [True] * len(made)))
            context.save_for_backward(*tensors, *made)
            return tuple(made)

        def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
            saved = context.saved_tensor()
            before = attributes | regroup(input_layout, saved)
            made, incoming = (
                regroup(output_layout, each) for each in (saved[len(wanted) :], gradients)
            )
            found = self.apply(
                derivative.entry, gather(derivative, before, made, incoming, paddle.zeros_like)
            )
            by_input = {of: items_of(found[name]) for name, of in derivative.gradient_of.items()}
            # It is an error to give a gradient for an input that wants none.
            return tuple(
                by_input[name][index] if is_wanted else None
                for name, flags in input_layout.items()
                for index, is_wanted in enumerate(items_of(flags))
            )

        if not any(wanted):
            return self._plain(entry, args, in_place)
        layer = _dynamic_layer if paddle.in_dynamic_mode() else _static_layer
        made = items_of(layer(forward, backward, inputs))
        results = regroup(output_layout, made)
        for name, value in results.items():
            for tensor in items_of(value):
                tensor.stop_gradient = name not in derivative.parent_names("output_grad")
        return results


Half = Callable[..., tuple[Any, ...]]
"""A layer's forward or backward."""


def _dynamic_layer(forward: Half, backward: Half, inputs: list[Any]) -> Any:
    def first(context: Any, *tensors: Any) -> tuple[Any, ...]:
        context.set_materialize_grads(False)
        return forward(context, *tensors)

    halves = {"forward": staticmethod(first), "backward": staticmethod(backward)}
    layer = type(paddle.autograd.PyLayer)("Layer", (paddle.autograd.PyLayer,), halves)
    return layer.apply(*inputs)


def _static_layer(forward: Half, backward: Half, inputs: list[Any]) -> Any:
    context = StaticPyLayerContext()
    made = paddle.static.nn.static_pylayer(
        partial(forward, context), inputs, partial(backward, context)
    )
    if any(0 in tensor.shape for tensor in [*inputs, *items_of(made)]):
        raise UnsupportedError(
            Message(
                "in a static graph, an `invoke` gradient needs a pylayer, which loses empty tensors"
            )
        )
    for tensor in items_of(made):
        tensor.stop_gradient = False
    # The executor does not know that the layer's backward pops what its forward pushed, and may
    # run it first. The gradient of these two ops reads the output, which puts them in order.
    return [tensor.unsqueeze(0).squeeze(0) for tensor in items_of(made)]
