import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from junitparser import JUnitXml

from folders import opkit, papermill
from opkit import OpkitError, sweep

FOUR = ("paddle.tanh", "relu", "paddle.cross", "paddle.rand")
MANY = ("paddle.[a-c]???", "paddle.log*")


def results_in(folder):
    return {file.stem: file.stat().st_mtime_ns for file in folder.glob("apis/*.json")}


def start(folder):
    """Start a sweep in a terminal, and return it once it has a result."""
    command = [sys.executable, "-m", "opkit", "sweep", "--quick", "--out", folder, *MANY]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    while not results_in(folder):
        assert process.poll() is None
        time.sleep(0.05)
    return process


def test_a_sweep_lists_by_verdict_and_shows_each_fault_in_a_new_process(tmp_path):
    swept = sweep(*FOUR, out=tmp_path, quick=True)
    verdicts = {each.api.rpartition(".")[2]: each.verdict for each in swept.apis}
    assert verdicts == {"cross": "crash", "relu": "fail", "tanh": "pass", "rand": "unchecked"}
    assert not swept.passed
    assert swept.findings
    assert all(finding.is_confirmed for finding in swept.findings)
    page = (tmp_path / "index.html").read_text()
    places = [page.index(f'.{name}"') for name in ("cross", "relu", "tanh", "rand")]
    assert places == sorted(places)
    assert "its outputs are random" in page
    assert (tmp_path / "apis/paddle.cross.html").is_file()
    junit = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (junit.tests, junit.errors, junit.failures, junit.skipped) == (4, 1, 1, 1)


def test_shards_share_the_apis_out_and_their_results_can_be_put_together(tmp_path):
    shards = [sweep(*FOUR, out=tmp_path, quick=True, shard=f"{i}/2").apis for i in (1, 2)]
    assert [len(each) for each in shards] == [2, 2]
    before = results_in(tmp_path)
    whole = sweep(*FOUR, out=tmp_path, quick=True)
    assert {each.api for each in whole.apis} == {each.api for shard in shards for each in shard}
    assert results_in(tmp_path) == before

    (tmp_path / "apis/paddle.tanh.json").write_text("{")
    assert sweep("paddle.tanh", out=tmp_path, quick=True).passed
    sweep("paddle.rand", out=tmp_path, quick=True, seed=1)
    assert results_in(tmp_path)["paddle.rand"] != before["paddle.rand"]


@pytest.mark.long
def test_a_sweep_goes_on_after_an_interrupt_and_outlives_its_workers(tmp_path):
    with start(tmp_path) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    before = results_in(tmp_path)
    assert "stopped before it" in (tmp_path / "index.html").read_text()

    with start(tmp_path) as process:
        while results_in(tmp_path) == before:
            time.sleep(0.05)
        for child in psutil.Process(process.pid).children():
            child.kill()
        assert "The report is" in process.communicate()[0]
    apis = json.loads((tmp_path / "sweep.json").read_text())["apis"]
    assert len(apis) > len(before) + 4
    assert not [each for each in apis if "died" in each["reason"] or "opkit" in each["reason"]]
    assert before.items() <= results_in(tmp_path).items()


def test_a_bad_request_names_its_cause_and_loses_nothing(tmp_path):
    for options, words in (({"shard": "0/2"}, "I from 1 to N"), ({"seed": -1}, "seed")):
        with pytest.raises(OpkitError, match=words):
            sweep("paddle.tanh", out=tmp_path, **options)
    with pytest.raises(OpkitError, match=r"Did you mean paddle\.tanh"):
        sweep("paddle.tannh", out=tmp_path)
    (tmp_path / "apis").mkdir(exist_ok=True)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(OpkitError, match="no sweep has written it"):
        sweep("paddle.tanh", out=tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_an_api_that_runs_out_of_time_is_listed_and_does_not_pass(tmp_path):
    swept = sweep("paddle.add", "paddle.sum", out=tmp_path, timeout=0.01)
    assert ["takes too long" in each.reason for each in swept.apis] == [True, True]
    assert not swept.passed


def test_a_sweep_that_checks_nothing_does_not_pass(tmp_path):
    assert opkit("sweep", "paddle.rand", "--out", tmp_path).returncode == 2
    assert not json.loads((tmp_path / "sweep.json").read_text())["passed"]


@pytest.mark.long
def test_the_headless_sweep_fails_with_its_report(tmp_path):
    status, outputs = papermill("sweep", tmp_path, patterns="relu, paddle.tanh", quick="true")
    assert status != 0
    assert "2 APIs: 0 crash, 1 fail, 1 pass" in outputs
