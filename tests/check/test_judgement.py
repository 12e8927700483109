"""The rules of what passes, tried on small Python functions that stand as `builtin`."""

import itertools
import json
import textwrap

import pytest

from folders import failed_checks, finding_of
from opkit import Op, OpkitError

_numbers = itertools.count()


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def make(function, reference, more_yaml="", args="(Tensor x)", **fields):
        module = f"subject_{next(_numbers)}"
        (tmp_path / f"{module}.py").write_text(f"import paddle\nf = {function}\n")
        op = Op.new(tmp_path / f"op_{module}", builtin=f"{module}.f", args=args, **fields)
        imports = "import numpy as np\nimport torch\n"
        (op.path / "reference.py").write_text(imports + textwrap.dedent(reference))
        with (op.path / "op.yaml").open("a") as file:
            file.write(more_yaml)
        return op

    return make


def notes(report):
    return " ".join({note for result in report.results for note in result.notes})


DOUBLE = "lambda x: x * 2"
REFUSING = "def numpy_reference(x):\n    if x.ndim == 0: raise {}('no')\n    return x * 2\n"
TORCH_DOUBLE = "torch_reference = lambda x: x * 2\n"


def test_an_element_may_match_either_reference_and_their_quarrel_is_noted(made):
    report = made(DOUBLE, f"numpy_reference = lambda x: x * 3\n{TORCH_DOUBLE}").check(quick=True)
    assert report.passed, report
    assert "references disagree" in notes(report)


@pytest.mark.parametrize(
    ("reference", "failures"),
    [
        (REFUSING.format("ValueError"), {"refusal"}),
        (REFUSING.format("NotImplementedError"), set()),
        (REFUSING.format("IndexError") + TORCH_DOUBLE, set()),
    ],
    ids=["all refuse", "it abstains", "they are split"],
)
def test_the_op_must_refuse_only_what_all_references_refuse(made, reference, failures):
    assert failed_checks(made(DOUBLE, reference).check(quick=True)) == failures


def test_any_other_exception_is_a_fault_in_the_reference(made):
    with pytest.raises(OpkitError, match=r"reference.py:4: numpy_reference raised KeyError"):
        made(DOUBLE, REFUSING.format("KeyError")).check(quick=True)


def test_refusals_alone_are_no_pass(made):
    report = made("lambda x: 1 // 0", "numpy_reference = lambda x: 1 // 0").check(quick=True)
    assert not report.passed
    assert "no value was compared" in finding_of(report, "forward").detail


def test_a_gradient_passes_if_it_is_torchs_or_the_slope(made):
    wrong_slope = "lambda x: x.detach() + x"
    reference = f"torch_reference = {wrong_slope}"
    report = made(DOUBLE, reference).check(quick=True)
    assert report.passed, report
    assert "finite differences, which decide" in notes(report)
    report = made(wrong_slope, reference).check(cases=[{"x": [1.0, 2.0]}])
    assert report.passed, report
    assert "the op and torch agree" in notes(report)


def test_gradients_at_kinks_and_ties_fail_nothing(made):
    op = made("lambda x: paddle.where(x >= 0, x, -x)", "torch_reference = lambda x: x.abs()")
    report = op.check()
    assert report.passed, report
    assert "kinks" in notes(report)
    assert "the sign of a zero differs" in notes(report)


def test_the_median_of_equal_values_is_a_kink(made):
    op = made(
        "lambda x: paddle.sort(x.flip(0))[2]",
        "torch_reference = lambda x: x.sort().values[2]",
        cases={"x": {"shape": "5"}},
    )
    assert op.check(cases=[{"x": [1.0] * 5}, {"x": [1.0, 2, 2, 2, 3]}]).passed


@pytest.mark.long
def test_cancellation_is_allowed_for(made):
    op = made("lambda x: paddle.exp(x) - 1", "numpy_reference = lambda x: np.expm1(x)")
    report = op.check()
    assert report.passed, report


@pytest.mark.long
def test_a_waiver_turns_failures_of_its_dtype_into_skips(made):
    waiver = "waive:\n  - {check: forward, dtype: float64, reason: known}\n"
    function = "lambda x: x * 2 + (x.dtype == paddle.float64)"
    assert not made(function, TORCH_DOUBLE).check().passed
    report = made(function, TORCH_DOUBLE, waiver).check()
    assert report.passed, report
    assert {r.dtype for r in report.results if r.detail == "waived: known"} == {"float64"}


def test_a_waiver_never_hides_a_crash_and_must_name_a_check(made):
    function = "lambda x: x * 2 if x.ndim else __import__('os').abort()"
    waiver = "waive:\n  - {check: forward, reason: known}\n"
    assert made(function, TORCH_DOUBLE, waiver).check(quick=True).findings[0].status == "crash"
    with pytest.raises(OpkitError, match="Did you mean forward"):
        made(DOUBLE, TORCH_DOUBLE, waiver.replace("forward", "forwrd")).check(quick=True)


def test_a_fault_with_views_is_found(made):
    op = made("lambda x: x * (2 if x.is_contiguous() else 3)", TORCH_DOUBLE)
    assert failed_checks(op.check()) == {"strided"}


def test_a_random_op_is_reseeded_and_verified(made):
    reference = "def verify(outputs, x):\n    assert ((0 <= outputs[0]) & (outputs[0] < 1)).all()"
    function = "lambda x: paddle.rand(x.shape) * {}"
    assert made(function.format(1), reference, "random: true\n").check(quick=True).passed
    report = made(function.format(2), reference, "random: true\n").check(quick=True)
    assert "verify rejects the outputs: reference.py:4" in finding_of(report, "forward").detail


def test_prepare_sees_shrunk_cases_and_drops_are_counted(made):
    reference = TORCH_DOUBLE + "prepare = lambda rng, x: {'x': x * 0 + 5} if x.size > 1 else None"
    report = made("lambda x: x * 3", reference, cases={"x": {"range": [0, 1]}}).check(quick=True)
    assert finding_of(report, "forward").input == "x = [5., 5.] (float32, shape [2])"
    assert json.loads(report.to_json())["coverage"][0]["dropped"] > 0


@pytest.mark.parametrize(
    ("function", "check"),
    [
        ("lambda x: paddle.exp(-x * x) * 1.01", "forward"),
        ("lambda x: 2 * paddle.exp(-x * x).detach() - paddle.exp(-x * x)", "backward"),
    ],
)
def test_a_wrong_factor_is_caught_however_small_the_values(made, function, check):
    reference = "torch_reference = lambda x: torch.exp(-x * x)"
    op = made(function, reference, cases={"x": {"range": [5, 9]}})
    assert check in failed_checks(op.check(quick=True))


def test_a_verify_that_returns_false_fails(made):
    op = made("lambda x: x * 3", "verify = lambda outputs, x: np.allclose(outputs[0], x * 2)")
    assert "verify returned False" in finding_of(op.check(quick=True), "forward").detail


def test_an_op_that_only_agrees_with_itself_is_no_pass(made):
    report = made(DOUBLE, "def numpy_reference(x):\n    raise NotImplementedError").check(
        quick=True
    )
    assert not report.passed
    assert "numpy_reference abstains" in finding_of(report, "forward").detail


def test_a_reference_that_overflows_in_float64_convicts_nobody(made):
    reference = "numpy_reference = lambda x: x**4 * 0 + x"
    report = made("lambda x: x + 0", reference, dtypes=["float64"]).check(
        cases=[{"x": [1e100]}, {"x": [1.0]}]
    )
    assert report.passed, report
