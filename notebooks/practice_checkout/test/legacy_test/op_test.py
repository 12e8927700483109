"""A small OpTest. It reaches the op as upstream's does: by its proto, in a legacy static graph,
and as a core.Operator."""

import unittest

import numpy as np
import paddle
from paddle.base import core, framework
from paddle.base.proto import framework_pb2


class OpTest(unittest.TestCase):
    def legacy(self, wrt=None):
        proto = framework.OpProtoHolder.instance().get_op_proto(self.op_type)
        self.assertEqual([each.name for each in proto.inputs], list(self.inputs))
        with paddle.pir_utils.OldIrGuard():
            program = framework.Program()
            block = program.global_block()
            slots = {"inputs": {}, "outputs": {}}
            for key, made in slots.items():
                for name, a in getattr(self, key).items():
                    made[name] = block.create_var(name=name, shape=a.shape, dtype=a.dtype)
            attrs = {
                name: framework.paddle_type_to_proto_type[a] if isinstance(a, core.DataType) else a
                for name, a in self.attrs.items()
            }
            block.append_op(type=self.op_type, attrs=attrs, **slots)
            fetched = list(slots["outputs"].values())
            if wrt:
                loss = block.create_var(dtype=fetched[0].dtype, shape=[])
                block.append_op(type="mean", inputs={"X": fetched}, outputs={"Out": loss})
                fetched = [paddle.base.backward.append_backward(loss, [wrt])[0][1]]
            return paddle.base.Executor(core.CPUPlace()).run(program, self.inputs, fetched)

    def mean_at(self, arrays):
        scope, desc = core.Scope(), framework_pb2.OpDesc(type=self.op_type)
        for listed, values in ((desc.inputs, arrays), (desc.outputs, self.outputs)):
            for name, array in values.items():
                listed.add(parameter=name, arguments=[name])
                scope.var(name).get_tensor().set(array, core.CPUPlace())
        for name, value in self.attrs.items():
            desc.attrs.add(name=name, type=framework_pb2.FLOAT64, float64=value)
        core.Operator.create(desc.SerializeToString()).run(scope, core.CPUPlace())
        return np.array(scope.find_var(next(iter(self.outputs))).get_tensor()).mean()

    def check_output(self, check_pir):
        for got, wanted in zip(self.legacy(), self.outputs.values(), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)

    def check_grad(self, inputs, outputs, check_pir):
        for name in inputs:
            x, step = self.inputs[name], 1e-3
            ends = [self.mean_at({**self.inputs, name: x + d}) for d in (step, -step)]
            slope = (ends[0] - ends[1]) / 2 / step
            np.testing.assert_allclose(self.legacy(name)[0].sum(), slope, atol=3e-3)
