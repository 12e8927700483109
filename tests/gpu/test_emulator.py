"""What the emulator runs rightly, and the faults that it finds."""

import re

import pytest

from folders import ROW_SUM, check_way, finding_of
from opkit import Op
from opkit.spec.folder import OpFolder

SOUND = OpFolder.open(ROW_SUM).spec.cases["way"].choices


@pytest.mark.parametrize("way", SOUND)
def test_a_sound_kernel_passes(way):
    report = check_way(way, "emulated")
    assert report.passed, report
    checks = {result.check for result in report.results if result.status == "pass"}
    assert checks >= {"forward", "same_as_cpu", "thread_order", "races", "barriers", "launch"}


def test_sound_kernels_pass_on_generated_cases():
    report = Op(ROW_SUM).check(targets=["emulated"], scale=0.1)
    assert report.passed, report


@pytest.mark.parametrize(
    ("way", "check", "words"),
    [
        (
            "no_bounds_check",
            "bounds",
            "reads element 213, past the end of x, which has 213 elements",
        ),
        ("shared_overrun", "bounds", "writes element 32, past the end of __shared__ partial"),
        ("no_barrier_after_leader", "races", "of __shared__ scale, and thread 0 writes it"),
        ("no_barrier_after_load", "races", "with no __syncthreads() between them"),
        ("no_barrier_in_loop", "races", "or __syncwarp() between them"),
        ("no_barrier_before_atomic", "races", "atomically changes"),
        ("no_atomic", "races", "of out, and thread 0 of another block writes it"),
        ("barrier_in_branch", "barriers", "passes by, to run on to the end"),
        ("two_barriers", "barriers", "passes by, to wait at another"),
        ("wide_mask", "barriers", "which its mask names"),
        ("empty_launch", "launch", "the grid (0, 1, 1)"),
        ("big_block", "launch", "CUDA error(9)"),
        ("big_grid", "launch", "the grid (1, 70000, 1)"),
        ("big_shared", "launch", "1048576 bytes of dynamic shared memory"),
        ("other_kernels_limit", "launch", "__shared__ variables take another 32768 bytes"),
        ("outside_mask", "barriers", "the mask 0x0000ffff, which leaves out its own lane"),
        ("two_functions", "barriers", "which its mask names, calls __ballot_sync"),
        ("heap_overrun", "bounds", "past the end of memory from malloc or new"),
        ("host_reads_device", "forward", "host code reached into x, which is in device memory"),
        ("device_reads_host", "bounds", "reads memory that is not the device's"),
        ("misaligned", "forward", "CUDA error(716)"),
        ("endless", "forward", "did not finish"),
    ],
)
def test_a_fault_is_named_first_and_at_its_line(way, check, words):
    report = check_way(way, "emulated", rows=0 if way == "empty_launch" else 3, timeout=2)
    finding = report.findings[0]
    assert finding.check == check, report
    assert words in finding.detail
    assert re.search(rf"at kernels/gpu/\S+:\d+\n.*// .*\b{way}\b", finding.detail), finding.detail


@pytest.mark.parametrize(
    ("way", "check", "words"),
    [
        ("stale_shared", "unwritten", "leftover memory"),
        ("last_wins", "thread_order", "reverse order"),
        ("out_of_memory", "forward", "CUDA error(2): the device is out of memory"),
    ],
)
def test_a_fault_that_has_no_one_line(way, check, words):
    assert words in finding_of(check_way(way, "emulated"), check).detail


def test_a_race_that_gives_right_values_still_fails():
    report = check_way("no_atomic", "emulated")
    assert [finding.check for finding in report.findings] == ["races"]


def test_a_thread_that_waits_for_a_later_block_is_not_accused():
    report = check_way("all_blocks_meet", "emulated")
    assert not report.findings
    assert not report.passed
    assert "does not run a thread that waits for a later block" in str(report)


def test_a_wait_that_no_later_block_could_end_is_a_hang():
    report = check_way("never_raised", "emulated", timeout=2, quick=True)
    assert "did not finish" in finding_of(report, "forward").detail


def test_a_long_launch_is_no_hang():
    report = check_way("votes", "emulated", rows=6000, timeout=0.5, quick=True)
    assert report.passed, report
