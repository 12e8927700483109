"""Ops that are one small Python function, so that a rule can be tried with no compiler."""

import textwrap

from opkit import Op


def python_op(folder, api, reference, args="(Tensor x)", more="", dtypes="float32"):
    """`api` defines the op `f`, and `more` is the rest of op.yaml."""
    folder.mkdir(exist_ok=True)
    forward = f"forward:\n  op: f\n  args: {args}\n  output: Tensor(out)\n"
    (folder / "op.yaml").write_text(f"format: 1\ndtypes: [{dtypes}]\n{forward}{more}\n")
    (folder / "api.py").write_text(f"import paddle\n{textwrap.dedent(api)}\n")
    imports = "import numpy as np\nimport torch\n"
    (folder / "reference.py").write_text(f"{imports}{textwrap.dedent(reference)}\n")
    return Op(folder)


def notes_of(report):
    return " ".join({note for result in report.results for note in result.notes})


def headline_of(report):
    return repr(report).partition("\n")[0]
