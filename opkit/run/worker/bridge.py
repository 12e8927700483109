"""An op's kernels as Paddle custom ops, through native/bridge.cc.

Paddle's custom-op layer mishandles absent inputs and lists, above all in static graphs. So it only
ever sees plain tensors: an op is defined afresh for each number of them that a call brings.
"""

import ctypes
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import paddle

from opkit.base.errors import UnsupportedError
from opkit.base.files import digest
from opkit.base.messages import Message
from opkit.run.calls import Meta
from opkit.run.tensors import Args, TensorRef, items_of
from opkit.run.worker.abi import Library
from opkit.run.worker.wire import Messages, aliased_slots, counted, describe_call, lay_out
from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import DTYPES, dtype_name
from opkit.spec.entry import Entry
from opkit.spec.op_spec import OpSpec

_defined: set[str] = set()


@dataclass(frozen=True)
class _Slots:
    """What `Compute` in bridge.cc is to do around the kernel, in the order in which it reads it."""

    lifted_inputs: Sequence[int] = ()
    """0-d tensors cross the custom-op layer with the shape [1]."""
    lifted_outputs: Sequence[int] = ()
    zeros: Sequence[str] = ()
    aliases: Sequence[str] = ()
    needed_outputs: Sequence[int] = ()
    """They must be tensors even if the kernel leaves them unallocated."""

    def __str__(self) -> str:
        return " ".join(map(counted, vars(self).values()))


@dataclass(frozen=True)
class _Order:
    """An op or its gradient, as the bridge runs it."""

    inputs: list[str]
    outputs: list[str]
    messages: Messages
    slots: _Slots
    declared: list[Meta]

    @property
    def attributes(self) -> list[str]:
        """In the order of `Field` in bridge.cc."""
        declared = counted(
            f"{DTYPES[meta.dtype or 'float32'].code} "
            + counted([-1] if meta.shape is None else meta.shape)
            for meta in self.declared
        )
        return [self.messages.infer_meta, self.messages.kernel, str(self.slots), declared]


@dataclass(frozen=True)
class _Inputs:
    tensors: list[Any]
    slots: dict[str, range]
    metas: list[Meta]
    lifted: list[int]

    @classmethod
    def of(cls, names: Iterable[str], args: Args) -> "_Inputs":
        items = {name: items_of(args[name]) for name in names}
        tensors = [tensor for each in items.values() for tensor in each]
        metas = [Meta(tuple(tensor.shape), dtype_name(tensor.dtype)) for tensor in tensors]
        is_static = not paddle.in_dynamic_mode()
        lifted = [slot for slot, meta in enumerate(metas) if is_static and meta.shape == ()]
        return cls(
            tensors, lay_out({name: len(each) for name, each in items.items()}), metas, lifted
        )


class Bridge:
    """With `omits_frozen`, a frozen input's gradient is a null pointer, as it is in Paddle.

    Otherwise every gradient is computed, so that a kernel which does not test for that cannot bring
    down the notebook that has loaded it.
    """

    has_gradients = True

    def __init__(
        self, spec: OpSpec, library: Library, path: Path, *, omits_frozen: bool = False
    ) -> None:
        self._omits_frozen = omits_frozen
        self._spec = spec
        self._library = library
        self._path = path
        self._native = ctypes.CDLL(str(path))

    def call(self, entry: Entry, args: Args, derivative: Derivative | None, in_place: bool) -> Args:
        """`args` holds Paddle tensors and plain attributes. Gives the outputs by name."""
        # Inputs that have a gradient come first, as autograd matches gradients by position.
        first = derivative.gradient_of.values() if derivative else ()
        inputs = _Inputs.of([*first, *(arg.name for arg in entry.inputs)], args)
        outputs = lay_out(self._spec.output_counts(entry, args))
        orders = [self._forward(entry, args, inputs, outputs, in_place)]
        if derivative and (backward := self._backward(derivative, args, inputs, outputs)):
            orders.append(backward)
        tensors = [
            tensor.reshape([1]) if slot in inputs.lifted else tensor
            for slot, tensor in enumerate(inputs.tensors)
        ]
        attributes = orders[0].attributes + orders[-1].attributes
        returned = _run(self._define(orders), tensors, attributes) if orders[0].outputs else []
        differentiable = (
            derivative.parent_names("output_grad") if len(orders) > 1 and derivative else []
        )
        results: Args = {}
        for output in entry.output:
            slots = outputs[output.name]
            if output.name in entry.optional:
                slots = (
                    slots if all(_is_made(returned[i], orders[0], i) for i in slots) else range(0)
                )
            made = [returned[slot] for slot in slots]
            if output.name not in differentiable:
                for tensor in made:
                    tensor.stop_gradient = True
            results[output.name] = made if output.is_list else next(iter(made), None)
        return results

    def _forward(
        self, entry: Entry, args: Args, inputs: _Inputs, outputs: dict[str, range], in_place: bool
    ) -> _Order:
        messages = describe_call(self._library.number, entry, args, inputs.slots, outputs)
        count, is_static = sum(map(len, outputs.values())), not paddle.in_dynamic_mode()
        # A static graph reuses buffers that it takes to be apart, so there a view is a copy.
        aliased = aliased_slots(entry, inputs.slots, outputs, in_place)
        copies = in_place or is_static or entry.works_only_in_place
        needed = [*entry.intermediate, *(entry.optional if is_static else ())]
        slots = _Slots(
            inputs.lifted,
            aliases=[f"{output} {each} {int(copies)}" for output, each in aliased.items()],
            needed_outputs=[slot for name in needed for slot in outputs.get(name, ())],
        )
        # InferMeta runs here, where it can raise: inside PIR its error aborts the process.
        metas = [(TensorRef(""), meta) for meta in inputs.metas]
        declared = self._library.infer(messages, metas, count, aliased) if is_static else []
        return _Order(
            _names("x", len(inputs.tensors)), _names("y", count), messages, slots, declared
        )

    def _backward(
        self, derivative: Derivative, args: Args, inputs: _Inputs, made: dict[str, range]
    ) -> _Order | None:
        """It is given every input and output, then the output gradients that it takes."""
        entry = derivative.entry
        names = _names("x", len(inputs.tensors)) + _names("y", sum(map(len, made.values())))
        slots: dict[str, Sequence[int]] = {}
        attributes, zeros = {}, []
        for name, source in derivative.sources.items():
            if source.role == "arg" and source.name in inputs.slots:
                slots[name] = inputs.slots[source.name]
            elif source.role == "arg":
                attributes[name] = args.get(source.name)
            elif source.role != "default":
                slots[name] = own = [len(inputs.tensors) + slot for slot in made[source.name]]
                if source.role == "output_grad":
                    slots[name] = range(len(names), len(names) + len(own))
                    names += [f"{names[slot]}@GRAD" for slot in own]
                    if not derivative.may_lack(name) or len(own) > 1:
                        zeros += [f"{a} {b}" for a, b in zip(slots[name], own, strict=True)]
        # Each gradient has the slot of its input. That of an absent input is a null pointer.
        outputs = {name: inputs.slots[of] for name, of in derivative.gradient_of.items()}
        count = sum(map(len, outputs.values()))
        if count == 0:
            return None
        frozen = self._frozen(entry, inputs, outputs)
        outputs |= dict.fromkeys(frozen, range(0))
        messages = describe_call(self._library.number, entry, attributes, slots, outputs)
        lifted = [slot for slot in inputs.lifted if slot < count]
        # A gradient is like its input, and the InferMeta that says so runs with its kernel.
        declared = [
            Meta((1,), meta.dtype) if slot in lifted else meta
            for slot, meta in enumerate(inputs.metas[:count])
        ]
        gradients = [f"{name}@GRAD" for name in _names("x", count)]
        aliased = aliased_slots(entry, slots, outputs, False) if entry.is_custom else {}
        aliases = [f"{output} {each} 1" for output, each in aliased.items()]
        around = _Slots(inputs.lifted, lifted, zeros, aliases, list(frozen.values()))
        return _Order(names, gradients, messages, around, declared)

    def _frozen(self, entry: Entry, inputs: _Inputs, outputs: dict[str, range]) -> dict[str, int]:
        """Return the gradients that are left out, each with its slot. One in a list never is."""
        if not self._omits_frozen or not paddle.in_dynamic_mode():
            return {}
        return {
            output.name: slot
            for output in entry.output
            if not output.is_list
            for slot in outputs[output.name]
            if inputs.tensors[slot].stop_gradient
        }

    def _define(self, orders: list[_Order]) -> str:
        layout = " ".join(f"{counted(order.inputs)} {counted(order.outputs)}" for order in orders)
        # PIR looks for "_grad" in an op's name, so the user's name keeps no underscores.
        name = f"opkit{self._spec.name.replace('_', '')}_{digest(layout, str(self._path))}"
        if name not in _defined:
            self._native.opkit_define(name.encode(), len(orders), layout.encode())
            paddle.base.core.load_op_meta_info_and_register_op(str(self._path))
            _defined.add(name)
        return name


def _run(name: str, tensors: list[Any], attributes: list[str]) -> Any:
    try:
        return paddle._C_ops._run_custom_op(name, *tensors, *attributes)
    except ValueError as error:
        # Paddle 3.0 takes an empty output of a custom op for one that was never allocated.
        if paddle.__version__.startswith("3.0.") and "output is not initialized" in str(error):
            raise UnsupportedError(
                Message("in Paddle 3.0, a custom op cannot return an empty tensor")
            ) from None
        raise


def _names(letter: str, count: int) -> list[str]:
    return [f"{letter}{slot}" for slot in range(count)]


def _is_made(tensor: Any, order: _Order, slot: int) -> bool:
    """For an optional output. In a static graph only InferMeta can tell."""
    if order.declared:
        return order.declared[slot].shape is not None
    return tensor is not None and bool(tensor._is_dense_tensor_hold_allocation())
