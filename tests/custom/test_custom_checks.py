"""Custom ops on each target: what passes, and the bugs that are found in them."""

import numpy as np
import pytest
from custom_sources import DOUBLE_ON_GPU, HEAD, TWICE, TWICE_REFERENCE, adopted

from folders import HAS_NVCC, build_of, edit, failed_checks, finding_of, opkit
from opkit import OpkitError
from opkit.build.nvcc import Cuda
from opkit.build.phi_toolchain import Profile

FORWARD = "y[i] = in[i] * (g[i] * Sigmoid(beta * g[i]));"
LOOP = "i < count; ++i) {\n      y[i]"


def passed_checks(report):
    return {(row.target, row.check) for row in report.results if row.status == "pass"}


def test_cpu_code_runs_on_paddle_in_both_graphs(gated_silu):
    report = gated_silu.check(scale=0.1)
    assert report.passed, report
    checks = {"forward", "backward", "infermeta", "bounds", "static", "unknown_sizes", "strided"}
    assert passed_checks(report) >= {("paddle", check) for check in checks}
    assert {row.target for row in report.results} == {"paddle"}
    with pytest.raises(OpkitError, match="Choose paddle"):
        gated_silu.check(targets=["cpu"])


def test_an_op_in_place_runs_on_both_devices(token_penalty):
    report = token_penalty.check(scale=0.1, targets=["paddle", "emulated"])
    assert report.passed, report
    wanted = {("paddle", "static"), ("emulated", "same_as_cpu"), ("emulated", "inputs_intact")}
    assert passed_checks(report) >= wanted


@pytest.mark.parametrize(
    ("old", "new", "check", "words"),
    [
        (FORWARD, FORWARD.replace("beta * ", ""), "forward", "y[i] = in[i]"),
        ("(open + beta * (", "(open + (", "backward", "dg[i] ="),
        (LOOP, LOOP.replace("<", "<="), "bounds", "past the end"),
        (LOOP, LOOP.replace("i < count", "i + 1 < count"), "unwritten", "paddle::empty"),
        (FORWARD, f"{FORWARD} const_cast<data_t*>(g)[i] = 0;", "inputs_intact", "SetInplaceMap"),
        (FORWARD, "*static_cast<volatile int*>(nullptr) = 0;", "forward", "gated_silu.cc:"),
        ("return {x_shape};", "return {{2, 3}};", "infermeta", "GatedSiluInferShape"),
        ("{x_dtype};", "{paddle::DataType::FLOAT64};", "infermeta", "SetInferDtypeFn"),
        ("PD_CHECK(x.shape() == gate.shape()", "PD_CHECK(true", "refusal", "PD_CHECK"),
        ("return {x_grad, gate_grad};", "return {gate_grad, x_grad};", "backward", "gradient of"),
        ("return {out};", "return {paddle::Tensor()};", "forward", "out was never made"),
    ],
)
def test_a_planted_bug_is_found(gated_silu, old, new, check, words):
    edit(gated_silu, "gated_silu.cc", old, new)
    report = gated_silu.check(quick=True)
    assert check in failed_checks(report), report
    assert words in str(report)


@pytest.mark.parametrize(
    ("file", "old", "new", "check"),
    [
        ("token_penalty.cu", "if (i < count) work(i);", "work(i);", "bounds"),
        ("token_penalty.cu", "if (count == 0) return;", "", "launch"),
        ("token_penalty.h", "counts[i] += 1;", "counts[i] += 2;", "forward"),
        ("token_penalty.h", "counts[i] += 1;", "counts[0] += 1;", "races"),
        ("token_penalty.cu", "work(i);", "work(i), *(int64_t*)work.last = 0;", "inputs_intact"),
        ("token_penalty.cc", "if (logits.is_gpu())", "if (false)", "forward"),
    ],
)
def test_a_planted_bug_is_found_on_the_emulator(token_penalty, file, old, new, check):
    edit(token_penalty, file, old, new)
    assert check in failed_checks(token_penalty.check(quick=True, targets=["emulated"]))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('{"beta: float"}', '{"beta: double"}', '.Attrs({"beta: float"})'),
        ('{"beta: float"}', '{"beta: real"}', "should be `name: type`"),
        ('paddle::Grad("out")}', 'paddle::Grad("y")}', "lists y@GRAD, which does not follow"),
        ('Grad("x"), paddle::Grad("gate")', 'Grad("gate"), paddle::Grad("x")', "does not match"),
        ("PD_BUILD_GRAD_OP(gated_silu)", "PD_BUILD_OP(other)", "no file has PD_BUILD_GRAD_OP"),
        ("_OP(gated_silu)", "_OP(other)", "No file has PD_BUILD_OP(gated_silu)"),
        ("float beta) {\n  PD_CHECK", "float beta, int k) {\n  PD_CHECK", "takes 4 arguments"),
        ("Forward(const paddle::Tensor& x", "Forward(paddle::Tensor x", "does not allow"),
    ],
)
def test_a_registration_that_is_wrong_is_explained(gated_silu, old, new, words):
    edit(gated_silu, "gated_silu.cc", old, new)
    assert words in finding_of(gated_silu.check(quick=True), "build").detail


def test_without_a_shape_function_the_static_graph_is_skipped(gated_silu):
    edit(gated_silu, "gated_silu.cc", ".SetInferShapeFn(PD_INFER_SHAPE(GatedSiluInferShape))", "")
    report = gated_silu.check(cases=[{"x": [1.0], "gate": [2.0]}])
    (static,) = (row for row in report.results if row.check == "static")
    assert (static.status, "without SetInferShapeFn" in static.detail) == ("skip", True)


def test_load_gives_the_newest_source(gated_silu):
    import paddle

    x = paddle.to_tensor([1.0, -2.0], stop_gradient=False)
    first = gated_silu.load()(x, paddle.ones([2]))
    first.sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 1 / (1 + np.exp(-1)), rtol=1e-6)
    edit(gated_silu, "gated_silu.cc", FORWARD, "y[i] = 7;")
    assert gated_silu.load()(x, x).tolist() == [7, 7]


def test_a_loaded_op_writes_in_place(token_penalty):
    import paddle

    logits, counts = paddle.zeros([1, 2]), paddle.zeros([1, 2], "int32")
    token_penalty.load()(logits, counts, paddle.to_tensor([1]))
    assert (logits.tolist(), counts.tolist()) == ([[0, -0.5]], [[0, 1]])


SQUARE_IN_PLACE = """
void Square(Tensor& x) {
  for (int64_t i = 0; i < x.numel(); ++i) x.data<float>()[i] *= x.data<float>()[i];
}
void SquareGrad(const Tensor& x, Tensor& dy) {
  for (int64_t i = 0; i < x.numel(); ++i) dy.data<float>()[i] *= 2 * SLOPE;
}
PD_BUILD_OP(square).Inputs({"X"}).Outputs({"Y"}).SetInplaceMap({{"X", "Y"}})
    .SetKernelFn(PD_KERNEL(Square));
PD_BUILD_GRAD_OP(square).Inputs({"X", paddle::Grad("Y")}).Outputs({paddle::Grad("X")})
    .SetInplaceMap({{paddle::Grad("Y"), paddle::Grad("X")}}).SetKernelFn(PD_KERNEL(SquareGrad));
"""


@pytest.mark.parametrize(
    ("slope", "failing"),
    [("std::sqrt(x.data<float>()[i])", set()), ("x.data<float>()[i]", {"backward"})],
)
def test_the_gradient_of_an_op_in_place_gets_the_overwritten_input(tmp_path, slope, failing):
    files = {"square.cc": HEAD + SQUARE_IN_PLACE.replace("SLOPE", slope)}
    reference = "def numpy_reference(x):\n    return x * x\n"
    op = adopted(tmp_path, "square", files, reference, cases={"x": {"range": [2, 3]}})
    assert failed_checks(op.check(scale=0.05)) == failing


LISTS = """
std::vector<Tensor> Total(const std::vector<Tensor>& xs, const paddle::optional<Tensor>& bias,
                          const std::vector<float>& weights, std::string mode) {
  Tensor sum = bias ? *bias + 0.0f : paddle::experimental::zeros_like(xs[0]);
  for (const Tensor& x : xs) sum = sum + x * (mode == "first" ? weights[0] : weights[1]);
  return {sum};
}
std::vector<Tensor> TotalGrad(const std::vector<Tensor>& xs, const Tensor& dy,
                              const std::vector<float>& weights, std::string mode) {
  return std::vector<Tensor>(xs.size(), dy * (mode == "first" ? weights[0] : weights[1]));
}
PD_BUILD_OP(total).Inputs({paddle::Vec("X"), paddle::Optional("B")}).Outputs({"Out"})
    .Attrs({"w: std::vector<float>", "m: std::string"}).SetKernelFn(PD_KERNEL(Total));
PD_BUILD_GRAD_OP(total).Inputs({paddle::Vec("X"), paddle::Grad("Out")})
    .Outputs({paddle::Grad(paddle::Vec("X"))})
    .Attrs({"w: std::vector<float>", "m: std::string"}).SetKernelFn(PD_KERNEL(TotalGrad));
"""


@pytest.mark.parametrize(("file", "target"), [("total.cc", "paddle"), ("total.cu", "emulated")])
def test_lists_optional_inputs_and_paddles_api(tmp_path, file, target):
    reference = (
        "def numpy_reference(xs, bias, weights, mode):\n"
        "    return sum(xs) * weights[mode != 'first'] + (0 if bias is None else bias)\n"
    )
    cases = {"weights": {"choices": [[2, 3]]}, "mode": {"choices": ["first", "second"]}}
    cases |= {name: {"range": [-2, 2]} for name in ("xs", "bias")}
    op = adopted(tmp_path, "total", {file: HEAD + LISTS}, reference, cases=cases)
    report = op.check(quick=True)
    assert report.passed, report
    assert (target, "backward") in passed_checks(report)
    assert ("paddle::Tensor::operator+" in str(report)) == (target == "emulated")


CUBE = """
std::vector<Tensor> Cube(const Tensor& x) { return {x * x * x}; }
std::vector<Tensor> First(const Tensor& x, const Tensor& dy) { return {dy * x * x * 3.0}; }
std::vector<Tensor> Second(const Tensor& x, const Tensor& dy, const Tensor& ddx) {
  return {ddx * dy * x * FACTOR, ddx * x * x * 3.0};
}
using paddle::Grad;
PD_BUILD_OP(cube).Inputs({"X"}).Outputs({"Y"}).SetKernelFn(PD_KERNEL(Cube));
PD_BUILD_GRAD_OP(cube).Inputs({"X", Grad("Y")}).Outputs({Grad("X")}).SetKernelFn(PD_KERNEL(First));
PD_BUILD_DOUBLE_GRAD_OP(cube).Inputs({"X", Grad("Y"), Grad(Grad("X"))})
    .Outputs({Grad("X"), Grad(Grad("Y"))}).SetKernelFn(PD_KERNEL(Second));
"""


@pytest.mark.parametrize(("factor", "failing"), [("6.0", set()), ("3.0", {"second_order"})])
def test_a_double_gradient_is_checked(tmp_path, factor, failing):
    files = {"cube.cc": HEAD + CUBE.replace("FACTOR", factor)}
    reference = "def torch_reference(x):\n    return x**3\n"
    report = adopted(tmp_path, "cube", files, reference).check(cases=[{"x": [1.5, -2.0]}])
    assert failed_checks(report) == failing
    assert "second_order" in {row.check for row in report.results if row.status != "skip"}


def test_an_input_that_the_host_reads_stays_there(tmp_path):
    code = """
    std::vector<Tensor> Ramp(const Tensor& x, const Tensor& count) {
      const int64_t size = count.data<int64_t>()[0];
      Tensor on_host = paddle::full({size}, 3, x.dtype(), x.place()).copy_to(phi::CPUPlace(), true);
      for (int64_t i = 0; i < size; ++i) on_host.data<float>()[i] *= i;
      return {on_host.copy_to(x.place(), false)};
    }
    PD_BUILD_OP(ramp).Inputs({"X", "N"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Ramp));
    """
    reference = (
        "import numpy\ndef numpy_reference(x, count):\n    return 3.0 * numpy.arange(count[0])"
    )
    cases = {"count": {"shape": "1", "dtype": "int64", "range": [0, 9]}}
    op = adopted(
        tmp_path, "ramp", {"ramp.cu": HEAD + code}, reference, dtypes=["float32"], cases=cases
    )
    assert op.check(quick=True).passed
    edit(op, "op.yaml", "on_host: count", "defines: [UNUSED_MACRO]")
    assert "setup.on_host" in str(op.check(quick=True))


def test_a_cu_file_cannot_be_loaded_or_run_on_paddle(tmp_path):
    op = adopted(tmp_path, "twice", {"twice.cu": HEAD + DOUBLE_ON_GPU + TWICE}, TWICE_REFERENCE)
    assert opkit("check", op.path, "--quick").returncode == 0
    assert "Choose emulated" in opkit("check", op.path, "--target", "paddle").stderr
    with pytest.raises(OpkitError, match="no code for the CPU"):
        op.load()


@pytest.mark.long
@pytest.mark.skipif(not HAS_NVCC, reason="needs nvcc")
def test_nvcc_builds_and_links_it(token_penalty):
    assert build_of(token_penalty, Profile.FULL, Cuda).library.stat().st_size
