"""The notebook that exports, sinks and rebuilds."""

import nbformat
import pytest
from papermill import execute_notebook
from upstream.sink_checkout import write_checkout
from upstream.small_paddle import SmallPaddle

from folders import ROOT, papermill
from opkit_notebooks import practice
from whole_checkout import changed, complete, snapshot


@pytest.mark.long
def test_an_export_is_shown_and_not_written_unless_asked(softclip, checkout, tmp_path):
    before = snapshot(complete(checkout))
    given = {"checkout": checkout, "op_dir": softclip.path, "write": "false"}
    status, outputs = papermill("pull_request", tmp_path, **given)
    assert status == 0, outputs
    assert "would change (dry run). Verification passed" in outputs
    assert snapshot(checkout) == before


@pytest.mark.long
def test_a_sink_is_written_under_the_home_folder(tmp_path, monkeypatch):
    root = write_checkout(tmp_path / "Paddle")
    before = snapshot(root)
    monkeypatch.setenv("HOME", str(tmp_path))
    status, outputs = papermill(
        "pull_request", tmp_path, checkout="~/Paddle", sink_api="log2", write=True
    )
    assert (status, "scenario 1" in outputs) == (0, True), outputs
    assert "paddle/phi/ops/yaml/python_api_info.yaml" in changed(root, before)


@pytest.mark.long
def test_a_rebuild_is_planned(tmp_path):
    root = SmallPaddle.create(tmp_path).root
    status, outputs = papermill("pull_request", tmp_path, checkout=root, rebuild=True)
    assert (status, "cmake" in outputs) == (0, True), outputs
    assert not (root / "build").exists()


def test_a_checkout_with_no_step_fails(tmp_path):
    status, outputs = papermill("pull_request", tmp_path, checkout=tmp_path)
    assert (status != 0, "Set one of" in outputs) == (True, True)


@pytest.mark.long
def test_as_shipped_it_shows_an_export_and_a_sink_in_a_practice_checkout(tmp_path):
    before = snapshot(root := practice.checkout(tmp_path / "work/pull_request/Paddle"))
    status, outputs = papermill("pull_request", tmp_path)
    assert (status, outputs.count("practice checkout")) == (0, 2), outputs
    assert "+- op : softclip" in outputs and "+- op : log2" in outputs
    assert snapshot(root) == before and ".opkit/" not in outputs


def test_a_step_goes_by_the_parameters_as_they_are_when_it_runs(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/pull_request.ipynb", as_version=4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    parameters, guard, setup, _, sink, _ = code
    writing = parameters.replace("write = False", "write = True")
    sources = [writing, guard, setup, guard, parameters, sink]
    notebook.cells = list(map(nbformat.v4.new_code_cell, sources))
    executed = execute_notebook(notebook, None, cwd=tmp_path)
    assert "(dry run)" in executed.cells[-1].outputs[-1].data["text/plain"]
    assert not (tmp_path / "work/pull_request/Paddle/.opkit").exists()
