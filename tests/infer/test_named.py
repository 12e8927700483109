"""Checking an installed API by its name alone."""

import json
import subprocess
import sys

import pytest

from folders import opkit
from opkit import Op, OpkitError
from opkit.build.paddle_install import find_paddle_install
from opkit.check.options import CheckOptions
from opkit.infer.adapters import all_adapters
from opkit.infer.apis import folder_for_api
from opkit.infer.named import check_named
from opkit.spec.document import parse_spec

F = "paddle.nn.functional"

# api: (the check, its status, words of the detail)
FAULTS = {
    "paddle.cross": ("frozen_input", "crash", "SIGSEGV"),
    "paddle.linalg.solve": ("frozen_input", "crash", "with x frozen: SIGSEGV"),
    "paddle.unstack": ("unused_output", "crash", "SIGSEGV"),
    "paddle.remainder": ("forward", "crash", "SIGFPE"),
    "paddle.bmm": ("unwritten", "fail", "leftover memory"),
    "paddle.argmax": ("refusal", "fail", "leftover memory"),
    f"{F}.log_softmax": ("forward", "fail", "is -64."),
    "paddle.prod": ("backward", "fail", "is nan"),
    f"{F}.silu": ("backward", "fail", "is nan"),
    "paddle.logsumexp": ("forward", "fail", "is nan, and torch_reference gives -inf"),
    f"{F}.relu": ("forward", "fail", "is 0., and torch_reference gives nan"),
    "paddle.isclose": ("forward", "fail", "is True, and torch_reference gives False"),
}


def described(api):
    folder = folder_for_api(find_paddle_install(), api)
    assert not folder.why_undescribed
    return parse_spec(folder.files["op.yaml"]).to_dict(), folder.files["reference.py"]


@pytest.mark.once
@pytest.mark.parametrize("api", FAULTS)
def test_a_fault_is_found_by_name_and_its_script_shows_it_without_the_kit(api):
    check, status, words = FAULTS[api]
    findings = check_named(api, CheckOptions()).findings
    found = next(
        f for f in findings if (f.check, f.status) == (check, status) and words in f.detail
    )
    assert "opkit" not in found.reproduce
    script = subprocess.run([sys.executable, "-c", found.reproduce], capture_output=True, text=True)
    assert script.returncode < 0 if status == "crash" else "AssertionError" in script.stderr


@pytest.mark.parametrize(
    ("api", "cases"),
    [
        ("paddle.bmm", {"x": {"shape": "m n k"}, "y": {"shape": "m k p"}}),
        ("paddle.maximum", {"x": {"shape": "*#batch"}, "y": {"shape": "*#batch"}}),
        ("paddle.linalg.det", {"x": {"shape": "*batch n n"}}),
        (f"{F}.softmax", {"axis": {"axis_of": "x"}}),
        (
            "paddle.index_select",
            {
                "x": {"shape": "*dims[axis=n]"},
                "index": {"shape": "k", "range": [0, "n-1"], "dtype": "int64"},
                "axis": {"axis_of": "x"},
            },
        ),
    ],
)
def test_valid_inputs_are_worked_out_with_no_adapter(api, cases):
    assert api not in all_adapters()
    assert described(api)[0]["cases"] == cases


def test_parameters_are_paired_by_meaning_and_not_by_place():
    assert "dilation=dilations, padding=paddings, stride=strides" in described(f"{F}.unfold")[1]
    assert described(f"{F}.dropout")[0]["cases"]["training"] == {"choices": [False]}


@pytest.mark.long
@pytest.mark.parametrize("api", ["paddle.median", f"{F}.avg_pool1d", f"{F}.linear"])
def test_a_convention_is_said_and_is_no_finding(api):
    checked = check_named(api, CheckOptions(quick=True))
    assert any(each.startswith("A convention") for each in checked.assumptions)
    assert checked.compared > 0
    assert not [f for f in checked.findings if f.check == "forward" and "[]" not in f.input]


def test_an_input_that_only_one_framework_takes_fails_only_a_strict_op(tmp_path):
    op = Op.new(tmp_path / "flip", builtin="paddle.flip", dtypes=["float32"])
    (op.path / "reference.py").write_text(
        "import torch\n\n\ndef torch_reference(x, axis):\n"
        "    if x.ndim == 3:\n        raise ValueError('not of rank 3')\n"
        "    return torch.flip(x, axis)\n"
    )
    report = op.check(quick=True)
    assert report.passed, report
    assert "may be conventions" in str(report).partition("\n")[0]
    assert any("not of rank 3" in d["detail"] for d in json.loads(report.to_json())["differences"])
    spec = op.path / "op.yaml"
    spec.write_text(spec.read_text().replace("strict: false\n", ""))
    assert {finding.check for finding in op.check(quick=True).findings} == {"refusal"}


def test_an_op_that_refuses_nearly_everything_does_not_pass_for_a_convention(tmp_path):
    op = Op.new(tmp_path / "t", builtin="paddle.linalg.det", args="(Tensor x)", dtypes=["float32"])
    (op.path / "reference.py").write_text("def numpy_reference(x):\n    return x.sum()\n")
    with (op.path / "op.yaml").open("a") as spec:
        spec.write("strict: false\ncases: {x: {shape: n}}\n")
    assert not op.check(quick=True).passed


def test_the_command_line_takes_a_name_with_the_flags_of_a_folder(tmp_path):
    lines = tmp_path / "lines.txt"
    lines.write_text(
        'paddle.cross(Tensor([4, 3],"float32"), Tensor([4, 2],"float32"), axis=1, )\n'
        'paddle.cross(Tensor([4, 3],"float32"), Tensor([4, 3],"float32"), axis=1, )\n'
    )
    result = opkit("check", "paddle.cross", "--configs", lines, "--json", "r.json", cwd=tmp_path)
    assert result.returncode == 1
    assert "assumed: The reference is torch.cross(x, y, dim=axis)." in result.stdout
    assert "2 config lines: 1 crashed, 0 failed, 0 compared and right, 1 refused" in result.stdout
    assert result.stdout.index("config: CRASH") < result.stdout.index("config: refused")
    assert 'opkit.Op.new("paddle_cross", builtin="paddle.cross"' in result.stdout
    report = json.loads((tmp_path / "r.json").read_text())
    assert [each["outcome"] for each in report["config_lines"]] == ["refused", "crashed"]


def test_an_api_that_cannot_be_described_gives_status_2_and_a_folder(tmp_path):
    result = opkit("check", "paddle.randperm", "paddle.sofmax", cwd=tmp_path)
    assert result.returncode == 2
    assert "its outputs are random" in result.stderr
    assert "Did you mean paddle.softmax?" in result.stderr
    reference = tmp_path / "paddle_randperm" / "reference.py"
    assert not Op(reference.parent).check(quick=True).passed
    reference.write_text("# mine\n")
    assert opkit("check", "paddle.randperm", cwd=tmp_path).returncode == 2
    assert reference.read_text() == "# mine\n"


def test_a_folder_for_a_name_is_ready_and_can_be_edited(tmp_path):
    op = Op.new(tmp_path / "op", builtin="paddle.tanh", dtypes=["float64"], name="mine")
    text = (op.path / "op.yaml").read_text()
    assert text.startswith("# The reference is torch.tanh(x).")
    assert all(part in text for part in ("op: mine", "[float64]", "strict: false", "(x -> out)"))
    assert op.check(quick=True).passed
    with pytest.raises(OpkitError, match="Give the op's arguments"):
        Op.new(tmp_path / "bare")
    with pytest.raises(OpkitError, match="flaot"):
        Op.new(tmp_path / "bare", builtin="paddle.tanh", dtypes="flaot")
    usual = Op.new(tmp_path / "bare", builtin="paddle.tanh_", dtypes="float32,float64")
    assert "dtypes: [float32, float64]\n" in (usual.path / "op.yaml").read_text()


def test_a_torch_function_gives_a_new_op_its_arguments_and_reference(tmp_path):
    op = Op.new(tmp_path / "shift", from_torch="torch.log_softmax")
    spec = parse_spec((op.path / "op.yaml").read_text()).to_dict()
    assert spec["forward"]["args"] == "(Tensor x, int64_t axis)"
    assert spec["cases"] == {"axis": {"axis_of": "x"}}
    assert "return torch.log_softmax(x, axis)" in (op.path / "reference.py").read_text()
    assert not op.check(quick=True).passed


@pytest.mark.long
@pytest.mark.parametrize("api", sorted(all_adapters()))
def test_each_adapter_describes_an_installed_api(api):
    folder = folder_for_api(find_paddle_install(), api)
    assert folder.why_undescribed == all_adapters()[api].why_not
