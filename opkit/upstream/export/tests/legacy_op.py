"""What OpTest needs of an op beyond its Python API: a proto, and an op of the legacy static graph.

A build of Paddle generates both from ops.yaml. Here they are made in Python, around the kit's
build. Only Paddle is patched, and op_test.py runs as it is, of whatever revision. There is no
undoing it, so only a worker may.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from paddle.base import core, framework
from paddle.base.proto import framework_pb2
from paddle.static.nn.common import PyFuncRegistry

from opkit.run.calls import GradientQuery, Request, Run
from opkit.run.tensors import Args, items_of, tensors_of
from opkit.run.worker.sessions import Session
from opkit.spec.dtypes import Array, dtype_of
from opkit.spec.op_spec import OpSpec

Slots = Mapping[str, Sequence[str]]
"""By argument or output, the names of its variables."""

_FIELDS = {"bool": "BOOLEAN", "int": "LONG", "str": "STRING", "dtype": "INT", "layout": "STRING"}
_MEMBERS = {
    **{"BOOLEAN": "b", "INT": "i", "LONG": "l", "FLOAT64": "float64", "STRING": "s"},
    **{"BOOLEANS": "bools", "LONGS": "longs", "FLOAT64S": "float64s", "STRINGS": "strings"},
}


@dataclass(frozen=True)
class _Op:
    """One use of the op."""

    spec: OpSpec
    session: Session
    inputs: Slots
    outputs: Slots
    attributes: Mapping[str, Any]

    def type(self) -> str:
        return self.spec.name

    def run(self, scope: Any, place: Any) -> None:
        """Run the op as a `core.Operator` would. OpTest takes its differences with this."""
        given = [scope.find_var(name).get_tensor() for name in self._input_names]
        for name, array in zip(self._output_names, self._forward(*given), strict=True):
            scope.find_var(name).get_tensor().set(array, place)

    def append_to(self, block: Any, append: Callable[..., Any]) -> Any:
        for name in self._output_names:
            block.var(name).desc.set_shape([-1])
        return append(
            block,
            type="py_func",
            inputs={"X": [block.var(name) for name in self._input_names]},
            outputs={"Out": [block.var(name) for name in self._output_names]},
            attrs={
                "forward_callable_id": PyFuncRegistry(lambda *each: self._forward(*each)).id,
                "backward_callable_id": PyFuncRegistry(lambda *each: self._backward(*each)).id,
                "backward_skip_vars": [],
            },
        )

    @property
    def _input_names(self) -> list[str]:
        return [name for arg in self.spec.forward.inputs for name in self.inputs.get(arg.name, ())]

    @property
    def _output_names(self) -> list[str]:
        visible = self.spec.forward.visible_outputs
        return [name for output in visible for name in self.outputs.get(output.name, ())]

    def _args(self, tensors: Iterator[Any]) -> Args:
        args: Args = {}
        for arg in self.spec.call_args:
            if arg.is_tensor:
                arrays = [np.array(next(tensors)) for _ in self.inputs.get(arg.name, ())]
                args[arg.name] = (arrays if arg.type.is_list else arrays[0]) if arrays else None
            elif (value := self.attributes.get(arg.name)) is None:
                args[arg.name] = arg.default and arg.default_value
            else:
                is_dtype = arg.type.kind == "dtype"
                args[arg.name] = arg.type.coerce(
                    core.VarDesc.VarType(int(value)) if is_dtype else value
                )
        return args

    def _forward(self, *tensors: Any) -> tuple[Array, ...]:
        return self._answer(Request(self._args(iter(tensors)))).outputs

    def _backward(self, *tensors: Any) -> list[Array | None]:
        """Return the inputs' gradients. py_func gives inputs, outputs, then output gradients."""
        args = self._args(iter(tensors))
        cotangents = tuple(
            None if each is None else np.array(each) for each in tensors[-len(self._output_names) :]
        )
        arrays = tensors_of(args)
        wrt = tuple(
            ref
            for ref, array in arrays.items()
            if ref.name in self.spec.differentiable and dtype_of(array).is_floating
        )
        gradients = self._answer(Request(args, GradientQuery(cotangents, wrt))).gradients
        found = [gradients.get(ref) for ref in arrays]
        return [
            np.zeros_like(a) if g is None else g
            for g, a in zip(found, arrays.values(), strict=True)
        ]

    def _answer(self, request: Request) -> Run:
        if not any(entry.invoke for entry in self.spec.entries):
            return self.session.run(request)
        with paddle.base.dygraph.guard():  # Paddle's own op must run now, not join the graph.
            return self.session.run(request)


def register_legacy_op(spec: OpSpec, session: Session) -> None:
    """Make Paddle know the op as a legacy one. `session` calls its kernels directly."""
    proto, forward = _proto(spec), spec.forward
    assert forward.kernel
    framework.OpProtoHolder.instance().op_proto_map[spec.name] = proto
    _wrap(core, "get_all_op_protos", lambda original: [*original(), proto.SerializeToString()])
    registered = {entry.name: ["CPU"] for entry in spec.entries}
    _wrap(core, "_get_all_register_op_kernels", lambda original, *a: original(*a) | registered)

    def create(original: Callable[..., Any], message: bytes) -> Any:
        desc = framework_pb2.OpDesc.FromString(message)
        if desc.type != spec.name:
            return original(message)
        inputs, outputs = (
            {e.parameter: e.arguments for e in s} for s in (desc.inputs, desc.outputs)
        )
        values = {
            a.name: getattr(a, _MEMBERS[framework_pb2.AttrType.Name(a.type)]) for a in desc.attrs
        }
        return _Op(spec, session, inputs, outputs, values)

    def append_op(original: Callable[..., Any], block: Any, *given: Any, **named: Any) -> Any:
        if named.get("type") != spec.name:
            return original(block, *given, **named)
        inputs, outputs = (
            {slot: [each.name for each in items_of(value)] for slot, value in named[key].items()}
            for key in ("inputs", "outputs")
        )
        return _Op(spec, session, inputs, outputs, named["attrs"]).append_to(block, original)

    def signature(original: Callable[..., Any], tracer: Any, op: str, *given: Any) -> Any:
        if op != spec.name:
            return original(tracer, op, *given)
        assert forward.kernel
        passed = [arg for arg in map(forward.arg, forward.params_of(forward.kernel)) if arg]
        return (
            [arg.name for arg in passed if arg.is_tensor],
            [arg.name for arg in passed if not arg.is_tensor],
            [output.name for output in forward.output],
        )

    _wrap(core.Operator, "create", create)
    _wrap(framework.Block, "append_op", append_op)
    _wrap(paddle.base.dygraph.tracer.Tracer, "_get_kernel_signature", signature)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, lambda *given, **named: wrapper(original, *given, **named))


def _proto(spec: OpSpec) -> Any:
    forward, proto = spec.forward, framework_pb2.OpProto(type=spec.name, comment="")
    slots = [(proto.inputs, arg.name, arg.type.is_list) for arg in forward.inputs]
    slots += [(proto.outputs, output.name, output.is_list) for output in forward.output]
    for listed, name, is_list in slots:
        is_optional, is_hidden = name in forward.optional, name in forward.intermediate
        listed.add(
            name=name,
            comment="",
            duplicable=is_list,
            dispensable=is_optional,
            intermediate=is_hidden,
        )
    for arg in spec.call_args:
        if not arg.is_tensor:
            kind = _FIELDS.get(arg.type.kind, "FLOAT64") + "S" * arg.type.is_list
            proto.attrs.add(name=arg.name, comment="", type=framework_pb2.AttrType.Value(kind))
    return proto
