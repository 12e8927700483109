"""Changes to a tree, and the slots and rules that they are made and judged with."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opkit import OpkitError
from opkit.spec.entry import ForwardEntry
from opkit.upstream import rules
from opkit.upstream.cpp_slots import CppDefinition, Include
from opkit.upstream.export.docs import escaping
from opkit.upstream.export.op.entries import entry_text, parse_entry
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree, apply
from whole_checkout import snapshot

pytestmark = pytest.mark.unit


def test_a_failure_halfway_leaves_everything_as_it_was(tmp_path):
    for name in ("a", "gone", "z"):
        (tmp_path / name).write_text(name)
    before, stamp = snapshot(tmp_path), (tmp_path / "a").stat().st_mtime_ns
    tree = Tree(tmp_path)
    for name, text in {
        "a": "new",
        "gone": None,
        "new/folder/b": "b",
        "z/under a file": "z",
    }.items():
        tree.write(name, text)
    with pytest.raises(OpkitError, match=r"cannot be written.*Nothing was changed"):
        apply([tree])
    assert snapshot(tmp_path) == before and not (tmp_path / "new").exists()
    assert (tmp_path / "a").stat().st_mtime_ns == stamp


def test_line_ends_are_kept_and_an_edit_meanwhile_is_not_lost(tmp_path):
    (tmp_path / "a").write_bytes(b"one\r\n")
    first, second = Tree(tmp_path), Tree(tmp_path)
    for tree in (first, second):
        tree.write("a", tree.read("a") + "two\n")
    apply([first])
    assert (tmp_path / "a").read_bytes() == b"one\r\ntwo\r\n"
    with pytest.raises(OpkitError, match="has changed meanwhile"):
        apply([second])


PYTHON = (
    "from .a import (\n    b,  # 注\n    d,\n)\n\n__all__ = ['b', 'd']\n\n\ndef b():\n    pass\n"
)
CPP = '#include "x.h"\n\n#include <set>\n\n'
CPP += "namespace phi {\n\n// Of B.\nvoid B() {}\n\n}  // namespace phi\n"


@pytest.mark.parametrize(
    ("slot", "text", "content"),
    [
        (PyImport("f", "c", ".a"), PYTHON, "c"),
        (PyImport("f", "e as f", ".a"), PYTHON, "e as f"),
        (PyImport("f", "os"), PYTHON, "os"),
        (ListItem("f", "c", "__all__"), PYTHON, "c"),
        (PyDefinition("f", "a", ahead_of="b"), PYTHON, "@d\ndef a():\n    pass"),
        (PyDefinition("f", "c"), PYTHON, "c = 1"),
        (CppDefinition("f", "A"), CPP, "// Of A.\nvoid A() {}"),
        (CppDefinition("f", "C", inner=("detail", ""), ahead_of="B"), CPP, "int C() { return 1; }"),
        (Include("f.cc", "<map>"), CPP, "<map>"),
        (YamlItem("f", "b"), "- op : a\n  k : 1\n\n# Of c.\n- op : c\n", "- op : b\n  k : 2"),
    ],
)
def test_what_is_put_in_a_slot_is_found_and_can_be_taken_out(slot, text, content):
    inserted = slot.inserted(text, content)
    assert slot.find(text) is None
    assert inserted[slice(*slot.find(inserted))] == content
    assert slot.removed(inserted, slot.find(inserted)) == text


@given(st.text(st.sampled_from("ab :#'{}[]&*!|>%@`-,?"), max_size=8))
def test_a_string_default_survives_in_yaml(text):
    entry = ForwardEntry.parse({"op": "f", "args": f'(str s = "{text}")', "output": "Tensor"})
    assert parse_entry(YamlItem("f", "f"), entry_text(entry), entry) == entry


@given(st.text(st.sampled_from("a\"\\\n\0 '")))
def test_no_text_closes_a_docstring(text):
    escaped = escaping.rst(text)
    assert eval(f'r"""\n{escaped}\n"""') == f"\n{escaped}\n"


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("int n = x.numel();", 1),
        ("const int32_t rows(x->dims()[i + 1]);", 1),
        ("int rank = x.dims().size(); int64_t n = x.numel();", 0),
        ("int64_t i = blockIdx.x * blockDim.x + threadIdx.x;", 1),
        ("int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x;", 0),
        ("int64_t v = a[threadIdx.x] + 1; // int n = x.numel();", 0),
        ('PADDLE_ENFORCE(a, errors::Fatal("A message that is long enough."));', 1),
        ('__global__ void K() { PADDLE_ENFORCE(a, "On the device."); }', 0),
        ('HOSTDEVICE int F() { PADDLE_ENFORCE(a, "On either."); }', 0),
        ('PADDLE_ENFORCE_EQ(a, b, "A message that is long enough.");', 1),
        ('PADDLE_THROW(errors::Fatal("Short; %d", n));', 1),
        ('PADDLE_THROW(errors::Fatal("A message; that is "\n "long enough."));', 0),
    ],
)
def test_upstreams_rules(code, count):
    path = "paddle/phi/kernels/gpu/a.cu"
    assert len([*rules.narrow_indices(path, code), *rules.error_messages(path, code)]) == count
