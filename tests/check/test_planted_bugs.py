"""The checker is itself tested: one bug of each kind, and the check that must name it."""

# ruff: noqa: E501 - the table of bugs reads best with one to a line

import pytest

from folders import FORMULA, edit, failed_checks, finding_of, plant

CLIP, CLIP_GRAD = ("softclip", "softclip_kernel.cc"), ("softclip", "softclip_grad_kernel.cc")
MINMAX, MINMAX_GRAD = ("minmax", "minmax_kernel.cc"), ("minmax", "minmax_grad_kernel.cc")
SQUARES = "sum_squares"
LOOP, ALLOC = "int64_t i = 0; i < x.numel()", "T* y = dev_ctx"

# name: (op and file, old text, new text, the check, words of the finding, whether quick finds it)
BUGS = {
    "1% error": (CLIP, "* limit;", "* limit * 1.01;", "forward", "1.01 times", True),
    "1% gradient error": (CLIP_GRAD, "* sech * sech", "* sech * sech * 1.01", "backward", "1.01 times", True),
    "upstream gradient ignored": (CLIP_GRAD, "dy[i] * sech", "sech", "backward", "out_grad", True),
    "float32 inside": (CLIP, "std::tanh(", "tanhf(", "forward", "that of float32", False),
    "float32 inside the gradient": (CLIP_GRAD, "const T sech", "const float sech", "backward", "that of float32", False),
    "empty input": (CLIP, ALLOC, f"volatile T first = in[0]; {ALLOC}", "forward", "empty tensor", True),
    "early return": (CLIP, ALLOC, f"if (!x.numel()) return; {ALLOC}", "unwritten", "never allocated", True),
    "0-d input": (CLIP, LOOP, f"{LOOP} * (x.dims().size() > 0)", "unwritten", "shape []", True),
    "last element unwritten": (CLIP, LOOP, f"{LOOP} - 1", "unwritten", "never written", True),
    "gradient not cleared": (("trace", "trace_grad_kernel.cc"), "std::fill_n", "// ", "unwritten", "gradient of x", True),
    "sum into fresh memory": (MINMAX_GRAD, "if (dx) std::fill_n", "// ", "unwritten", "leftover", True),
    "read past the end": (CLIP, LOOP, "int64_t i = 0; i <= x.numel() - !in", "bounds", "past the end of x", True),
    "write before the start": (CLIP, FORMULA, f"{FORMULA} if (!i) y[-1] = 0;", "bounds", "before the start of out", True),
    "input overwritten": (CLIP, FORMULA, f"{FORMULA} const_cast<T*>(in)[i] = 0;", "inputs_intact", "input x", True),
    "state between calls": (CLIP, FORMULA, f"static int n; {FORMULA} y[i] += ++n;", "repeatable", "run again", True),
    "overflow": (CLIP, "std::tanh(in[i] / limit)", "std::sinh(in[i] / limit) / std::cosh(in[i] / limit)", "forward", "overflows", True),
    "only when large": (CLIP, FORMULA, f"{FORMULA} if (i > 8192) y[i] = 0;", "forward", "zero here", False),
    "wrong InferMeta": (("softclip", "infermeta.cc"), "share_meta(x)", "set_dims(x.dims())", "infermeta", "float64", False),
    "wrong shape": (("softclip", "infermeta.cc"), "share_meta(x);", "share_meta(x); out->set_dims({x.numel()});", "shape", "has the shape [1]", True),
    "wrong dtype": (("triu_indices", "reference.py"), "    return ", "    dtype = 'int32'\n    return ", "dtype", "gives int32", True),
    "no_need_buffer read": (("trace", "trace_grad_kernel.cc"), "out_grad.data<T>();", "out_grad.data<T>(); x.data<T>();", "backward", "lists x under `no_need_buffer`", True),
    "no refusal": (("softclip", "infermeta.cc"), "0.0f,", "-9.0f,", "refusal", "not above 0", True),
    "axis not checked": (("trace", "infermeta.cc"), "&& axis < rank", "", "refusal", "out of bounds", True),
    "equal axes not checked": (("trace", "infermeta.cc"), "      column_axis,\n", "      -1,\n", "refusal", "cannot be the same", True),
    "shapes not checked": (("floor_mod", "infermeta.cc"), "y.dims(),", "x.dims(),", "refusal", "shapes differ", True),
    "negative axis": ((SQUARES, "lanes.h"), "axis += dims.size()", "axis = dims.size() - 1", "forward", "axis = -", True),
    "NaN lost": (MINMAX, "a != a", "false", "forward", "NaN in the input is lost", True),
    "null gradient pointer": (MINMAX_GRAD, "y_grad ? dev", "true ? dev", "frozen_input", "with y frozen", True),
    "unused output": (MINMAX_GRAD, "dhigh = dhighs ?", "dhigh = true ?", "unused_output", "from low alone", True),
    "broadcast gradient": (MINMAX_GRAD, "dy[at_y] +=", "dy[at_y] =", "backward", "gradient of y", True),
    "gradient at zero": ((SQUARES, "sum_squares_grad_kernel.cc"), "* in[at]", "* in[at] * (in[at] / in[at])", "backward", "[0.]", True),
    "second order": ((SQUARES, "sum_squares_double_grad_kernel.cc"), "(2 * sum)", "(sum)", "second_order", "0.5 times", False),
    "half accumulation": ((SQUARES, "sum_squares_kernel.cc"), "typename dtype::MPTypeTrait<T>::Type", "T", "forward", "Accumulate in float32", False),
    "least integer by -1": (("floor_mod", "floor_mod_kernel.cc"), "std::is_signed_v<T> &&", "false &&", "forward", "SIGFPE", False),
    "division by zero": (("floor_mod", "floor_mod_kernel.cc"), "ENFORCE_NE(b,", "ENFORCE_NE(1,", "refusal", "SIGFPE", True),
}  # fmt: skip


@pytest.mark.once
@pytest.mark.parametrize("bug", BUGS)
def test_the_right_check_names_the_bug(example, bug):
    (name, file), old, new, check, words, quick = BUGS[bug]
    op = example(name)
    edit(op, file, old, new)
    report = op.check(quick=quick, targets=["cpu"])
    assert not report.passed
    named = [f"{f.detail} {f.input} {f.cause}" for f in report.findings if f.check == check]
    assert any(words in text for text in named), report


@pytest.mark.long
def test_a_wrong_gradient_fails_nothing_else(softclip):
    edit(softclip, CLIP_GRAD[1], "dy[i] *", "-dy[i] *")
    report = softclip.check()
    assert failed_checks(report) == {"backward"}
    assert finding_of(report, "backward").targets == ("cpu", "paddle")


def test_finite_differences_alone_find_a_wrong_gradient(softclip):
    edit(softclip, "reference.py", "def torch_reference", "def unused")
    assert softclip.check(quick=True).passed
    edit(softclip, CLIP_GRAD[1], "* sech * sech", "* sech * sech * 1.01")
    assert "finite differencing" in finding_of(softclip.check(quick=True), "backward").detail


@pytest.mark.long
def test_a_static_graph_that_differs_is_found(softclip):
    edit(softclip, "infermeta.cc", "* out)", "* out, MetaConfig config)")
    edit(
        softclip, "infermeta.cc", "meta(x);", "meta(x); if (!config.is_runtime) out->set_dims({9});"
    )
    assert failed_checks(softclip.check()) == {"static"}


def test_a_failure_is_grouped_shrunk_reproduced_and_replayed_first(softclip):
    plant(softclip, f"{FORMULA} if (in[i] < -2 && in[i] > -9) y[i] = 5;")
    (finding,) = softclip.check(quick=True).findings
    assert finding.count > 3
    assert finding.input.startswith("x = -")
    assert "shape []" in finding.input
    with pytest.raises(AssertionError, match="out is 5"):
        exec(finding.reproduce, {})
    first = next(r for r in softclip.check(quick=True).results if r.check == "forward")
    assert (first.status, first.case.split()[:3]) == ("fail", ["#1", "float32", "replayed:"])
