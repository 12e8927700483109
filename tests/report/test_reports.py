import json

import junitparser
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from folders import FORMULA, edit, finding_of, plant
from opkit.check.error_map import ErrorMap


def test_every_form_tells_the_same_story(softclip):
    plant(
        softclip, f'if (x.dims().size() == 0) {{ printf("<b>\\1</b>"); y[i] = 9; }} else {FORMULA}'
    )
    edit(softclip, "op.yaml", "dtypes:", "waive: [{check: backward, reason: <i>}]\ndtypes:")
    edit(softclip, "softclip_grad_kernel.cc", "dy[i] *", "-dy[i] *")
    report = softclip.check(quick=True)
    statuses = [result.status for result in report.results]
    assert {"pass", "fail", "skip"} == set(statuses)

    data = json.loads(report.to_json())
    assert (data["format"], data["passed"]) == (1, False)
    assert [result["status"] for result in data["results"]] == statuses
    assert data["results"][-1].keys() >= {"op", "target", "check", "case", "status", "detail"}

    junit = junitparser.JUnitXml.fromstring(report.to_junit().encode())
    counts = junit.tests, junit.failures, junit.skipped
    assert counts == (len(statuses), statuses.count("fail"), statuses.count("skip"))

    for text in (str(report), report.to_html(), report._repr_html_()):
        assert "softclip: FAILED" in text
        assert "out is 9." in text
        assert "waived: " in text
    assert "&lt;b&gt;\1" in report.to_html()
    assert "<i>" not in report.to_html()


def test_a_wrong_value_has_its_line_and_its_picture(softclip):
    edit(softclip, "op.yaml", "cases:", "cases:\n  x: {shape: m n}")
    line = edit(softclip, "softclip_grad_kernel.cc", "dy[i] *", "(i % x.dims()[1] > 0) * dy[i] *")
    report = softclip.check(quick=True)
    (finding,) = report.findings
    assert finding.source.startswith(f"kernels/cpu/softclip_grad_kernel.cc:{line}\n")
    assert json.loads(report.to_json())["findings"][0]["source"] == finding.source
    rows = finding.picture.rows
    assert len(rows) > 1 and any(row[0].wrong for row in rows)
    assert not any(block.wrong for row in rows for block in row[1:])


def test_a_wrong_shape_points_into_infer_meta(softclip):
    line = edit(softclip, "infermeta.cc", "(x);", "(x);\n  out->set_dims({x.numel()});")
    assert f"infermeta.cc:{line + 1}" in finding_of(softclip.check(quick=True), "shape").source


@given(arrays(bool, array_shapes(min_dims=0, max_dims=3, max_side=50)))
def test_a_picture_counts_each_element_once(wrong):
    picture = ErrorMap.of("out", wrong, "")
    assert (picture.size, picture.wrong) == (wrong.size, wrong.sum())
    assert len(picture.rows) <= 12 and len(picture.rows[0]) <= 40
