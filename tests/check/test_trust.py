"""A pass must have proved something, says what it has not proved, and raises no false alarm."""

import json

import numpy as np
import pytest

from folders import edit, failed_checks, finding_of
from python_ops import headline_of, notes_of, python_op

DOUBLE = "f = lambda x: x * 2"
REFERENCE = "numpy_reference = lambda x: x * 2\n"
MILLION = np.random.default_rng(0).uniform(1, 2, 10**6).astype("float32")


@pytest.fixture
def made(tmp_path):
    return lambda *arguments, **keywords: python_op(tmp_path / "f", *arguments, **keywords)


@pytest.mark.once
@pytest.mark.parametrize(
    ("formula", "check"),
    [("x * 2.002", "forward"), ("x * 2 + (x - x.detach()) * 0.002", "backward")],
)
def test_a_large_tensor_buys_an_elementwise_op_no_tolerance(made, formula, check):
    op = made(f"f = lambda x: {formula}", "torch_reference = lambda x: x * 2")
    assert check in failed_checks(op.check(cases=[{"x": MILLION}], quick=True))


@pytest.mark.long
@pytest.mark.parametrize(
    ("formula", "reference", "x"),
    [
        ("x.max()", "x.max()", MILLION),
        ("x.astype('float32')", "x.astype('float32')", MILLION.astype("int32")),
    ],
    ids=["a maximum", "from integers"],
)
def test_nor_does_it_buy_any_for_what_is_no_sum(made, formula, reference, x):
    op = made(f"f = lambda x: {formula} * 1.01", f"numpy_reference = lambda x: {reference}")
    assert "forward" in failed_checks(op.check(cases=[{"x": x}], quick=True))


def test_what_cancels_may_be_multiplied_by_the_input(made):
    api = "f = lambda x: x * (1 + x.exp()).log().tanh()"
    op = made(api, "torch_reference = lambda x: torch.nn.functional.mish(x)")
    report = op.check(cases=[{"x": -13.419258}], quick=True)
    assert report.passed, report


def test_a_long_sum_keeps_its_tolerance(made):
    api = "f = lambda x: paddle.to_tensor(x.numpy().cumsum())"
    op = made(
        api,
        "numpy_reference = lambda x: x.astype(float).cumsum()",
        more="cases: {x: {grad: false}}",
    )
    report = op.check(cases=[{"x": np.full(10**5, 0.1, "float32")}], quick=True)
    assert report.passed, report


def test_an_api_that_gives_no_gradient_fails_without_torch(made):
    report = made("f = lambda x: x.detach() * 2", REFERENCE).check(quick=True)
    assert "grad: false" in finding_of(report, "backward").cause
    report = made("f = lambda x: x.detach().floor()", "numpy_reference = np.floor").check(
        quick=True
    )
    assert report.passed, report


@pytest.mark.parametrize(
    ("statement", "passes"),
    [
        ("raise ValueEror('0-d')", False),
        ("raise ValueError('rank ' + x.ndim)", False),
        ("paddle.no_such_function()", False),
        ("raise TypeError('0-d')", True),
        ("assert x.ndim", True),
        ("x.shape[0]", True),
    ],
)
def test_a_slip_in_the_ops_python_is_no_refusal(made, statement, passes):
    api = f"def f(x):\n    if not x.ndim: {statement}\n    return x * 2"
    report = made(api, "numpy_reference = lambda x: x * 2 + 0 * x.shape[0]").check(quick=True)
    assert report.passed == passes, report
    assert passes or "api.py:3" in finding_of(report, "refusal").detail


@pytest.mark.parametrize(
    "body",
    ["assert outputs[0].shape == x.shape", "assert not np.isnan(outputs[0][x == 1]).any()"],
)
def test_a_verify_that_looks_at_no_value_has_compared_nothing(made, body):
    op = made("f = lambda x: x * 3", f"{REFERENCE}def verify(outputs, x):\n    {body}")
    assert "spoiled outputs" in finding_of(op.check(quick=True), "forward").detail


@pytest.mark.parametrize("truth", ["torch.tensor(False)", "np.array([True, False])"])
def test_a_verify_that_returns_any_kind_of_false_fails(made, truth):
    report = made(DOUBLE, f"verify = lambda outputs, x: {truth}").check(quick=True)
    assert "verify returned False" in finding_of(report, "forward").detail


def test_a_declared_gradient_that_is_never_judged_fails(softclip):
    (softclip.path / "reference.py").write_text(
        "import numpy as np\ndef verify(outputs, x, limit):\n"
        "    assert np.allclose(outputs[0], np.tanh(x / limit) * limit, equal_nan=True)"
    )
    assert softclip.check(quick=True).passed  # By differences of its own float64 kernel.
    edit(softclip, "op.yaml", "float32, float64", "float32")
    edit(softclip, "softclip_kernel.cc", "float, double)", "float)")
    detail = finding_of(softclip.check(quick=True), "backward").detail
    assert "no element of the gradient of x was judged" in detail


@pytest.mark.once
@pytest.mark.parametrize(
    ("reference", "blamed"),
    [
        (REFERENCE + "prepare = lambda rng, x: None if x.ndim else {'x': x}", "prepare dropped"),
        (
            "def numpy_reference(x):\n    if x.ndim: raise NotImplementedError\n    return x * 2",
            "abstained",
        ),
    ],
)
def test_a_check_that_lost_nearly_all_its_cases_fails(made, reference, blamed):
    assert blamed in finding_of(made(DOUBLE, reference).check(), "forward").detail


@pytest.mark.once
@pytest.mark.parametrize(
    ("api", "reference", "more", "caveat"),
    [
        (
            DOUBLE,
            REFERENCE + "prepare = lambda rng, x: None if x.size == 12 else {'x': x}",
            "",
            "thin: only",
        ),
        (
            DOUBLE,
            "verify = lambda outputs, x: np.array_equal(outputs[0], x * 2, True)",
            "",
            "verify alone",
        ),
        (
            "f = lambda x: x * (2 + (x.ndim == 4))",
            REFERENCE,
            "waive: [{check: forward, reason: r}, {check: backward, reason: r}]",
            "failures waived",
        ),
    ],
)
def test_the_headline_says_what_limits_a_pass(made, api, reference, more, caveat):
    report = made(api, reference, more=more).check(scale=0.1)
    assert report.passed, report
    assert caveat in headline_of(report)
    assert caveat in report.to_html()
    assert any(caveat in each for each in json.loads(report.to_json())["coverage"][0]["caveats"])


def test_a_plain_pass_has_no_caveat(made):
    assert headline_of(made(DOUBLE, REFERENCE).check(quick=True)).endswith(" s)")


def test_a_row_whose_cases_the_op_refused_is_not_covered(made):
    api = "def f(x):\n    if not x.ndim: raise ValueError\n    return x * 2"
    references = REFERENCE + "torch_reference = lambda x: x * 2 + 0 * x.shape[0]"
    report = made(api, references).check(quick=True)
    rows = {
        row["name"]: row["cases"] for row in json.loads(report.to_json())["coverage"][0]["rows"]
    }
    assert report.passed, report
    assert (rows["0-d"], rows["small"] > 0) == (0, True)


def test_torchs_own_failure_is_no_refusal(made):
    reference = """
        def torch_reference(x):
            if not x.ndim: torch.fft.fft(torch.ones(0, 3))  # MKL fails for an empty batch.
            return x * 2"""
    report = made(DOUBLE, reference).check(quick=True)
    assert report.passed, report


def test_torch_refusing_an_empty_tensor_is_a_note_unless_the_author_does(made):
    reference = "def torch_reference(x):\n    {}\n    return x * 2"
    report = made(DOUBLE, reference.format("x.max()")).check(quick=True)
    assert report.passed, report
    assert "torch refuses an empty tensor" in notes_of(report)
    op = made(DOUBLE, reference.format("if not x.numel(): raise ValueError"))
    assert failed_checks(op.check(quick=True)) == {"refusal"}


def test_an_overflowed_reference_is_never_shown_as_expected(made):
    reference = "torch_reference = lambda x: x * x / x"
    report = made("f = lambda x: x * 3", reference).check(cases=[{"x": [1e18, 1e20]}], quick=True)
    assert "expected [1.e+18, 1.e+20]" in finding_of(report, "forward").detail
    naive = "torch_reference = lambda x: (1 + x.exp()).log()"
    report = made("f = paddle.nn.functional.softplus", naive).check(
        cases=[{"x": [1.0, 1e3]}], quick=True
    )
    assert report.passed, report


@pytest.mark.parametrize("x", [np.float32(100), np.float64(1000)])
def test_a_result_that_truly_overflows_is_still_judged(made, x):
    op = made("f = lambda x: (x * (x < 89)).exp()", "numpy_reference = np.exp")
    assert "forward" in failed_checks(
        op.check(cases=[{"x": np.array([1, x], x.dtype)}], quick=True)
    )


def test_errors_that_differ_only_in_their_shapes_are_one_finding(made):
    api = """
        def f(x):
            raise ValueError(f'{x.shape} is a shape that this op has no way to take')"""
    assert [f.check for f in made(api, REFERENCE).check(quick=True).findings] == ["forward"]
