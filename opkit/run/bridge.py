"""An op's library as a Paddle function, through native/bridge.cc.

Paddle's custom-op layer mishandles absent inputs and lists in static graphs. So it only ever sees
plain tensors: an op is defined afresh for each number of them that a call brings.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import paddle

from opkit.files import digest
from opkit.run.abi import Library
from opkit.run.calls import Args, Meta
from opkit.run.wire import Messages, counted, describe_call
from opkit.spec.dtypes import DTYPES, dtype_name
from opkit.spec.op_spec import OpSpec

_defined: set[str] = set()


@dataclass(frozen=True)
class _Order:
    """The forward op or its gradient, as the bridge runs it."""

    inputs: list[str]
    outputs: list[str]
    messages: Messages
    slots: str
    declared: list[Meta]

    @property
    def attributes(self) -> list[str]:
        """In the order of `Field` in bridge.cc."""
        declared = counted(
            f"{DTYPES[meta.dtype or 'float32'].code} "
            + counted([-1] if meta.shape is None else meta.shape)
            for meta in self.declared
        )
        return [self.messages.infer_meta, self.messages.kernel, self.slots, declared]


@dataclass(frozen=True)
class _Inputs:
    tensors: list[Any]
    slots: dict[str, list[int]]
    metas: list[Meta]
    lifted: list[int]
    """The 0-d ones that cross the custom-op layer with the shape [1]."""


class Bridge:
    def __init__(self, spec: OpSpec, library: Library, path: Path) -> None:
        self._spec = spec
        self._library = library
        self._path = path
        self._native = ctypes.CDLL(str(path))
        self._derivative = spec.derivatives[0] if spec.derivatives else None

    def call(self, args: Args) -> Any:
        """`args` holds Paddle tensors, and plain values for the attributes."""
        inputs = self._flatten(args)
        orders = [self._forward(args, inputs)]
        if backward := self._backward(args, inputs, orders[0]):
            orders.append(backward)
        tensors = [
            tensor.reshape([1]) if slot in inputs.lifted else tensor
            for slot, tensor in enumerate(inputs.tensors)
        ]
        attributes = orders[0].attributes + orders[-1].attributes
        returned = paddle._C_ops._run_custom_op(self._define(orders), *tensors, *attributes)
        forward = self._spec.forward
        differentiable = self._derivative.parent_names("output_grad") if self._derivative else []
        visible = []
        for output, tensor in zip(forward.output, returned, strict=True):
            if output.name not in differentiable:
                tensor.stop_gradient = True
            if output in forward.visible_outputs:
                visible.append(tensor)
        return visible[0] if len(visible) == 1 else tuple(visible)

    def _flatten(self, args: Args) -> _Inputs:
        """Inputs that have a gradient come first, as autograd matches gradients by position."""
        first = list(self._derivative.gradient_of.values()) if self._derivative else []
        rest = [arg.name for arg in self._spec.forward.inputs if arg.name not in first]
        tensors: list[Any] = []
        slots = {}
        for name in first + rest:
            value = args[name]
            items = (
                [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
            )
            slots[name] = list(range(len(tensors), len(tensors) + len(items)))
            tensors += items
        metas = [Meta(tuple(tensor.shape), dtype_name(tensor.dtype)) for tensor in tensors]
        is_static = not paddle.in_dynamic_mode()
        lifted = [slot for slot, meta in enumerate(metas) if is_static and meta.shape == ()]
        return _Inputs(tensors, slots, metas, lifted)

    def _forward(self, args: Args, inputs: _Inputs) -> _Order:
        entry = self._spec.forward
        slots = {output.name: [index] for index, output in enumerate(entry.output)}
        messages = describe_call(self._library.number, entry, args, inputs.slots, slots)
        return _Order(
            [f"x{slot}" for slot in range(len(inputs.tensors))],
            [f"y{slot}" for slot in range(len(slots))],
            messages,
            f"{counted(inputs.lifted)} 0 0",
            self._declare(messages, inputs.metas, len(slots)),
        )

    def _backward(self, args: Args, inputs: _Inputs, forward: _Order) -> _Order | None:
        """It is given every input and output, then the output gradients that it takes."""
        if self._derivative is None:
            return None
        derivative, entry = self._derivative, self._derivative.entry
        position = {output.name: index for index, output in enumerate(self._spec.forward.output)}
        names = forward.inputs + forward.outputs
        slots: dict[str, Sequence[int]] = {}
        attributes, zeros = {}, []
        for name, source in derivative.sources.items():
            if source.role == "arg" and source.name in inputs.slots:
                slots[name] = inputs.slots[source.name]
            elif source.role == "arg":
                attributes[name] = args.get(source.name)
            elif source.role != "default":
                output = len(inputs.tensors) + position[source.name]
                slots[name] = [output if source.role == "output" else len(names)]
                if source.role == "output_grad":
                    if name not in entry.optional:
                        zeros.append(f"{len(names)} {output}")
                    names.append(f"{names[output]}@GRAD")
        # Each gradient has the slot of its input. That of an absent input is a null pointer.
        outputs = {name: inputs.slots[of] for name, of in derivative.gradient_of.items()}
        count = sum(map(len, outputs.values()))
        if count == 0:
            return None
        messages = describe_call(self._library.number, entry, attributes, slots, outputs)
        lifted = [slot for slot in inputs.lifted if slot < count]
        # A gradient is like its input, and the InferMeta that says so runs with its kernel.
        declared = [
            Meta((1,), meta.dtype) if slot in lifted else meta
            for slot, meta in enumerate(inputs.metas[:count])
        ]
        return _Order(
            names,
            [f"x{slot}@GRAD" for slot in range(count)],
            messages,
            f"{counted(inputs.lifted)} {counted(lifted)} {counted(zeros)}",
            declared,
        )

    def _declare(self, messages: Messages, metas: list[Meta], count: int) -> list[Meta]:
        """InferMeta runs here, where it can raise: inside PIR its error aborts the process."""
        if paddle.in_dynamic_mode():
            return []
        return self._library.infer(messages, [("", meta) for meta in metas], ["out"] * count)

    def _define(self, orders: list[_Order]) -> str:
        layout = " ".join(f"{counted(order.inputs)} {counted(order.outputs)}" for order in orders)
        # PIR looks for "_grad" in an op's name, so the user's name keeps no underscores.
        name = f"opkit{self._spec.name.replace('_', '')}_{digest(layout, str(self._path))}"
        if name not in _defined:
            self._native.opkit_define(name.encode(), len(orders), layout.encode())
            paddle.base.core.load_op_meta_info_and_register_op(str(self._path))
            _defined.add(name)
        return name
