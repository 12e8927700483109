import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opkit.check.cases.checklist import Checklist
from opkit.check.cases.shrinking import shrink, with_ordinary_values
from opkit.spec.draft import Draft

pytestmark = pytest.mark.unit


def drawn(args, cases, seed=0, elements=60):
    spec = Draft(name="f", args=args, cases=cases, builtin="a.f").to_spec()
    checklist = Checklist(spec, "float32", seed)
    return spec, checklist.draw(next(checklist.sized(elements)))


@settings(max_examples=30)
@given(st.data())
def test_one_bad_element_anywhere_shrinks_to_that_element_alone(data):
    spec, case = drawn("(Tensor x)", {}, elements=data.draw(st.integers(1, 2000)))
    case.args["x"].flat[data.draw(st.integers(0, case.size - 1))] = np.nan
    x = shrink(spec, case, lambda each: np.isnan(each.args["x"]).any(), 120).args["x"]
    assert (x.shape, np.isnan(x)) == ((), True)


@settings(max_examples=30)
@given(st.integers(0, 1000), st.integers(0, 60))
def test_every_candidate_is_new_and_valid_and_the_budget_holds(seed, budget):
    domains = {"x": {"shape": "*b m k", "range": [2, 9]}, "y": {"shape": "k 3"}}
    spec, case = drawn("(Tensor x, Tensor y)", domains, seed)
    before, offered, accepted = case.in_full(), [], [case]
    coin = np.random.default_rng(seed)

    def still_fails(candidate):
        x, y = candidate.args.values()
        assert y.shape == (x.shape[-1], 3)
        assert ((x >= 2) & (x <= 9)).all()
        assert candidate.size <= accepted[-1].size
        offered.append((x.shape, x.tobytes(), y.tobytes(), candidate.has_unit_cotangents))
        if coin.random() < 0.3:
            accepted.append(candidate)
        return accepted[-1] is candidate

    result = shrink(spec, case, still_fails, budget)
    assert len(set(offered)) == len(offered) <= budget
    assert result.in_full() == accepted[-1].in_full()
    assert case.in_full() == before


@settings(max_examples=30)
@given(st.integers(0, 1000))
def test_an_axis_goes_on_naming_its_dimension(seed):
    spec, case = drawn("(Tensor x, int axis)", {"axis": {"axis_of": "x"}}, seed)
    result = shrink(spec, case, lambda each: each.args["x"].shape[each.args["axis"]] >= 3, 200)
    assert result.args["x"].tolist() == [1, 1, 1]
    assert result.args["axis"] == (0 if case.args["axis"] >= 0 else -1)


def test_an_attribute_goes_back_to_its_default_unless_it_matters():
    spec, case = drawn("(Tensor x, int a = 1, int b = 1)", {k: {"choices": [1, 5]} for k in "ab"})
    case.args.update(a=5, b=5)
    result = shrink(spec, case, lambda each: each.args["b"] == 5, 200)
    assert (result.args["a"], result.args["b"], result.has_unit_cotangents) == (1, 5, True)


def test_special_values_are_made_ordinary_and_the_rest_stay():
    spec, case = drawn("(Tensor x)", {})
    case.args["x"] = np.array([np.nan, -np.inf, 1e20, -2.5], np.float32)
    assert with_ordinary_values(spec, case).args["x"].tolist() == [1, 1, 1, -2.5]
