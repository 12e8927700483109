"""Fixing an op whose code lies in files that it shares with others."""

import shutil

import paddle
import pytest
from IPython.core.interactiveshell import InteractiveShell
from upstream.family import KERNELS, REFERENCE, TEST, WRONG, add_family

from folders import edit, opkit
from opkit import Op, OpkitError
from whole_checkout import changed, snapshot, write_files

RIGHT = "x[i] + size"


@pytest.fixture
def family(checkout):
    return add_family(checkout)


@pytest.fixture
def step_up(family, tmp_path):
    op = Op.adopt("step_up", checkout=family, to=tmp_path / "step_up")
    (op.path / "reference.py").write_text(REFERENCE)
    return op


def rows_of(patch):
    return {row.check: row for row in patch.results}


def test_the_op_is_followed_to_its_formula(family, tmp_path):
    said = opkit("adopt", "step_down", "--from", family, "--to", tmp_path / "down").stdout
    assert "kernels/funcs/pooling.cc: StepDownFunctor (17)\n" in said
    assert "StepUp" not in said and "It builds" in said
    op = Op(tmp_path / "down")
    shutil.rmtree(family)  # The header from outside kernels/ has come along.
    edit(op, "pooling.cc", "x[i] - size", "777")
    assert op.load()(paddle.ones([1])).tolist() == [777]


def test_a_helper_that_only_another_op_in_the_file_needs_comes_along(family, tmp_path):
    header = f"{KERNELS}/funcs/common_shape.h"  # The wheel has this header, without the function.
    helper = "#pragma once\nnamespace phi::funcs {\ninline void Descend() {}\n}\n"
    write_files(family, {header: helper})
    source = family / KERNELS / "funcs/pooling.cc"
    text = source.read_text().replace("out[i] = x[i] - size;", "phi::funcs::Descend();")
    source.write_text(text.replace("#include", f'#include "{header}"\n#include', 1))
    op = Op.adopt("step_up", checkout=family, to=tmp_path / "up", gpu=False)
    assert op.load()(paddle.ones([1])).tolist() == [2]


def test_a_header_that_an_edit_includes_is_found_in_the_checkout(step_up):
    include = '#include "paddle/phi/api/lib/added_later.h"\n'
    edit(step_up, "pooling.cc", "namespace phi::funcs {", include + "namespace phi::funcs {")
    edit(step_up, "pooling.cc", WRONG, f"{RIGHT} + kNothing")
    assert step_up.check(quick=True).passed


def test_a_python_api_names_its_op(family, tmp_path):
    op = Op.adopt("paddle.nn.climb", checkout=family, to=tmp_path / "climb")
    assert "op : step_up" in (op.path / "op.yaml").read_text()


@pytest.mark.long
def test_an_edit_that_never_runs_is_named(step_up):
    other = edit(step_up, "pooling.cc", "x[i] - size", "x[i] - 2 * size")
    assert "you have edited StepDownFunctor, which step_up does not use" in " ".join(
        str(step_up.check(quick=True)).split()
    )
    guard = "if (count < 0) {\n        return;\n      }\n      out[i] = "
    own = edit(step_up, "pooling.cc", f"out[i] = {WRONG}", guard + RIGHT) + 1
    report = step_up.check(scale=0.1)
    listed = str(report).partition("edited, and never run:")[2].partition("  never run:")[0]
    assert report.passed and "an edited line is never run" in str(report)
    assert listed.count("pooling.cc:") == 2
    assert f"pooling.cc:{own}:" in listed and f"pooling.cc:{other + 3}:" in listed


def test_a_cell_holds_one_functor(step_up, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell, file = InteractiveShell.instance(), step_up.path / "kernels/funcs/pooling.cc"
    before = file.read_text()

    def run(cell):
        shell.run_cell(cell, store_history=True).raise_error()

    try:
        shell.user_ns["op"] = step_up
        run("%load_ext opkit_widgets")
        with pytest.raises(OpkitError, match=r"--name StepUpFunctor:2  kernels/funcs/pooling.h:"):
            run("%kernel op --name StepUpFunctor")
        run("%kernel op --name StepUpFunctor:1")
        cell = shell.rl_next_input.replace(WRONG, RIGHT)
        assert "StepDown" not in cell
        for wrong in (cell.removesuffix("};"), cell + "\nint helper;"):
            with pytest.raises(OpkitError, match="Nothing was written"):
                run(wrong)
        with pytest.raises(OpkitError, match="drop kernels of other ops, such as step_down"):
            run("%%kernel op\nvoid StepUpKernel() {}")
        with pytest.raises(OpkitError, match="A macro defines StepDownKernel"):
            run("%kernel op --name StepDownKernel")
        run(cell)
        run(cell)
        assert file.read_text() == before.replace(WRONG, RIGHT)
        edit(step_up, "pooling.cc", RIGHT, "size + x[i]")
        run(cell)
        assert "size + x[i]" in file.read_text()
        run("%%kernel op --body\n  int mine;")
        assert "{\n  int mine;\n}" in (step_up.path / "kernels/cpu/steps_kernel.cc").read_text()
    finally:
        InteractiveShell.clear_instance()


@pytest.mark.long
def test_a_fix_proves_itself_with_nothing_remembered(family, step_up):
    edit(step_up, "pooling.cc", WRONG, RIGHT)
    with (step_up.path / "reference.py").open("a") as file:
        file.write("\ndef cases():\n    yield {'x': [0.0, 12.5], 'size': 3.0}\n")
    before = snapshot(family)
    patch = step_up.export(family)
    rows = rows_of(patch)
    assert {row.status for row in patch.results} == {"pass"}, patch
    assert "test_regression_1" in rows["fails before"].detail
    assert "reaches 1 of 1 changed lines" in rows["changed lines"].detail
    assert changed(family, before) == {f"{KERNELS}/funcs/pooling.cc", TEST}
    test = (family / TEST).read_text()
    assert "[0.0, 12.5]" in test and "def test_float32" in test
    assert any("funcs/pooling.cu" in note for note in patch.notes)

    moved = Op(step_up.path.rename(step_up.path.with_name("moved")))
    assert moved.export(family, verify=False).files == ()


@pytest.mark.long
def test_a_change_that_proves_nothing_or_draws_a_warning_fails(family, tmp_path):
    write_files(family, {"cmake/flags.cmake": "set(CMAKE_CXX_STANDARD 20)\n"})
    op = Op.adopt("step_down", checkout=family, to=tmp_path / "down")
    (op.path / "reference.py").write_text(REFERENCE.replace("+", "-"))
    edit(op, "pooling.cc", "out[i] = x[i] - size;", "out[i] = -size + x[i];")
    rows = rows_of(op.export(family, dry_run=True))
    assert rows["fails before"].is_failure and "proves nothing" in rows["fails before"].detail
    assert "-std=c++20" in rows["compiles there"].detail
    edit(op, "pooling.cc", "out[i] = -size", "int unused = 0;\n      out[i] = -size")
    row = rows_of(op.export(family, dry_run=True))["compiles there"]
    assert row.is_failure and "unused variable 'unused'" in row.detail


@pytest.mark.long
def test_a_new_attribute_is_carried_to_every_user(family, step_up):
    step_up.edit(
        args="(Tensor x, float size = 1.0, int times = 1)", cases={"times": {"choices": [1, 3]}}
    )
    edit(step_up, "reference.py", "x + size", "x + size * times")
    edit(step_up, "steps_kernel.cc", "size, result", "size, times, result")
    for name in ("pooling.h", "pooling.cc"):
        file = step_up.path / "kernels/funcs" / name
        file.write_text(file.read_text().replace("float size,", "float size, int times,", 1))
    edit(step_up, "pooling.cc", WRONG, "x[i] + size * times")

    patch = step_up.export(family)
    rows = rows_of(patch)
    assert [name for name, row in rows.items() if row.status != "pass"] == ["other users"], patch
    assert rows["other users"].detail.splitlines()[1:] == [
        f"{KERNELS}/funcs/pooling.cu:7: StepUpFunctor has its old parameters here"
    ]
    stairs = (family / "python/paddle/nn/stairs.py").read_text()
    assert "step_up(x, 1.0, 1)" in stairs and "(size + 1)," in stairs and "    1," in stairs
    xpu = (family / KERNELS / "xpu/step_up_kernel.cc").read_text()
    assert "int times," in xpu and "has_default_times = times == 1;" in xpu
    ops = (family / "paddle/phi/ops/yaml/ops.yaml").read_text()
    assert (ops.count("func : StepInferMeta"), ops.count("func : StepUpInferMeta")) == (1, 1)
    assert "StepInferMeta stays as it is for step_down" in "\n".join(patch.notes)
    assert "'times': 3" in (family / TEST).read_text()

    gpu = family / KERNELS / "funcs/pooling.cu"
    gpu.write_text(gpu.read_text().replace("float size,", "float size, int times,", 1))
    again = step_up.export(family)
    assert again.passed and again.files == (), again
