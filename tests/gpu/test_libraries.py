"""cub, thrust, Eigen, Blas, cuRAND and other kernels on the emulator, used well and badly."""

import json
import re

import pytest

from folders import LIBRARY_SUM, check_way, failed_checks
from opkit.spec.folder import OpFolder

SOUND = OpFolder.open(LIBRARY_SUM).spec.cases["way"].choices


def check(way, **options):
    return check_way(way, "emulated", folder=LIBRARY_SUM, quick=True, **options)


@pytest.mark.parametrize("way", SOUND)
def test_a_sound_use_passes(way):
    report = check(way)
    assert report.passed, report


@pytest.mark.parametrize(
    ("way", "name", "words"),
    [
        ("reused", "races", "of __shared__ storage"),
        ("too_many_segments", "bounds", "cub::DeviceSegmentedReduce reads element 213, past the"),
        ("thrust_overrun", "bounds", "writes element 3, past the end of out"),
        ("no_policy", "forward", "host code reached into out, which is in device memory"),
        ("policy_on_host", "bounds", "thrust::reduce reads memory that is not the device's"),
        ("policy_on_stack", "bounds", "thrust::reduce is given the address of a variable"),
        ("eigen_overrun", "bounds", "an Eigen expression writes element 3, past the end of out"),
        ("gemv_turned", "bounds", "funcs::Blas reads element 70, past the end of out"),
        ("host_tensor", "bounds", "phi::SumKernel reads a tensor that is not the device's"),
    ],
)
def test_misuse_is_named_at_its_line(way, name, words):
    finding = check(way).findings[0]
    assert (finding.check, words in finding.detail) == (name, True), finding.detail
    assert re.search(rf"at kernels/gpu/\S+:\d+\n.*// {way}", finding.detail), finding.detail


def test_cub_cannot_leave_its_result_in_a_variable_of_the_host():
    assert "a variable of the host's" in check("result_on_stack").findings[0].detail


def test_only_thread_0_has_the_result_of_a_block_reduction():
    assert "forward" in failed_checks(check("not_thread_0"))


def test_the_report_lists_what_was_stood_in_for():
    report = check("other_kernels")
    names = {each["name"] for each in json.loads(report.to_json())["stood_in"]}
    assert names >= {"phi::SumKernel", "phi::TopkKernel", "phi::funcs::Blas"}
    assert "phi::LibrarySumKernel" not in names
    assert "stood in for by CPU code" in str(report)
