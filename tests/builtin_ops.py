"""Installed Paddle APIs, each with the least that op.yaml and reference.py can say of it."""

from dataclasses import dataclass, field
from pathlib import Path

from opkit import Op

X, XY = "(Tensor x)", "(Tensor x, Tensor y)"
ALONG = "(Tensor x, int axis)"
AXIS = {"axis": {"axis_of": "x"}}
BROADCAST = {"x": {"shape": "*#batch"}, "y": {"shape": "*#batch"}}


@dataclass(frozen=True)
class Builtin:
    api: str
    args: str
    numpy: str | None
    torch: str | None
    cases: dict = field(default_factory=dict)
    dtypes: str = "float32 float64"
    output: str = "Tensor(out)"
    more: str = ""
    random: bool = False

    def write(self, parent: Path) -> Op:
        op = Op.new(
            parent / self.api,
            builtin=f"paddle.{self.api}",
            args=self.args,
            output=self.output,
            dtypes=self.dtypes,
            cases=self.cases,
        )
        names = ", ".join(arg.partition("=")[0].split()[-1] for arg in self.args[1:-1].split(","))
        text = "import numpy as np\nimport torch\nimport torch.nn.functional as F\n"
        for source, formula in (("numpy", self.numpy), ("torch", self.torch)):
            if formula:
                text += f"def {source}_reference({names}):\n    return {formula}\n"
        (op.path / "reference.py").write_text(text + self.more)
        if self.random:
            with (op.path / "op.yaml").open("a") as file:
                file.write("random: true\n")
        return op


def unary(name, numpy=None, **more):
    return Builtin(name, X, f"np.{numpy or name}(x)", f"torch.{name}(x)", **more)


def binary(name, **more):
    return Builtin(name, XY, f"np.{name}(x, y)", f"torch.{name}(x, y)", BROADCAST, **more)


def along(name, **more):
    return Builtin(name, ALONG, f"np.{name}(x, axis)", f"torch.{name}(x, axis)", AXIS, **more)


HEALTHY = [
    unary("sin"),
    unary("sinh", dtypes="complex64"),
    unary("cos"),
    unary("tanh"),
    unary("exp"),
    unary("expm1"),
    unary("log"),
    unary("log1p"),
    unary("abs", dtypes="float32 float64 int32 int64"),
    unary("atan", "arctan"),
    unary("floor"),
    unary("square"),
    Builtin("erf", X, None, "torch.erf(x)"),
    Builtin("nn.functional.sigmoid", X, None, "torch.sigmoid(x)"),
    Builtin("nn.functional.mish", X, None, "F.mish(x)"),
    binary("add", dtypes="float32 float64 int32 int64 complex128"),
    binary("subtract"),
    binary("maximum", dtypes="float32"),
    binary("multiply", dtypes="float32 float64 bfloat16"),
    binary("logical_and", dtypes="bool float32"),
    along("sum", dtypes="float32 float64 int64"),
    along("mean"),
    along("cumsum"),
    Builtin(
        "flip",
        "(Tensor x, int[] axis)",
        "np.flip(x, axis)",
        "torch.flip(x, axis)",
        AXIS,
        "float32 float64 int64 bool",
    ),
    Builtin(
        "roll",
        "(Tensor x, int shifts, int axis)",
        "np.roll(x, shifts, axis)",
        "torch.roll(x, shifts, axis)",
        AXIS,
    ),
    Builtin(
        "tril",
        "(Tensor x, int diagonal)",
        "np.tril(x, diagonal)",
        "torch.tril(x, diagonal)",
        {"x": {"shape": "*batch m n"}},
    ),
    Builtin("t", X, "x.T", "x.t()", {"x": {"shape": "m n"}}, "float32 float16 complex64"),
    Builtin(
        "diag_embed", X, None, "torch.diag_embed(x)", {"x": {"shape": "*batch n", "grad": False}}
    ),
    Builtin("unsqueeze", ALONG, "np.expand_dims(x, axis)", "x.unsqueeze(axis)", AXIS),
]

FAULTY = {
    "cross": Builtin(
        "cross",
        "(Tensor x, Tensor y, int axis = -1)",
        "np.cross(x, y)",
        "torch.linalg.cross(x, y)",
        {"x": {"shape": "*batch 3"}, "y": {"shape": "*batch 3"}},
        "float32",
    ),
    "solve": Builtin(
        "linalg.solve",
        XY,
        "np.linalg.solve(x, y)",
        "torch.linalg.solve(x, y)",
        {"x": {"shape": "n n"}, "y": {"shape": "n k"}},
        "float32",
    ),
    "unstack": Builtin(
        "unstack", ALONG, None, "torch.unbind(x, axis)", AXIS, "float32", "Tensor[](out)"
    ),
    "remainder": binary("remainder", dtypes="int64"),
    "bmm": Builtin(
        "bmm",
        XY,
        "x @ y",
        "torch.bmm(x, y)",
        {"x": {"shape": "b m k"}, "y": {"shape": "b k n"}},
        "float32",
    ),
    "argmax": along("argmax", dtypes="float32"),
    "log_softmax": Builtin(
        "nn.functional.log_softmax", ALONG, None, "F.log_softmax(x, axis)", AXIS, "float32"
    ),
    "prod": along("prod", dtypes="float32"),
    "silu": Builtin("nn.functional.silu", X, None, "F.silu(x)", dtypes="float32"),
    "logsumexp": Builtin("logsumexp", ALONG, None, "torch.logsumexp(x, axis)", AXIS, "float32"),
    "sin": unary("sin", dtypes="complex64"),
    "relu": Builtin("nn.functional.relu", X, "np.maximum(x, 0)", "F.relu(x)", dtypes="float32"),
    "isclose": Builtin("isclose", XY, "np.isclose(x, y)", "torch.isclose(x, y)", dtypes="float32"),
}

SIZED_AXIS = {"x": {"shape": "*dims[axis=n,min=1]"}, "axis": {"axis_of": "x"}}
INDEX = {"shape": "k[min=1]", "dtype": "int64", "range": [0, "n-1"]}

# Inputs that depend on one another, with no `prepare`.
DEPENDENT = {
    "index_add": Builtin(
        "index_add",
        "(Tensor x, Tensor index, int axis, Tensor value)",
        None,
        "torch.index_add(x, axis, index, value)",
        SIZED_AXIS | {"index": INDEX, "value": {"shape": "*dims[axis=k]"}},
    ),
    "gather": Builtin(
        "gather",
        "(Tensor x, Tensor index, int axis)",
        "np.take(x, index, axis)",
        "torch.index_select(x, axis, index)",
        SIZED_AXIS | {"index": INDEX},
    ),
    "layer_norm": Builtin(
        "nn.functional.layer_norm",
        "(Tensor x, int[] shape, Tensor weight, Tensor bias, float epsilon = 1e-5)",
        None,
        "F.layer_norm(x, shape, weight, bias, epsilon)",
        {
            "x": {"shape": "*batch b n[min=1]", "range": [-9, 9]},
            "shape": {"choices": [["n"]]},
            "weight": {"shape": "n", "range": [-9, 9]},
            "bias": {"shape": "n", "range": [-9, 9]},
        },
    ),
    "conv2d": Builtin(
        "nn.functional.conv2d",
        "(Tensor x, Tensor weight, Tensor bias, int stride, int padding, int dilation, int groups)",
        None,
        "F.conv2d(x, weight, bias, stride, padding, dilation, groups)",
        {
            "x": {
                "shape": "n c[min=1,multiple_of=groups] h[min=dilation*kh] w[min=dilation*kw]",
                "range": [-9, 9],
            },
            "weight": {
                "shape": "m[min=1,multiple_of=groups] c//groups kh[min=1,max=3] kw[min=1,max=3]",
                "range": [-9, 9],
            },
            "bias": {"shape": "m", "range": [-9, 9]},
            "stride": {"range": [1, 3]},
            "padding": {"range": [0, 2]},
            "dilation": {"range": [1, 2]},
            "groups": {"range": [1, 3]},
        },
        "float32",
    ),
}

AWKWARD = {
    "index_add": Builtin(
        "index_add",
        "(Tensor x, Tensor index, int axis, Tensor value)",
        None,
        "torch.index_add(x, axis, index, value)",
        {
            "x": {"shape": "*batch n"},
            "index": {"shape": "k", "dtype": "int64"},
            "value": {"shape": "*batch k"},
            "axis": {"choices": [-1]},
        },
        more="""
def prepare(rng, x, index, axis, value):
    if x.size == 0 or index.size == 0 or index.ndim != 1:
        return None  # The wheel's gradient kernel is at fault for an empty, frozen input.
    value = np.resize(value, (*x.shape[:-1], len(index)))
    return dict(x=x, index=rng.integers(x.shape[-1], size=index.shape), axis=axis, value=value)
""",
    ),
    "lu_solve": Builtin(
        "linalg.lu_solve",
        "(Tensor b, Tensor lu, Tensor pivots)",
        None,
        "torch.linalg.lu_solve(lu, pivots, b)",
        {
            "b": {"shape": "n k", "range": [-3, 3]},
            "lu": {"shape": "n n", "range": [-3, 3], "grad": False},
            "pivots": {"shape": "n", "dtype": "int32"},
        },
        more="""
def prepare(rng, b, lu, pivots):
    if b.size == 0:
        return None
    matrix = rng.permutation(lu + 4 * len(lu) * np.eye(len(lu)))
    lu, pivots = torch.linalg.lu_factor(torch.tensor(matrix))
    return dict(b=b, lu=lu.numpy(), pivots=pivots.numpy())
""",
    ),
    "binomial": Builtin(
        "binomial",
        "(Tensor count, Tensor prob)",
        None,
        None,
        {"count": {"range": [0, 50]}, "prob": {"range": [0, 1]}},
        random=True,
        more="""
def prepare(rng, count, prob):
    return dict(count=np.round(count), prob=prob)

def verify(outputs, count, prob):
    (out,) = outputs
    assert out.shape == count.shape and ((0 <= out) & (out <= count)).all()
    spread = np.sqrt(np.sum(count * prob * (1 - prob)))
    assert abs(out.sum() - np.sum(count * prob)) <= 6 * spread + 3
""",
    ),
    "eigvals": Builtin(
        "linalg.eigvals",
        X,
        "np.linalg.eigvals(x).astype(np.result_type(x, np.complex64))",
        None,
        {"x": {"shape": "n n", "range": [-3, 3], "grad": False}},
        more="""
def verify(outputs, x):
    (values,) = outputs
    size = max(1, np.abs(x).sum())
    assert abs(values.sum() - np.trace(x)) <= 1e-4 * size
    for value in values[:8]:
        assert np.linalg.svd(x - value * np.eye(len(x)), compute_uv=False)[-1] <= 1e-4 * size
""",
    ),
}
