import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opkit.check.oracle.finite_differences import FiniteDifferences, SlopeKind
from opkit.check.oracle.sensitivity import sensitivity
from opkit.run.tensors import TensorRef
from opkit.spec.dtypes import DTYPES

pytestmark = pytest.mark.unit

X = TensorRef("x")
SMOOTH = {
    "sin": (np.sin, np.cos),
    "exp": (np.exp, np.exp),
    "cubic": (lambda x: x**3 + x, lambda x: 3 * x**2 + 1),
    "tanh": (np.tanh, lambda x: 1 / np.cosh(x) ** 2),
}


def differences(function, x, cotangent=None):
    def evaluate(args):
        with np.errstate(all="ignore"):
            return [np.asarray(function(args["x"]))]

    args = {"x": np.array(x)}
    weight = np.ones_like(evaluate(args)[0]) if cotangent is None else np.array(cotangent)
    return FiniteDifferences(evaluate, args, [weight])


@given(st.sampled_from(list(SMOOTH)), st.floats(0.01, 8) | st.floats(-8, -0.01) | st.just(0.0))
def test_a_smooth_slope_is_sound_and_within_its_own_error(name, x):
    function, derivative = SMOOTH[name]
    slope = differences(function, [x]).slope((X, 0))
    assert slope.kind is SlopeKind.SOUND
    assert abs(slope.value - derivative(x)) <= slope.error <= 1e-4 * max(1, abs(slope.value))


@given(st.floats(0.1, 50) | st.floats(-50, -0.1), st.floats(-3, 3), st.floats(0.01, 3))
def test_any_corner_is_a_kink(corner, left, turn):
    def bent(x):
        return left * (x - corner) + turn * np.maximum(x - corner, 0)

    assert differences(bent, [corner]).slope((X, 0)).is_kink
    assert differences(bent, [corner + 1]).slope((X, 0)).value == pytest.approx(
        left + turn, abs=1e-6
    )


@pytest.mark.parametrize(
    "function, x",
    [(np.floor, 2.0), (np.sign, 0.0), (np.sqrt, 0.0), (np.tanh, np.inf)],
)
def test_a_jump_or_the_edge_of_a_domain_is_a_kink(function, x):
    assert differences(function, [x]).slope((X, 0)).is_kink


def test_a_point_that_the_function_refuses_to_leave_is_a_kink():
    def only_whole(args):
        return [args["x"]] if (args["x"] % 1 == 0).all() else None

    assert FiniteDifferences(only_whole, {"x": np.ones(1)}, [np.ones(1)]).slope((X, 0)).is_kink


def test_a_slope_that_is_lost_beside_a_large_value_is_vague():
    assert differences(np.sum, [1.0, 1e13]).slope((X, 0)).kind is SlopeKind.VAGUE


def test_each_output_counts_by_its_cotangent():
    slopes = differences(np.cumsum, [1.0, 2, 3], cotangent=[1.0, 10, 100])
    assert [slopes.slope((X, i)).value for i in range(3)] == pytest.approx([111, 110, 100])


def test_a_complex_slope_is_conjugated_as_autograd_has_it():
    assert differences(np.square, [1 + 2j]).slope((X, 0)).value == pytest.approx(2 - 4j)


def test_a_tie_that_no_element_shows_alone_is_a_hidden_kink():
    tied, apart = differences(np.median, [1.0, 1, 1]), differences(np.median, [1.0, 2, 3])
    assert not tied.slope((X, 0)).is_kink
    assert tied.hides_kink((X, 0), DTYPES["float64"].eps)
    assert not apart.hides_kink((X, 1), DTYPES["float64"].eps)
    assert not differences(np.square, [1.0, 1, 1]).hides_kink((X, 0), DTYPES["float64"].eps)


def test_a_kink_within_rounding_is_hidden_only_at_a_coarse_dtype():
    near = differences(lambda x: np.abs(x - 1), [1.001])
    assert near.hides_kink((X, 0), DTYPES["float16"].eps)
    assert not near.hides_kink((X, 0), DTYPES["float32"].eps)


def test_cancellation_is_sensitive_and_a_step_is_not():
    def moves(function, x):
        return sensitivity(lambda args: [function(args["x"])], {"x": np.array([x])}, 1e-6)[0].item()

    assert 0.1 < moves(lambda x: x - 1e6, 1e6 + 1) <= 1.01
    assert moves(lambda x: x - 1, 2.0) <= 2e-6
    assert moves(np.floor, 3.0) == 0
