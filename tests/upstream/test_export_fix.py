"""Exporting an adopted op, a built-in, and a test that stands alone."""

import re
import shutil
import subprocess
import sys

import pytest

from folders import EXAMPLES, edit
from opkit import Op, OpkitError
from whole_checkout import changed, complete, composed, snapshot

GRAD = "paddle/phi/kernels/cpu/trace_grad_kernel.cc"
TEST = "test/legacy_test/test_trace_op.py"


@pytest.mark.long
def test_a_fix_is_the_least_diff_with_a_regression_test(checkout, adopt):
    source = complete(checkout) / GRAD
    sound = source.read_text()
    source.write_text(sound.replace("<T>(0)", "<T>(1)"))
    assert source.read_text() != sound
    op, before = adopt(), snapshot(checkout)
    assert not op.check(quick=True).passed
    edit(op, "trace_grad_kernel.cc", "<T>(1)", "<T>(0)")
    patch = op.export(checkout)
    patch.raise_for_failures()
    assert changed(checkout, before) == {GRAD, TEST}
    assert source.read_text() == sound
    assert "class TestTraceRegression" in (checkout / TEST).read_text()
    assert op.export(checkout, verify=False).files == ()

    edit(op, "trace_grad_kernel.cc", "<T>(0)", "<T>(1)")
    failed = {r.check for r in op.export(checkout, dry_run=True).results if r.is_failure}
    assert "exported test" in failed


@pytest.mark.long
def test_a_fix_for_a_frozen_input_fails_before(checkout, tmp_path):
    faulty = Op(shutil.copytree(EXAMPLES / "minmax", tmp_path / "faulty"))
    edit(faulty, "minmax_grad_kernel.cc", "y_grad ? dev", "true ? dev")
    faulty.export(complete(checkout), verify=False)
    shutil.rmtree(checkout / ".opkit")
    op = Op.adopt("minmax", checkout=checkout, to=tmp_path / "minmax", gpu=False)
    edit(op, "minmax_grad_kernel.cc", "true ? dev", "y_grad ? dev")
    shutil.copy(faulty.path / "reference.py", op.path)
    patch = op.export(checkout, dry_run=True)
    rows = {row.check: row.status for row in patch.results}
    assert rows["exported test"] == rows["fails before"] == "pass", patch
    assert "stop_gradient=True for y" in patch.diff


def test_a_changed_signature_lists_the_callers(checkout, adopt):
    complete(checkout)
    op = adopt()
    op.edit(args="(Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1, bool flag = false)")
    (op.path / "reference.py").write_text(
        "def numpy_reference(x, offset, axis1, axis2, flag):\n"
        "    return x.trace(offset, axis1, axis2)\n"
    )
    edit(op, "infermeta.cc", "kLeastRank = 2", "kLeastRank = 1 + 1")
    patch = op.export(checkout, verify=False)
    assert "python/paddle/tensor/math.py:" in patch.notes[0]
    assert "+    return _C_ops.trace(x, offset, 0, 1, False)" in patch.diff
    assert "paddle/phi/kernels/xpu/trace_kernel.cc:3" in "\n".join(patch.notes)
    assert "bool flag" in (checkout / "paddle/phi/infermeta/unary.h").read_text()
    removed = [line for line in patch.diff.splitlines() if line.startswith(("-  ", "-c"))]
    assert "-constexpr int kLeastRank = 2;" in removed
    assert not [line for line in removed if "Wrapped" in line or "func :" in line]


def test_a_change_in_the_checkout_since_adoption_is_refused(checkout, adopt):
    complete(checkout)
    op = adopt()
    edit(op, "trace_grad_kernel.cc", "namespace phi {", "namespace phi {  // Mine.")
    (checkout / GRAD).write_text("// Theirs.\n" + (checkout / GRAD).read_text())
    before = snapshot(checkout)
    with pytest.raises(OpkitError, match=f"{GRAD} has changed since it was adopted"):
        op.export(checkout, verify=False)
    assert snapshot(checkout) == before


def test_exports_that_bear_one_name_leave_each_other_alone(checkout, adopt, tmp_path):
    complete(checkout)
    for folder in ("first", "second"):
        op = adopt(folder)
        edit(op, "trace_grad_kernel.cc", "namespace phi {", f"// The {folder}.\nnamespace phi {{")
        op.export(checkout, verify=False)
    built_in = Op.new(
        tmp_path / "trace",
        args="(Tensor x)",
        builtin="paddle.trace",
        cases={"x": {"shape": "m n"}},
    )
    (built_in.path / "reference.py").write_text("def numpy_reference(x): return x.trace()\n")
    assert built_in.export(checkout, verify=False).files == (checkout / TEST,)
    assert "// The first.\n// The second." in (checkout / GRAD).read_text()
    classes = re.findall(r"^class TestTrace(\w+)", (checkout / TEST).read_text(), re.MULTILINE)
    assert classes == ["Regression", "Regression2", "Cases"]
    assert op.export(checkout, verify=False).files == ()


def test_what_a_fix_cannot_carry_is_said(checkout, adopt):
    complete(checkout)
    op = adopt()
    op.edit(backward=False)
    edit(op, "infermeta.cc", "void TraceInferMeta", "// Mine.\nvoid TraceInferMeta")
    notes = "\n".join(op.export(checkout, verify=False, dry_run=True).notes)
    assert "the checkout keeps them: trace_grad in paddle/phi/ops/yaml/backward.yaml" in notes
    assert "The comment above TraceInferMeta is not exported" in notes
    op.edit(name="spur")
    with pytest.raises(OpkitError, match="was adopted as trace, and is now called spur"):
        op.export(checkout)


def run_alone(file):
    run = f"runpy.run_path({str(file)!r}, run_name='__main__')"
    start = f"import sys, runpy; sys.modules['opkit'] = None; {run}"
    return subprocess.run([sys.executable, "-c", start], capture_output=True, text=True)


def test_a_plain_test_of_a_built_in_needs_no_opkit_and_shows_its_fault(tmp_path):
    op = Op.new(tmp_path / "relu", args="(Tensor x)", builtin="paddle.nn.functional.relu")
    (op.path / "reference.py").write_text("def torch_reference(x):\n    return x.relu()\n")
    file = tmp_path / "test_relu.py"
    assert op.export(unittest=file).passed
    assert not op.check(quick=True).passed
    assert not op.export(unittest=file).passed
    done = run_alone(file)
    assert "FAIL: test_regression_1" in done.stderr and "FAILED (failures=1)" in done.stderr

    file.write_text("print('mine')\n")
    with pytest.raises(OpkitError, match="is not an export"):
        op.export(unittest=file)


def test_an_api_of_existing_ops_travels_with_its_test(checkout, tmp_path):
    op = composed(
        tmp_path / "lift",
        "import functools\nimport operator\n\n_GAIN = 2\n\n"
        "def lift(x):\n    return functools.reduce(operator.add, x) * _GAIN\n",
        "(Tensor[] x)",
        "def numpy_reference(x): return 2 * sum(x)",
    )
    file = tmp_path / "新 folder/test_lift.py"
    patch = op.export(complete(checkout), unittest=file)
    patch.raise_for_failures()
    math = (checkout / "python/paddle/tensor/math.py").read_text()
    assert "import functools\nimport operator\n" in math and ">>> out = paddle.lift(x)" in math
    assert math.index("_GAIN = 2") < math.index("def lift")
    assert run_alone(file).returncode == 0
