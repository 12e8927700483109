"""The engine checks an op that is nowhere on disk, against the Paddle that it is given."""

import sys
from dataclasses import replace

import pytest

from folders import EXAMPLES, FORMULA
from opkit import OpkitError
from opkit.build.paddle_install import find_paddle_install
from opkit.check.engine import check
from opkit.check.options import CheckOptions
from opkit.spec.draft import Draft
from opkit.spec.folder import OpFolder
from opkit.spec.implementation import ComposedApi, PhiOp
from opkit.spec.sources import CellPosition, OpSources, SourceFile

KERNEL = "kernels/cpu/softclip_kernel.cc"
QUICK = CheckOptions(quick=True)


def check_softclip(place, formula, replayed=(), cells=()):
    folder = OpFolder.open(EXAMPLES / "softclip")
    files = dict(folder.implementation().sources.files)
    files[KERNEL] = files[KERNEL].replace(FORMULA.encode(), formula.encode())
    reference = SourceFile(place / "reference.py", folder.reference().content)
    implementation = PhiOp(OpSources(place, files, cells=cells))
    paddle = find_paddle_install()
    return check(folder.spec, implementation, reference, QUICK, paddle=paddle, replayed=replayed)


def test_kernels_in_memory_fail_and_are_mended(tmp_path):
    wrong = check_softclip(tmp_path / "nowhere", "y[i] = std::tanh(in[i]) * limit;")
    assert "y[i] = std::tanh(in[i]) * limit;" in wrong.findings[0].source
    mended = check_softclip(tmp_path / "nowhere", FORMULA, wrong.failing_cases)
    assert mended.passed
    assert next(each.case for each in mended.results if each.case).startswith("#1 float32 shrunk")
    assert list(tmp_path.iterdir()) == []


def test_an_error_names_the_cell_that_came_with_the_sources(tmp_path):
    cell = CellPosition(KERNEL, "", "cell [7]", 1, "y[i] = nonsense;")
    (finding,) = check_softclip(tmp_path, cell.written, cells=(cell,)).findings
    assert "(cell [7], line 2): error:" in finding.detail


def test_ops_run_in_the_interpreter_of_the_given_paddle(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nSCALE=3 exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    spec = Draft(name="scale", args="(Tensor x)", builtin="a.scale").to_spec()
    spec = replace(spec, builtin=None)
    api = b"import os\ndef scale(x):\n    return x * float(os.environ['SCALE'])\n"
    op = ComposedApi(OpSources(tmp_path, api=SourceFile(tmp_path / "api.py", api)))
    reference = SourceFile(
        tmp_path / "reference.py", b"def numpy_reference(x):\n    return x * 3\n"
    )
    paddle = replace(find_paddle_install(), python=str(python))
    assert check(spec, op, reference, QUICK, paddle=paddle).passed
    with pytest.raises(OpkitError, match="not the installed one"):
        check(spec, op, reference, QUICK, paddle=replace(paddle, is_importable=False))
