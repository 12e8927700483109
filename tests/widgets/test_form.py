import gettext

import pytest

from folders import EXAMPLES, FORMULA, edit, file_of
from opkit import Op, OpkitError
from opkit.base import messages
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import OpFolder
from opkit_widgets import CompatForm, OpForm
from opkit_widgets.language import labels_of


def test_a_form_makes_an_op_and_reopens_it(tmp_path):
    form = OpForm(tmp_path / "shift")
    form._attributes.add_button.click()
    (row,) = form._attributes.rows
    row.type.value, row.name.value, row.default.value = "int", "axis", "-1"
    row.domain["axis_of"].value = "x"
    form._inputs.rows[0].domain["range"].value = "0, 1e3"
    form._inputs.rows[0].domain["shape"].value = "*batch n"
    form._outputs.rows[0].needed.value = True
    form._dtypes["float64"].value = False
    assert "(Tensor x, Tensor out, Tensor out_grad, int axis)" in form._yaml.value
    assert "void ShiftGradKernel(" in form._cpp.value
    assert not (tmp_path / "shift").exists()

    form._save.click()
    spec = OpFolder.open(tmp_path / "shift").spec.to_dict()
    assert spec["dtypes"] == ["float32"]
    assert spec["cases"] == {
        "x": {"shape": "*batch n", "range": [0, 1000]},
        "axis": {"axis_of": "x"},
    }
    assert OpForm(tmp_path / "shift")._yaml.value == form._yaml.value


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        (lambda row: row.default, "<big>", "&lt;big&gt; is not a C++ constant"),
        (lambda row: row.name, "2nd", "is not a name"),
        (lambda row: row.name, "x", "used twice"),
        (lambda row: row.name, "class", "class is reserved"),
        (lambda row: row.name, "x_grad", "a gradient of x"),
        (lambda row: row.domain["choices"], "1, a", "is not a number"),
        (lambda row: row.domain["range"], "1", "two numbers"),
    ],
)
def test_an_error_stands_beside_its_field_and_stops_saving(softclip, field, value, words):
    form = OpForm(softclip)
    (row,) = form._attributes.rows
    before, field(row).value = field(row).value, value
    assert words in row.message.value
    assert form._save.disabled
    field(row).value = before
    assert (row.message.value, form._save.disabled) == ("", False)


def test_an_error_is_translated_and_stays_beside_its_field(softclip, monkeypatch):
    class Shouting(gettext.NullTranslations):
        def gettext(self, message):
            return message.replace("is used twice", "IS USED TWICE")

    monkeypatch.setattr(messages, "catalogue", Shouting)
    form = OpForm(softclip)
    (row,) = form._attributes.rows
    row.name.value = "x"
    assert "x IS USED TWICE" in row.message.value


def test_a_form_opens_although_a_kernel_cannot_be_read(softclip):
    kernel = file_of(softclip, "softclip_kernel.cc")
    kernel.write_bytes(kernel.read_text().encode("utf-16"))
    assert OpForm(softclip)._name.value == "softclip"


def test_saving_keeps_the_bodies(softclip):
    form = OpForm(softclip)
    form._attributes.add_button.click()
    form._save.click()
    kernel = file_of(softclip, "softclip_kernel.cc").read_text()
    assert "float alpha," in kernel
    assert FORMULA in kernel
    assert softclip.check(quick=True).passed


def test_an_edit_made_elsewhere_is_not_overwritten(softclip):
    form = OpForm(softclip)
    edit(softclip, "op.yaml", "6.0", "7.0")
    form._save.click()
    assert "Press Reload" in form._other_message.value
    assert "7.0" in file_of(softclip, "op.yaml").read_text()


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir()))
def test_opening_and_saving_changes_nothing(example, name):
    form = OpForm(example(name))
    form._save.click()
    assert form._status.text == "Nothing changed."


def test_the_form_offers_gpu_skeletons(softclip):
    form = OpForm(softclip.path)
    form._gpu.value = True
    form._save.click()
    assert "__global__" in file_of(softclip, "softclip_grad_kernel.cu").read_text()
    assert OpForm(softclip.path)._gpu.value


def test_the_form_says_what_ops_yaml_can_of_outputs_and_gradients(tmp_path):
    form = OpForm(tmp_path / "halves")
    form._outputs.add_button.click()
    parts, kept = form._outputs.rows
    parts.type.value, parts.size.value = "Tensor[]", "2"
    kept.view.value, kept.intermediate.value = "x", True
    form._invoke.value = "concat(out_grad, 0)"
    form._save.click()
    spec = OpFolder.open(tmp_path / "halves").spec.to_dict()
    assert spec["forward"]["output"] == "Tensor[](out){2}, Tensor(out2)"
    assert (spec["forward"]["view"], spec["forward"]["intermediate"]) == ("(x -> out2)", "out2")
    assert spec["backward"][0]["invoke"] == "concat(out_grad, 0)"
    assert OpForm(tmp_path / "halves")._yaml.value == form._yaml.value


def test_second_order_is_turned_on_and_off(softclip):
    before = OpFolder.open(softclip.path).spec
    form = OpForm(softclip.path)
    form._double.value = True
    form._save.click()
    assert "grad_x_grad" in file_of(softclip, "softclip_double_grad_kernel.cc").read_text()
    form._double.value = False
    form._save.click()
    assert OpFolder.open(softclip.path).spec == before


@pytest.mark.parametrize("make", [OpForm, lambda op: CompatForm("sum", to=op.path)])
def test_every_label_has_a_chinese_one(softclip, monkeypatch, make):
    monkeypatch.setenv("OPKIT_LANGUAGE", "zh_CN.UTF-8")
    form = make(softclip)

    def labels():
        return [getattr(widget, trait) for widget, trait in labels_of(form)]

    chinese = labels()
    form._language.value = "en"
    same = {english for english, shown in zip(labels(), chinese, strict=True) if english == shown}
    assert chinese and same - set(DTYPES) <= {"op.yaml", "\N{ZERO WIDTH SPACE}"}


def test_a_switch_of_language_keeps_what_was_typed(softclip):
    form = OpForm(softclip, language="en")
    form._summary.value = "name"
    form._language.value = "zh"
    assert (form._save.description, form._summary.value) == ("保存", "name")
    with pytest.raises(OpkitError, match=r"language 必须是.*'fr'"):
        OpForm(softclip, language="fr")


def test_the_choice_of_language_holds_for_the_whole_kernel(softclip):
    form, other = OpForm(softclip), OpForm(softclip)
    form._language.value = "zh"
    assert (other._save.description, OpForm(softclip)._save.description) == ("保存", "保存")
    with pytest.raises(OpkitError, match="不是目录"):
        Op(softclip.path / "absent")
    other._language.value = "en"
    assert form._save.description == "Save"


def test_a_row_is_moved_as_its_message_asks(softclip):
    form = OpForm(softclip)
    form._attributes.add_button.click()
    limit, added = form._attributes.rows
    added.name.value, added.default.value = "a", ""
    assert "move it" in added.message.value
    assert (limit.up.disabled, added.up.disabled, added.down.disabled) == (True, False, True)
    added.up.click()
    form._save.click()
    assert [arg.name for arg in OpFolder.open(softclip.path).spec.forward.args] == [
        "x",
        "a",
        "limit",
    ]


def test_a_builtins_rows_move_among_the_places_of_their_kind(tmp_path):
    op = Op.new(tmp_path / "op", args="(Tensor x, int axis, Tensor y)", builtin="paddle.index_add")
    form = OpForm(op)
    form._inputs.rows[0].down.click()
    assert "(Tensor y, int axis, Tensor x)" in form._yaml.value


@pytest.mark.parametrize(
    ("typed", "rank"), [("any", ""), ("Any", ""), ("任意", ""), ("*batch n", ""), ("matrix", "1")]
)
def test_a_shape_of_any_is_any_and_a_fixed_rank_is_said(tmp_path, typed, rank):
    form = OpForm(tmp_path / "op")
    (row,) = form._inputs.rows
    row.domain["shape"].value = typed
    assert (row.message.value, row._rank.text) == ("", rank)
    assert ("shape" in form._yaml.value) == (typed in ("*batch n", "matrix"))


def test_the_form_turns_a_gradient_on_as_it_was(example):
    op = example("trace")
    before, form = OpFolder.open(op.path).spec, OpForm(op)
    for is_on in (False, True):
        form._backward.value = is_on
        form._save.click()
    assert OpFolder.open(op.path).spec == before


def test_naming_a_torch_function_fills_a_new_form_in(tmp_path):
    form = OpForm(tmp_path / "shrink")
    form._torch_function.value = "torch.nothing"
    assert "torch has no function" in form._torch_message.value
    form._torch_function.value = "torch.nn.functional.celu"
    (row,) = form._attributes.rows
    assert (row.label, row.default.value, form._torch_message.value) == ("alpha", "1.0", "")
    assert not (tmp_path / "shrink").exists()
    op = form.save()
    assert "return F.celu(x, alpha=alpha)" in (op.path / "reference.py").read_text()
    assert form._from_torch.layout.display == "none"
