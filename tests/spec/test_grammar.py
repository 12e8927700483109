import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opkit.spec import grammar
from opkit.spec.document import parse_value
from opkit.spec.entry import BackwardEntry, ForwardEntry
from opkit.spec.literals import evaluate
from opkit.spec.types import TYPES

pytestmark = pytest.mark.unit


FORWARD_ENTRIES = """
- op : blend
  args : (Tensor x, Tensor[] others, Tensor mask, Scalar(float) share=0.5f, IntArray axes={})
  output : Tensor(out), Tensor[](parts){others.size()}, Tensor(scratch)
  infer_meta :
    func : BlendInferMeta
    param : [x, others, axes]
    spmd_rule : BlendInferSpmd
  kernel :
    func : blend {dense, dense, dense -> dense, dense, dense},
           blend_sr {selected_rows, dense, dense -> selected_rows, dense, dense}
    data_type : x
  optional : mask, scratch
  intermediate : scratch
  inplace : (x -> out)
  backward : blend_grad
  interfaces : paddle::dialect::InferSymbolicShapeInterface

- op : ramp
  args : (int64_t size, str mode = "up", DataType dtype=DataType::FLOAT32, Place place={})
  output : Tensor
  invoke : full({size}, 0, dtype, place)
"""
BACKWARD_ENTRIES = """
- backward_op : blend_grad
  forward : blend (Tensor x, Tensor[] others, Scalar share) -> Tensor(out)
  args : (Tensor x, Tensor[] others, Tensor out_grad, Scalar share = 0.5)
  output : Tensor(x_grad), Tensor[](others_grad){others.size()}
  infer_meta :
    func : BlendGradInferMeta
  kernel :
    func : blend_grad
    data_type : out_grad
  composite : blend_grad(x, others, out_grad, share, x_grad, others_grad)
  no_need_buffer : x
  inplace : (out_grad -> x_grad)
"""


@pytest.mark.parametrize(
    ("text", "kind"),
    [(FORWARD_ENTRIES, ForwardEntry), (BACKWARD_ENTRIES, BackwardEntry)],
    ids=["forward", "backward"],
)
def test_an_entry_in_upstreams_style_prints_back_to_an_equal_one(text, kind):
    def squeezed(value):
        if isinstance(value, dict):
            return {key: squeezed(item) for key, item in value.items()}
        return "".join(c for c in value if c not in " ,()") if isinstance(value, str) else value

    for data in parse_value(text):
        entry = kind.parse(data)
        assert kind.parse(entry.to_dict()) == entry
        assert squeezed(entry.to_dict()) == squeezed(data)


def test_an_entry_with_every_kind_of_key():
    entry = ForwardEntry.parse(
        parse_value("""
        op : mix
        args : (Tensor[] xs, Tensor w, Scalar(int) k=1, int[] pad = {0,1}, str sep = "a, (b")
        output : Tensor[] (parts) {xs.size()}, Tensor
        infer_meta : {func : MixInferMeta, param : [xs, 1, true], spmd_rule : MixSpmd}
        kernel :
          func : mix_sr {selected_rows -> dense}, mix {dense -> dense}
          data_type : dtype > xs
        optional : w
        inplace : (w->out)
        traits : pir::SideEffectTrait
        traits : pir::SideEffectTrait
        """)
    )
    assert [arg.default_value for arg in entry.attributes] == [1, [0, 1], "a, (b"]
    assert [(out.name, out.size) for out in entry.output] == [("parts", "xs.size()"), ("out", None)]
    assert entry.kernel.name == "mix"
    assert entry.inplace == (grammar.Alias("w", "out"),)
    assert ForwardEntry.parse(entry.to_dict()) == entry


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.0f/8", 0.125),
        ("7/2", 3),
        ("(2 << 12) - 1", 8191),
        ("-.5f", -0.5),
        ("1.0e-6f", 1e-6),
        ("10000L", 10000),
        ("INT64_MAX", 2**63 - 1),
        ('"1f"', "1f"),
        ("{1,1}", [1, 1]),
        ("DataType::INT64", "INT64"),
        ("CPUPlace()", None),
    ],
)
def test_defaults_have_their_cpp_values(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Tensor x", "in parentheses"),
        ("(tensor x)", "Did you mean Tensor?"),
        ("(string s)", "Did you mean str?"),
        ("(Tensor)", "type name"),
        ("(Tensor x\uff0c int k)", "U+FF0C"),
        ("(int k = 1.5)", "not an integer"),
        ("(int k = 3000000000)", "32 bits"),
        ("(bool b = True)", r"not a C++ constant"),
        ("(int k = print(1))", r"not a C++ constant"),
        ("(int[] k = {1, 2)", "brackets"),
    ],
)
def test_bad_arguments_are_explained(text, words):
    with pytest.raises(ValueError) as error:
        grammar.parse_args(text)
    assert words in str(error.value)


@given(
    st.lists(st.tuples(st.sampled_from(list(TYPES)), st.from_regex(grammar.NAME, fullmatch=True)))
)
def test_printed_arguments_parse_back(pairs):
    args = tuple(grammar.Arg(*pair) for pair in pairs)
    assert grammar.parse_args(f"({grammar.join(args)})") == args


@given(st.text('Tensor[]int(){}=,"x1.-<> ', max_size=30))
def test_any_text_parses_or_raises_value_error(text):
    try:
        args = grammar.parse_args(f"({text})")
    except ValueError as error:
        assert str(error)
    else:
        assert grammar.parse_args(f"({grammar.join(args)})") == args


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("axis<0 ? x.dims()[x.dims().size()+axis]:x.dims()[axis]", 3),
        ("1 + (axis > 0 ? 5 : axis == -1 ? 6 : 7)", 7),
        ("sections.size() * x.numel() % 5", 2),
    ],
)
def test_the_length_of_a_list_is_worked_out(text, value):
    assert evaluate(text, {"x": np.zeros((2, 3)), "axis": -1, "sections": [1, 2]}) == value
