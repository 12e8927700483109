import json
from pathlib import Path

import paddle
import pytest

from folders import edit, finding_of, opkit
from opkit import Op, OpkitError

PHI = "paddle/phi"


def change(checkout, name, old, new):
    file = checkout / PHI / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_command_takes_what_is_the_ops_as_it_is(checkout, tmp_path):
    folder = tmp_path / "trace"
    result = opkit("adopt", "trace", "--from", checkout, "--to", folder)
    assert result.returncode == 0, result.stderr
    assert "It builds. From the wheel it still takes: " in result.stdout
    origin = json.loads((folder / "origin.json").read_text())
    taken = {name for name in origin["files"] if name != "infermeta.cc"}
    stems = ("cpu/{}_kernel.cc", "gpu/{}_kernel.cu", "{}_kernel.h")
    own = {f"kernels/{stem.format(name)}" for stem in stems for name in ("trace", "trace_grad")}
    assert taken == own | {"kernels/funcs/diagonal_walk.h", "kernels/funcs/ranks.h"}
    for name in taken:
        assert (folder / name).read_bytes() == (
            checkout / origin["files"][name]["path"]
        ).read_bytes()
    assert origin["entries"]["trace_grad"]["path"] == f"{PHI}/ops/yaml/backward.yaml"
    assert set(origin["definitions"]) == {"kLeastRank", "Wrapped", "TraceInferMeta"}
    infer_meta = (folder / "infermeta.cc").read_text()
    assert "// A comment, 注释, with a } in it." in infer_meta
    assert not any(word in infer_meta for word in ("alpha", "Alpha", "unary.h", "int_array"))
    spec = (folder / "op.yaml").read_text()
    assert "forward:\n  op : trace\n  args : (Tensor x, int offset = 0," in spec
    assert "no_need_buffer : x\ndtypes: [float32, float64]\n#" in spec


def test_an_adopted_op_gets_its_valid_inputs_and_reference(checkout, tmp_path):
    op = Op.adopt("trace", checkout=checkout, to=tmp_path / "trace", gpu=False)
    assert "axis1: {axis_of: x}" in (op.path / "op.yaml").read_text()
    assert "(x, offset, axis1, axis2):" in (op.path / "reference.py").read_text()
    assert op.check(quick=True).passed
    edit(op, "trace_kernel.cc", "sums[diagonal] = sum;", "sums[diagonal] = 777;")
    assert not op.check(quick=True).passed


def test_it_is_the_adopted_source_that_runs(adopt):
    op = adopt()
    assert op.check(quick=True).passed
    edit(op, "trace_kernel.cc", "sums[diagonal] = sum;", "sums[diagonal] = 777;")
    edit(op, "infermeta.cc", "out->set_dtype", "out->set_dims({1, 1}); out->set_dtype")
    assert op.load()(paddle.eye(2)).tolist() == [[777]]


@pytest.mark.long
def test_a_helper_is_the_wheels_unless_it_is_taken_along(checkout, adopt):
    kernel, header = "kernels/cpu/trace_kernel.cc", f'"{PHI}/kernels/funcs/math_function.h"'
    change(checkout, kernel, "namespace phi {", f"#include {header}\nnamespace phi {{")
    change(
        checkout,
        kernel,
        "  const T* x_data",
        "  funcs::SetConstant<Context, T>()(dev_ctx, out, 5); return;\n  const T* x_data",
    )
    plain, helped = adopt("plain"), adopt("helped", helpers=["funcs/math_function.cc"])
    assert plain.from_wheel() == [
        "UnchangedInferMeta",
        "funcs::SetConstant",
        "funcs/math_function.h",
    ]
    assert "noted: still from the wheel: UnchangedInferMeta, funcs::SetConstant" in str(
        plain.check(quick=True)
    )
    assert [float(op.load()(paddle.eye(2))) for op in (plain, helped)] == [5, 777]


def test_a_checkout_of_another_version_is_named_as_the_cause(checkout, adopt):
    change(checkout, "kernels/cpu/trace_kernel.cc", "out->numel()", "out->element_count()")
    op = adopt()
    assert "is older or newer than the wheel" in finding_of(op.check(quick=True), "build").detail
    edit(op, "trace_kernel.cc", "out->element_count()", "my_own_mistake")
    assert "older or newer" not in finding_of(op.check(quick=True), "build").detail


def test_gpu_kernels_of_another_version_are_skipped_until_they_are_edited(checkout, adopt):
    change(checkout, "kernels/gpu/trace_kernel.cu", "out->numel()", "out->element_count()")
    op, options = adopt(gpu=True), {"quick": True, "targets": ["emulated"]}
    (row,) = op.check(**options).results
    assert (row.status, "older or newer" in row.detail) == ("skip", True)
    edit(op, "trace_kernel.cu", "out->element_count()", "my_own_mistake")
    assert finding_of(op.check(**options), "build")


def test_an_op_that_only_invokes_another_is_adopted_too(checkout, tmp_path):
    op = Op.adopt("zeta", checkout=checkout, to=tmp_path / "zeta")
    assert op.load()(paddle.ones([1])).tolist() == [2]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("trce", {}, "Did you mean trace?"),
        ("alpha", {}, "registers alpha for the CPU or the GPU"),
        ("trace", {"helpers": ["../infermeta/unary.cc"]}, "has no file ../infermeta/unary.cc"),
        ("trace", {"checkout": Path(__file__).parents[1] / "spec"}, "is no Paddle checkout"),
    ],
)
def test_a_bad_request_writes_nothing(checkout, tmp_path, name, options, words):
    with pytest.raises(OpkitError, match=words):
        Op.adopt(name, **{"checkout": checkout, "to": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_work_is_left_alone(checkout, softclip):
    with pytest.raises(OpkitError, match="not an empty folder"):
        Op.adopt("trace", checkout=checkout, to=softclip.path)
    assert not (softclip.path / "origin.json").exists()
