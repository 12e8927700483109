"""For any signature that can be written, what is emitted agrees with what was parsed."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opkit.emit import rewrite, sources
from opkit.emit.signatures import kernel_signature
from opkit.source.bodies import block_of, find_bodies
from opkit.source.cpp import find_functions
from opkit.source.registrations import find_registrations
from opkit.source.spans import splice
from opkit.source.stores import find_stores
from opkit.spec.document import parse_spec, print_spec
from opkit.spec.draft import Draft
from opkit.spec.folder import REFERENCE, kernel_file
from opkit.spec.types import TYPES

pytestmark = pytest.mark.unit

TENSORS = [name for name, each in TYPES.items() if each.kind == "tensor"]
ATTRIBUTES = [name for name in TYPES if name not in TENSORS]
NAMES = st.from_regex(r"v[a-z0-9]{1,24}_v", fullmatch=True)


@st.composite
def specs(draw):
    types = draw(st.lists(st.sampled_from(TENSORS), min_size=1, max_size=3))
    types += draw(st.lists(st.sampled_from(ATTRIBUTES), max_size=4, unique=True))
    count = len(types) + draw(st.integers(1, 3))
    names = draw(st.lists(NAMES, min_size=count, max_size=count, unique=True))
    draft = Draft(
        name=draw(NAMES),
        args=f"({', '.join(map(' '.join, zip(types, names, strict=False)))})",
        output=", ".join(f"Tensor({name})" for name in names[len(types) :]),
        double_backward=draw(st.booleans()),
    )
    return draft.with_placeholders().to_spec()


def defined(text, entry):
    signature = kernel_signature(entry)
    (function,) = (each for each in find_functions(text) if each.name == signature.function)
    return [str(each) for each in function.parameters], [str(each) for each in signature.parameters]


@settings(deadline=None)
@given(specs())
def test_a_spec_prints_back_and_its_skeletons_agree_with_it(spec):
    assert parse_spec(print_spec(spec)).to_dict() == spec.to_dict()
    skeletons = sources.skeletons(spec)
    for kernel, entry in spec.kernel_entries.items():
        for backend in ("CPU", "GPU"):
            text = skeletons[kernel_file(kernel, backend)]
            found, wanted = defined(text, entry)
            assert found == wanted
            assert [(r.kernel, r.backend) for r in find_registrations(text)] == [(kernel, backend)]
        found, wanted = defined(sources.kernel_header(entry), entry)
        assert found == wanted
    functions = [n for n in ast.parse(skeletons[REFERENCE]).body if isinstance(n, ast.FunctionDef)]
    assert [arg.arg for arg in functions[0].args.args] == [arg.name for arg in spec.call_args]


@settings(deadline=None)
@given(specs(), specs(), st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=20))
def test_any_change_of_signature_keeps_the_body(old, new, comment):
    body = f"  int kept = 1;  // {comment}.\n"
    skeleton = sources.skeletons(old)[kernel_file(old.name)]
    (span,) = find_bodies(skeleton, kernel_signature(old.forward).function)
    text = splice(skeleton, [(span, block_of(body))])
    changed = rewrite.update_cpp(text, old, new)
    found, wanted = defined(changed, new.forward)
    assert found == wanted and body in changed


def test_a_store_is_followed_through_pointers_and_calls():
    text = """
        __global__ void Each(const float* from, float* to) {
          if (to[0] == 1) return;
          to[threadIdx.x] += from[0];
        }
        void Kernel(const DenseTensor& x, DenseTensor* out) {
          const int64_t size = out->numel();
          float* data = dev_ctx.template Alloc<float>(out);
          for (int i = 0; i < size; ++i) scratch[i] = 0;
          std::fill_n(data, size, 0);
          Each<<<1, 2>>>(Wrap({x, 1}), data);
        }"""
    assert find_stores({"a.cu": text}, "Kernel", "out") == [("a.cu", 10), ("a.cu", 4)]


@pytest.mark.parametrize(
    "body",
    [
        "T* y = nullptr; if (out) y = Alloc<T>(out);\ny[0] = 1;",
        "T* y = Alloc<T>(out);\nstd::transform(x, x + n, y, [](T v) { return v; });",
        "#pragma omp parallel for\nfor (int i = 0; i < n; ++i) out[i] = 0;",
        "last = out[0]; other[last] = 1;\nout[1] = last;",
    ],
)
def test_the_store_is_found_on_the_second_line(body):
    assert find_stores({"a.cc": f"void F(T* out) {{\n{body}\n}}"}, "F", "out") == [("a.cc", 3)]


@given(st.text("(){};=<>*[]y ,if&", max_size=40))
def test_stores_are_looked_for_in_any_text(body):
    places = find_stores({"a.cc": f"void F(float* y) {{{body}}}"}, "F", "y")
    assert set(places) <= {("a.cc", 1)}
