"""Faults that are really in paddlepaddle 3.3.1, and APIs in which there must be no false alarm."""

import pytest

from builtin_ops import AWKWARD, DEPENDENT, FAULTY, HEALTHY
from opkit import Op

pytestmark = pytest.mark.long

# name: (the check, its status, words of the detail, words of the smallest input)
SYMPTOMS = {
    "cross": ("frozen_input", "crash", "SIGSEGV", ""),
    "solve": ("frozen_input", "crash", "with x frozen: SIGSEGV", ""),
    "unstack": ("unused_output", "crash", "SIGSEGV", ""),
    "remainder": ("forward", "crash", "SIGFPE", "x = -9223372036854775808"),
    "bmm": ("unwritten", "fail", "leftover memory", "shape [1, 1, 0]"),
    "argmax": ("refusal", "fail", "raises no error", "x = []"),
    "log_softmax": ("forward", "fail", "is -64.", "shape [2]"),
    "prod": ("backward", "fail", "is nan", "x = [0.]"),
    "silu": ("backward", "fail", "is nan", "x = -"),
    "logsumexp": ("forward", "fail", "is nan, and torch_reference gives -inf", "x = [-inf]"),
    "sin": ("second_order", "fail", "autograd gives", "complex64"),
    "relu": ("forward", "fail", "is 0., and numpy_reference gives nan", "x = nan"),
    "isclose": ("forward", "fail", "is True, and numpy_reference gives False", "inf"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_in_the_wheel_is_found_with_no_case_given(tmp_path, name):
    check, status, in_detail, in_input = SYMPTOMS[name]
    report = FAULTY[name].write(tmp_path).check()
    alike = [f for f in report.findings if (f.check, f.status) == (check, status)]
    assert any(in_detail in f.detail and in_input in f.input for f in alike), report


def test_a_default_axis_beyond_any_rank_need_not_be_refused(tmp_path):
    """To cross, 9 means the first axis of size 3. torch refuses it."""
    op = Op.new(tmp_path / "cross", builtin="paddle.cross")
    assert "axis = 9" in (op.path / "op.yaml").read_text()
    refusals = [each for each in op.check(quick=True).results if each.check == "refusal"]
    assert {each.status for each in refusals} == {"pass"}


@pytest.mark.parametrize("builtin", [*HEALTHY, *AWKWARD.values()], ids=lambda each: each.api)
def test_a_sound_builtin_passes(tmp_path, builtin):
    report = builtin.write(tmp_path).check()
    assert report.passed, report


@pytest.mark.parametrize("name", DEPENDENT)
def test_inputs_that_depend_on_each_other_need_no_prepare(tmp_path, name):
    """The wheel has real faults in each of these, so only the cases are looked at."""
    report = DEPENDENT[name].write(tmp_path).check(scale=0.1)
    made_invalid = ("does not match", "too few", "out of range", "outside what is valid")
    refused = {result.case for result in report.results if result.check == "refusal"}
    assert [case for case in refused if not any(words in case for words in made_invalid)] == []
    assert sum(r.check == "forward" and r.compared > 0 for r in report.results) > 80
