import numpy as np
import paddle
import pytest

from folders import edit, failed_checks, plant, write_bodies
from opkit import BuildError, Op
from opkit.spec.types import TYPES


def test_a_loaded_op_has_autograd_and_follows_edits(softclip):
    first = softclip.load()
    x = paddle.to_tensor([0.5, -3.0], stop_gradient=False)
    first(x, limit=2).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 1 / np.cosh(x.numpy() / 2) ** 2, rtol=1e-6)
    plant(softclip, "y[i] = 7;")
    assert softclip.load()(x).tolist() == [7, 7]
    np.testing.assert_allclose(first(x).numpy(), np.tanh(x.numpy()), rtol=1e-6)


def test_errors_are_python_errors(softclip):
    function, x = softclip.load(), paddle.ones([2])
    with pytest.raises(ValueError, match=r"(?s)needs a limit above 0.*at infermeta.cc:\d+"):
        function(x, -1.0)

    def refused(x):
        return function(x, -1.0)

    with pytest.raises(ValueError, match="needs a limit above 0"):
        paddle.jit.to_static(refused, full_graph=True)(x)
    with pytest.raises(TypeError, match="x must be a Paddle tensor, not ndarray"):
        function(np.ones(2))
    with pytest.raises(RuntimeError, match="not registered for int32"):
        function(x.astype("int32"))
    plant(softclip, "nonsense")
    with pytest.raises(BuildError, match="nonsense"):
        softclip.load()


def test_a_loaded_op_runs_in_a_static_graph_of_unknown_size(softclip):
    function = softclip.load()
    spec = [paddle.static.InputSpec([None, 2])]

    def shifted(x):
        return function(x, 2.0) + 1

    static = paddle.jit.to_static(shifted, spec, full_graph=True)
    x = paddle.full([3, 2], 0.5)
    x.stop_gradient = False
    static(x).sum().backward()
    np.testing.assert_allclose(static(x).numpy(), np.full((3, 2), 2 * np.tanh(0.25) + 1), rtol=1e-6)
    np.testing.assert_allclose(x.grad.numpy(), np.full((3, 2), np.cosh(0.25) ** -2), rtol=1e-6)


def test_an_op_named_like_a_builtin_runs_its_own_code_and_leaves_the_builtin(example):
    op = example("trace")
    edit(op, "trace_kernel.cc", "sums[diagonal] = sum;", "sums[diagonal] = 777;")
    x = paddle.eye(3)
    assert float(op.load()(x)) == 777
    assert float(paddle.trace(x)) == 3
    results = op.check(cases=[{"x": np.eye(3, dtype="float32")}]).results
    for target in ("cpu", "paddle"):
        details = {r.check: r.detail for r in results if r.target == target}
        assert details["forward"] == "out is 777., and numpy_reference gives 3."
        assert details["same_as"] == "out is 777., and paddle.trace gives 3."
    edit(
        op,
        "infermeta.cc",
        "  const int rank",
        '  PADDLE_THROW(errors::External("mine"));\n  const int rank',
    )
    with pytest.raises(OSError, match="mine"):
        op.load()(x)


# For each type: a value, and C++ and Python that make one number of it.
ATTRIBUTES = {
    "float": (0.1, "a", "a"),
    "double": (0.1, "a", "a"),
    "int": (-3, "a", "a"),
    "int64_t": (2**40 + 1, "a", "a"),
    "bool": (True, "a", "a"),
    "str": ("a b 字", "a.size()", "len(a.encode())"),
    "Scalar": (0.3, "a.to<double>()", "a"),
    "Scalar(int)": (4, "a.to<int>()", "a"),
    "Scalar(int64_t)": (2**40, "a.to<int64_t>()", "a"),
    "Scalar(float)": (0.7, "a.to<double>()", "a"),
    "Scalar(double)": (0.7, "a.to<double>()", "a"),
    "IntArray": ([5, 2**33], "a[1]", "a[1]"),
    "DataType": ("int16", "SizeOf(a)", "np.dtype(a).itemsize"),
    "DataLayout": ("NHWC", "a == DataLayout::NHWC", "a == 'NHWC'"),
    "bool[]": ([False, True], "a[1]", "a[1]"),
    "int[]": ([], "a.size() + 9", "len(a) + 9"),
    "int64_t[]": ([1, -(2**35)], "a[1]", "a[1]"),
    "float[]": ([0.5, 0.1], "a[1]", "a[1]"),
    "double[]": ([0.5, 0.1], "a[1]", "a[1]"),
    "str[]": (["", "xyz"], "a[1].size()", "len(a[1])"),
    "Scalar[]": ([True, 2.5], "a[1].to<double>()", "a[1]"),
}


def test_every_attribute_type_arrives_exactly_on_both_targets(tmp_path):
    assert {*ATTRIBUTES, "Place", "Tensor", "Tensor[]"} == set(TYPES)
    names = {kind: f"a{index}" for index, kind in enumerate(ATTRIBUTES)}
    op = Op.new(
        tmp_path / "echo",
        args=f"(Tensor x, Place place, {', '.join(f'{k} {name}' for k, name in names.items())})",
        dtypes=["float64"],
        backward=False,
        cases={names[kind]: {"choices": [each[0]]} for kind, each in ATTRIBUTES.items()},
    )
    stores = "".join(
        f"{{ const auto& a = {names[kind]}; *y++ = {each[1]}; }}\n"
        for kind, each in ATTRIBUTES.items()
    )
    write_bodies(
        op,
        EchoInferMeta=(
            "infermeta.cc",
            f"out->set_dims({{{len(names)}}}); out->set_dtype(x.dtype());",
        ),
        EchoKernel=(
            "kernels/cpu/echo_kernel.cc",
            f"T* y = dev_ctx.template Alloc<T>(out);\n{stores}",
        ),
    )
    wanted = ", ".join(
        f"(lambda a: {each[2]})(args['{names[k]}'])" for k, each in ATTRIBUTES.items()
    )
    (op.path / "reference.py").write_text(
        "import numpy as np\n"
        f"def verify(outputs, **args):\n    assert list(outputs[0]) == [{wanted}]\n"
    )
    report = op.check()
    assert report.passed, report
    assert any(result.check == "static" and result.status == "pass" for result in report.results)


@pytest.mark.long
def test_lists_and_optional_inputs_have_gradients_on_both_targets(tmp_path):
    op = Op.new(tmp_path / "total", args="(Tensor[] xs, Tensor bias)", dtypes=["float32"])
    op.edit(optional=["bias"])
    check_shapes = 'PADDLE_ENFORCE_EQ(x->dims(), xs[0]->dims(), common::errors::Fatal("shapes"));'
    write_bodies(
        op,
        TotalInferMeta=(
            "infermeta.cc",
            f"""for (auto* x : xs) {check_shapes}
            if (auto* x = &bias; bias) {check_shapes}
            out->share_meta(*xs[0]);""",
        ),
        TotalKernel=(
            "kernels/cpu/total_kernel.cc",
            """T* y = dev_ctx.template Alloc<T>(out);
            for (int64_t i = 0; i < out->numel(); ++i) {
              y[i] = bias ? bias->data<T>()[i] : 0;
              for (auto* x : xs) y[i] += x->data<T>()[i];
            }""",
        ),
        TotalGradKernel=(
            "kernels/cpu/total_grad_kernel.cc",
            """xs_grad.push_back(bias_grad);
            for (auto* dx : xs_grad) {
              if (!dx) continue;
              std::copy_n(out_grad.data<T>(), dx->numel(), dev_ctx.template Alloc<T>(dx));
            }""",
        ),
    )
    (op.path / "reference.py").write_text(
        "import torch\ndef torch_reference(xs, bias):\n"
        "    return torch.stack(xs if bias is None else [bias, *xs]).sum(0)\n"
    )
    report = op.check()
    assert report.passed, report


def test_api_py_is_what_the_paddle_target_and_load_go_through(softclip):
    (softclip.path / "api.py").write_text(
        "from paddle import _C_ops\n"
        "def softclip(x, limit=1.0):\n    return _C_ops.abs(_C_ops.softclip(x, limit))\n"
    )
    assert float(softclip.load()(paddle.to_tensor(-100.0))) == 1
    assert not hasattr(paddle._C_ops, "softclip")
    assert softclip.check(quick=True).passed
    assert "forward" in failed_checks(softclip.check(quick=True, targets=["paddle"]))


def test_api_py_alone_composes_existing_ops(tmp_path):
    files = {
        "op.yaml": "format: 1\nforward: {op: lift, args: (Tensor x), output: Tensor}\n"
        "dtypes: [float32]\n",
        "api.py": "def lift(x):\n    return x * 2 + 1\n",
        "reference.py": "def torch_reference(x):\n    return 2 * x + 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    report = Op(tmp_path).check(scale=0.05)
    assert report.passed, report
    assert {"backward", "static"} <= {r.check for r in report.results if r.status == "pass"}
    assert Op(tmp_path).load()(paddle.ones([1])).tolist() == [3]
