"""Each row of the table in oracle/gradients.py, on functions of NumPy in this process."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opkit.check.cases.case import Case, CaseKind
from opkit.check.failure import Symptom
from opkit.check.oracle.finite_differences import FiniteDifferences
from opkit.check.oracle.gradients import GradientJudge, settled_gradient
from opkit.run.tensors import GradientRef, TensorRef
from opkit.spec.dtypes import DTYPES

pytestmark = pytest.mark.unit

X = TensorRef("x")
POINTS = arrays(np.float32, st.integers(1, 40), elements=st.floats(-3, 3, width=32))


class Evidence:
    """Real finite differences of `function`. `autograd` is a derivative that was written down."""

    def __init__(self, function, x, autograd=None, dtype="float32"):
        x = np.array(x, dtype)
        self.case = Case(CaseKind.GIVEN, "given", dtype, {"x": x})
        self.inputs = {X: x}
        self.outputs = [np.asarray(function(x))]
        self.autograd = [] if autograd is None else [{X: np.array(autograd, np.float64)}]
        self.differences = FiniteDifferences(
            lambda args: [np.asarray(function(args["x"]))],
            self.case.args,
            [np.ones_like(self.outputs[0])],
        )

    def sample(self):
        return [(X, index) for index in range(min(self.inputs[X].size, 12))]

    def slopes(self, elements):
        return {element: self.differences.slope(element) for element in elements}

    def hides_kink(self, element):
        return self.differences.hides_kink(element, DTYPES[self.case.dtype].eps)

    def sensitivity(self, ref):
        return 0.0

    def sum_lengths(self, ref):
        return self.inputs[X].size

    def verdict_on(self, gradient):
        judge = GradientJudge(self.case, self, self.outputs, self.outputs, self.inputs[X].size)
        with np.errstate(all="ignore"):
            return judge.judge(
                {X: None if gradient is None else np.array(gradient, self.case.dtype)}
            )


@given(POINTS, st.booleans())
def test_a_right_gradient_never_fails(x, has_torch):
    evidence = Evidence(np.sin, x, np.cos(x.astype(np.float64)) if has_torch else None)
    assert not evidence.verdict_on(np.cos(x)).is_failure


@given(st.integers(1, 300), st.data())
def test_one_wrong_element_anywhere_is_found_and_no_other_is_blamed(size, data):
    x, index = np.linspace(0.5, 3, size, dtype=np.float32), data.draw(st.integers(0, size - 1))
    gradient = 2 * x
    gradient[index] *= 1.01
    failure = Evidence(np.square, x, 2 * x).verdict_on(gradient)
    assert (failure.symptom, failure.result) == (Symptom.WRONG_VALUES, GradientRef(X))
    assert failure.errors.wrong == 1
    assert f"[{index}] is" in failure.detail


def test_the_example_in_the_explanation():
    failure = Evidence(np.square, [3, -2], [6, -4]).verdict_on([6, 4])
    assert failure.detail.startswith("the gradient of x[1] is 4., and torch's autograd gives -4.")


def test_without_torch_finite_differences_decide():
    evidence = Evidence(np.square, [3, -2])
    assert (evidence.verdict_on([6, -4]).status, evidence.verdict_on([6, -4]).compared) == (
        "pass",
        2,
    )
    assert "finite differencing gives -4." in evidence.verdict_on([6, 4]).detail


@given(st.floats(-1, 1, width=32).filter(lambda slope: abs(slope) > 0.01))
def test_any_slope_passes_at_a_kink_with_a_note(slope):
    verdict = Evidence(np.abs, [0, 2], [0, 1]).verdict_on([slope, 1])
    assert (verdict.status, verdict.compared) == ("pass", 1)
    assert "kinks" in verdict.notes[0]


def test_a_kink_does_not_hide_a_fault_beside_it():
    assert Evidence(np.abs, [0, 2], [0, 1]).verdict_on([1, -1]).errors.wrong == 1


def test_a_case_of_kinks_alone_is_skipped_and_not_passed():
    assert Evidence(np.abs, [0]).verdict_on([1]).status == "skip"


def test_a_tie_that_only_a_closer_look_finds_fails_nothing():
    assert not Evidence(np.median, [1, 1, 1], [1, 0, 0]).verdict_on([0, 0, 1]).is_failure


def test_where_torch_and_the_slope_differ_either_passes_with_a_note():
    evidence = Evidence(np.square, [3, -2], autograd=[3, -2])
    assert "which decide" in evidence.verdict_on([6, -4]).notes[0]
    assert "the op and torch agree" in evidence.verdict_on([3, -2]).notes[0]
    assert "finite differencing" in evidence.verdict_on([9, -6]).detail


def test_torch_decides_where_the_slope_is_lost_in_rounding():
    x = [1, 1e13]
    assert Evidence(np.sum, x, [1, 1], "float64").verdict_on([5, 1]).is_failure
    assert Evidence(np.sum, x, None, "float64").verdict_on([5, 1]).status == "skip"


@pytest.mark.parametrize("special", [np.nan, np.inf, 3e38])
def test_nothing_fails_beside_an_input_that_is_out_of_range(special):
    assert not Evidence(np.tanh, [1, special], [0.42, 0]).verdict_on([9, 9]).is_failure


def test_a_missing_or_misshapen_gradient_fails():
    evidence = Evidence(np.square, [3, -2], [6, -4])
    assert "no gradient at all" in evidence.verdict_on(None).cause
    assert evidence.verdict_on([[6, -4]]).symptom is Symptom.WRONG_SHAPE


def test_a_settled_gradient_is_what_the_judge_passes_and_is_masked_at_kinks():
    evidence = Evidence(np.abs, [0, 2, -3], autograd=[0, 1, 7], dtype="float64")
    settled = settled_gradient(evidence.case, evidence, X)
    assert settled.mask.tolist() == [True, False, True]  # At the last, torch and the slope differ.
    assert settled.compressed() == pytest.approx([1])
    assert evidence.verdict_on(settled.filled(-1)).status == "pass"
