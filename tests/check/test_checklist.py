import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opkit.check.cases.checklist import Checklist
from opkit.spec.draft import Draft
from opkit.spec.dtypes import DTYPES

pytestmark = pytest.mark.unit


def cases_of(args, cases, dtype="float32", seed=0, quick=False):
    spec = Draft(name="f", args=args, cases=cases, builtin="a.f").to_spec()
    checklist = Checklist(spec, dtype, seed)
    return [checklist.draw(each) for each in (checklist.quick() if quick else checklist.full())]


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
