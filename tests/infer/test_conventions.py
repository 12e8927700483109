"""What is only a difference must be narrow: an op that is not strict still fails for its faults."""

import pytest

from opkit import Op

REFERENCE = "import torch\n\n\ndef torch_reference(x):\n    return torch.tanh(x)\n"


def check(tmp_path, formula, dtype="float32"):
    (tmp_path / "op.yaml").write_text(
        "format: 1\nforward: {op: mine, args: (Tensor x), output: Tensor(out)}\n"
        f"dtypes: [{dtype}]\nstrict: false\n"
        "cases: {x: {grad: false}}\n"
    )
    (tmp_path / "api.py").write_text(f"import paddle\n\n\ndef mine(x):\n    return {formula}\n")
    (tmp_path / "reference.py").write_text(REFERENCE)
    return Op(tmp_path).check(scale=0.1)


@pytest.mark.once
@pytest.mark.parametrize(
    "formula",
    [
        "x.tanh() * 1.01",
        "paddle.where(x.isnan(), paddle.zeros_like(x), x.tanh())",
        "paddle.where(x < -60, paddle.zeros_like(x), x.tanh())",
        "paddle.where(x.isinf(), x, x.tanh())",
        "x.tanh().flatten()",
        "x.tanh() * 1.0001",
        "paddle.where(x.abs() < 1e-4, paddle.zeros_like(x), x.tanh())",
        "nowhere if x.ndim == 3 else x.tanh()",
    ],
)
def test_a_fault_still_fails(tmp_path, formula):
    report = check(tmp_path, formula)
    assert {finding.check for finding in report.findings} & {"forward", "shape"}, report


@pytest.mark.once
@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("paddle.where(x.abs() > 40, x.tanh() * 1.0001, x.tanh())", "only less exact"),
        ("paddle.where((x > 1e18) & x.isfinite(), paddle.zeros_like(x), x.tanh())", "so large"),
        ("x.tanh().astype('float64')", "frameworks may differ"),
    ],
)
def test_a_difference_is_shown_and_is_counted_as_no_pass(tmp_path, formula, reason):
    report = check(tmp_path, formula)
    assert report.passed, report
    assert reason in " ".join(str(report).split())
    assert any(result.status == "skip" and "gives" in result.detail for result in report.results)


@pytest.mark.once
@pytest.mark.parametrize(("error", "passes"), [(1e-8, True), (1e-4, False)])
def test_float64_may_round_as_float32_does_and_no_worse(tmp_path, error, passes):
    report = check(tmp_path, f"paddle.where(x == 0, x + {error}, x.tanh())", "float64")
    assert report.passed == passes, report
