import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from folders import EXAMPLES, edit, file_of, opkit, plant
from opkit.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_statuses_and_report_files(softclip, tmp_path):
    assert run("check", "--quick", softclip.path).exit_code == 0
    plant(softclip, "y[i] = 0;")
    files = [tmp_path / "reports" / name for name in ("r.json", "r.xml", "r.html")]
    flags = ["--json", files[0], "--junit", files[1], "--html", files[2]]
    assert run("check", "--quick", softclip.path, *flags).exit_code == 1
    assert all("numpy_reference gives" in file.read_text() for file in files)

    result = run("check", "--quick", tmp_path / "absent", softclip.path, *flags)
    assert result.exit_code == 2
    assert "softclip: FAILED" in result.stdout
    assert "absent is not a folder" in json.loads(files[0].read_text())["errors"][0]


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("op.yaml", "dtypes", "dtyps", "op.yaml:22: dtyps: unknown key. Did you mean dtypes?"),
        (
            "op.yaml",
            "dtypes",
            "same_as: paddle.nope\ndtypes",
            "same_as: paddle.nope cannot be used",
        ),
        (
            "reference.py",
            "import torch",
            "import torch, nope",
            "reference.py:2: it does not import",
        ),
        ("reference.py", "import torch", "import torch(", "reference.py:2: it does not import"),
        (
            "reference.py",
            "_reference",
            "_ref",
            "has no reference. Define numpy_reference(x, limit)",
        ),
        ("reference.py", "numpy_reference(x, l", "numpy_reference(y, l", "by name: x, limit"),
        ("reference.py", "return softclip(np", "softclip(np", "numpy_reference returned None"),
        ("reference.py", '"limit":', '"limt":', "Did you mean limit?"),
    ],
)
def test_a_bad_folder_is_status_2_with_the_remedy(softclip, file, old, new, words):
    edit(softclip, file, old, new)
    result = run("check", "--target", "cpu", softclip.path)
    assert result.exit_code == 2
    assert words in result.stderr


def test_status_2_outranks_a_compiler_error(softclip):
    plant(softclip, "nonsense")
    file_of(softclip, "reference.py").unlink()
    result = run("check", "--quick", softclip.path)
    assert (result.exit_code, "reference.py is missing" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--target", "cpi"], "no target 'cpi'"), (["--seed", "-1"], "seed must be")],
)
def test_a_bad_flag_is_status_2(flags, words):
    result = run("check", EXAMPLES / "softclip", *flags)
    assert result.exit_code == 2
    assert words in result.stderr


@pytest.mark.long
@pytest.mark.parametrize("change", [{"CXX": "nope++"}, {"CXX": "false"}, {"CXX": "", "PATH": ""}])
def test_a_missing_compiler_is_status_2(change):
    result = opkit("check", EXAMPLES / "softclip", env=os.environ | change)
    assert result.returncode == 2
    assert "set CXX to a C++17 compiler" in result.stderr
    assert "Traceback" not in result.stderr


def test_new_and_edit(tmp_path):
    folder = tmp_path / "my_op"
    assert run("new", folder, "--args", "(Tensor x, float a = 1.0)").exit_code == 0
    assert run("edit", folder, "--args", "(Tensor x, int k)", "--no-backward").exit_code == 0
    assert "int k" in (folder / "kernels/cpu/my_op_kernel.cc").read_text()
    assert not (folder / "kernels/cpu/my_op_grad_kernel.cc").exists()
    assert run("check", "--quick", folder).exit_code == 1
    assert (
        run("new", tmp_path / "b", "--args", "(Tensor x)", "--builtin", "paddle.abs").exit_code == 0
    )
    assert run("check", "--target", "cpu", tmp_path / "b").exit_code == 2


def test_doctor(monkeypatch):
    result = run("doctor")
    assert (result.exit_code, "FAULT" in result.stdout) == (0, False)
    monkeypatch.setenv("CXX", "nope++")
    result = run("doctor")
    assert (result.exit_code, "FAULT compiler" in result.stdout) == (2, True)


def test_doctor_blames_nothing_else_for_a_cache_that_cannot_be_used(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("OPKIT_CACHE", str(tmp_path / "file"))
    result = run("doctor")
    assert (result.exit_code, result.stdout.count("FAULT")) == (2, 1)
    assert "FAULT cache" in result.stdout


def test_importing_opkit_imports_no_framework():
    code = "import sys, opkit.cli; print({'paddle', 'torch', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.unit
@pytest.mark.parametrize("arguments", [["--help"], ["new", "op", "--args", "(Tensor x)"]])
def test_a_short_command_imports_neither_numpy_nor_the_checker(arguments, tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = opkit(*arguments, cwd=tmp_path, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in imported
    assert not imported & {"numpy", "opkit.check.engine", "opkit.build.builder"}


@pytest.mark.unit
def test_the_help_has_each_commands_own_summary():
    shown = " ".join(run("--help").output.split())
    for name in main.list_commands(None):
        assert f"{name} {main.get_command(None, name).help.splitlines()[0]}" in shown
