"""The parts of a checkout that an export writes to and runs, small and in upstream's form."""

import shutil
import subprocess
import textwrap

from opkit import Op
from opkit_notebooks import practice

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
    for name in ("test", "paddle/fluid/eager", "paddle/fluid/pir"):
        shutil.copytree(practice.TEMPLATE / name, root / name, dirs_exist_ok=True)
    practice.link_headers(root)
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
