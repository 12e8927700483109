import shutil

import pytest

from folders import FORMULA, NAMES, edit, failed_checks, file_of, opkit
from opkit import Op, OpkitError
from opkit.authoring.cells import write_body, write_source
from opkit.spec.folder import OpFolder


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
    first = write_source(softclip.path, "reference.py", "one")
    assert "# mine" in first.backup.read_text()
    assert write_source(softclip.path, "reference.py", "two").backup is None


def test_a_path_outside_the_folder_is_refused(softclip):
    with pytest.raises(OpkitError, match="not inside the op folder"):
        write_source(softclip.path, "../x.cc", "")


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


def texts_of(op):
    files = [file for file in op.path.rglob("*") if file.is_file()]
    return {str(file.relative_to(op.path)): file.read_bytes() for file in files}


CHANGES = [
    {"name": "soft_cap"},
    {"args": "(Tensor x, int k = 0, float limit = 1.0)"},
    {"dtypes": ["float32"]},
]


@pytest.mark.parametrize(
    ("off", "on"),
    [
        ({"backward": False}, {"backward": True}),
        ({"gpu": False}, {"gpu": True}),
        ({"backward": False, "gpu": False}, {"backward": True, "gpu": True}),
        ({"backward_invoke": "scale(out_grad)"}, {"backward_invoke": ""}),
        (
            {"cases": {"x": {"grad": False}}},
            {"cases": {"x": {}}, "backward": True},
        ),
    ],
)
def test_what_is_set_aside_follows_every_change_and_comes_back(example, tmp_path, off, on):
    op = example("softclip", gpu=True)
    edit(op, "softclip_grad_kernel.cc", "dev_ctx", "ctx")
    straight = Op(shutil.copytree(op.path, tmp_path / "straight"))
    op.edit(**off)
    for change in CHANGES:
        op.edit(**change)
        straight.edit(**change)
    op.edit(**on)
    assert OpFolder.open(op.path).spec.entries == OpFolder.open(straight.path).spec.entries
    assert texts_of(op) | {"op.yaml": ""} == texts_of(straight) | {"op.yaml": ""}


@pytest.mark.parametrize("name", NAMES)
def test_turning_the_gradient_off_and_on_gives_the_same_op(example, name):
    op = example(name, gpu=True)
    spec, texts = OpFolder.open(op.path).spec, texts_of(op)
    op.edit(backward=False)
    assert not OpFolder.open(op.path).spec.derivatives
    op.edit(backward=bool(spec.derivatives))
    assert OpFolder.open(op.path).spec == spec
    assert texts_of(op) | {"op.yaml": ""} == texts | {"op.yaml": ""}


def test_a_second_order_that_was_off_stays_off(example):
    op = example("sum_squares")
    kernel = file_of(op, "sum_squares_double_grad_kernel.cc").read_text()
    for change in ({"double_backward": False}, {"backward": False}, {"backward": True}):
        op.edit(**change)
    assert len(OpFolder.open(op.path).spec.derivatives) == 1
    op.edit(double_backward=True)
    assert file_of(op, "sum_squares_double_grad_kernel.cc").read_text() == kernel


def test_a_kernel_that_the_first_release_set_aside_survives_a_rename(softclip):
    softclip.edit(backward=False)
    (softclip.path / ".unused-gradient").unlink()
    softclip.edit(name="soft_cap")
    softclip.edit(backward=True)
    assert not list(softclip.path.rglob("*.unused"))
    report = softclip.check(quick=True)
    assert report.passed, report
    assert any(result.check == "backward" and result.compared for result in report.results)


def test_unedited_gpu_skeletons_follow_an_edit_and_their_removal_is_told(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x)", gpu=True)
    op.edit(name="other", args="(Tensor x, int k = 1)")
    assert ["int k" in file.read_text() for file in op.path.rglob("other*.cu")] == [True, True]
    said = opkit("edit", op.path, "--no-gpu").stdout
    assert f"Removed {op.path}/kernels/gpu/other_kernel.cu" in said


def test_a_save_keeps_each_files_line_ends_and_byte_order_mark(softclip, tmp_path):
    plain = Op(shutil.copytree(softclip.path, tmp_path / "plain"))

    def as_on_windows(data):
        return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")

    for name, data in texts_of(softclip).items():
        (softclip.path / name).write_bytes(as_on_windows(data))
    for op in (softclip, plain):
        op.edit(name="cap", args="(Tensor x, float limit = 1.0, int k = 0)", dtypes=["float32"])
        write_body(op.path, "infermeta.cc", "CapInferMeta", "int a;\nint b;")
    ours, theirs = texts_of(softclip), texts_of(plain)
    for name in ("op.yaml", "reference.py", "infermeta.cc", "kernels/cpu/cap_kernel.cc"):
        assert ours[name] == as_on_windows(theirs[name])
    assert b"limit, k" in ours["reference.py"]


def test_a_file_with_a_missing_brace_is_not_cut_at_a_guess(softclip):
    edit(softclip, "softclip_kernel.cc", FORMULA, f"if (true) {{ {FORMULA}")
    before = texts_of(softclip)
    with pytest.raises(OpkitError, match=r"softclip_kernel.cc:\d+: the \{ on this line is never"):
        write_body(softclip.path, "kernels/cpu/softclip_kernel.cc", "SoftclipKernel", "")
    assert texts_of(softclip) == before


@pytest.mark.parametrize(
    "fields",
    [
        {"args": "(Tensor class)"},
        {"args": "(Tensor x, int not_eq = 1)"},
        {"args": "(Tensor x, bool requires = true)"},
        {"args": "(Tensor x)", "output": "Tensor(return)"},
        {"args": "(Tensor x, Tensor x_grad)"},
        {"args": "(Tensor x, float out_grad = 1.0)"},
        {"args": "(Tensor x, Tensor grad_out)", "double_backward": True},
        {"args": "(Tensor x)", "name": "while"},
    ],
)
def test_a_name_that_cannot_work_is_refused(tmp_path, fields):
    with pytest.raises(OpkitError, match=r"Rename it|another name"):
        Op.new(tmp_path / "op", **fields)


def test_an_op_that_was_saved_with_a_keyword_is_told_so_and_can_be_mended(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x, int klass = 1)")
    edit(op, "op.yaml", "klass", "class")
    with pytest.raises(OpkitError, match="class is reserved in a C"):
        op.check(quick=True)
    op.edit(args="(Tensor x, int kind = 1)")
    assert "int kind" in file_of(op, "op_kernel.cc").read_text()


def test_changed_arguments_of_new_are_reported_and_later_edits_are_not(tmp_path, capsys):
    def new(**fields):
        Op.new(tmp_path / "op", exist_ok=True, **{"args": "(Tensor x)"} | fields)
        return capsys.readouterr().err

    assert new() == new(args="( Tensor  x )") == new() == ""
    Op(tmp_path / "op").edit(args="(Tensor x, int k = 1)", summary="Mine.")
    assert new() == new(args="(Tensor x, int k = 1)") == ""
    said = new(args="(Tensor y)", gpu=True)
    assert "args is '(Tensor x, int k = 1)' there, and '(Tensor y)' here" in said
    assert ".edit(args='(Tensor y)', gpu=True)" in said
    assert "summary" not in said
    assert "there, and '(Tensor x)' here" in new(), "the op had followed the call, which went back"
    assert "brackets" in new(args="(Tensor x")


def test_new_refuses_to_stand_one_builtin_in_for_another(tmp_path):
    Op.new(tmp_path / "op", args="(Tensor x)", builtin="paddle.tanh", exist_ok=True)
    with pytest.raises(OpkitError, match=r"holds paddle.tanh, and not paddle.sin. Give another"):
        Op.new(tmp_path / "op", args="(Tensor x)", builtin="paddle.sin", exist_ok=True)


def test_a_saved_shape_of_any_is_not_one_dimension(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x)", cases={"x": {"shape": "size"}})
    edit(op, "op.yaml", "size", "any")
    assert OpFolder.open(op.path).spec.domain("x").shape is None
    op.edit(cases={"x": {"shape": "m n"}})
    assert len(OpFolder.open(op.path).spec.domain("x").shape) == 2


def test_a_body_goes_into_the_definition_that_is_compiled(softclip):
    name, function = "infermeta.cc", "SoftclipInferMeta"
    file, other = softclip.path / name, f"void {function}(int) {{ other(); }}"
    sound = file.read_text()
    file.write_text(f"#if 0\n{other}\n#endif\n{sound}")
    write_body(softclip.path, name, function, "mine();")
    assert other in file.read_text() and "mine();" in file.read_text()
    file.write_text(f"#ifdef OLD\n{other}\n#else\n{sound}#endif\n")
    with pytest.raises(OpkitError, match="more than once, at lines 2, "):
        write_body(softclip.path, name, function, "mine();")


def test_a_kernel_behind_an_invoke_with_a_second_order_follows_a_rename(softclip):
    kernel = file_of(softclip, "softclip_grad_kernel.cc").read_text()
    softclip.edit(backward_invoke="scale(out_grad)")
    for change in ({"double_backward": True}, {"name": "cap"}, {"backward_invoke": ""}):
        softclip.edit(**change)
    softclip.edit(name="softclip")
    assert file_of(softclip, "softclip_grad_kernel.cc").read_text().split() == kernel.split()


def test_an_unused_kernel_of_another_name_stays_unused(example):
    op = example("softclip", gpu=True)
    text = file_of(op, "softclip_grad_kernel.cu").read_text().replace("softclip", "older")
    (op.path / "kernels/gpu/older_grad_kernel.cu.unused").write_text(text)
    assert op.edit(summary="Another.") == ["op.yaml"]


def test_a_renamed_output_is_still_read_by_backward(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x)", backward_needs=["out"])
    op.edit(output="Tensor(result)")
    assert "DenseTensor& result," in file_of(op, "op_grad_kernel.cc").read_text()


def test_a_name_like_a_gradient_is_free_where_there_is_no_such_gradient(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x, Tensor x_grad)", cases={"x": {"grad": False}})
    assert OpFolder.open(op.path).spec.differentiable == ("x_grad",)
