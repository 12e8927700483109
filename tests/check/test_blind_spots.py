"""Faults that only an unusual case shows, one of each kind, and their sound twins."""

import numpy as np
import pytest

from folders import FORMULA, edit, failed_checks, finding_of, plant
from python_ops import notes_of, python_op

XY = "(Tensor x, Tensor y)"
DOUBLE = "numpy_reference = lambda x: x * 2"
NO_GRAD = "cases: {x: {grad: false}}"


@pytest.fixture
def made(tmp_path):
    return lambda *arguments, **keywords: python_op(tmp_path / "f", *arguments, **keywords)


@pytest.mark.once
@pytest.mark.parametrize(
    "wrong_when",
    [
        "x.ndim == 5",
        "x.ndim == 9",
        "x.size == 128",
        "x.size == 513",
        "x.size > 2**16",
        "x.ndim == 2 and x.shape[1] == 256",
        "x.ndim == 2 and x.shape[0] > 65535",
        "x.size > 4 and 0 < x.std() < x.mean() / 100",
    ],
)
def test_a_fault_of_one_shape_or_spread_is_found(made, wrong_when):
    op = made(f"f = lambda x: x * (3 if {wrong_when} else 2)", DOUBLE, more=NO_GRAD)
    assert "forward" in failed_checks(op.check())


@pytest.mark.long
def test_an_op_may_refuse_a_rank_that_paddles_own_ops_refuse(made):
    api = "def f(x):\n    if x.ndim > {}: raise ValueError('rank')\n    return x * 2"
    report = made(api.format(5), DOUBLE, more=NO_GRAD).check()
    assert report.passed, report
    assert "does not promise: rank 6" in repr(report)
    stumbling = made("f = lambda x: x * [2, 2, 2, 2, 2, 2][x.ndim]", DOUBLE, more=NO_GRAD)
    assert "IndexError" in finding_of(stumbling.check(scale=0.1), "forward").detail
    assert failed_checks(made(api.format(4), DOUBLE, more=NO_GRAD).check()) == {"forward"}


@pytest.mark.once
@pytest.mark.parametrize(
    ("attribute", "formula"),
    [("float a = 1.0", "x * a"), ("int a = 1", "x * a"), ("int[] a = {1, 1}", "x * a[1]")],
)
def test_an_attribute_is_tried_away_from_its_default(made, attribute, formula):
    args, reference = f"(Tensor x, {attribute})", f"numpy_reference = lambda x, a: {formula}"
    assert "forward" in failed_checks(made("f = lambda x, a: x * 1", reference, args).check())
    report = made(f"f = lambda x, a: {formula}", reference, args).check(quick=True)
    assert report.passed, report


@pytest.mark.once
@pytest.mark.parametrize("formula", ["(x + b) * a", "x * (a if mode != 2 else 1) + b"])
def test_attributes_leave_their_defaults_together_and_in_every_mode(made, formula):
    args = "(Tensor x, int mode, float a = 1.0, float b = 0.0)"
    more = "cases: {x: {shape: '3', grad: false}, mode: {choices: [0, 1, 2, 3]}}"
    reference = "numpy_reference = lambda x, mode, a, b: x * a + b"
    report = made(f"f = lambda x, mode, a, b: {formula}", reference, args, more).check(scale=0.1)
    assert "forward" in failed_checks(report)


def test_a_scalar_stays_whole_for_an_op_of_integers(made):
    api, reference = (
        "f = lambda x, v: paddle.full_like(x, v)",
        "numpy_reference = lambda x, v: x * 0 + v",
    )
    report = made(api, reference, "(Tensor x, Scalar v = 1)", dtypes="int32").check(quick=True)
    assert report.passed, report


@pytest.mark.parametrize(
    "reference",
    [
        "numpy_reference = lambda x, a: x",
        "verify = lambda outputs, x, a: np.array_equal(outputs[0], x, equal_nan=True)",
    ],
)
def test_an_attribute_that_only_the_references_ignore_is_a_note(made, reference):
    op = made("f = lambda x, a: x * a", reference, "(Tensor x, float a = 1.0)")
    report = op.check(quick=True)
    assert report.passed, report
    assert "the op depends on a, which the references ignore" in notes_of(report)
    assert "every attribute choice" not in repr(report).partition("not covered")[0]


@pytest.mark.once
@pytest.mark.parametrize(
    ("attribute", "domain", "refused"),
    [
        ("int a", "range: [1, 3]", "a == 0"),
        ("int a", "range: [1, 3]", "a == 4"),
        ("float a", "range: [0, 1]", "a > 1"),
        ("int a", "choices: [2, 4]", "a == 3"),
        ("str a", "choices: [up, down]", "a not in ('up', 'down')"),
        ("int[] a", "length: [2, 2], range: [1, 3]", "len(a) == 1"),
        ("int[] a", "choices: [[1, 2]]", "len(a) == 3"),
    ],
)
def test_an_attribute_is_tried_just_outside_what_is_valid(made, attribute, domain, refused):
    reference = f"def numpy_reference(x, a):\n    if {refused}: raise ValueError\n    return x"
    more = f"cases: {{x: {{shape: '3', grad: false}}, a: {{{domain}}}}}"
    op = made("f = lambda x, a: x * 1", reference, f"(Tensor x, {attribute})", more)
    assert failed_checks(op.check()) == {"refusal"}


INDEXED = "cases: {x: {shape: 'n[min=1]'}, y: {shape: k, dtype: int64, range: [0, n-1]}}\n"


def test_an_index_is_tried_at_its_size_unless_the_op_trusts_its_callers(made):
    api = "f = lambda x, y: paddle.gather(x, y.clip(0, x.shape[0] - 1))"
    reference = """
        def numpy_reference(x, y):
            if x.ndim != 1 or y.ndim != 1: raise NotImplementedError
            return x[y]"""
    finding = finding_of(made(api, reference, XY, INDEXED).check(quick=True), "refusal")
    assert "index 3 is out of bounds for axis 0 with size 3" in finding.detail

    waiver = "waive: [{check: refusal, reason: callers check}]"
    report = made(api, reference, XY, INDEXED + waiver).check(quick=True)
    assert report.passed, report
    assert "refusal" not in {result.check for result in report.results}


@pytest.mark.long
def test_an_index_holds_an_attributes_value_only_where_that_is_a_sentinel(made):
    args = "(Tensor x, Tensor y, int skip = -1)"
    more = INDEXED + "waive: [{check: refusal, reason: callers check}]"
    api = "f = lambda x, y, skip: paddle.gather(x, y.clip(0))"
    ignoring = "numpy_reference = lambda x, y, skip: np.where(y == skip, 0, x[y.clip(0)])"
    more = more.replace("}}", "}, skip: {choices: [-1]}}")
    assert "y = [-1" in finding_of(made(api, ignoring, args, more).check(), "forward").input
    wrapping = "numpy_reference = lambda x, y, skip: x[y]"
    assert "forward" not in failed_checks(made(api, wrapping, args, more).check())


@pytest.mark.long
def test_a_gradient_is_tried_with_zeros_coming_in(softclip):
    edit(softclip, "softclip_grad_kernel.cc", "dy[i] *", "(dy[i] == 0 ? 1 : dy[i]) *")
    (finding,) = softclip.check(targets=["cpu"]).findings
    assert "with out_grad = 0." in finding.detail
    with pytest.raises(AssertionError, match="backward"):
        exec(finding.reproduce, {})


def test_one_tensor_is_passed_as_two_inputs_of_an_api(made):
    api = "f = lambda x, y: x * 0 if x is y else x + y"
    report = made(api, "numpy_reference = lambda x, y: x + y", XY).check()
    assert failed_checks(report) == {"shared_input"}


def test_one_tensor_is_passed_as_two_inputs_of_a_kernel(example):
    op = example("floor_mod")
    edit(op, "floor_mod_kernel.cc", "const T b = y_data[i];", "const T b = y_data[i] + (&x == &y);")
    same = np.array([3, 5], "int64")
    report = op.check(targets=["cpu"], cases=[{"x": same, "y": same}])
    assert failed_checks(report) == {"shared_input"}


@pytest.mark.long
def test_inputs_of_two_dtypes_must_be_promoted_or_refused(made):
    reference, dtypes = "torch_reference = lambda x, y: x + y", "float32, float64"
    report = made("f = lambda x, y: x + y.astype(x.dtype)", reference, XY, dtypes=dtypes).check(
        scale=0.1
    )
    assert "out is float32" in finding_of(report, "dtype").detail
    api = "def f(x, y):\n    if x.dtype != y.dtype: raise TypeError('two')\n    return x + y"
    report = made(api, reference, XY, dtypes=dtypes).check(scale=0.1)
    assert report.passed, report


def test_an_api_is_differentiated_twice(made):
    api = "f = lambda x: x * x + (x - x.detach()) ** 2"
    more = "cases: {x: {range: [1, 2]}}"
    report = made(api, "torch_reference = lambda x: x * x", more=more).check(scale=0.1)
    assert failed_checks(report) == {"second_order"}


def test_an_api_is_built_with_sizes_of_minus_one(made):
    api, reference = "f = lambda x: x * x.shape[0]", "numpy_reference = lambda x: x * len(x)"
    report = made(api, reference, more="cases: {x: {shape: n}}").check(scale=0.1)
    assert "x [-1]" in finding_of(report, "unknown_sizes").detail


@pytest.mark.once
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("auto d = x.dims(); if (d.size() && d[0] < 0) d[0] *= 2; out->set_dims(d);", "[-2"),
        ('if (x.numel() < 0) PADDLE_THROW(common::errors::InvalidArgument("no"));', "ValueError"),
    ],
)
def test_infer_meta_must_take_an_unknown_batch_size(softclip, code, words):
    edit(softclip, "infermeta.cc", "share_meta(x);", f"share_meta(x); {code}")
    report = softclip.check(targets=["paddle"], cases=[{"x": [1.0, 2.0]}])
    assert failed_checks(report) == {"unknown_sizes"}
    assert words in report.findings[0].detail


@pytest.mark.once
@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("x * 2", "x does not hold out"),
        ("x.scale_(2) if x.is_contiguous() else x.contiguous().scale_(2)", "on views"),
    ],
)
def test_an_in_place_variant_must_store_into_its_input(made, variant, words):
    api = f"f = lambda x: x * 2\nf_ = lambda x: {variant}"
    report = made(api, DOUBLE, more="  inplace: (x -> out)").check(scale=0.1)
    assert words in finding_of(report, "inplace").detail


@pytest.mark.long
def test_an_in_place_variant_need_not_grow_its_input(made):
    more = "  inplace: (x -> out)\ncases: {x: {shape: '*#b'}, y: {shape: '*#b'}}"
    api = "f = lambda x, y: x + y\nf_ = lambda x, y: x.add_(y)"
    report = made(api, "numpy_reference = lambda x, y: x + y", XY, more).check(scale=0.1)
    assert report.passed, report


@pytest.mark.long
def test_a_kernel_that_is_too_slow_for_a_very_large_case_is_not_accused(softclip):
    quadratic = "for (volatile int64_t j = 0; j < i; ++j) {}"
    plant(softclip, f"{FORMULA} if (x.numel() > 5000) {quadratic}")
    report = softclip.check(targets=["cpu"], timeout=2)
    assert not [each for each in report.results if each.timed_out], report
