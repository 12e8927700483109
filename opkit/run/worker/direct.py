"""InferMeta and kernels called directly in a worker, with no autograd, on any device."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message
from opkit.run.calls import Declared, Hazard, KernelFaultError, Meta, Request, Run, gather
from opkit.run.tensors import Args, TensorRef, items_of, regroup, tensors_of, with_tensors
from opkit.run.worker.abi import Input, Library, Placing, Returned
from opkit.run.worker.invocation import invoke
from opkit.run.worker.wire import Messages, aliased_slots, describe_call, lay_out
from opkit.spec.derivative import Derivative
from opkit.spec.dtypes import Array, added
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
    has_paddle: bool
    hazards: list[Hazard] = field(default_factory=list)
    seconds: float = 0.0
    declared: list[Declared] = field(default_factory=list)
    modified: list[TensorRef] = field(default_factory=list)

    def answer(self) -> Run:
        if same := self.request.same:
            one = {same[1]: tensors_of(self.request.args)[same[0]]}
            self.request = replace(self.request, args=with_tensors(self.request.args, one))
        forward, request = self.spec.forward, self.request
        outputs = self.call(forward, request.args)
        visible = {output.name: outputs[output.name] for output in forward.visible_outputs}
        gradients: dict[TensorRef, Array] = {}
        if query := request.backward:
            # What forward showed has been reported by the request that asked for it alone.
            self.declared, self.modified, self.hazards = [], [], []
            first, incoming = self.spec.derivatives[0], regroup(visible, query.cotangents)
            args = gather(first, request.args, outputs, incoming, np.zeros_like)
            gradients = self._differentiate(first, args, request.args, query.wrt)
            if query.second is not None:
                gradients = self._second_order(args, outputs, visible, gradients, query.second)
            if same and all(ref in gradients for ref in same):
                total = added(gradients[same[0]], gradients[same[1]])
                gradients |= dict.fromkeys(same, total)
        return Run(
            tuple(tensors_of(visible).values()),
            dict(gradients),
            tuple(self.declared),
            tuple(self.modified),
            hazards=tuple(self.hazards),
            seconds=self.seconds,
        )

    def _second_order(
        self,
        first_args: Args,
        outputs: Args,
        visible: Args,
        gradients: Mapping[TensorRef, Array],
        weights: Mapping[TensorRef, Array],
    ) -> dict[TensorRef, Array]:
        """Differentiate the gradient kernel, and trace its inputs back to the op's own."""
        first, second = self.spec.derivatives[:2]
        request = self.request

        def by_output(by_input: Mapping[TensorRef, Array]) -> Args:
            pairs = first.gradient_of.items()
            return {name: _picked(of, request.args[of], by_input) for name, of in pairs}

        args = gather(second, first_args, by_output(gradients), by_output(weights), np.zeros_like)
        found = self._differentiate(second, args, first_args, tensors_of(first_args))
        output_refs = list(tensors_of(visible))
        totals: dict[TensorRef, Array] = {}
        of_outputs = {}
        for own, gradient in found.items():
            source = first.sources[own.name]
            ref = replace(own, name=source.name)
            if source.role == "output":
                of_outputs[ref] = gradient
            elif source.role == "output_grad":
                totals[TensorRef.to_cotangent(output_refs.index(ref))] = gradient
            else:
                totals[ref] = gradient
        if of_outputs:
            # A gradient kernel that reads an output depends on the inputs through that output.
            incoming = {name: _picked(name, value, of_outputs) for name, value in outputs.items()}
            again = gather(first, request.args, outputs, incoming, np.zeros_like)
            for ref, more in self._differentiate(first, again, request.args, request.wrt).items():
                totals[ref] = added(totals[ref], more) if ref in totals else more
        return totals

    def _differentiate(
        self, derivative: Derivative, args: Args, parent_args: Args, wrt: Collection[TensorRef]
    ) -> dict[TensorRef, Array]:
        """Return the gradients of the parent's inputs. One not in `wrt` gets a null pointer."""
        refs = {
            output: list(tensors_of({of: parent_args[of]}))
            for output, of in derivative.gradient_of.items()
        }
        wanted = {output: [ref in wrt for ref in each] for output, each in refs.items()}
        returned = self.call(derivative.entry, args, wanted)
        return {
            ref: array
            for output, value in returned.items()
            for ref, array in zip(refs[output], items_of(value), strict=False)
            if isinstance(array, np.ndarray) and ref in wrt
        }

    def call(self, entry: Entry, args: Args, wanted: Wanted | None = None) -> Args:
        if entry.invoke:
            return invoke(self.spec, entry, args, self.call, self._call_paddle_op)
        assert entry.kernel
        require_kernel(self.library, entry)
        if wanted is None:
            wanted = {
                k: [True] * count for k, count in self.spec.output_counts(entry, args).items()
            }
        inputs = [each for arg in entry.inputs for each in self._inputs(entry, arg.name, args)]
        labels = [
            str(TensorRef(output.name, index if output.is_list else None)) if is_wanted else None
            for output in entry.output
            for index, is_wanted in enumerate(wanted[output.name])
        ]
        input_slots = lay_out({arg.name: len(items_of(args[arg.name])) for arg in entry.inputs})
        output_slots = lay_out({output.name: len(wanted[output.name]) for output in entry.output})
        messages = describe_call(self.library.number, entry, args, input_slots, output_slots)
        returned = self._run(entry, messages, inputs, labels, input_slots, output_slots)
        if entry.is_custom:
            _require_made(entry, labels, output_slots, returned)
            if self.request.mode == "inferred":
                self.declared += self._inferred(messages, inputs, labels, returned)
        else:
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

    def _inferred(
        self, messages: Messages, inputs: list[Input], labels: list[str | None], returned: Returned
    ) -> list[Declared]:
        """Return what a custom op's shape and dtype functions say of the outputs that it made."""
        metas = self.library.infer(messages, inputs, len(labels), {})
        declared = []
        for label, meta, made in zip(labels, metas, returned.outputs, strict=True):
            if label and isinstance(made, np.ndarray):
                # A gradient's dtype need not be inferred.
                inferred = Meta(meta.shape, meta.dtype or made.dtype.name)
                declared.append(Declared(label, inferred, Meta(made.shape, made.dtype.name)))
        return declared

    def _inputs(self, entry: Entry, name: str, args: Args) -> list[Input]:
        has_buffer = name not in entry.no_need_buffer or entry is self.spec.forward
        found: list[Input] = []
        for index, tensor in enumerate(items_of(args[name])):
            ref = TensorRef(name, index if isinstance(args[name], list) else None)
            if isinstance(tensor, Meta):
                found.append((ref, tensor))
            elif has_buffer:
                found.append((ref, np.require(tensor, requirements="C")))
            else:
                found.append((ref, Meta(tensor.shape, tensor.dtype.name)))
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
        is_last = (entry is self.spec.forward) == (request.backward is None)
        aliased = aliased_slots(
            entry, input_slots, output_slots, request.mode == "inplace" and is_last
        )
        spared = [*output_slots] if entry.is_custom else [*entry.intermediate, *entry.optional]
        may_lack = [slot for name in spared for slot in output_slots.get(name, ())]
        try:
            return self.library.run(
                messages, inputs, labels, request, Placing(on_host, aliased, may_lack)
            )
        except RuntimeError as error:
            if not (entry.no_need_buffer and "holds no memory" in str(error)):
                raise
            raise KernelFaultError(
                Message(
                    "{entry} reads a tensor that has no data. op.yaml lists {no_need_buffer} "
                    "under `no_need_buffer`, which leaves only shape and dtype. Take the "
                    "tensor off that list if the kernel needs its values.",
                    entry=entry.name,
                    no_need_buffer=", ".join(entry.no_need_buffer),
                )
            ) from None

    def _call_paddle_op(self, name: str, values: list[Any]) -> Any:
        if not self.has_paddle:
            raise UnsupportedError(
                Message("op.yaml invokes Paddle's {name}, and this target has no Paddle", name=name)
            )
        from opkit.run.worker.graphs import call_on_arrays

        return call_on_arrays(name, values)


def require_kernel(library: Library, entry: Entry) -> None:
    """Raise `UnsupportedError` if an entry's kernel is for the other device alone, or unbuilt."""
    if entry.kernel and (reason := library.unbuilt.get(entry.kernel.name)):
        raise UnsupportedError(
            Message("{kernel} is not built: {reason}", kernel=entry.kernel.name, reason=reason)
        )
    if entry.kernel and not any(each.name == entry.kernel.name for each in library.kernels):
        backend = next((each.backend for each in library.kernels), "CPU")
        raise UnsupportedError(
            Message("{kernel} has no {backend} kernel", kernel=entry.kernel.name, backend=backend)
        )


def _require_made(
    entry: Entry, labels: list[str | None], slots: dict[str, range], returned: Returned
) -> None:
    """Raise `KernelFaultError` if a custom op has left out an output that is not optional."""
    for slot in [at for name, own in slots.items() if name not in entry.optional for at in own]:
        if labels[slot] and not isinstance(returned.outputs[slot], np.ndarray):
            raise KernelFaultError(
                Message(
                    "{name} was never made. Return a tensor for it on every path, also for an "
                    "empty input, or name the input that it overwrites in SetInplaceMap.",
                    name=labels[slot],
                )
            )


def _result(entry: Entry, output: Output, made: list[Array | Meta | None]) -> Any:
    """An optional output with no data is absent. An intermediate one is there for its shape."""
    if output.name in entry.optional and not any(isinstance(each, np.ndarray) for each in made):
        return None
    return made if output.is_list else next(iter(made), None)


def _picked(name: str, like: Any, arrays: Mapping[TensorRef, Array]) -> Any:
    """Return the arrays that belong to one argument, laid out as that argument is."""
    if isinstance(like, list):
        return [arrays.get(TensorRef(name, index)) for index in range(len(like))]
    return arrays.get(TensorRef(name))
