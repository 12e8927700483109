"""OPKIT_PYTHON: kernels build against another environment's Paddle, and built-ins run in it."""

import importlib.metadata
import pickle
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from packaging.requirements import Requirement

from opkit import Op, OpkitError
from opkit.doctor import Health, examine
from opkit.run.worker.pickling import dumps
from opkit.spec.dtypes import added

SITE = Path(sysconfig.get_path("purelib"))


def needed_by(name):
    """Return a package and all that it requires."""
    found = [importlib.metadata.distribution(name)]
    for text in found[0].requires or ():
        requirement = Requirement(text)
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            found += needed_by(requirement.name)
    return found


def environment(folder, *packages):
    """Make an environment that has links to these packages and to nothing else."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    files = [file for name in packages for each in needed_by(name) for file in each.files]
    for top in {file.parts[0] for file in files} - {"..", "__pycache__"}:
        (site / top).symlink_to(SITE / top)
    return folder / "bin/python", site


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    python, site = environment(tmp_path_factory.mktemp("theirs"), "paddlepaddle", "setuptools")
    (site / "only_theirs.py").write_text("def twice(x):\n    return x + x\n")
    for name in ("opkit", "pydantic", "ml_dtypes", "torch", "tree_sitter"):
        assert subprocess.run(
            [python, "-I", "-c", f"import {name}"], capture_output=True
        ).returncode
    return python


@pytest.fixture
def theirs(bare_python, monkeypatch):
    monkeypatch.setenv("OPKIT_PYTHON", str(bare_python))
    return bare_python


def opkit(*arguments):
    command = [sys.executable, "-m", "opkit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_kernel_is_checked_with_nothing_installed_there(theirs, softclip):
    softclip.check(quick=True, targets=["cpu", "paddle"]).raise_for_failures()
    assert str(theirs.parents[1]) in softclip.build().read_text()

    kernel = softclip.path / "kernels/cpu/softclip_kernel.cc"
    kernel.write_text(kernel.read_text().replace("i < ", "i <= "))
    assert "bounds" in {finding.check for finding in softclip.check(quick=True).findings}


def test_a_function_runs_in_that_environment(theirs, tmp_path, monkeypatch):
    op = Op.new(tmp_path / "twice", builtin="only_theirs.twice", args="(Tensor x)")
    (op.path / "reference.py").write_text("def torch_reference(x):\n    return 2 * x\n")
    op.check(quick=True).raise_for_failures()
    monkeypatch.delenv("OPKIT_PYTHON")
    with pytest.raises(OpkitError, match="only_theirs"):
        op.check(quick=True)


def test_an_api_is_checked_by_its_name_in_an_environment_given_as_a_folder(theirs, monkeypatch):
    monkeypatch.setenv("OPKIT_PYTHON", str(theirs.parents[1]))
    done = opkit("check", "paddle.tanh", "--quick")
    assert done.returncode == 0, done.stdout + done.stderr


def test_bfloat16_needs_no_ml_dtypes_there(theirs, tmp_path):
    fields = {"args": "(Tensor x)", "dtypes": ["bfloat16"], "backward": False}
    op = Op.new(tmp_path / "assign", builtin="paddle.assign", **fields)
    (op.path / "reference.py").write_text("def numpy_reference(x):\n    return x\n")
    report = op.check(quick=True)
    assert report.passed and sum(result.compared for result in report.results) > 100


@pytest.mark.long
def test_an_export_is_verified_there(theirs, softclip, tmp_path):
    patch = softclip.export(unittest=tmp_path / "test_softclip.py")
    assert {result.check: result.status for result in patch.results}["plain test"] == "pass"


@pytest.mark.long
def test_an_invoke_and_a_sweep_run_there(theirs, tmp_path):
    op = Op.new(tmp_path / "doubled", args="(Tensor x)", invoke="scale(x, 2.0)", backward=False)
    (op.path / "reference.py").write_text("def numpy_reference(x):\n    return 2 * x\n")
    op.check(quick=True).raise_for_failures()
    done = opkit("sweep", "paddle.cross", "--quick", "--out", tmp_path / "report")
    assert done.returncode == 1 and "1 crash" in done.stdout, done.stdout + done.stderr


def test_paddle_still_imports_after_the_kit_has_looked_at_its_own_python():
    code = "from opkit.build.interpreter import own_interpreter; own_interpreter(); import paddle"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_doctor_shows_its_paddle(theirs):
    results = examine()
    paddle = next(result for result in results if result.name == "paddle")
    assert paddle.health is Health.OK
    assert f"3.3.1 at {theirs.parents[1]}" in paddle.detail


def test_the_doctor_gives_the_repair_for_two_paddles_in_one_folder(tmp_path, monkeypatch):
    python, site = environment(tmp_path, "paddlepaddle")
    record = site / "paddlepaddle_gpu-3.2.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: paddlepaddle-gpu\nVersion: 3.2.0\n")
    monkeypatch.setenv("OPKIT_PYTHON", str(python))
    packages = next(result for result in examine() if result.name == "packages")
    assert packages.health is Health.FAULT
    assert f"{python} -m pip install paddlepaddle-gpu==3.2.0" in packages.detail


@pytest.mark.parametrize(
    "problem, reason",
    [
        ("absent", "is not a program that can be run"),
        ("no Python", "does not answer as Python does"),
        ("no Paddle", "Paddle is not installed for"),
        ("no NumPy", "No module named 'numpy'"),
    ],
)
def test_an_unusable_one_gives_status_2(problem, reason, tmp_path, monkeypatch, softclip):
    python, site = environment(tmp_path / "env")
    if problem == "no NumPy":
        (site / "paddle").symlink_to(SITE / "paddle")
    chosen = {"absent": tmp_path / "python", "no Python": "true"}.get(problem, python)
    monkeypatch.setenv("OPKIT_PYTHON", str(chosen))
    done = opkit("check", "paddle.tanh", "--quick")
    assert done.returncode == 2 and reason in done.stderr, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.unit
def test_a_portable_pickle_names_nothing_that_versions_have_moved():
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 2), "int8"), np.array(1, "complex64")]
    arrays.append(np.array([1.5, -2], ml_dtypes.bfloat16))
    pickled = dumps([arrays, np.float32(2), Path("a/b")], is_portable=True)
    assert b"numpy" not in pickled and b"pathlib" not in pickled
    copies, number, path = pickle.loads(pickled)
    assert (type(number), number, path) == (np.float32, 2, Path("a/b"))
    for copy, array in zip(copies, arrays, strict=True):
        assert (copy.dtype, copy.shape, copy.tobytes()) == (
            array.dtype,
            array.shape,
            array.tobytes(),
        )
        assert copy.flags.writeable


@pytest.mark.unit
def test_opaque_bfloat16_is_added_as_the_real_one_is():
    first, second = np.random.default_rng(0).normal(size=(2, 1000)).astype(ml_dtypes.bfloat16)
    opaque = np.dtype([("bits", np.uint16)])
    assert added(first.view(opaque), second.view(opaque)).tobytes() == (first + second).tobytes()
