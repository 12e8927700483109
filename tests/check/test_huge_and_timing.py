"""What is made for a real GPU, run at a small size where there is none."""

import json
from dataclasses import replace

import pytest

from folders import FORMULA, finding_of, plant
from opkit.check import huge, timing
from opkit.run.host import targets


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(huge, "ELEMENTS", 2**16 + 1)
    monkeypatch.setattr(timing, "ELEMENTS", 2**12)


def huge_rows(report):
    return [(row.target, row.status) for row in report.results if row.check == "huge"]


def test_the_huge_case_judges_both_passes_where_a_target_can(softclip):
    report = softclip.check(quick=True, huge=True, targets=["cpu", "paddle"])
    assert report.passed, report
    assert huge_rows(report) == [("cpu", "pass"), ("cpu", "pass"), ("paddle", "skip")]


def test_the_huge_case_finds_an_index_that_wraps_around(softclip):
    plant(softclip, FORMULA.replace("in[i]", "in[static_cast<uint16_t>(i)]"))
    report = softclip.check(quick=True, huge=True)
    assert report.findings == [finding_of(report, "huge")]
    assert "int64_t" in report.findings[0].cause


def test_the_huge_case_is_skipped_if_memory_is_short(softclip, monkeypatch):
    monkeypatch.setattr(huge, "ELEMENTS", 2**36)
    report = softclip.check(quick=True, huge=True)
    assert huge_rows(report) == [("cpu", "skip")] * 2
    assert "GiB of memory" in str(report)


def test_only_a_target_with_device_time_is_timed(example, monkeypatch):
    op, options = example("softclip", gpu=True), {"targets": ["emulated"], "scale": 0.01}
    assert json.loads(op.check(**options).to_json())["timings"] == []
    abilities = targets.EMULATED.abilities | targets.Ability.DEVICE_TIME
    monkeypatch.setitem(targets.TARGETS, "emulated", replace(targets.EMULATED, abilities=abilities))
    timings = json.loads(op.check(**options).to_json())["timings"]
    assert [each["stage"] for each in timings] == ["forward", "backward"]
    assert all(each["seconds"] > 0 for each in timings)
    assert all(each["torch_seconds"] or "no CUDA" in each["why_not"] for each in timings)
