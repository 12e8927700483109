"""Finding and mending the users of a change, in a checkout that is only read."""

import textwrap

import pytest

from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources
from opkit.upstream.export.op.changes import ChangedEntry
from opkit.upstream.export.op.mending import Mender
from opkit.upstream.export.op.search import TreeSearch
from opkit.upstream.export.op.users import Users
from opkit.upstream.history import History
from opkit.upstream.slots import YamlItem
from opkit.upstream.tree import Tree, apply
from whole_checkout import write_files

pytestmark = pytest.mark.unit

OLD = "Tensor x, float slope = 1.0"
GROWN = f"{OLD}, float eps = 1e-5"
STATIC = "paddle/phi/ops/yaml/inconsistent/static_ops.yaml"
CALLER = "python/paddle/ramp.py"
XPU = "paddle/phi/kernels/xpu/ramp_kernel.cc"
HEADER = "paddle/phi/kernels/funcs/ramps.h"
KERNEL = """
    template <typename T, typename Context>
    void RampKernel(const Context& dev_ctx, const DenseTensor& x, float slope, DenseTensor* out) {}
    PD_REGISTER_KERNEL(ramp, XPU, ALL_LAYOUT, phi::RampKernel, float) {}
    """
BY_MACRO = r"""
    #define DEFINE_ACTIVATION(name) \
      template <typename T, typename Context> \
      void name##Kernel(const Context& c, const DenseTensor& x, float a, DenseTensor* out) {}
    DEFINE_ACTIVATION(Ramp)
    #define PD_REGISTER_ACTIVATION_KERNEL(name, f) \
      PD_REGISTER_KERNEL(name, OneDNN, ONEDNN, phi::f, float) {}
    PD_REGISTER_ACTIVATION_KERNEL(ramp, RampKernel)
    """


def entry_text(name, args, function="RampInferMeta"):
    return (
        f"- op : {name}\n  args : ({args})\n  output : Tensor(out)\n"
        f"  infer_meta :\n    func : {function}\n  kernel :\n    func : {name}\n"
    )


def spec_of(args):
    infer_meta = {"func": "RampInferMeta", "spmd_rule": "RampInferSpmd"}
    forward = {"op": "ramp", "args": f"({args})", "output": "Tensor(out)", "infer_meta": infer_meta}
    forward["kernel"] = {"func": "ramp"}
    return OpSpec.parse({"format": 1, "forward": forward, "dtypes": ["float32"]})


def changes_to(args):
    old, new = spec_of(OLD).forward, spec_of(args).forward
    slot = YamlItem("paddle/phi/ops/yaml/ops.yaml", "ramp")
    return [ChangedEntry(slot, old, new, new)] if args != OLD else []


def verdict_on(tree, args=OLD):
    return Users(
        spec_of(args), OpSources(tree.root, {}), changes_to(args), TreeSearch(tree)
    ).verdict()


def export(root, args):
    """Mends the checkout as one export does, and gives its verdict."""
    tree = Tree(root)
    History.read(tree, "history.json").resume(tree)
    mender = Mender(TreeSearch(tree), "mended")
    mender.undo()
    mender.mend(changes_to(args), own=())
    verdict = verdict_on(tree, args)
    History.of(tree, ()).write(tree, "history.json")
    apply([tree])
    return verdict


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("paddle/fluid/primitive/composite.h", "Tensor ramp_decomp(const Tensor& x, float s) {}"),
        ("paddle/phi/infermeta/spmd.h", "SpmdInfo RampInferSpmd(const Meta& x, float slope);"),
        ("paddle/phi/kernels/onednn/activation_kernel.cc", BY_MACRO),
        (STATIC, entry_text("ramp", "Tensor x, float slope")),
    ],
    ids=["decomposition", "spmd", "macro", "unlike twin"],
)
def test_what_a_new_argument_breaks_and_cannot_be_mended_is_listed(tmp_path, path, text):
    write_files(tmp_path, {path: text})
    verdict = export(tmp_path, GROWN)
    assert verdict.is_failure and f"{path}:" in verdict.detail


def test_mending_follows_the_folder_and_leaves_the_authors_edits(tmp_path):
    edited = "python/paddle/other.py"
    call = "y = _C_ops.ramp(\n    x, slope  # The input, and its slope.\n)\n"
    write_files(
        tmp_path, {CALLER: call, edited: call, XPU: KERNEL, STATIC: entry_text("ramp", OLD)}
    )
    before = {path: (tmp_path / path).read_text() for path in (CALLER, XPU, STATIC)}

    assert export(tmp_path, GROWN).status == "pass"
    assert "# The input, and its slope.\n" in (tmp_path / CALLER).read_text()
    assert "eps == static_cast<float>(1e-5)" in (tmp_path / XPU).read_text()
    assert f"({GROWN})" in (tmp_path / STATIC).read_text()

    own = (tmp_path / edited).read_text().replace("1e-05", "eps")
    (tmp_path / edited).write_text(own)
    for _ in range(2):
        assert export(tmp_path, f"{OLD}, float eps = 0.25").status == "pass"
        assert "0.25" in (tmp_path / CALLER).read_text() and "0.25" in (tmp_path / XPU).read_text()
        assert (tmp_path / edited).read_text() == own and "eps" in own

    export(tmp_path, OLD)
    assert {path: (tmp_path / path).read_text() for path in before} == before


def test_a_change_that_keeps_the_count_does_not_pass(tmp_path):
    write_files(tmp_path, {XPU: KERNEL})
    assert f"{XPU}:" in verdict_on(Tree(tmp_path), "Tensor x, double slope = 1.0").detail
    (tmp_path / XPU).unlink()
    reordered = ChangedEntry(
        YamlItem("ops.yaml", "ramp"),
        spec_of("Tensor x, Tensor y").forward,
        *[spec_of("Tensor y, Tensor x").forward] * 2,
    )
    users = Users(spec_of(OLD), OpSources(tmp_path, {}), [reordered], TreeSearch(Tree(tmp_path)))
    assert users.verdict().status == "skip"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("struct RampFunctor", "struct SlopeFunctor", "ramp.cu:1: this uses RampFunctor"),
        ("vector<int>", "vector<int64_t>", "ramp3d calls RampInferMeta with its old arguments"),
        ("PD_REGISTER_KERNEL(sin, CPU, ALL_LAYOUT, SinKernel) {}", "", "no longer registers sin"),
    ],
)
def test_an_edit_to_shared_code_names_what_it_breaks(tmp_path, old, new, problem):
    files = {
        HEADER: """
            struct RampFunctor { float operator()(float x) { return x; } };
            void RampInferMeta(const MetaTensor& x, const std::vector<int>& at, MetaTensor* out) {}
            """,
        "paddle/phi/kernels/cpu/all.cc": "PD_REGISTER_KERNEL(sin, CPU, ALL_LAYOUT, SinKernel) {}\n",
        "paddle/phi/kernels/gpu/ramp.cu": "void Run() { Launch<RampFunctor>(); }\n",
        "paddle/phi/ops/yaml/ops.yaml": entry_text("ramp3d", "Tensor x, int[] at"),
    }
    tree = Tree(tmp_path)
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text := textwrap.dedent(text))
        tree.write(path, text.replace(old, new))
    verdict = verdict_on(tree)
    assert verdict.is_failure and problem in verdict.detail
