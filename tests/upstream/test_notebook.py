"""The notebook that exports, sinks and rebuilds."""

from upstream.sink_checkout import write_checkout
from upstream.small_paddle import SmallPaddle

from folders import papermill
from whole_checkout import changed, complete, snapshot


def test_an_export_is_shown_and_not_written_unless_asked(softclip, checkout, tmp_path):
    before = snapshot(complete(checkout))
    given = {"checkout": checkout, "op_dir": softclip.path, "write": "false"}
    status, outputs = papermill("pull_request", tmp_path, **given)
    assert status == 0, outputs
    assert "would change (dry run). Verification passed" in outputs
    assert snapshot(checkout) == before


def test_a_sink_is_written_under_the_home_folder(tmp_path, monkeypatch):
    root = write_checkout(tmp_path / "Paddle")
    before = snapshot(root)
    monkeypatch.setenv("HOME", str(tmp_path))
    status, outputs = papermill(
        "pull_request", tmp_path, checkout="~/Paddle", sink_api="log2", write=True
    )
    assert (status, "scenario 1" in outputs) == (0, True), outputs
    assert "paddle/phi/ops/yaml/python_api_info.yaml" in changed(root, before)


def test_a_rebuild_is_planned(tmp_path):
    root = SmallPaddle.create(tmp_path).root
    status, outputs = papermill("pull_request", tmp_path, checkout=root, rebuild=True)
    assert (status, "cmake" in outputs) == (0, True), outputs
    assert not (root / "build").exists()


def test_with_no_step_it_fails(tmp_path):
    status, outputs = papermill("pull_request", tmp_path)
    assert (status != 0, "Set `checkout`" in outputs) == (True, True)
