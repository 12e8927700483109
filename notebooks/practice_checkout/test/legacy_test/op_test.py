"""A small OpTest. It reaches the op as upstream's does: by its proto, in a legacy static graph,
and as a core.Operator."""

import unittest

import numpy as np
import paddle
from paddle.base import core, framework
from paddle.base.proto import framework_pb2

# For each dtype, the step of the differences and the error that rounding may leave in them.
STEP_AND_NOISE = {"float64": (1e-5, 1e-7), "float32": (5e-3, 5e-3)}

# For each type of attribute, the field of an OpDesc.Attr that holds its value.
FIELDS = {
    "BOOLEAN": "b",
    "INT": "i",
    "LONG": "l",
    "FLOAT64": "float64",
    "STRING": "s",
    "BOOLEANS": "bools",
    "LONGS": "longs",
    "FLOAT64S": "float64s",
    "STRINGS": "strings",
}


def by_slot(slots):
    """Return each slot's arrays by name. A slot holds one array, or a list of named ones."""
    return {
        slot: dict(value) if isinstance(value, list) else {slot: np.asarray(value)}
        for slot, value in slots.items()
    }


def by_name(slots):
    return {name: array for arrays in by_slot(slots).values() for name, array in arrays.items()}


class OpTest(unittest.TestCase):
    def check_output(self, check_pir):
        expected = by_name(self.outputs)
        for got, (name, wanted) in zip(self.run_graph(), expected.items(), strict=True):
            self.assertEqual(got.shape, wanted.shape, name)
            if wanted.dtype.kind in "fc":
                np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, err_msg=name)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=name)

    def check_grad(self, inputs, outputs, check_pir):
        """Compare gradients with central differences of the mean of the outputs' means."""
        ends = [outputs] if isinstance(outputs, str) else outputs
        for name, got in zip(inputs, self.run_graph(inputs, ends), strict=True):
            step, noise = STEP_AND_NOISE[got.dtype.name]
            wanted = self.differences(name, ends, step)
            np.testing.assert_allclose(got, wanted, rtol=1e-2, atol=noise, err_msg=name)

    def proto(self):
        return framework.OpProtoHolder.instance().get_op_proto(self.op_type)

    def legacy_attrs(self):
        return {
            name: framework.paddle_type_to_proto_type[a] if isinstance(a, core.DataType) else a
            for name, a in self.attrs.items()
        }

    def run_graph(self, wrt=(), ends=()):
        """Return the outputs, or else the gradients of the inputs named in `wrt`."""
        given = [e.name for e in self.proto().inputs if e.name in self.inputs or not e.dispensable]
        self.assertEqual(given, list(self.inputs))
        with paddle.pir_utils.OldIrGuard():
            program = framework.Program()
            block = program.global_block()
            for name, array in (by_name(self.inputs) | by_name(self.outputs)).items():
                block.create_var(name=name, shape=array.shape, dtype=array.dtype)
            inputs, outputs = (
                {slot: list(map(block.var, arrays)) for slot, arrays in by_slot(slots).items()}
                for slots in (self.inputs, self.outputs)
            )
            block.append_op(
                type=self.op_type, inputs=inputs, outputs=outputs, attrs=self.legacy_attrs()
            )
            fetched = list(map(block.var, by_name(self.outputs)))
            if wrt:
                loss = append_loss(block, list(map(block.var, ends)))
                pairs = paddle.base.backward.append_backward(loss, list(wrt))
                gradients = {variable.name: gradient for variable, gradient in pairs}
                fetched = [gradients[name] for name in wrt]
            executor = paddle.base.Executor(core.CPUPlace())
            return executor.run(program, by_name(self.inputs), fetched, scope=core.Scope())

    def operator(self):
        desc = framework_pb2.OpDesc(type=self.op_type)
        for listed, slots in ((desc.inputs, self.inputs), (desc.outputs, self.outputs)):
            for slot, arrays in by_slot(slots).items():
                listed.add(parameter=slot, arguments=list(arrays))
        types = {each.name: each.type for each in self.proto().attrs}
        for name, value in self.legacy_attrs().items():
            field = FIELDS[framework_pb2.AttrType.Name(types[name])]
            if isinstance(value, core.VarDesc.VarType):
                value = int(value)
            desc.attrs.add(name=name, type=types[name], **{field: value})
        return core.Operator.create(desc.SerializeToString())

    def differences(self, name, ends, step):
        operator, scope, place = self.operator(), core.Scope(), core.CPUPlace()
        for each, array in (by_name(self.inputs) | by_name(self.outputs)).items():
            scope.var(each).get_tensor().set(array, place)
        x = by_name(self.inputs)[name]

        def loss(index, change):
            moved = x.copy()
            moved.flat[index] += change
            scope.var(name).get_tensor().set(moved, place)
            operator.run(scope, place)
            outputs = [np.array(scope.var(end).get_tensor(), "float64") for end in ends]
            return np.mean([output.mean() for output in outputs])

        slopes = [(loss(i, step) - loss(i, -step)) / (2 * step) for i in range(x.size)]
        return np.reshape(slopes, x.shape)


def append_loss(block, ends):
    def append(op, inputs, **attrs):
        out = block.create_var(dtype=ends[0].dtype, shape=[])
        block.append_op(type=op, inputs={"X": inputs}, outputs={"Out": out}, attrs=attrs)
        return out

    total = append("sum", [append("mean", end) for end in ends])
    return append("scale", total, scale=1 / len(ends))
