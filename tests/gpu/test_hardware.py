"""The target `cuda` on a real GPU: `make test-gpu`."""

import pytest

from folders import (
    CUSTOM_EXAMPLES,
    EXAMPLES,
    HAS_GPU,
    LIBRARY_SUM,
    NAMES,
    ROW_SUM,
    check_way,
    edit,
    finding_of,
)
from opkit import Op
from opkit.build.nvcc import find_cuda_tool

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and nvcc")]


@pytest.mark.parametrize(
    "folder",
    [*(EXAMPLES / name for name in NAMES), ROW_SUM, LIBRARY_SUM, CUSTOM_EXAMPLES / "token_penalty"],
    ids=str,
)
def test_an_example_passes(folder):
    report = Op(folder).check(targets=["cuda"])
    assert report.passed, report


@pytest.mark.parametrize(
    ("way", "check", "words"),
    [
        ("empty_launch", "launch", "// empty_launch"),
        ("big_block", "launch", "the block (2048, 1, 1)"),
        ("out_of_memory", "forward", "CUDA error(2)"),
        ("host_reads_device", "forward", "SIGSEGV"),
    ],
)
def test_an_error_is_explained(way, check, words):
    report = check_way(way, "cuda", rows=0 if way == "empty_launch" else 3)
    assert words in finding_of(report, check).detail


@pytest.mark.parametrize(
    ("code", "words"),
    [("y[i + 1] = 0;", "past the end of out"), ("y[i + (1LL << 40)] = 0;", "(700)")],
)
def test_the_check_outlives_a_bad_access(example, code, words):
    op = example("softclip", gpu=True)
    edit(op, "softclip_kernel.cu", "y[i] =", f"if (count == 1) {code} y[i] =")
    report = op.check(targets=["cuda"], cases=[{"x": [1.0]}, {"x": [1.0, 2.0]}])
    assert words in finding_of(report, "forward").detail
    assert [r.status for r in report.results if r.check == "forward"] == ["crash", "pass"]


def test_only_a_failed_assertion_counts_as_a_refusal(example):
    op = example("softclip", gpu=True)
    code = 'PADDLE_ENFORCE(count != 1, "too few"); if (count == 2) asm("trap;");'
    edit(op, "softclip_kernel.cu", "y[i] =", f"{code} y[i] =")
    report = op.check(targets=["cuda"], quick=True, cases=[{"x": [1.0]}, {"x": [1.0, 2.0]}])
    refused, stopped = (r for r in report.results if r.check == "forward")
    assert (refused.status, "too few" in refused.detail) == ("fail", True)
    assert stopped.status == "crash"


SHOWN_BY_BOTH = """
    empty_launch big_block big_grid big_shared other_kernels_limit host_reads_device misaligned
    out_of_memory
"""
"""The faults that a GPU shows every time. It may run the emulator's other faults to no harm."""


@pytest.mark.parametrize("way", SHOWN_BY_BOTH.split())
def test_the_emulator_fails_the_check_that_the_device_fails(way):
    rows = 0 if way == "empty_launch" else 3
    emulated, cuda = (check_way(way, each, rows, quick=True) for each in ("emulated", "cuda"))
    assert emulated.findings[0].check == cuda.findings[0].check


def test_compute_sanitizer_finds_a_read_out_of_bounds():
    if not find_cuda_tool("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    assert check_way("tree", "cuda", sanitize=True).passed
    report = check_way("no_bounds_check", "cuda", sanitize=True)
    assert "Invalid __global__ read" in finding_of(report, "forward").detail


def test_kernels_are_timed_and_get_through_the_huge_case():
    report = Op(EXAMPLES / "softclip").check(targets=["cuda"], huge=True)
    assert report.passed, report
    assert "timed: cuda backward takes" in str(report)
    rows = [result for result in report.results if result.check == "huge"]
    if skipped := [row.detail for row in rows if row.status == "skip"]:
        pytest.skip(skipped[0])
    assert [row.status for row in rows] == ["pass", "pass"]
