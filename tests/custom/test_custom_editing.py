"""Starting a custom op, changing its signature, and handing it in."""

import pytest
from custom_sources import DOUBLE_ON_GPU, HEAD, TWICE, TWICE_REFERENCE, adopted
from IPython.core.interactiveshell import InteractiveShell

from folders import edit, failed_checks, file_of, opkit
from opkit import Op, OpkitError
from opkit.source.conditions import without_other_hardware
from opkit_widgets import OpForm

SIGNATURES = [
    {"args": "(Tensor x, Tensor[] ys, Tensor bias, int64_t[] sizes, str mode)", "optional": "bias"},
    {"args": "(Tensor x, Tensor y)", "inplace": "(x -> out)", "gpu": True},
    {"args": "(Tensor x, float a)", "output": "Tensor(b), Tensor(c)", "double_backward": True},
    {"args": "(Tensor x, Tensor[] ys)", "optional": "ys", "dtypes": ["float32", "float16"]},
    {"args": "(int count)", "dtypes": ["float32"]},
]


@pytest.mark.parametrize("fields", SIGNATURES)
def test_a_skeleton_compiles_and_fails(tmp_path, fields):
    op = Op.new(tmp_path / "fresh", custom=True, **fields)
    report = op.check(quick=True)
    assert failed_checks(report) == {"forward"}, report
    assert "fresh is not written yet" in str(report)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"args": "(Tensor x, Scalar a)"}, "takes no Scalar"),
        ({"args": "(Tensor x)", "view": "(x -> out)"}, "does not apply to a custom op"),
        ({"args": "(Tensor x)", "output": "Tensor[](out){2}"}, "a list only in place"),
    ],
)
def test_what_paddle_cannot_register_is_refused(tmp_path, fields, words):
    with pytest.raises(OpkitError, match=words):
        Op.new(tmp_path / "fresh", custom=True, **fields)


@pytest.mark.unit
def test_valid_inputs_and_dtypes_never_change_the_source(gated_silu):
    cases = {"gate": {"dtype": "int32"}, "x": {"grad": False}}
    assert gated_silu.edit(dtypes=["float64"], cases=cases) == ["op.yaml"]


def test_the_registration_follows_a_new_signature(gated_silu):
    gated_silu.edit(name="gated", args="(Tensor x, Tensor gate, float beta = 1.0, int k = 2)")
    text = file_of(gated_silu, "gated_silu.cc").read_text()
    assert text.count('.Attrs({"beta: float", "k: int"})') == 2
    assert gated_silu.check(quick=True).passed


def test_a_gradient_that_is_turned_off_comes_back(gated_silu):
    source = file_of(gated_silu, "gated_silu.cc")
    before = source.read_text()
    gated_silu.edit(backward=False)
    assert "PD_BUILD_GRAD_OP" not in without_other_hardware(source.read_text())
    assert gated_silu.check(quick=True).passed
    gated_silu.edit(backward=True)
    assert source.read_text() == before


MIXED = """
std::vector<Tensor> Mix(const Tensor& x, float a, const Tensor& y /* same shape */) { return {x}; }
std::vector<Tensor> mix_back(const Tensor& out_grad, float a) { return {out_grad, out_grad}; }

PD_BUILD_OP(mix)
    .Inputs({"x" /* [B, S] */, "y"})  // Both are dense.
    .Outputs({"out"})
    .Attrs({"a: float" /* unused */})
    .SetKernelFn(PD_KERNEL(Mix));
PD_BUILD_GRAD_OP(mix)
    .Inputs({paddle::Grad("out")})
    .Outputs({paddle::Grad("x"), paddle::Grad("y")})
    .Attrs({"a: float"})
    .SetKernelFn(PD_KERNEL(mix_back));
"""


def test_an_edit_keeps_comments_and_parameters_in_any_mix(tmp_path):
    op = adopted(tmp_path, "mix", {"mix.cc": HEAD + MIXED})
    op.edit(args="(Tensor x, Tensor y)")
    text = file_of(op, "mix.cc").read_text()
    assert "Mix(const Tensor& x, const Tensor& y /* same shape */)" in " ".join(text.split())
    assert '.Inputs({"x" /* [B, S] */, "y"})  // Both are dense.' in text
    assert "/* unused */\n    .SetKernelFn" in text and ".Attrs" not in text
    op.build()


def test_a_gradient_comes_back_with_its_own_function_after_a_rename(tmp_path):
    op = adopted(tmp_path, "mix", {"mix.cc": HEAD + MIXED})
    op.edit(backward=False)
    op.edit(name="blend")
    op.edit(backward=True)
    text = file_of(op, "mix.cc").read_text()
    assert "PD_KERNEL(mix_back)" in text and text.count("PD_BUILD_GRAD_OP(blend)") == 1
    assert "#if 0" not in text and "BlendBackward" not in text
    op.build()


def test_a_registration_with_a_directive_is_not_rewritten(tmp_path):
    guarded = MIXED.replace('    .Outputs({"out"})\n', '#if 1\n    .Outputs({"out"})\n#endif\n')
    op = adopted(tmp_path, "mix", {"mix.cc": HEAD + guarded})
    with pytest.raises(OpkitError, match="has a preprocessor directive"):
        op.edit(args="(Tensor x, Tensor y)")
    assert file_of(op, "mix.cc").read_text() == HEAD + guarded


@pytest.mark.unit
def test_only_a_skeleton_changes_its_device(gated_silu, tmp_path):
    fresh = Op.new(tmp_path / "fresh", args="(Tensor x)", custom=True)
    assert {*fresh.edit(gpu=True)} == {"kernels/fresh.cu", "kernels/fresh.cc"}
    with pytest.raises(OpkitError, match="has code of yours"):
        gated_silu.edit(gpu=True)


def test_the_form_starts_one_and_leaves_a_saved_one_as_it_is(gated_silu, tmp_path):
    form = OpForm(tmp_path / "fresh")
    form._custom.value = True
    assert "PD_BUILD_GRAD_OP(fresh)" in form._cpp.value
    assert (form.save().path / "kernels/fresh.cc").is_file()
    before = file_of(gated_silu, "gated_silu.cc").read_text()
    OpForm(gated_silu.path).save()
    assert file_of(gated_silu, "gated_silu.cc").read_text() == before


def test_cells_write_its_functions(gated_silu, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell = InteractiveShell.instance()
    shell.user_ns["op"] = gated_silu
    for cell in (
        "%load_ext opkit_widgets",
        "%%infermeta op --body\n  return {gate_shape};",
        "%%kernel op --name Sigmoid\ntemplate <typename T> T Sigmoid(T v) { return v; }",
        "%%kernel op --grad --body --check\n  return oops;",
    ):
        shell.run_cell(cell, store_history=True).raise_error()
    InteractiveShell.clear_instance()
    text = file_of(gated_silu, "gated_silu.cc").read_text()
    assert "return {gate_shape};" in text and "std::exp" not in text and "y[i] =" in text
    assert "(cell [4], line 2): error" in capsys.readouterr().out


def statuses(patch):
    return {row.check: row.status for row in patch.results}


def test_the_unit_test_imports_the_named_module_and_runs_on_the_emulator(tmp_path):
    op = adopted(tmp_path, "twice", {"twice.cu": HEAD + DOUBLE_ON_GPU + TWICE}, TWICE_REFERENCE)
    file = tmp_path / "test_twice.py"
    patch = op.export(unittest=file, module="their.ops.gpu")
    assert statuses(patch) == {"check": "pass", "unit test": "pass"}, patch
    assert "on the emulator" in str(patch)
    text = file.read_text()
    assert "from their.ops.gpu import twice" in text and "return 2 * values" in text
    assert "opkit" not in text.partition("\n")[2]


@pytest.mark.long
def test_the_unit_test_fails_a_wrong_op_in_place(token_penalty, tmp_path):
    edit(token_penalty, "token_penalty.h", "counts[i] += 1;", "counts[i] += 2;")
    assert statuses(token_penalty.export(unittest=tmp_path / "t.py"))["unit test"] == "fail"


@pytest.mark.long
@pytest.mark.parametrize("name", ["gated_silu", "token_penalty"])
def test_an_example_gives_the_same_under_paddles_own_loader(request, tmp_path, name):
    patch = request.getfixturevalue(name).export(tmp_path / "new/package")
    on_gpu = {"setup.py for GPUs": "skip"} if name == "token_penalty" else {}
    assert statuses(patch) == {"check": "pass", "setup.py": "pass", **on_gpu}, patch


@pytest.mark.long
def test_a_source_that_only_the_kit_can_build_fails_its_setup(gated_silu, tmp_path):
    edit(gated_silu, "gated_silu.cc", '#include "paddle/extension.h"', "")
    assert statuses(gated_silu.export(tmp_path / "package"))["setup.py"] == "fail"


def test_a_package_names_the_headers_that_it_lacks(tmp_path):
    source = f'#include "fancy/json.hpp"\n{HEAD}{DOUBLE_ON_GPU}{TWICE}'
    files = {"twice.cu": source.replace("(twice)", "(static_opacity)")}
    op = adopted(tmp_path, "static_opacity", files, TWICE_REFERENCE)
    patch = op.export(tmp_path / "package", verify=False)
    assert "fancy/json.hpp, which the package lacks" in " ".join(str(patch).split())
    assert "import static_opacity\n" in (tmp_path / "package/test_static_opacity.py").read_text()


def test_an_export_keeps_what_was_edited_in_its_folder(gated_silu, tmp_path):
    package = tmp_path / "package"
    gated_silu.export(package, verify=False)
    edit(gated_silu, "gated_silu.cc", "one shape", "the same shape")
    assert [file.name for file in gated_silu.export(package, verify=False).files] == [
        "gated_silu.cc"
    ]
    (package / "setup.py").write_text("# Mine.\n")
    result = opkit("export", gated_silu.path, "--to", package, "--no-verify")
    assert (result.returncode, "setup.py is there already" in result.stderr) == (2, True)
    assert (package / "setup.py").read_text() == "# Mine.\n"
