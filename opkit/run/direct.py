"""InferMeta and kernels called directly in a worker, with no autograd, on any device."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opkit.errors import UnsupportedError
from opkit.run.abi import Input, Library
from opkit.run.calls import (
    Args,
    Declared,
    Hazard,
    KernelFaultError,
    Meta,
    Request,
    Run,
    cotangent_label,
    name_of,
    tensors_of,
)
from opkit.run.wire import describe_call
from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import Array
from opkit.spec.entry import Entry
from opkit.spec.op_spec import OpSpec


@dataclass
class DirectRun:
    """One request's calls, and what they showed on the way."""

    library: Library
    spec: OpSpec
    request: Request
    host_inputs: Mapping[str, Collection[int]]
    """By kernel, as in a `Registration`."""
    hazards: list[Hazard] = field(default_factory=list)
    seconds: float = 0.0
    declared: list[Declared] = field(default_factory=list)
    modified: list[str] = field(default_factory=list)

    def answer(self) -> Run:
        forward, request = self.spec.forward, self.request
        outputs = self._call(forward, request.args, {out.name: [True] for out in forward.output})
        names = [output.name for output in forward.visible_outputs]
        gradients: dict[str, Array | None] = {}
        if request.cotangents is not None:
            # What forward showed has been reported by the request that asked for it alone.
            self.declared, self.modified, self.hazards = [], [], []
            incoming = dict(zip(names, request.cotangents, strict=True))
            first = self.spec.derivatives[0]
            args = _gather(first, request.args, outputs, incoming)
            gradients |= self._differentiate(first, args, request.args, request.wrt)
            if request.second is not None:
                gradients = dict(self._second_order(args, outputs, gradients))
        visible = tuple(outputs[name] for name in names)
        seen = tuple(self.declared), tuple(self.modified), tuple(self.hazards)
        return Run(visible, gradients, *seen, self.seconds)

    def _second_order(
        self, first_args: Args, outputs: Args, gradients: dict[str, Array | None]
    ) -> dict[str, Array]:
        first, second = self.spec.derivatives[:2]
        request = self.request
        assert request.second is not None
        results = {name: gradients.get(of) for name, of in first.gradient_of.items()}
        incoming = {name: request.second.get(of) for name, of in first.gradient_of.items()}
        args = _gather(second, first_args, results, incoming)
        found = self._differentiate(second, args, first_args, tensors_of(first_args))
        names = [output.name for output in self.spec.forward.visible_outputs]
        totals: dict[str, Array] = {}
        of_outputs = {}
        for label, gradient in found.items():
            source = first.sources[name_of(label)]
            if source.role == "output":
                of_outputs[source.name] = gradient
            elif source.role == "output_grad":
                totals[cotangent_label(names.index(source.name))] = gradient
            else:
                totals[source.name + label.removeprefix(name_of(label))] = gradient
        if of_outputs:
            # A gradient kernel that reads an output depends on the inputs through that output.
            again = _gather(first, request.args, outputs, of_outputs)
            for label, more in self._differentiate(first, again, request.args, request.wrt).items():
                totals[label] = np.asarray(totals[label] + more) if label in totals else more
        return totals

    def _differentiate(
        self, derivative: Derivative, args: Args, parent_args: Args, wrt: Collection[str]
    ) -> dict[str, Array]:
        """By the label of the parent's input. Any that is not in `wrt` gets a null pointer."""
        labels = {
            output: list(tensors_of({of: parent_args[of]})) or [of]
            for output, of in derivative.gradient_of.items()
        }
        given = tensors_of(parent_args)
        wanted = {
            output: [label in wrt and label in given for label in each]
            for output, each in labels.items()
        }
        returned = self._call(derivative.entry, args, wanted)
        return {
            label: array
            for output, value in returned.items()
            for label, array in zip(labels[output], _items(value) or [None], strict=True)
            if array is not None
        }

    def _call(self, entry: Entry, args: Args, wanted: dict[str, list[bool]]) -> Args:
        assert entry.kernel
        if not any(kernel.name == entry.kernel.name for kernel in self.library.kernels):
            raise UnsupportedError(f"{entry.kernel.name} has no GPU kernel")
        inputs: list[Input] = []
        input_slots, output_slots = {}, {}
        for arg in entry.inputs:
            tensors = tensors_of({arg.name: args[arg.name]})
            input_slots[arg.name] = range(len(inputs), len(inputs) + len(tensors))
            has_buffer = arg.name not in entry.no_need_buffer or entry is self.spec.forward
            for label, array in tensors.items():
                meta = Meta(array.shape, array.dtype.name)
                inputs.append((label, np.require(array, requirements="C") if has_buffer else meta))
        labels: list[str | None] = []
        for output in entry.output:
            flags = wanted[output.name]
            output_slots[output.name] = range(len(labels), len(labels) + len(flags))
            for index, flag in enumerate(flags):
                label = f"{output.name}[{index}]" if output.is_list else output.name
                labels.append(label if flag else None)
        messages = describe_call(self.library.number, entry, args, input_slots, output_slots)
        taken = [str(name) for name in entry.params_of(entry.kernel) if name in input_slots]
        positions = self.host_inputs.get(entry.kernel.name, ())
        on_host = [
            slot for i in positions for name in taken[i : i + 1] for slot in input_slots[name]
        ]
        try:
            returned = self.library.run(messages, inputs, labels, self.request, on_host)
        except RuntimeError as error:
            if not (entry.no_need_buffer and "holds no memory" in str(error)):
                raise
            raise KernelFaultError(
                f"{entry.name} reads a tensor that has no data. op.yaml lists "
                f"{', '.join(entry.no_need_buffer)} under `no_need_buffer`, which leaves only "
                "shape and dtype. Take the tensor off that list if the kernel needs its values."
            ) from None
        self.declared += returned.declared
        self.modified += returned.modified
        self.hazards += returned.hazards
        self.seconds = returned.seconds
        results = {
            name: [returned.outputs[slot] for slot in slots] for name, slots in output_slots.items()
        }
        return {o.name: results[o.name] if o.is_list else results[o.name][0] for o in entry.output}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _gather(derivative: Derivative, args: Args, outputs: Args, incoming: Args) -> Args:
    """A backward entry's arguments, from its parent's arguments, outputs and output gradients."""
    gathered = {}
    for name, source in derivative.sources.items():
        if source.role == "output_grad":
            gradient, output = incoming.get(source.name), outputs[source.name]
            if gradient is None and output is not None and name not in derivative.entry.optional:
                gradient = np.zeros_like(output)
            gathered[name] = gradient
        elif source.role != "default":
            gathered[name] = (args if source.role == "arg" else outputs).get(source.name)
    return gathered
