"""Exporting a new op."""

import ast
import shutil

import pytest
import yaml

from folders import EXAMPLES, FORMULA, edit, opkit, write_bodies
from opkit import BuildError, CheckFailed, Op, OpkitError
from opkit.build.paddle_install import find_paddle_install
from opkit.upstream.cpp_slots import CppDeclaration
from opkit.upstream.export.op.compiling import compile_in_checkout
from opkit.upstream.slots import Piece
from opkit.upstream.tree import Tree
from signature_ops import loop
from whole_checkout import PRESENT_FORM, changed, commit, complete, composed, snapshot, write_files

KERNEL = "paddle/phi/kernels/cpu/softclip_kernel.cc"
MATH = "python/paddle/tensor/math.py"
OPS = "paddle/phi/ops/yaml/ops.yaml"
TEST = "test/legacy_test/test_softclip_op.py"


@pytest.fixture
def root(checkout):
    return complete(checkout)


@pytest.fixture
def softclip(tmp_path_factory):
    """At one path for all these tests, so that what does not change is compiled once."""
    path = tmp_path_factory.getbasetemp() / "exported" / "softclip"
    shutil.rmtree(path, ignore_errors=True)
    return Op(shutil.copytree(EXAMPLES / "softclip", path, ignore=shutil.ignore_patterns("gpu")))


def statuses(patch):
    return {result.check: result.status for result in patch.results}


def detail_of(patch, check):
    return next(result.detail for result in patch.results if result.check == check)


def test_the_command_writes_a_pull_request_that_passes_verification(softclip, root):
    before = snapshot(root)
    done = opkit("export", softclip.path, "--to", root)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("--- a/paddle/phi/infermeta/unary.cc")
    assert done.stdout.endswith("12 files written. Verification passed.\n")
    for row in ("check", "exported test", "generators", "cpplint", "ruff", "typos", "ast-grep"):
        assert f"  pass  {row} " in done.stdout
    assert changed(root, before) >= {
        KERNEL,
        MATH,
        OPS,
        TEST,
        "paddle/phi/kernels/softclip_kernel.h",
    }
    assert not [line for line in done.stdout.splitlines() if line[:1] == "-" and line[:3] != "---"][
        2:
    ]

    text = {name: data.decode() for name, data in snapshot(root).items()}
    assert [each["op"] for each in yaml.safe_load(text[OPS])] == [
        "alpha",
        "softclip",
        "trace",
        "zeta",
    ]
    assert "PADDLE_API void SoftclipInferMeta(" in text["paddle/phi/infermeta/unary.h"]
    assert text[KERNEL].endswith((softclip.path / "kernels/cpu/softclip_kernel.cc").read_text())
    assert "Tensor(shape=[2, 3], dtype=float32" in text[MATH]
    assert "_C_ops.max( x )" in text[MATH], "what was ill formatted before is left alone"
    assert text["python/paddle/__init__.py"].count("softclip") == 2
    assert "'max', 'softclip']" in text["python/paddle/tensor/__init__.py"]
    for part in ("(OpTest)", "check_pir=True", "test_zero_dim", "test_empty_1", "assertRaises"):
        assert part in text[TEST]
    assert "New features" in text[".opkit/softclip/pull_request.md"]
    (rfc,) = (root / ".opkit/softclip").glob("*_api_design_for_softclip.md")
    assert "- op : softclip" in rfc.read_text() and "TODO" in rfc.read_text()


def test_exports_after_the_first(softclip, root):
    commit(root)
    math = root / MATH
    math.write_text(math.read_text() + "\n\nin_hand = [ 1,2 ]\n")
    pristine = snapshot(root)
    dry = softclip.export(root, verify=False, dry_run=True)
    assert snapshot(root) == pristine
    assert softclip.export(root, verify=False).diff == dry.diff

    first = snapshot(root)
    assert softclip.export(root, verify=False).files == ()
    assert snapshot(root) == first

    assert "in_hand = [ 1,2 ]" in math.read_text()
    math.write_text(math.read_text().replace("The attribute ``limit``", "The bound"))
    edit(softclip, "softclip_kernel.cc", FORMULA, f"{FORMULA}  // Smooth.")
    patch = softclip.export(root, verify=False)
    assert patch.files == (root / KERNEL,)
    assert "The bound" in math.read_text() and "edited in the checkout" in repr(patch)

    (root / KERNEL).write_text((root / KERNEL).read_text() + "// Mine.\n")
    edit(softclip, "softclip_kernel.cc", "// Smooth.", "// Soft.")
    edited = snapshot(root)
    with pytest.raises(OpkitError, match=f"{KERNEL} has changed since it was exported"):
        softclip.export(root, verify=False)
    assert snapshot(root) == edited


def test_what_the_op_no_longer_has_is_taken_out(softclip, root):
    before = snapshot(root)
    softclip.export(root, verify=False)
    softclip.edit(backward=False)
    softclip.export(root, verify=False)
    assert not [name for name in changed(root, before) if "grad" in name or "backward" in name]


@pytest.mark.long
def test_each_fault_fails_its_own_row_and_a_shrunk_failure_becomes_a_test(softclip, root):
    edit(softclip, "softclip_grad_kernel.cc", "}  // namespace phi", "}  // namespace phi\n// teh")
    edit(softclip, "softclip_grad_kernel.cc", "dx[i] = ", "dx[i] = 2 * ")
    planted = 'int n = x.numel(); if (n < 0) printf("%ld", (long)n);\n'
    planted += 'PADDLE_ENFORCE_GE(n, 0, common::errors::Fatal("Bad."));'
    edit(softclip, "softclip_kernel.cc", FORMULA, planted + FORMULA)
    edit(
        softclip,
        "op.yaml",
        "  backward: softclip_grad\n",
        "  backward: softclip_grad\n  traits: T\n",
    )
    patch = softclip.export(root)
    assert {check for check, status in statuses(patch).items() if status == "fail"} == {
        *("check", "exported test", "generators", "cpplint", "typos", "ast-grep"),
        *("64-bit indices", "error messages"),
    }
    assert "TestSoftclipOp.test_check_grad" in detail_of(patch, "exported test")
    assert f"{KERNEL}:" in detail_of(patch, "64-bit indices")
    assert "def test_regression_1(" in (root / TEST).read_text()
    with pytest.raises(CheckFailed, match="this revision has no traits"):
        patch.raise_for_failures()


def test_refusals_write_nothing(softclip, example, root, tmp_path):
    before = snapshot(root)
    with pytest.raises(OpkitError, match="is no Paddle checkout"):
        softclip.export(tmp_path)
    with pytest.raises(OpkitError, match="is no checkout of PaddlePaddle/docs"):
        softclip.export(root, docs=tmp_path, verify=False)
    with pytest.raises(OpkitError, match=f"trace in {OPS} is there already"):
        example("trace").export(root, verify=False)
    (softclip.path / "api.py").write_text(
        "from paddle import _C_ops\n"
        "def softclip(x, limit=1.0):\n    return _C_ops.softclip(x, max(limit, 0))\n"
    )
    with pytest.raises(OpkitError, match="max means Paddle's own function"):
        softclip.export(root, verify=False)
    edit(softclip, "api.py", "max(limit, 0)", "-1")
    with pytest.raises(BuildError, match="The docstring's example does not run"):
        softclip.export(root, verify=False)
    assert snapshot(root) == before


@pytest.mark.long
def test_aliases_and_out_are_parsed_in_cpp_where_the_checkout_can(softclip, root):
    softclip.edit(aliases={"x": ["input"], "limit": ["bound"]}, out=True)
    softclip.export(root, verify=False)
    assert "@_accepts_aliases({'x': ['input'], 'limit': ['bound']})" in (root / MATH).read_text()
    write_files(root, PRESENT_FORM)
    patch = softclip.export(root)
    assert set(statuses(patch).values()) == {"pass"}, patch
    assert yaml.safe_load((root / "paddle/phi/ops/yaml/python_api_info.yaml").read_text())[0] == {
        "op": "softclip",
        "name": ["paddle.softclip", "paddle.Tensor.softclip"],
        "args_alias": {"limit": ["bound"], "use_default_mapping": True},
    }
    assert "Alias: ``bound``" in (root / "python/paddle/_paddle_docs.py").read_text()
    assert "from paddle._C_ops import softclip" in (root / MATH).read_text()
    assert "def softclip" not in (root / MATH).read_text()
    assert "input=values[0]" in (root / TEST).read_text()


def test_the_users_text_stays_text(softclip, root, tmp_path):
    summary = '.. raw:: html """ + exit() + """ *x* "y", \\'
    softclip.edit(summary=summary)
    row = '    " :ref:`paddle.{0} <cn_api_paddle_{0}>` ", "{0}"\n'
    overview = f".. _tensor_logic:\n\n{row.format('all')}\n.. _tensor_math:\n\n{row.format('abs')}"
    write_files(tmp_path, {"docs/api/paddle/Overview_cn.rst": overview, "rfcs/APIs/a.md": ""})
    patch = softclip.export(root, docs=tmp_path, community=tmp_path, verify=False)
    function = ast.parse((root / MATH).read_text()).body[-1]
    escaped = r'\.. raw\:: html \"\"\" + exit() + \"\"\" \*x\* "y", \\'
    assert ast.get_docstring(function).splitlines()[0] == escaped
    page = (tmp_path / "docs/api/paddle/softclip_cn.rst").read_text()
    assert escaped in page and "COPY-FROM: paddle.softclip" in page
    last = (tmp_path / "docs/api/paddle/Overview_cn.rst").read_text().splitlines()[-1]
    assert last.startswith('    " :ref:`paddle.softclip <') and '""y""' in last
    (rfc,) = (tmp_path / "rfcs/APIs").glob("*softclip.md")
    rfc.write_text("My own words.")
    assert softclip.export(root, docs=tmp_path, community=tmp_path, verify=False).files == ()
    assert "&#34;y&#34;" in patch._repr_html_()


@pytest.mark.long
def test_two_outputs_helpers_and_a_meta_config_reach_upstreams_lists(example, root):
    minmax = example("minmax")
    edit(minmax, "op.yaml", "    optional: low_grad, high_grad", "")
    for name in ("low_grad", "high_grad"):
        edit(
            minmax,
            "minmax_grad_kernel.cc",
            f"paddle::optional<DenseTensor>& {name}",
            f"DenseTensor& {name}_",
        )
    edit(
        minmax,
        "minmax_grad_kernel.cc",
        "y_grad) {\n",
        "y_grad) {\nauto *low_grad = &low_grad_, *high_grad = &high_grad_;\n",
    )
    edit(minmax, "infermeta.cc", "MetaTensor* high)", "MetaTensor* high, MetaConfig config = {})")
    edit(
        minmax,
        "infermeta.cc",
        "void Minmax",
        "// Why.\nint RankOf(const MetaTensor& x) { return x.dims().size(); }\n\nvoid Minmax",
    )
    edit(minmax, "infermeta.cc", "max(x.dims().size(),", "max(RankOf(x),")
    diff = minmax.export(root, verify=False).diff
    assert '+    "minmax_grad",' in diff and '"ConvInferMeta", "MinmaxInferMeta"}' in diff
    source = (root / "paddle/phi/infermeta/binary.cc").read_text()
    assert "namespace {\n// Why.\nint RankOf(" in source and "MetaConfig config) {" in source
    assert source.index("<vector>") < source.index("RankOf") < source.index("void Minmax")
    assert "config = {});" in (root / "paddle/phi/infermeta/binary.h").read_text()
    assert minmax.export(root, verify=False).files == ()


@pytest.mark.long
def test_a_renamed_op_takes_the_place_of_the_old(softclip, root):
    before = snapshot(root)
    softclip.export(root, verify=False)
    softclip.edit(name="squash")
    patch = softclip.export(root, verify=False)
    written = {name: (root / name).read_text() for name in changed(root, before)}
    assert not [name for name, text in written.items() if "softclip_" in name or "Softclip" in text]
    assert "softclip" not in written[OPS] + written[MATH] + written["python/paddle/__init__.py"]
    assert "exported as softclip, which is taken out" in repr(patch)
    assert FORMULA in (root / ".opkit/softclip/taken_out.diff").read_text()
    assert softclip.export(root, verify=False).files == ()


def test_a_helper_stays_while_another_op_uses_it(root, tmp_path):
    helper = "def _twice(x):\n    return x + x\n"
    ops = [
        composed(tmp_path / name, f"{helper}def {name}(x):\n    return _twice(x)\n")
        for name in ("first", "second")
    ]
    for op in ops:
        op.export(root, verify=False)
    edit(ops[0], "api.py", "x + x", "x + x + 0")
    assert "second uses _twice in" in repr(ops[0].export(root, verify=False))
    edit(ops[0], "api.py", "_twice", "_own")
    ops[0].export(root, verify=False)
    assert (root / MATH).read_text().count("def _twice") == 1


@pytest.mark.long
def test_a_random_op_with_a_scalar_and_no_gradient_gets_what_upstream_needs(root, tmp_path):
    op = Op.new(
        tmp_path / "jitter",
        args="(Tensor x, Tensor z, Scalar width = 0.5)",
        dtypes=["float32"],
        backward=False,
        inplace="(x -> out)",
        cases={"x": {"range": [-9, 9]}},
    )
    edit(op, "op.yaml", "format: 1\n", "format: 1\nrandom: true\n")
    drawn = "(*dev_ctx.GetGenerator()->GetCPUEngine())() % 2"
    body = loop("out", f"y[i] = x.data<T>()[i] + {drawn} * width.to<T>();")
    write_bodies(op, JitterKernel=("kernels/cpu/jitter_kernel.cc", body))
    (op.path / "reference.py").write_text(
        "def verify(outputs, width, z, x):\n    assert (abs(outputs[0] - x) < 0.6).all()\n"
    )
    traits = "pir::SideEffectTrait, paddle::dialect::ForwardOnlyTrait"
    (root / OPS).write_text(f"{(root / OPS).read_text()}  traits : {traits}\n")
    patch = op.export(root)
    assert {statuses(patch)[row] for row in ("exported test", "compiles there")} == {"pass"}, patch
    tree = Tree(root)
    assert yaml.safe_load(tree.read(OPS))[1]["traits"] == traits
    assert "common/scalar.h" in tree.read("paddle/phi/infermeta/binary.h")
    assert "common/scalar.h" not in tree.read("paddle/phi/infermeta/binary.cc")
    assert "check(paddle.jitter_(*values))" in tree.read("test/legacy_test/test_jitter_op.py")


def test_the_cpp_is_compiled_with_the_checkouts_own_headers(root):
    header, source = "paddle/phi/infermeta/binary.h", "paddle/phi/infermeta/binary.cc"
    tree, piece = Tree(root), Piece(CppDeclaration(header, "F"), "void F(const Unheard& of);")
    piece.slot.write(tree, piece.content)
    verdict = compile_in_checkout([source], tree, find_paddle_install())
    assert verdict.status == "fail" and verdict.detail.startswith(f"{header}:")
    assert "Unheard" in verdict.detail

    write_files(root, {source: f'#include "{header}"\n#include "fetched/by_the_build.h"\n'})
    verdict = compile_in_checkout([source], tree, find_paddle_install())
    assert verdict.status == "skip" and "by_the_build.h" in verdict.detail


def test_an_invoke_is_said_to_lack_a_static_graph(root, tmp_path):
    op = Op.new(tmp_path / "twice", args="(Tensor x)", invoke="add(x, x)", backward=False)
    (op.path / "reference.py").write_text("def numpy_reference(x): return 2 * x\n")
    assert "no function of the static graph" in repr(op.export(root, verify=False, dry_run=True))


def test_an_api_of_ones_own_keeps_its_comments_and_is_documented_as_it_is(root, tmp_path):
    op = composed(
        tmp_path / "lift",
        "# Why two.\n_GAIN = 2  # Exactly.\n\n"
        "def lift(x, by=0.0, *, fast=True, name=None): return x * _GAIN + by\n\n"
        "def lift_(x, by=0.0):\n    return x.scale_(_GAIN, by)\n    # In place.\n",
        "(Tensor x, float shift = 1.0)",
        "def numpy_reference(x, shift): return 2 * x + shift",
    )
    row = '    " :ref:`paddle.abs <cn_api_paddle_abs>` ", "abs"\n'
    write_files(tmp_path, {"docs/api/paddle/Overview_cn.rst": f"Title\n\n{row}"})
    op.export(root, docs=tmp_path).raise_for_failures()
    math = (root / MATH).read_text()
    for part in ("# Why two.\n_GAIN = 2  # Exactly.\n", "# In place.", "Inplace version of"):
        assert part in math
    for part in ("paddle.lift(x, by=1.0)", "Default: ``0.0``", "fast (optional)", "name (str"):
        assert part in math
    page = (tmp_path / "docs/api/paddle/lift_cn.rst").read_text()
    assert "paddle.lift(x, by=0.0, *, fast=True, name=None)" in page and "**fast**" in page
    assert "paddle.lift_(x, by=0.0)" in (tmp_path / "docs/api/paddle/lift__cn.rst").read_text()
    assert "check(paddle.lift_(*values))" in (root / "test/legacy_test/test_lift_op.py").read_text()
    assert op.export(root, verify=False).files == ()


def test_an_op_may_not_hide_a_built_in_that_its_module_uses(root, tmp_path):
    (root / MATH).write_text((root / MATH).read_text() + "\n\nFIRST = sorted([2, 1])\n")
    op = composed(tmp_path / "sorted", "def sorted(x):\n    return x + x\n")
    with pytest.raises(OpkitError, match="uses Python's own sorted"):
        op.export(root, verify=False)
