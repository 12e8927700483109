"""What the tests do to op folders."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np

from opkit import Op, OpkitError
from opkit.authoring.cells import write_body
from opkit.build.builder import build
from opkit.build.driver import find_gpu
from opkit.build.nvcc import find_nvcc
from opkit.build.paddle_install import find_paddle_install
from opkit.spec.folder import OpFolder

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "notebooks" / "ops"
NAMES = sorted(path.name for path in EXAMPLES.iterdir())
CUSTOM_EXAMPLES = ROOT / "notebooks" / "custom_ops"
ROW_SUM = ROOT / "tests" / "gpu" / "row_sum"
LIBRARY_SUM = ROOT / "tests" / "gpu" / "library_sum"

FORMULA = "y[i] = std::tanh(in[i] / limit) * limit;"
"""The one line of softclip's kernel that computes."""


def _is_there(find):
    try:
        return bool(find())
    except OpkitError:
        return False


HAS_NVCC = _is_there(find_nvcc)
HAS_GPU = HAS_NVCC and _is_there(find_gpu)


def file_of(op, name):
    (found,) = op.path.rglob(name)
    return found


def edit(op, name, old, new):
    """Gives the line at which the change begins."""
    file = file_of(op, name)
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))
    return text[: text.index(old)].count("\n") + 1


def plant(softclip, code):
    """Put `code` in place of softclip's formula, and give the place of that line."""
    return f"kernels/cpu/softclip_kernel.cc:{edit(softclip, 'softclip_kernel.cc', FORMULA, code)}"


def failed_checks(report):
    return {finding.check for finding in report.findings}


def finding_of(report, check):
    assert check in failed_checks(report), report
    return next(finding for finding in report.findings if finding.check == check)


def opkit(*arguments, **options):
    command = [sys.executable, "-m", "opkit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def papermill(name, directory, **parameters):
    """Runs a shipped notebook in `directory`. Gives the exit status, and its outputs as JSON."""
    flags = [word for key, value in parameters.items() for word in ("-p", key, str(value))]
    notebook, executed = ROOT / f"notebooks/{name}.ipynb", directory / "out.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, executed, *flags]
    status = subprocess.run(command, capture_output=True, cwd=directory).returncode
    outputs = [cell.get("outputs") for cell in nbformat.read(executed, as_version=4).cells]
    return status, json.dumps(outputs, ensure_ascii=False)


def check_way(way, target, rows=3, *, folder=ROW_SUM, **options):
    """Check row_sum or library_sum by one of its GPU kernels."""
    x = np.random.default_rng(0).uniform(-4, 4, (rows, 71)).astype("float32")
    return Op(folder).check(targets=[target], cases=[{"x": x, "way": way}], **options)


def write_bodies(op, **bodies):
    for function, (name, body) in bodies.items():
        write_body(op.path, name, function, body)


def build_of(op, profile, kind):
    folder = OpFolder.open(op.path)
    sources = folder.implementation().sources
    return build(folder.spec, sources, find_paddle_install(), profile, kind=kind)
