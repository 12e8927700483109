"""The parts of a checkout that an export writes to and runs, small and in upstream's form."""

import subprocess
import textwrap

from opkit import Op
from opkit.build.wheel import find_wheel

LICENCE = "{0} Copyright (c) 2020 Someone.\n\n"
HEADER = """\
#pragma once

#include "paddle/phi/core/meta_tensor.h"

namespace phi {{

{}}}  // namespace phi
"""
SOURCE = """\
#include "paddle/phi/infermeta/{}.h"

#include "paddle/phi/core/enforce.h"

namespace phi {{

}}  // namespace phi
"""
DECLARED = {
    "nullary": [],
    "unary": [
        "AlphaInferMeta(const MetaTensor& x, MetaTensor* out)",
        "TraceInferMeta(\n"
        "    const MetaTensor& x, int offset, int axis1, int axis2, MetaTensor* out)",
        "UnchangedInferMeta(const MetaTensor& x, MetaTensor* out)",
    ],
    "binary": [],
    "backward": ["GeneralBinaryGradInferMeta()"],
}
FILES = {
    "python/paddle/__init__.py": """
        from .tensor.math import (
            max,
            trace,
        )

        __all__ = [
            'trace',
            'max',
        ]
        """,
    "python/paddle/tensor/__init__.py": """
        from .math import max, trace  # noqa: F401

        tensor_method_func = ['trace', 'max']
        """,
    "python/paddle/tensor/creation.py": "__all__ = []\n",
    "python/paddle/tensor/math.py": """
        from __future__ import annotations

        from typing import TYPE_CHECKING

        from paddle import _C_ops

        if TYPE_CHECKING:
            from paddle import Tensor


        def max(x: Tensor) -> Tensor:
            return _C_ops.max( x )


        def trace(x: Tensor, offset: int = 0) -> Tensor:
            return _C_ops.trace(x, offset, 0, 1)
        """,
    "paddle/fluid/eager/auto_code_generator/generator/codegen_utils.py": """
        ops_to_fill_zero_for_empty_grads = {
            "split_grad",
        }
        """,
    "paddle/fluid/pir/dialect/op_generator/op_build_gen.py": """
        _INFERMETA_NEED_META_CONFIG = {'ConvInferMeta'}
        """,
    "paddle/fluid/operators/generator/parse_op.py": """
        import argparse

        import yaml

        parser = argparse.ArgumentParser()
        parser.add_argument('--op_yaml_path')
        with open(parser.parse_args().op_yaml_path) as file:
            for entry in yaml.safe_load(file):
                assert 'traits' not in entry, 'this revision has no traits'
        """,
    "paddle/phi/kernels/xpu/trace_kernel.cc": "PD_REGISTER_KERNEL(trace, XPU, ALL_LAYOUT) {}\n",
    "test/white_list/op_accuracy_white_list.py": "NO_FP64_CHECK_GRAD_OP_LIST = []\n",
    "test/white_list/check_shape_white_list.py": "NEED_TO_FIX_OP_LIST = []\n",
    # It reaches the op in the ways that upstream's does: by its proto, in a legacy static graph,
    # and as a core.Operator.
    "test/legacy_test/op_test.py": """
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
                    slots = {'inputs': {}, 'outputs': {}}
                    for key, made in slots.items():
                        for name, a in getattr(self, key).items():
                            made[name] = block.create_var(name=name, shape=a.shape, dtype=a.dtype)
                    block.append_op(type=self.op_type, attrs=self.attrs, **slots)
                    fetched = list(slots['outputs'].values())
                    if wrt:
                        loss = block.create_var(dtype=fetched[0].dtype, shape=[])
                        block.append_op(type='mean', inputs={'X': fetched}, outputs={'Out': loss})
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
                for got, wanted in zip(self.legacy(), self.outputs.values()):
                    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)

            def check_grad(self, inputs, outputs, check_pir):
                for name in inputs:
                    x, step = self.inputs[name], 1e-3
                    ends = [self.mean_at({**self.inputs, name: x + d}) for d in (step, -step)]
                    slope = (ends[0] - ends[1]) / 2 / step
                    np.testing.assert_allclose(self.legacy(name)[0].sum(), slope, atol=3e-3)
        """,
    "ci/rules/no-printf.yml": """
        id: no-printf
        language: cpp
        severity: error
        message: Use VLOG.
        rule: {kind: call_expression, regex: ^printf}
        """,
    "_typos.toml": "[default.extend-words]\n",
}
PRESENT_FORM = {
    "paddle/phi/ops/yaml/python_api_info.yaml": "- op : trace\n  name : [paddle.trace]\n",
    "python/paddle/_paddle_docs.py": """
        from __future__ import annotations


        def add_doc_and_signature(function):
            return function


        @add_doc_and_signature
        def log2(x): ...
        """,
}


def write_files(root, files):
    for name, text in files.items():
        mark = {"py": "#", "cc": "//", ".h": "//"}.get(name[-2:])
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        licence = LICENCE.format(mark) if mark else ""
        (root / name).write_text(licence + textwrap.dedent(text).lstrip("\n"))


def complete(root):
    """`root` has what adopting needs already."""
    files = dict(FILES)
    for stem, declared in DECLARED.items():
        declarations = "".join(f"PADDLE_API void {each};\n\n" for each in declared)
        files[f"paddle/phi/infermeta/{stem}.h"] = HEADER.format(declarations)
        if stem != "unary":
            files[f"paddle/phi/infermeta/{stem}.cc"] = SOURCE.format(stem)
    write_files(root, files)
    for shared in ("common", "phi/core", "phi/common", "phi/backends"):
        (root / "paddle" / shared).symlink_to(find_wheel().include / "paddle" / shared)
    return root


def commit(root):
    author = "-c", "user.name=A", "-c", "user.email=a@example.com"
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "A"]):
        subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)


def composed(folder, api, args="(Tensor x)", reference="def numpy_reference(x): return 2 * x"):
    """An op that is its api.py alone."""
    spec = f"format: 1\ndtypes: [float32]\nforward:\n  op: {folder.name}\n  args: {args}\n"
    folder.mkdir()
    (folder / "op.yaml").write_text(f"{spec}  output: Tensor\n")
    (folder / "api.py").write_text(api)
    (folder / "reference.py").write_text(f"{reference}\n")
    return Op(folder)


def snapshot(root):
    files = (each for each in root.rglob("*") if each.is_file() and ".git" not in each.parts)
    return {each.relative_to(root).as_posix(): each.read_bytes() for each in files}


def changed(root, before):
    """Less what the kit keeps for itself."""
    after = snapshot(root)
    names = {name for name in before | after if before.get(name) != after.get(name)}
    return {name for name in names if not name.startswith(".opkit/")}
