"""The full check shows the C++ that no case reached, and what upstream's build would refuse."""

import json

import pytest

from folders import FORMULA, edit, plant


def measured(report):
    (coverage,) = json.loads(report.to_json())["source_coverage"]
    return coverage


def test_unreached_lines_and_warnings_are_shown_and_fail_nothing(softclip):
    code = f"""{FORMULA}
    if (limit > 1e9f) {{
      y[i] = 0;  // <b>never</b>
    }}
    int unused = 0;
#if 0
    y[i] = 1;
#endif
"""
    first = int(plant(softclip, code).rpartition(":")[2])
    for _ in range(2):  # The second time nothing is compiled, and the warning is still there.
        report = softclip.check(targets=["cpu"], scale=0.1)
        assert report.passed, report
        coverage = measured(report)
        assert [each["line"] for each in coverage["unreached"]] == [first + 2]
        assert [(each["line"], each["text"]) for each in coverage["untaken"]] == [
            (first + 1, "this condition is never true")
        ]
        assert [each["line"] for each in coverage["warnings"]] == [first + 4]
    assert coverage["lines"] - coverage["lines_reached"] == 1
    assert coverage["branches"] - coverage["branches_taken"] == 1
    assert f"softclip_kernel.cc:{first + 2}: no case reaches this line" in repr(report)
    assert "unused variable 'unused'" in repr(report)
    assert "&lt;b&gt;never" in report.to_html()
    assert json.loads(softclip.check(quick=True).to_json())["source_coverage"] == []


@pytest.mark.long
def test_gpu_kernels_are_measured_on_the_emulator(example):
    op = example("floor_mod", gpu=True)
    line = edit(
        op,
        "floor_mod_kernel.cu",
        "namespace phi {",
        "namespace phi {\nvoid Idle() { VLOG(9) << 1; }",
    )
    coverage = measured(op.check(targets=["emulated"], scale=0.1))
    places = [each["place"] for each in coverage["unreached"]]
    assert f"kernels/gpu/floor_mod_kernel.cu:{line + 1}" in places
    assert coverage["lines_reached"] > 5
