from dataclasses import replace

import pytest

from folders import EXAMPLES
from opkit import OpkitError
from opkit.spec.document import parse_spec, print_spec
from opkit.spec.draft import Draft

pytestmark = pytest.mark.unit

TEXT = (EXAMPLES / "softclip" / "op.yaml").read_text()
CHOICES = "choices: [0.3, 1.0, 6.0]"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dtypes:", "dtype:", "op.yaml:22: dtype: unknown key. Did you mean dtypes?"),
        ("format: 1", "format: 2", "op.yaml:2: format: this opkit reads format 1"),
        ("format: 1", "", "format: this key is missing"),
        ("float64]", "float65]", "dtypes[1]: 'float65' is not a dtype"),
        ("[float32, float64]", "float32", "dtypes: should be a list"),
        ("[float32, float64]", "[]", "dtypes: is empty"),
        (
            "x, float limit = 1.0",
            "x, flaot limit",
            "op.yaml:5: forward.args: limit has the unknown",
        ),
        ("Tensor x, float limit = 1.0", "float limit, Tensor x", "move the tensor x before"),
        ("backward: softclip_grad", "backward: other", "no entry is called other"),
        ("  backward: softclip_grad\n", "", "nothing leads to softclip_grad"),
        ("(Tensor x, float limit) ->", "(Tensor x) ->", "backward[0].forward: does not match"),
        ("Tensor out_grad", "Tensor dout", "softclip gives no dout"),
        ("Tensor(x_grad)", "Tensor(y_grad)", "Did you mean x_grad?"),
        ("param: [x]", "param: [y]", "backward[0].infer_meta.param: y does not belong"),
        ("  limit:", "  limt:", "cases.limt: is no argument. Did you mean limit?"),
        (CHOICES, "choices: [a]", "cases.limit.choices: 'a' is not a number"),
        (CHOICES, "range: [2, 1]", "2 is above 1"),
        (CHOICES, "shape: n", "does not apply to float limit"),
        (CHOICES, f"{CHOICES}\n  x:\n    shape: *batch", "Put the value in quotes"),
        (CHOICES, f"{CHOICES}\n  x:\n    shape: n+1", "must also stand alone"),
        ("dtypes:", "@dtypes:", "op.yaml:22: this is not YAML"),
        ("dtypes:", "dtypes: [int32]\ndtypes:", "duplicate key"),
        (TEXT, "", "is empty"),
        (TEXT, "- a", "should be a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_key(old, new, words):
    assert old in TEXT
    with pytest.raises(OpkitError) as error:
        parse_spec(TEXT.replace(old, new))
    assert words in str(error.value)


@pytest.mark.parametrize("folder", sorted(EXAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_spec_survives_printing_and_the_form(folder):
    text = (folder / "op.yaml").read_text()
    spec = parse_spec(text)
    assert parse_spec(print_spec(spec)).to_dict() == spec.to_dict()
    assert print_spec(Draft.from_spec(spec).to_spec(spec), text) == text


def test_the_backward_entry_follows_what_it_needs():
    draft = Draft(
        name="pick",
        args="(Tensor x, Tensor index, int axis = 0)",
        output="Tensor(out), Tensor(mask)",
        backward_needs=("index", "mask"),
        no_gradient=("mask",),
        cases={"index": {"dtype": "int64"}},
    )
    (entry,) = draft.to_spec().to_dict()["backward"]
    assert entry["args"] == "(Tensor x, Tensor index, Tensor mask, Tensor out_grad, int axis)"
    assert (entry["output"], entry["no_need_buffer"]) == ("Tensor(x_grad)", "x")


def test_a_change_keeps_comments_and_hand_written_keys():
    text = TEXT.replace(
        "  backward: softclip_grad", "  backward: softclip_grad\n  traits: A  # why"
    )
    spec = parse_spec(text)
    draft = replace(Draft.from_spec(spec), args="(Tensor x, float limit = 1.0, int k = 2)")
    changed = print_spec(draft.to_spec(spec), text)
    assert set(text.splitlines()) - set(changed.splitlines()) == {
        line for line in text.splitlines() if "float limit" in line
    }
    assert changed.count("int k") == 3


def test_a_hand_written_key_gives_way_when_what_it_names_is_gone():
    spec = parse_spec(TEXT.replace("SoftclipInferMeta", "UnchangedInferMeta\n    param: [x]"))
    draft = Draft.from_spec(spec).with_signature("(Tensor y, float limit = 1.0)", "Tensor(out)")
    assert draft.to_spec(spec).forward.infer_meta.param is None
