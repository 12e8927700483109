import pytest

from opkit.emit.rewrite import update_cpp
from opkit.emit.rewrite_references import update_references
from opkit.source.cpp import find_functions
from opkit.source.registrations import find_registrations
from opkit.spec.draft import Draft

pytestmark = pytest.mark.unit

OLD = Draft(name="f", args="(Tensor x, float a)", backward=False).to_spec()
NEW = Draft(
    name="f", args="(Tensor x, int k, float a)", backward=False, dtypes=("float32", "int64")
).to_spec()
BODY = '{\n  // 注释 FKernel(a, b) {\n  Call("}", [&](int i) { return i; });\n}'
SOURCE = f"""// 内核
namespace phi {{
template <typename T, typename Context>
void FKernel(const Context& ctx, const DenseTensor& in, float a UNUSED, DenseTensor* out) {BODY}
}}
PD_REGISTER_KERNEL(f, CPU, ALL_LAYOUT, phi::FKernel, float, double, int8_t) {{ body(); }}
"""


def test_only_the_parameters_and_the_dtypes_change():
    updated = update_cpp(SOURCE, OLD, NEW)
    kernel = next(f for f in find_functions(updated) if f.name == "FKernel")
    assert kernel.parameter_texts == (
        "const Context& ctx",
        "const DenseTensor& in",
        "int k",
        "float a UNUSED",
        "DenseTensor* out",
    )
    assert updated[slice(*kernel.body_span)] == BODY
    assert find_registrations(updated)[0].cpp_types == ("float", "int8_t", "int64_t")
    assert updated.endswith("{ body(); }\n")


def test_a_meta_config_stays_last():
    source = "void FInferMeta(const MetaTensor& x, float a, MetaTensor* out, MetaConfig c) {}"
    (function,) = find_functions(update_cpp(source, OLD, NEW))
    assert [parameter.name for parameter in function.parameters] == ["x", "k", "a", "out", "c"]


def test_references_follow_unless_they_are_written_another_way():
    source = "def verify(outs, x, a):\n    f(x, a)\n\ndef torch_reference(x, **rest):\n    pass\n"
    assert update_references(source, OLD, NEW) == source.replace("outs, x, a", "outs, x, k, a")


@pytest.mark.parametrize(
    ("args", "before", "after"),
    [
        (
            "x, float a, int k = 3",
            "x: np.ndarray, a: float = 1.0",
            "x: np.ndarray, a: float = 1.0, k=3",
        ),
        ("x, float a, int k", "x, a=(1, 2)[0], eps=1e-6", "x, a=(1, 2)[0], k=None, eps=1e-6"),
        ("x, float a, int k", "x, *, a, **rest", "x, *, a, k, **rest"),
        ("x, float b", "x, a: float = 2.0", "x, b: float = 2.0"),
        ("x", "x: Array, a: float = 1.0", "x: Array"),
        ("x", "x, *, a", "x"),
        ("w, Tensor x, float a", "a, x", "w, a, x"),
        (
            "x, float a, int k",
            "\n    x,  # 输入 (any):\n    a=1,  # scale\n",
            "\n    x,  # 输入 (any):\n    a=1,  # scale\n    k=None,\n",
        ),
        ("x", "\n    x,  # kept\n    a,\n", "\n    x,  # kept\n"),
    ],
)
def test_defaults_annotations_and_comments_of_a_reference_stay(args, before, after):
    new = Draft(name="f", args=f"(Tensor {args})", backward=False).to_spec()
    source = "@cached\ndef numpy_reference({}) -> np.ndarray:  # note\n    return x\n"
    assert update_references(source.format(before), OLD, new) == source.format(after)
