import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import psutil
import pytest
import yaml

import opkit_widgets
from folders import ROOT, opkit, papermill, plant
from lab_server import running_lab
from opkit import CompatTests


def first_output(directory):
    """Return the text that the executed notebook shows above its parameters."""
    cells = nbformat.read(directory / "out.ipynb", as_version=4).cells
    above = itertools.takewhile(lambda cell: "parameters" not in cell.metadata.tags, cells)
    (output,) = (each for cell in above for each in cell.get("outputs", ()))
    return output.data["text/plain"]


def test_the_headless_check_passes_and_fails_with_its_report(softclip, tmp_path):
    status, outputs = papermill(
        "check_op", tmp_path, op_dir=softclip.path, quick="false", json_report="new/r.json"
    )
    assert (status, "softclip: PASSED (full check" in outputs) == (0, True)
    assert json.loads((tmp_path / "new/r.json").read_text())["passed"]
    assert "softclip: PASSED" in first_output(tmp_path)
    plant(softclip, "std::abort();")
    status, outputs = papermill("check_op", tmp_path, op_dir=softclip.path, quick=True)
    assert (status != 0, "softclip: FAILED (quick check" in outputs) == (True, True)
    assert "softclip: FAILED" in first_output(tmp_path)


def test_a_report_that_cannot_be_written_is_still_shown(softclip, tmp_path):
    (tmp_path / "file").touch()
    given = {"op_dir": softclip.path, "quick": True, "html_report": "file/r.html"}
    assert papermill("check_op", tmp_path, **given)[0] != 0
    assert "softclip: PASSED" in first_output(tmp_path)


@pytest.mark.long
def test_the_headless_comparison_makes_the_folder_of_its_report(tmp_path):
    CompatTests.new("abs", to=tmp_path / "AbsTest.cpp")
    papermill("check_compat", tmp_path, path="AbsTest.cpp", junit_report="new/r.xml")
    assert "<testcase" in (tmp_path / "new/r.xml").read_text()
    assert "AbsTest.cpp: " in first_output(tmp_path)


def test_a_misspelt_parameter_fails(softclip, tmp_path):
    status, outputs = papermill("check_op", tmp_path, opdir=softclip.path)
    assert status != 0
    assert "Unknown parameter opdir" in outputs


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process that gets opkit from its wheel, and not from this checkout."""
    home = tmp_path_factory.mktemp("wheel")
    skipped = shutil.ignore_patterns(".*", "*.egg-info", "opkit-lab", "dist")
    source = shutil.copytree(ROOT, home / "source", ignore=skipped)
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--target", home / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *flags, source], check=True)
    environment = os.environ | {"PYTHONPATH": str(home / "site")}
    code = "import opkit, opkit_notebooks as n; print(opkit.__file__, n.__file__)"
    found = subprocess.check_output(
        [sys.executable, "-c", code], env=environment, cwd=home, text=True
    )
    assert found.count(str(home / "site")) == 2
    return environment


@pytest.mark.long
def test_the_demo_runs_from_a_wheel(installed, tmp_path):
    result = opkit("demo", env=installed, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "squareplus: PASSED (full check" in result.stdout
    executed = result.stdout.split("outputs: ")[1].splitlines()[0]
    assert "It is 2 times the right value" in json.dumps(nbformat.read(executed, as_version=4))


def test_lab_serves_the_notebooks_behind_its_token_and_keeps_work(installed, tmp_path):
    mine = tmp_path / "opkit-lab" / "check_op.ipynb"
    mine.parent.mkdir()
    mine.write_text("mine")
    with running_lab(tmp_path, env=installed) as lab:
        listing = lab.get(f"api/contents/practice_checkout/python/paddle?token={lab.token}")
        assert b"_paddle_docs.py" in listing
        assert b"paddle-opkit" in lab.get(f"lab?token={lab.token}")
        with pytest.raises(urllib.error.HTTPError, match="403"):
            lab.get("api/contents")
        sockets = psutil.Process(lab.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert mine.read_text() == "mine"
    assert (mine.parent / "01_first_op.ipynb").is_file()


@pytest.mark.long
def test_the_workflow_to_copy_checks_a_folder_of_ops(softclip, tmp_path):
    workflow = yaml.safe_load((ROOT / "notebooks/check-ops.yml").read_text())
    (step,) = (each for each in workflow["jobs"]["check"]["steps"] if each.get("name") == "Check")
    repository = tmp_path / "repository"
    shutil.copytree(softclip.path, repository / "ops/softclip")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | workflow["env"] | {"PATH": path}
    subprocess.run(["bash", "-ec", step["run"]], cwd=repository, env=environment, check=True)
    assert "softclip: PASSED" in (repository / "reports/report.html").read_text()


@pytest.mark.unit
def test_the_lab_extension_is_named_for_its_content():
    """A browser keeps the file for a year, so an edited one needs a new name."""
    folder = Path(opkit_widgets.__file__).parent / "labextensions/paddle-opkit"
    (script,) = (folder / "static").iterdir()
    name = f"remoteEntry.{hashlib.sha256(script.read_bytes()).hexdigest()[:16]}.js"
    package = json.loads((folder / "package.json").read_bytes())
    assert (script.name, package["jupyterlab"]["_build"]["load"]) == (name, f"static/{name}")
