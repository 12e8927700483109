import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from opkit.check.oracle.tolerance import (
    Tolerance,
    is_close,
    is_close_to_any,
    off_by_a_factor,
    overflowed,
)
from opkit.spec.dtypes import DTYPES

pytestmark = pytest.mark.unit

FLOATING = st.sampled_from(["float16", "bfloat16", "float32", "float64"])
SINGLE = Tolerance(DTYPES["float32"], length=1)


def single(*values):
    return np.array(values, np.float32)


@given(FLOATING, arrays(np.float64, 8))
def test_any_result_passes_when_it_is_only_rounded(name, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(DTYPES[name].numpy)
    assert is_close(rounded, exact, Tolerance(DTYPES[name], length=1)).all()


@given(FLOATING, arrays(np.float64, 8, elements=st.floats(1, 2)))
def test_an_error_of_a_tenth_fails_in_every_dtype(name, exact):
    wrong = (exact * 1.1).astype(DTYPES[name].numpy)
    assert not is_close(wrong, exact, Tolerance(DTYPES[name], length=8)).any()


@given(st.integers(1, 20_000), st.integers(0, 2**32), st.booleans())
def test_a_plain_float32_sum_passes_at_any_length(length, seed, are_equal):
    terms = np.random.default_rng(seed).uniform(0.1, 3, 1 if are_equal else length)
    terms = np.resize(terms, length).astype(np.float32)
    one_by_one = np.cumsum(terms)[-1:]
    exact = terms.sum(dtype=np.float64, keepdims=True)
    assert is_close(one_by_one, exact, Tolerance(DTYPES["float32"], length)).all()


def test_a_long_sum_that_is_kept_in_a_half_type_fails():
    terms = np.full(4000, 0.7, np.float16)
    exact, tolerance = (
        terms.sum(dtype=np.float64, keepdims=True),
        Tolerance(DTYPES["float16"], 4000),
    )
    assert not is_close(np.cumsum(terms)[-1:], exact, tolerance).any()
    assert is_close(np.cumsum(terms, dtype=np.float32)[-1:].astype(np.float16), exact, tolerance)


@given(st.integers(1, 10**6), st.integers(1, 10**6), st.floats(0, 1), st.floats(-1e6, 1e6))
def test_a_longer_sum_or_more_sensitivity_never_allows_less(length, more, sensitivity, value):
    short, long = (Tolerance(DTYPES["float32"], n) for n in (length, length + more))
    expected = np.array([value])
    assert 0 < short.around(expected) <= long.around(expected) <= long.around(expected, sensitivity)


def test_the_example_in_the_explanation():
    allowed = Tolerance(DTYPES["float32"], length=100).around(np.array([2.0, 3.0]))
    assert allowed[0] == pytest.approx(1.3e-5 + 1.4e-6, rel=0.03)


@pytest.mark.parametrize(
    "got, expected, passes",
    [
        (np.nan, np.nan, True),
        (np.nan, 1.0, False),
        (1.0, np.nan, False),
        (np.inf, np.inf, True),
        (np.inf, -np.inf, False),
        (3e38, np.inf, False),
        (np.inf, 1e39, True),
        (np.inf, 1e38, False),
    ],
)
def test_values_that_are_not_finite(got, expected, passes):
    assert is_close(single(got), np.array([expected]), SINGLE).item() == passes


def test_an_infinity_beside_an_element_does_not_widen_its_tolerance():
    assert is_close(single(1.1, np.inf), np.array([1, np.inf]), SINGLE).tolist() == [False, True]


def test_integers_must_be_equal_even_where_a_double_cannot_tell():
    got = np.array([2**62, 5])
    assert is_close(got, got + np.array([1, 0]), SINGLE).tolist() == [False, True]


def test_each_element_may_follow_another_reference():
    candidates = [single(1, 9, 9), single(9, 2, 9)]
    assert is_close_to_any(single(1, 2, 3), candidates, SINGLE).tolist() == [True, True, False]


@given(st.floats(1.01, 100) | st.floats(-100, 0.99).filter(lambda factor: abs(factor) > 0.01))
def test_tiny_values_that_are_all_scaled_pass_the_floor_and_are_still_found(factor):
    exact = np.arange(1, 7) * 1e-12
    got = (exact * factor).astype(np.float32)
    assert is_close(got, exact, SINGLE).all()
    assert off_by_a_factor(got, [exact], SINGLE, lambda: 0.0).all()


def test_noise_and_ill_conditioning_are_no_factor():
    exact = np.arange(1, 7) * 1e-12
    noisy = (exact * [1.5, 0.7, 2, 1.1, 0.2, 3]).astype(np.float32)
    assert not off_by_a_factor(noisy, [exact], SINGLE, lambda: 0.0).any()
    scaled = (exact * 1.1).astype(np.float32)
    assert not off_by_a_factor(scaled, [exact], SINGLE, lambda: exact).any()


def test_overflow_is_where_only_the_narrow_result_is_lost():
    assert overflowed(single(np.inf, np.inf, 1), np.array([2, np.inf, 1])).tolist() == [
        True,
        False,
        False,
    ]
    assert overflowed(np.array([-56, 100], np.int8), np.array([200.0, 100])).tolist() == [
        True,
        False,
    ]
