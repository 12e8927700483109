import json

import junitparser

from folders import FORMULA, edit, plant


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
