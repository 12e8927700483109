"""What a finding opens on, and which line it names."""

import json

import pytest

from folders import FORMULA, check_way, edit, finding_of, plant

ONE_CASE = [{"x": [1.0, 2.0, 3.0]}]
GRADIENT = "minmax_grad_kernel.cc"


def test_a_crash_on_invalid_input_opens_on_infer_meta(example):
    op = example("floor_mod")
    edit(op, "infermeta.cc", "y.dims(),", "x.dims(),")
    report = op.check(quick=True)
    assert (report.findings[0].check, report.findings[0].status) == ("refusal", "crash")
    assert all("Check this in InferMeta" in finding.cause for finding in report.findings)
    for view in (str(report), report.to_html()):
        assert view.index("Check this in InferMeta") < view.index("SIGSEGV")
        assert "loop bound" not in view
    # An op of integers has no gradient, and nothing but `refusal` needed those runs.
    assert not [result for result in report.results if result.status == "skip"]


def test_a_wrong_loop_bound_is_not_put_down_to_invalid_input(example):
    op = example("floor_mod")
    edit(op, "infermeta.cc", "y.dims(),", "x.dims(),")
    edit(op, "floor_mod_kernel.cc", "y_data[i]", "y_data[i + 1]")
    x = [[5, 6], [7, 8]]
    report = op.check(quick=True, cases=[{"x": x, "y": [1, 2]}, {"x": x, "y": x}])
    assert report.findings[0].check == "bounds"
    assert "loop bound" in report.findings[0].cause
    assert "element 4, past the end of y" in report.findings[0].detail
    assert "Valid inputs fail in the same way" in finding_of(report, "refusal").cause
    assert not [result for result in report.results if result.check == "backward"]


@pytest.mark.parametrize("way", ["no_barrier_after_load", "no_barrier_after_leader"])
def test_what_follows_from_a_race_says_so(way):
    race, *others = check_way(way, "emulated").findings
    assert race.check == "races"
    assert others and all("follows from the race" in finding.cause for finding in others)


def test_a_race_on_the_gpu_does_not_explain_the_cpu(example):
    op = example("softclip", gpu=True)
    edit(op, "softclip_kernel.cu", "y[i] =", "y[0] = in[i]; y[i] =")
    plant(op, "y[i] = 7;")
    report = op.check(quick=True, targets=["cpu", "emulated"], cases=ONE_CASE)
    assert report.findings[0].check == "races"
    assert "race" not in finding_of(report, "forward").cause


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("y[i] = in[i + 2];", "reads element 3, past the end of x, which has 3 elements"),
        ("y[i - 2] = in[i];", "writes element -2, before the start of out, which has 3 elements"),
    ],
)
def test_an_access_out_of_bounds_names_the_element_and_the_size(example, code, words):
    op = example("softclip", gpu=True)
    plant(op, code)
    edit(op, "softclip_kernel.cu", "y[i] = tanh(in[i] / limit) * limit;", code)
    report = op.check(quick=True, targets=["cpu", "emulated"], cases=ONE_CASE)
    found = [finding for finding in report.findings if finding.check == "bounds"]
    assert [finding.targets for finding in found] == [("cpu",), ("emulated",)]
    assert all(words in finding.detail for finding in found), report


@pytest.mark.parametrize("quick", [True, False])
def test_a_null_gradient_names_the_line_that_hands_it_to_paddle(example, quick):
    op = example("minmax")
    line = edit(op, GRADIENT, "y_grad ? dev", "true ? dev")
    report = op.check(quick=quick, targets=["cpu"], cases=[{"x": [1.0], "y": [2.0]}])
    finding = finding_of(report, "frozen_input")
    assert finding.source.startswith(f"kernels/cpu/{GRADIENT}:{line}\n")
    assert "null pointer" in finding.cause


def test_an_error_from_inside_paddle_names_the_line_that_called(softclip):
    place = plant(softclip, f"x.data<int>(); {FORMULA}")
    report = softclip.check(targets=["paddle"], cases=ONE_CASE)
    assert finding_of(report, "forward").source.startswith(f"{place}\n")


def test_a_timeout_fails_and_is_not_shown_as_a_crash(softclip):
    plant(softclip, "for (volatile int k = 0;;) k = 1;")
    report = softclip.check(quick=True, cases=ONE_CASE, timeout=1)
    assert not report.passed
    for view in (str(report), report.to_html()):
        assert "TIMEOUT forward" in view and "1 TIMEOUT" in view
        assert "crash" not in view.lower()
    data = json.loads(report.to_json())
    forward = next(row for row in data["results"] if row["check"] == "forward")
    for row in (forward, *data["findings"]):
        assert (row["status"], row["timed_out"]) == ("crash", True)


def test_wrong_values_follow_from_a_bad_access_even_after_bounds_has_given_up(softclip):
    plant(softclip, FORMULA.replace("in[i]", "in[i - 1]"))
    assert "follows from the bad access" in finding_of(softclip.check(quick=True), "forward").cause
