import pytest

from folders import FORMULA, edit, failed_checks, file_of
from opkit import Op, OpkitError, authoring


@pytest.mark.parametrize(
    "fields",
    [
        {"args": "(Tensor x, float a = 1.0)"},
        {"args": "(Tensor x, Tensor[] ys, str mode, int[] k)", "output": "Tensor(a), Tensor(b)"},
        {"args": "(int n, DataType dtype, Place place = {})", "dtypes": ["int32", "float16"]},
    ],
)
def test_skeletons_compile_and_fail_the_check(tmp_path, fields):
    report = Op.new(tmp_path / "fresh_op", **fields).check(quick=True)
    assert not report.passed
    assert failed_checks(report) == {"forward"}
    assert "not written yet" in report.findings[0].detail


def test_a_bad_signature_writes_nothing(tmp_path):
    with pytest.raises(OpkitError, match="unknown type Tenser"):
        Op.new(tmp_path / "op", args="(Tenser x)")
    assert not (tmp_path / "op").exists()


def test_new_never_overwrites(softclip):
    with pytest.raises(OpkitError, match="already exists"):
        Op.new(softclip, args="(Tensor y)")
    (softclip.path / "op.yaml").unlink()
    Op.new(softclip.path, args="(Tensor x, float limit = 1.0)")
    assert FORMULA in file_of(softclip, "softclip_kernel.cc").read_text()


def test_an_op_still_passes_with_another_name_attribute_and_dtypes(softclip):
    softclip.edit(
        name="soft_cap", args="(Tensor x, bool b = true, float limit = 1.0)", dtypes=["float64"]
    )
    assert FORMULA in file_of(softclip, "soft_cap_kernel.cc").read_text()
    assert not list(softclip.path.rglob("softclip*"))
    report = softclip.check(quick=True)
    assert report.passed, report


def test_a_gradient_kernel_is_put_aside_and_comes_back(softclip):
    softclip.edit(backward=False)
    assert softclip.check(quick=True).passed
    softclip.edit(args="(Tensor x, float limit = 1.0, int k = 0)")
    softclip.edit(backward=True)
    report = softclip.check(quick=True)
    assert report.passed, report
    assert any(result.check == "backward" and result.compared for result in report.results)


def test_text_from_an_editor_is_kept_and_the_kits_own_is_not(softclip):
    edit(softclip, "reference.py", "import torch", "import torch  # mine")
    first = authoring.write_source(softclip.path, "reference.py", "one", cell="one")
    assert "# mine" in first.backup.read_text()
    assert authoring.write_source(softclip.path, "reference.py", "two").backup is None


def test_a_path_outside_the_folder_is_refused(softclip):
    with pytest.raises(OpkitError, match="not inside the op folder"):
        authoring.write_source(softclip.path, "../x.cc", "")


def test_gpu_kernels_are_added_follow_the_signature_and_are_set_aside(softclip):
    forward = softclip.path / "kernels/gpu/softclip_kernel.cu"
    assert len(softclip.edit(gpu=True)) >= 2
    forward.write_text(forward.read_text() + "// mine\n")
    softclip.edit(args="(Tensor x, float limit = 1.0, bool fast = false)")
    assert "bool fast" in forward.read_text()
    softclip.edit(gpu=False)
    assert not list(softclip.path.rglob("*.cu"))
    softclip.edit(gpu=True)
    assert forward.read_text().endswith("// mine\n")
