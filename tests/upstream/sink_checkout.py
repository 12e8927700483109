"""A small checkout in upstream's present form, with one function of each shape."""

from pathlib import Path

MATH = "python/paddle/tensor/math.py"
_LICENCE = "Copyright (c) 2025 PaddlePaddle Authors. All Rights Reserved.\n\n"
_NAMESPACE = (
    "namespace paddle {\nnamespace pybind {\n\n}  // namespace pybind\n}  // namespace paddle\n"
)
_OPS = {
    "argmax": "Tensor x, Scalar(int64_t) axis, bool keepdims = false, bool flatten = false",
    "deal": "Tensor x",
    "join": "Tensor[] x, bool flat, int axis",
    "log2": "Tensor x",
    "logsumexp": "Tensor x, int[] axis = {0}, bool keepdim = false, bool reduce_all = false",
    "ramp": "int count, bool wide = false",
    "shift": "Tensor x, bool wrap, Scalar by, IntArray shape, Scalar fill, str mode",
    "swapped": "Tensor x, Tensor y",
}
_OUTPUTS = {"deal": "Tensor[](out){2}"}
_TRIL = "- op : tril\n  args : (Tensor x, int diagonal)\n  output : Tensor(out)\n"
_COMPAT = """\
- op : argmax(arg_max)
  scalar :
    axis : {support_tensor : true}

- op : shift
  scalar :
    by : {data_type : int, tensor_name : By}
    fill : {data_type : double}
  int_array :
    shape : {data_type : int, support_tensor : true}
"""
_MATH = r'''from __future__ import annotations

from typing import TYPE_CHECKING

from paddle import _C_ops

from ..framework import LayerHelper, check_dtype, in_dynamic_or_pir_mode

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def log2(x: Tensor, name: str | None = None) -> Tensor:
    """
    Gives \\log_2 x, or \"\"\" as some say. \\

    Args:
        x (Tensor): The input.

    Returns:
        Tensor: The logarithm.
    """
    check_dtype(x.dtype, 'x', ['float32'], 'log2')
    if in_dynamic_or_pir_mode():
        return _C_ops.log2(x)
    return LayerHelper('log2').append_op(x)


lb = log2


def logsumexp(
    x: Tensor, axis: Sequence[int] | None = None, keepdim: bool = False
) -> Tensor:
    return _C_ops.logsumexp(x, axis or [], keepdim, not axis)


def argmax(x: Tensor, axis: int | None = None, keepdim: bool = False) -> Tensor:
    assert axis != 9, 'no */ nine \\'
    flatten = axis is None
    return _C_ops.argmax(x, 0 if flatten else axis, keepdim, flatten)


def tril(x: Tensor, k: int = 0) -> Tensor:
    out = _C_ops.tril(x, k)
    return out


def shift(x, by=1, shape=(2, 3), fill=0.5, mode='a"\\'):
    return _C_ops.shift(x, True, by, shape, fill, mode)


def ramp(count):
    assert count > 0
    return _C_ops.ramp(count, count > 9)


def deal(x):
    return _C_ops.deal(x)


def join(x, axis):
    return _C_ops.join(x, False, axis)


def swapped(x, y):
    return _C_ops.swapped(y, x)


def frac(x):
    return _C_ops.swapped(x, _C_ops.log2(x))


def neg(x):
    return -_C_ops.log2(x)
'''
_IMPORTS = "import argmax, deal, frac, join, lb, log2, logsumexp, neg, ramp, shift, swapped, tril\n"
_METHODS = "\ntensor_method_func = ['log2', 'lb']\n"


def write_checkout(root: Path) -> Path:
    files = {
        "paddle/phi/kernels/README": "",
        "paddle/phi/ops/yaml/ops.yaml": "\n".join(
            f"- op : {op}\n  args : ({args})\n  output : {_OUTPUTS.get(op, 'Tensor(out)')}\n"
            for op, args in _OPS.items()
        ),
        "paddle/phi/ops/yaml/inconsistent/dygraph_ops.yaml": _TRIL,
        "paddle/phi/ops/yaml/inconsistent/static_ops.yaml": _TRIL,
        "paddle/phi/ops/yaml/op_compat.yaml": _COMPAT,
        "paddle/phi/ops/yaml/python_api_info.yaml": "- op : abs\n  name : [paddle.abs]\n",
        "python/paddle/__init__.py": f"from .tensor.math {_IMPORTS}",
        "python/paddle/tensor/__init__.py": f"from .math {_IMPORTS}{_METHODS}",
        "python/paddle/_paddle_docs.py": (
            "from __future__ import annotations\n\n\n"
            "def add_doc_and_signature(func_def):\n    return func_def\n"
        ),
        MATH: _MATH,
    }
    for stem in ("paddle/fluid/pybind/arg_pre_process", "paddle/fluid/pybind/args_mapper"):
        files[f"{stem}.h"] = f"#pragma once\n\n#include <Python.h>\n\n{_NAMESPACE}"
        files[f"{stem}.cc"] = f'#include "{stem}.h"\n\n{_NAMESPACE}'
    for path, text in files.items():
        mark = {".py": "#", ".h": "//", ".cc": "//"}.get(Path(path).suffix)
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{mark} {_LICENCE}{text}" if mark else text)
    return root
