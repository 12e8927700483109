"""op.yaml as people save it: the clean result, or a message that names the cause."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from folders import EXAMPLES
from opkit import Op, OpkitError
from opkit.spec.document import parse_spec, print_spec
from opkit.spec.folder import OpFolder

pytestmark = pytest.mark.unit

TEXT = (EXAMPLES / "trace" / "op.yaml").read_text()
CLEAN = parse_spec(TEXT).to_dict()
FORWARD = TEXT[TEXT.index("  op:") : TEXT.index("backward:\n")]
PASTED = "- " + FORWARD.lstrip().replace(": ", " : ")
COLON, COMMA = "\N{FULLWIDTH COLON}", "\N{FULLWIDTH COMMA}"
CHINESE = f"  # 对角线之和{COMMA}注意{COLON}“偏移”。"


def opened(tmp_path, data):
    (tmp_path / "op.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return OpFolder.open(tmp_path).spec.to_dict()


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("format: 1", f"format: 1{CHINESE}"),
        TEXT.replace("float32, float64", "fp32, double"),
        TEXT.replace("float32, float64", "float, FLOAT64"),
        TEXT.replace("float32, float64", "paddle.float32, phi::DataType::FLOAT64"),
        TEXT.replace(FORWARD, PASTED),
        TEXT.replace(FORWARD, textwrap.indent(PASTED, "  ")),
        TEXT.replace("  - backward_op", "    backward_op"),
    ],
    ids=range(9),
)
def test_it_gives_the_clean_result(tmp_path, data):
    assert opened(tmp_path, data) == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("forward:\n", f"forward{COLON}\n", ":2: '\uff1a' (U+FF1A fullwidth colon) is not ASCII"),
        ("op: trace\n", f"op{COLON}trace\n", ":3: '\uff1a'"),
        ("[-4, 4]", f"[-4{COMMA}4]", "Type ',' in its place"),
        ("[float32, float64]", "【float32, float64】", "Type '[' in its place"),
        ('"*batch rows columns"', "“m n”", "left double quotation mark"),
        ("  output", "\N{IDEOGRAPHIC SPACE}output", ":5: '\\u3000' (U+3000 ideographic space)"),
        ("dtypes:", "dtypes\N{NO-BREAK SPACE}:", "no-break space"),
        ("dtypes:", "\N{ZERO WIDTH SPACE}dtypes:", "cannot be seen"),
        ("  output", "\toutput", ":5: this line is indented with a tab"),
        ("format: 1", "format:1", ":1: there is no space after the colon"),
        ("format: 1", "```yaml\nformat: 1", ":1: this is a fence from Markdown"),
        ("dtypes:", "Dtypes:", "unknown key. Did you mean dtypes?"),
        ("(Tensor x, int offset =", "(tensor x, int offset =", "Did you mean Tensor?"),
        ("dtypes:", f"api:\n  summary_cn: >\n    迹{COMMA}求和\ndtype:", "Did you mean dtypes?"),
        ("dtypes:", f"api:\n  summary_cn : 迹{COLON}和\n    {COLON}\ndtype:", "mean dtypes?"),
        ("format: 1", "%YAML 1.3\n---\nformat: 1", "this YAML cannot be read"),
        ("[-4, 4]", f"[0, {'9' * 400}]", "should be two numbers"),
        (TEXT, PASTED, "Indent the op's entry under `forward:`"),
        (FORWARD, PASTED.replace("output", "outputs"), ":5: forward.outputs: unknown key"),
        ("format: 1", "format: 1\n#" + "x" * 70_000, "over the limit of 65,536 bytes"),
        ("[-4, 4]", "[" * 5000 + "]" * 5000, "over the limit of 16 levels of nesting"),
        ("[-4, 4]", "&a [*a]", "over the limit of 5,000 keys and values"),
        ("offset = 0", "offset = " + "-" * 5000, "over the limit of 4,000 characters"),
        ("offset = 0", "offset = " + "-" * 3900 + "1", "is not a C++ constant"),
        ("range: [-4, 4]", "length: [0, 1000000000]", "over the limit of 256"),
    ],
    ids=lambda value: value[:20],
)
def test_the_cause_is_named(tmp_path, old, new, words):
    assert old in TEXT
    with pytest.raises(OpkitError) as error:
        opened(tmp_path, TEXT.replace(old, new, 1))
    assert words in str(error.value)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(OpkitError, match="Save it as UTF-8"):
        opened(tmp_path, (CHINESE + "\n" + TEXT).encode(encoding))


def test_aliases_cannot_multiply_a_small_file():
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(OpkitError, match="over the limit of 5,000 keys and values"):
        parse_spec("\n".join(["a0: &a0 [x]", *levels]))


def test_a_wide_comma_does_not_join_two_choices_in_silence(tmp_path):
    op = Op.new(tmp_path / "f", args="(Tensor x, str mode)", cases={"mode": {"choices": ["a"]}})
    text = (op.path / "op.yaml").read_text()
    with pytest.raises(OpkitError, match="fullwidth comma"):
        parse_spec(text.replace("[a]", f"[a{COMMA}b]"))


def test_what_could_not_be_opened_is_not_saved(softclip):
    with pytest.raises(OpkitError, match="over the limit of 4,000 characters"):
        softclip.edit(summary="x" * 4001)
    assert softclip.edit() == []


def test_a_save_keeps_the_mark_the_line_ends_and_the_comments(example):
    op = example("trace")
    text = TEXT.replace(FORWARD, PASTED.replace(": trace\n", f": trace{CHINESE}\n", 1))
    (op.path / "op.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    op.edit(args="(Tensor x, int offset = 1, int axis1 = 0, int axis2 = 1)")
    saved = (op.path / "op.yaml").read_bytes().decode()
    assert saved.startswith("\ufeff") and saved.count("\n") == saved.count("\r\n")
    assert CHINESE.strip() in saved and "offset = 1" in saved


PIECES = [
    *":-[]{}#&*!|>'\"%@`,?\t\n ",
    "\n  ",
    "null",
    "1e999",
    "<<: ",
    "!!set ",
    COLON,
    "\0",
    "值",
]
EDITS = st.tuples(st.integers(0, len(TEXT)), st.integers(0, 30), st.sampled_from(["", *PIECES]))


@settings(max_examples=400, deadline=None)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_any_damage_gives_a_spec_that_prints_or_a_message(edits):
    text = TEXT
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        spec = parse_spec(text)
    except OpkitError as error:
        assert str(error).startswith("op.yaml")
    else:
        assert parse_spec(print_spec(spec)).to_dict() == spec.to_dict()
