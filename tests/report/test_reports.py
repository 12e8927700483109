import html
import json
import shutil
from xml.etree import ElementTree

import junitparser
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from folders import FORMULA, edit, finding_of, opkit, plant
from opkit import Op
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


def test_the_views_leave_out_rows_that_cannot_apply(softclip):
    report = softclip.check(quick=True)
    rows = [row["name"] for row in json.loads(report.to_json())["coverage"][0]["rows"]]
    for name in ("integer extremes", "two-way broadcast", "every axis"):
        assert name in rows
        assert name not in " ".join(str(report).split()) + report.to_html()
    assert "not contiguous" in report.to_html()


def test_several_folders_have_one_verdict_on_top(softclip, tmp_path):
    twin = Op(shutil.copytree(softclip.path, tmp_path / "<twin>" / "softclip"))
    plant(twin, "y[i] = 0;")
    page = tmp_path / "report.html"
    folders = softclip.path, twin.path, tmp_path / "nothing"
    assert opkit("check", "--quick", *folders, "--html", page).returncode == 2
    top, good, bad = page.read_text().split('class="opkit-report')
    assert "FAILED: 1 of 3 ops passed, 1 failed, 1 not checked" in top
    assert all(html.escape(str(folder)) in top for folder in folders)
    assert "softclip: PASSED" in good and str(softclip.path) in good
    assert "softclip: FAILED" in bad and html.escape(str(twin.path)) in bad


def test_a_folder_in_error_keeps_the_others_from_passing_the_page(softclip, tmp_path):
    page = tmp_path / "report.html"
    opkit("check", "--quick", softclip.path, tmp_path / "nothing", "--html", page)
    assert "FAILED: 1 of 2 ops passed, 0 failed, 1 not checked" in page.read_text()


def test_any_character_in_a_message_can_be_written_in_every_form(softclip, tmp_path):
    message = r"a\x00\x1b\ufffe\uffff\udcff\ud800z"
    with (softclip.path / "reference.py").open("a") as file:
        file.write(f"def verify(outputs, x, limit):\n    assert False, '{message}'\n")
    files = {form: tmp_path / f"report.{form}" for form in ("json", "junit", "html")}
    flags = [word for form, file in files.items() for word in (f"--{form}", file)]
    done = opkit("check", "--quick", softclip.path, *flags)
    assert done.returncode == 1, done.stderr
    failure = ElementTree.parse(files["junit"]).find(".//failure")
    assert message in failure.get("message")
    for text in (done.stdout, files["html"].read_text("utf-8")):
        assert "\uffff\\udcff\\ud800z" in text
    assert "\ud800" in json.loads(files["json"].read_text())["findings"][0]["detail"]


def test_a_reference_that_trips_with_no_message_gives_a_skip_with_a_reason(tmp_path):
    op = Op.new(
        tmp_path / "cumsum",
        args="(Tensor x, int axis = 0)",
        builtin="paddle.cumsum",
        cases={"axis": {"axis_of": "x"}},
    )
    (op.path / "reference.py").write_text(
        "def numpy_reference(x, axis):\n    assert x.ndim > 0\n    return x.cumsum(axis)\n"
    )
    report = op.check(quick=True)
    for view in (str(report), report.to_html(), report.to_junit()):
        assert "numpy_reference raises an error" in view
