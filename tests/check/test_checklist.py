import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opkit import OpkitError
from opkit.check.cases.case import CaseKind
from opkit.check.cases.checklist import Checklist
from opkit.spec.draft import Draft
from opkit.spec.dtypes import DTYPES

pytestmark = pytest.mark.unit


def cases_of(args, cases, dtype="float32", seed=0, quick=False):
    spec = Draft(name="f", args=args, cases=cases, builtin="a.f").to_spec()
    checklist = Checklist(spec, dtype, seed)
    recipes = checklist.quick() if quick else checklist.full()
    return [checklist.draw(each) for each in recipes if each.kind is not CaseKind.VERY_LARGE]


def test_the_quick_cases_have_an_empty_and_a_0_d_one():
    shapes = [case.args["x"].shape for case in cases_of("(Tensor x)", {}, quick=True)]
    assert len(shapes) >= 8
    assert () in shapes
    assert any(0 in shape for shape in shapes)


def test_shapes_fit_their_patterns_and_each_dimension_is_empty_once():
    patterns = {"x": {"shape": "*#batch m k"}, "y": {"shape": "*#batch k 2*m 3"}}
    shapes = [
        (c.args["x"].shape, c.args["y"].shape) for c in cases_of("(Tensor x, Tensor y)", patterns)
    ]
    for x, y in shapes:
        assert y[-3:] == (x[-1], 2 * x[-2], 3)
        np.broadcast_shapes(x[:-2], y[:-3])
    for dimension in (-1, -2, -3):
        assert any(len(x) > 2 and x[dimension] == 0 for x, _ in shapes)
    assert ((1, 4), (3, 1)) in [(x[:-2], y[:-3]) for x, y in shapes]
    assert max(np.prod(y) for _, y in shapes) >= 10_000


def test_every_axis_and_choice_is_tried():
    domains = {"axis": {"axis_of": "x"}, "mode": {"choices": ["a", None]}}
    cases = cases_of("(Tensor x, int axis, str mode, bool keep = false, int k = 7)", domains)
    tried = {tuple(case.args.values())[1:] for case in cases if case.args["x"].ndim == 3}
    assert tried == {(a, m, b, 7) for a in range(-3, 3) for m in ("a", None) for b in (False, True)}


def test_a_seed_decides_the_cases():
    first, again, other = (
        [c.in_full() for c in cases_of("(Tensor x)", {}, seed=s)] for s in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "complex64", "int8", "uint8"])
@settings(max_examples=15)
@given(low=st.floats(0, 100), width=st.floats(1, 1e30) | st.just(np.inf))
def test_no_value_leaves_its_range(dtype, low, width):
    for case in cases_of("(Tensor x)", {"x": {"range": [low, low + width]}}, dtype):
        x = case.args["x"]
        assert x.dtype == DTYPES[dtype].numpy
        values = x.real.astype(np.float64)
        assert ((low <= values) & (values <= low + width)).all(), case.title


@pytest.mark.parametrize("seed", range(3))
def test_an_index_and_a_shape_follow_the_size_along_an_axis(seed):
    domains = {
        "x": {"shape": "*dims[axis=n]"},
        "index": {"shape": "k", "dtype": "int64", "range": ["-n", "n-1"]},
        "value": {"shape": "*dims[axis=k]"},
        "axis": {"axis_of": "x"},
        "top": {"range": [1, "min(n, 9)"]},
    }
    args = "(Tensor x, Tensor index, Tensor value, int axis, int top)"
    valid = [case for case in cases_of(args, domains, seed=seed) if case.validity != "invalid"]
    for x, index, value, axis, top in (case.args.values() for case in valid):
        assert np.take(x, index, axis).shape == value.shape
        assert 1 <= top <= min(x.shape[axis], 9)
    assert max(case.args["index"].max(initial=0) for case in valid) > 1000


def test_sizes_keep_their_rules_and_attributes_may_equal_them():
    domains = {
        "x": {"shape": "*batch c[multiple_of=groups] h[min=2*k]"},
        "y": {"shape": "c//groups k[min=1, max=3]", "choices": [-1, 0.5]},
        "groups": {"range": [1, 4]},
        "sizes": {"choices": [["c", "batch.size()"]]},
    }
    for case in cases_of("(Tensor x, Tensor y, int groups, int[] sizes)", domains):
        x, y, groups, sizes = case.args.values()
        assert x.shape[-2] == groups * len(y) and x.shape[-1] >= 2 * y.shape[1]
        assert 1 <= y.shape[1] <= 3 and set(y.ravel()) <= {-1, 0.5}
        assert sizes == [x.shape[-2], x.ndim - 2]


@pytest.mark.parametrize(
    ("domains", "words"),
    [
        ({"x": {"shape": "n", "range": [0, "m-1"]}}, "m-1 uses m"),
        ({"x": {"shape": "n[min=k]"}, "k": {"range": [0, "n"]}}, "depends on no size"),
        ({"x": {"shape": "n[least=2]"}}, "n[min=k,max=9,multiple_of=2]"),
        ({"x": {"shape": "*dims[k=n]"}}, "`axis_of`"),
        ({"x": {"shape": "2 *dims[k=n]"}}, "must be one group"),
        ({"x": {"shape": "*dims"}, "k": {"choices": ["dims"]}}, "no value for int k"),
        ({"x": {"choices": ["a b"]}}, "a b uses a"),
        ({"x": {"choices": [1], "range": [0, 1]}}, "Keep one"),
    ],
)
def test_a_rule_that_cannot_hold_is_explained(domains, words):
    with pytest.raises(OpkitError, match=re.escape(words)):
        cases_of("(Tensor x, int k)", domains)


def test_an_attribute_that_is_null_limits_nothing():
    domains = {"x": {"shape": "n[min=k]", "range": [0, "k"]}, "k": {"choices": [None, 2]}}
    cases = cases_of("(Tensor x, int k)", domains, quick=True)
    assert {case.args["k"] for case in cases} == {None, 2}
    assert all(case.args["x"].max(initial=0) <= 2 for case in cases if case.args["k"])
