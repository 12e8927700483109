import pytest
from IPython.core.interactiveshell import InteractiveShell

from folders import EXAMPLES, FORMULA, file_of
from opkit import OpkitError


@pytest.fixture
def shell(softclip, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext opkit_widgets", store_history=True).raise_error()
    shell.user_ns["op"] = softclip
    yield shell
    InteractiveShell.clear_instance()


def run(shell, cell):
    shell.run_cell(cell, store_history=True).raise_error()


def test_an_error_points_at_the_cell_and_its_line(shell, softclip, capsys):
    source = file_of(softclip, "softclip_kernel.cc").read_text()
    cell = "%%kernel op --check\n" + source.replace(FORMULA, "oops;")
    run(shell, cell)
    line = cell[: cell.index("oops")].count("\n") + 1
    assert (
        f"softclip_kernel.cc:{line - 1} (cell [2], line {line}): error" in capsys.readouterr().out
    )
    run(shell, "%%kernel op --grad --body\n\nT* dx = oops;")
    run(shell, f"%%kernel op --check\n{source}")
    assert "(cell [3], line 3): error" in capsys.readouterr().out


def test_each_magic_writes_its_file(shell, softclip):
    run(shell, "%%reference op\nREFERENCE = 1")
    run(shell, "%%infermeta op --body\n  int body;")
    run(shell, f"%%opfile '{softclip.path}' kernels/funcs/a.h\n#pragma once")
    assert file_of(softclip, "reference.py").read_text() == "REFERENCE = 1\n"
    assert "MetaTensor* out) {\n  int body;\n}" in file_of(softclip, "infermeta.cc").read_text()
    assert file_of(softclip, "a.h").read_text() == "#pragma once\n"


def test_one_percent_loads_the_file(shell):
    run(shell, "%kernel op")
    assert shell.rl_next_input.startswith("%%kernel op\n#include")


@pytest.mark.parametrize(
    ("line", "words"),
    [("", "required: op"), ("nowhere", "not a folder"), ("op --grad --grad", "no gradient kernel")],
)
def test_a_bad_line_is_explained(shell, line, words):
    with pytest.raises(OpkitError, match=words):
        run(shell, f"%%kernel {line}\nx")


def test_a_gpu_cell_is_checked_by_the_emulator(shell, softclip, capsys):
    source = (EXAMPLES / "softclip/kernels/gpu/softclip_kernel.cu").read_text()
    cell = "%%kernel op --gpu --check\n" + source.replace("y[i] =", "y[i + 1] =")
    run(shell, cell)
    line = cell[: cell.index("y[i + 1]")].count("\n") + 1
    printed = capsys.readouterr().out
    assert "CRASH bounds on emulated" in printed
    assert f"softclip_kernel.cu:{line - 1} (cell [2], line {line})" in printed


def test_running_a_cell_again_does_not_undo_an_edit_made_elsewhere(shell, softclip, capsys):
    file, cells = softclip.path / "reference.py", ["%%reference op\nA = 1", "%%reference op\nA = 2"]
    for cell in cells * 2:
        run(shell, cell)
    assert file.read_text() == "A = 2\n"
    file.write_text("mine")
    for cell in cells:
        run(shell, cell)
    assert file.read_text() == "mine"
    assert capsys.readouterr().out.count("or load it: %reference op") == 2
    run(shell, "%%reference op --force\nA = 1")
    assert file.read_text() == "A = 1\n"
    assert "mine" in [copy.read_text() for copy in softclip.path.glob(".replaced/*.py")]
    assert "A = 2\n" in [copy.read_text() for copy in softclip.path.glob(".replaced/cells/*")]
