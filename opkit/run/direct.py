"""InferMeta and kernels called directly in a worker, with no autograd, on any device."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opkit.errors import UnsupportedError
from opkit.run.abi import Input, Library, Placing, Returned
from opkit.run.calls import (
    Args,
    Declared,
    Hazard,
    KernelFaultError,
    Meta,
    Request,
    Run,
    cotangent_label,
    gather,
    items_of,
    name_of,
    regroup,
    tensors_of,
)
from opkit.run.invocation import invoke
from opkit.run.wire import Messages, aliased_slots, describe_call, lay_out
from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import Array
from opkit.spec.entry import Entry
from opkit.spec.grammar import Output
from opkit.spec.op_spec import OpSpec

Wanted = dict[str, list[bool]]
"""By output, for each of its tensors: whether it is given a pointer."""


@dataclass
class DirectRun:
    """One request's calls, and what they showed on the way."""

    library: Library
    spec: OpSpec
    request: Request
    host_inputs: Mapping[str, Collection[int]]
    """By kernel, as in a `Registration`."""
    has_paddle: bool
    hazards: list[Hazard] = field(default_factory=list)
    seconds: float = 0.0
    declared: list[Declared] = field(default_factory=list)
    modified: list[str] = field(default_factory=list)

    def answer(self) -> Run:
        forward, request = self.spec.forward, self.request
        outputs = self._call(forward, request.args)
        visible = {output.name: outputs[output.name] for output in forward.visible_outputs}
        gradients: dict[str, Array | None] = {}
        if request.cotangents is not None:
            # What forward showed has been reported by the request that asked for it alone.
            self.declared, self.modified, self.hazards = [], [], []
            first, incoming = self.spec.derivatives[0], regroup(visible, request.cotangents)
            args = gather(first, request.args, outputs, incoming, np.zeros_like)
            gradients |= self._differentiate(first, args, request.args, request.wrt)
            if request.second is not None:
                gradients = dict(self._second_order(args, outputs, visible, gradients))
        seen = tuple(self.declared), tuple(self.modified), tuple(self.hazards)
        return Run(tuple(tensors_of(visible).values()), gradients, *seen, self.seconds)

    def _second_order(
        self, first_args: Args, outputs: Args, visible: Args, gradients: dict[str, Array | None]
    ) -> dict[str, Array]:
        first, second = self.spec.derivatives[:2]
        request = self.request
        assert request.second is not None

        def by_output(by_label: Mapping[str, Any]) -> Args:
            pairs = first.gradient_of.items()
            return {name: _picked(of, request.args[of], by_label) for name, of in pairs}

        args = gather(
            second, first_args, by_output(gradients), by_output(request.second), np.zeros_like
        )
        found = self._differentiate(second, args, first_args, tensors_of(first_args))
        labels = list(tensors_of(visible))
        totals: dict[str, Array] = {}
        of_outputs = {}
        for label, gradient in found.items():
            source = first.sources[name_of(label)]
            label = source.name + label.removeprefix(name_of(label))
            if source.role == "output":
                of_outputs[label] = gradient
            elif source.role == "output_grad":
                totals[cotangent_label(labels.index(label))] = gradient
            else:
                totals[label] = gradient
        if of_outputs:
            # A gradient kernel that reads an output depends on the inputs through that output.
            incoming = {name: _picked(name, value, of_outputs) for name, value in outputs.items()}
            again = gather(first, request.args, outputs, incoming, np.zeros_like)
            for label, more in self._differentiate(first, again, request.args, request.wrt).items():
                totals[label] = np.asarray(totals[label] + more) if label in totals else more
        return totals

    def _differentiate(
        self, derivative: Derivative, args: Args, parent_args: Args, wrt: Collection[str]
    ) -> dict[str, Array]:
        """By the label of the parent's input. Any that is not in `wrt` gets a null pointer."""
        labels = {
            output: list(tensors_of({of: parent_args[of]}))
            for output, of in derivative.gradient_of.items()
        }
        wanted = {output: [label in wrt for label in each] for output, each in labels.items()}
        returned = self._call(derivative.entry, args, wanted)
        return {
            label: array
            for output, value in returned.items()
            for label, array in zip(labels[output], items_of(value), strict=False)
            if isinstance(array, np.ndarray) and label in wrt
        }

    def _call(self, entry: Entry, args: Args, wanted: Wanted | None = None) -> Args:
        if entry.invoke:
            return invoke(self.spec, entry, args, self._call, self._call_paddle_op)
        assert entry.kernel
        if not any(kernel.name == entry.kernel.name for kernel in self.library.kernels):
            raise UnsupportedError(f"{entry.kernel.name} has no GPU kernel")
        if wanted is None:
            wanted = {
                k: [True] * count for k, count in self.spec.output_counts(entry, args).items()
            }
        inputs = [each for arg in entry.inputs for each in self._inputs(entry, arg.name, args)]
        labels = [
            (f"{output.name}[{index}]" if output.is_list else output.name) if is_wanted else None
            for output in entry.output
            for index, is_wanted in enumerate(wanted[output.name])
        ]
        input_slots = lay_out({arg.name: len(items_of(args[arg.name])) for arg in entry.inputs})
        output_slots = lay_out({output.name: len(wanted[output.name]) for output in entry.output})
        messages = describe_call(self.library.number, entry, args, input_slots, output_slots)
        returned = self._run(entry, messages, inputs, labels, input_slots, output_slots)
        self.declared += returned.declared
        self.modified += returned.modified
        self.hazards += returned.hazards
        self.seconds = returned.seconds
        return {
            output.name: _result(
                entry, output, [returned.outputs[i] for i in output_slots[output.name]]
            )
            for output in entry.output
        }

    def _inputs(self, entry: Entry, name: str, args: Args) -> list[Input]:
        has_buffer = name not in entry.no_need_buffer or entry is self.spec.forward
        found: list[Input] = []
        for index, tensor in enumerate(items_of(args[name])):
            label = f"{name}[{index}]" if isinstance(args[name], list) else name
            if isinstance(tensor, Meta):
                found.append((label, tensor))
            elif has_buffer:
                found.append((label, np.require(tensor, requirements="C")))
            else:
                found.append((label, Meta(tensor.shape, tensor.dtype.name)))
        return found

    def _run(
        self,
        entry: Entry,
        messages: Messages,
        inputs: list[Input],
        labels: list[str | None],
        input_slots: dict[str, range],
        output_slots: dict[str, range],
    ) -> Returned:
        assert entry.kernel
        request = self.request
        taken = [str(name) for name in entry.params_of(entry.kernel) if name in input_slots]
        positions = self.host_inputs.get(entry.kernel.name, ())
        on_host = [
            slot for i in positions for name in taken[i : i + 1] for slot in input_slots[name]
        ]
        is_last = (entry is self.spec.forward) == (request.cotangents is None)
        aliased = aliased_slots(
            entry, input_slots, output_slots, request.mode == "inplace" and is_last
        )
        spared = [*entry.intermediate, *entry.optional]
        may_lack = [slot for name in spared for slot in output_slots.get(name, ())]
        try:
            return self.library.run(
                messages, inputs, labels, request, Placing(on_host, aliased, may_lack)
            )
        except RuntimeError as error:
            if not (entry.no_need_buffer and "holds no memory" in str(error)):
                raise
            raise KernelFaultError(
                f"{entry.name} reads a tensor that has no data. op.yaml lists "
                f"{', '.join(entry.no_need_buffer)} under `no_need_buffer`, which leaves only "
                "shape and dtype. Take the tensor off that list if the kernel needs its values."
            ) from None

    def _call_paddle_op(self, name: str, values: list[Any]) -> Any:
        if not self.has_paddle:
            raise UnsupportedError(
                f"op.yaml invokes Paddle's {name}, and this target has no Paddle"
            )
        from opkit.run.graphs import call_on_arrays

        return call_on_arrays(name, values)


def _result(entry: Entry, output: Output, made: list[Array | Meta | None]) -> Any:
    """An optional output with no data is absent. An intermediate one is there for its shape."""
    if output.name in entry.optional and not any(isinstance(each, np.ndarray) for each in made):
        return None
    return made if output.is_list else next(iter(made), None)


def _picked(name: str, like: Any, by_label: Mapping[str, Any]) -> Any:
    """What stands under an argument's labels, laid out as that argument is."""
    if isinstance(like, list):
        return [by_label.get(f"{name}[{index}]") for index in range(len(like))]
    return by_label.get(name)
