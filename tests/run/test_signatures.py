"""Each kind of signature, in the checks and in a loaded op."""

import numpy as np
import paddle
import pytest

from folders import edit, finding_of, write_bodies
from opkit import Op, OpkitError
from signature_ops import SAMPLES, make


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Each is built once, so a test must leave it as it is."""
    parent = tmp_path_factory.mktemp("samples")
    return lambda name: Op(parent / name) if (parent / name).exists() else make(parent, name)


def passed(report, target):
    return {r.check for r in report.results if (r.target, r.status) == (target, "pass")}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("deal", {"backward", "unused_output"}),
        ("cube", {"backward", "second_order", "inplace"}),
        ("descend_", {"inputs_intact"}),
        *(
            (name, {"backward"})
            for name in ("flat", "positives", "turn", "mirror", "weigh", "widen")
        ),
    ],
)
def test_a_sample_passes_in_both_graphs(sample, name, checks):
    report = sample(name).check(scale=0.05)
    assert report.passed, report
    assert passed(report, "paddle") >= {"forward", "static", *checks}
    assert not SAMPLES[name].kernels or passed(report, "cpu") >= {"forward", *checks}
    skips = [r.detail for r in report.results if (r.check, r.status) == ("static", "skip")]
    assert all("`invoke`" in detail and "empty tensors" in detail for detail in skips)


def test_a_kernel_that_is_wrong_only_in_place_fails(tmp_path):
    op = make(tmp_path, "mirror")
    op.edit(inplace="(x -> out)")
    report = op.check(quick=True, targets=["cpu", "paddle"])
    assert report.findings == [finding_of(report, "inplace")]
    assert report.findings[0].targets == ("cpu", "paddle")


def test_a_wrong_invoke_fails_backward(tmp_path):
    op = make(tmp_path, "times")
    op.edit(backward_invoke="scale(out_grad, -k)")
    assert "sign" in finding_of(op.check(quick=True), "backward").cause
    op.edit(backward_invoke="times_grad_impl(out_grad)")
    rows = {
        (r.status, r.detail[:32]) for r in op.check(quick=True).results if r.check == "backward"
    }
    assert rows == {("skip", "op.yaml invokes times_grad_impl,")}
    with pytest.raises(OpkitError, match="out_grd does not belong here"):
        op.edit(backward_invoke="scale(out_grd, k)")


def test_the_in_place_variant_writes_its_input_and_keeps_its_gradient(sample):
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    y = x * 1
    assert sample("cube").load(inplace=True)(y) is y
    assert y.tolist() == [1, 8]
    y.sum().backward()
    assert x.grad.tolist() == [3, 12]


def test_a_view_shares_its_inputs_memory(sample):
    x = paddle.ones([2, 2])
    assert sample("flat").load()(x).data_ptr() == x.data_ptr()


def test_a_tensor_serves_as_a_scalar(sample):
    outs = sample("deal").load()(paddle.ones([1]), paddle.to_tensor(2.0), 1)
    assert [out.tolist() for out in outs] == [[1], [3]]


@pytest.mark.parametrize("graph", [None, False, True], ids=["dynamic", "sot", "full graph"])
def test_loaded_ops_train_in_a_layer(sample, graph):
    cube, weigh, deal = (sample(name).load() for name in ("cube", "weigh", "deal"))

    class Model(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.w = self.create_parameter(
                [2], default_initializer=paddle.nn.initializer.Constant(1)
            )

        def forward(self, x):
            return weigh(deal(cube(self.w), 1.0, 1)[1], x / 2)

    model = Model()
    run = model if graph is None else paddle.jit.to_static(model, full_graph=graph)
    optimiser = paddle.optimizer.Adam(0.05, parameters=model.parameters())
    for _ in range(150):
        (run(paddle.ones([2])) - paddle.to_tensor([8.0, 0.125])).square().sum().backward()
        optimiser.step()
        optimiser.clear_grad()
    np.testing.assert_allclose(model.w.numpy(), [2, 0.5], atol=0.05)


def test_an_op_that_only_works_in_place_updates_a_parameter(sample):
    descend, weight = sample("descend_").load(), paddle.ones([2])
    assert descend(weight, paddle.ones([2]))[1] is None
    assert weight.tolist() == [0.75, 0.75]


def test_infermeta_is_told_whether_a_graph_is_being_built(tmp_path):
    op = make(tmp_path, "times")
    edit(op, "infermeta.cc", "MetaTensor* out)", "MetaTensor* out, MetaConfig config)")
    body = "out->share_meta(x); if (!config.is_runtime) out->set_dims({-1});"
    write_bodies(op, TimesInferMeta=("infermeta.cc", body))
    function = op.load()
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        assert function(paddle.static.data("x", [3])).shape == [-1]
    assert function(paddle.ones([3])).shape == [3]


def test_sparse_variants_are_left_out_by_name(softclip):
    sparse = "softclip_sr {selected_rows -> selected_rows}"
    edit(softclip, "op.yaml", "func: softclip\n", f"func: softclip {{dense -> dense}}, {sparse}\n")
    report = softclip.check(quick=True)
    assert report.passed
    assert f"skip ({sparse} is sparse" in " ".join(str(report).split())
    edit(softclip, "op.yaml", "softclip {dense -> dense}, ", "")
    with pytest.raises(OpkitError, match="softclip_sr"):
        softclip.check(quick=True)


@pytest.mark.long
def test_a_kernel_may_use_what_upstreams_do(tmp_path):
    op = Op.new(
        tmp_path / "gram",
        args="(Tensor x)",
        backward=False,
        cases={"x": {"shape": "m n", "range": [-2, 2]}},
    )
    (op.path / "kernels/impl").mkdir()
    (op.path / "kernels/impl/gram_impl.h").write_text(
        "".join(
            f'#include "paddle/phi/kernels/{name}.h"\n'
            for name in ("full_kernel", "funcs/blas/blas", "funcs/eigen/common")
        )
        + '#include "glog/logging.h"\n'
    )
    edit(op, "gram_kernel.cc", "#include <cmath>", '#include "paddle/phi/kernels/impl/gram_impl.h"')
    write_bodies(
        op,
        GramInferMeta=(
            "infermeta.cc",
            'PADDLE_ENFORCE_EQ(x.dims().size(), 2, common::errors::InvalidArgument("rank"));\n'
            "out->set_dims({x.dims()[0], x.dims()[0]}); out->set_dtype(x.dtype());",
        ),
        GramKernel=(
            "kernels/cpu/gram_kernel.cc",
            """VLOG(3) << "gram of " << x.dims();
            Full<T>(dev_ctx, common::vectorize(out->dims()), 0, out);
            if (x.numel() == 0) return;
            funcs::GetBlas<Context, T>(dev_ctx).MatMul(x, false, x, true, out);
            auto flat = EigenVector<T>::Flatten(*out);
            flat.device(*dev_ctx.eigen_device()) = flat * T(2);""",
        ),
    )
    (op.path / "reference.py").write_text("def torch_reference(x):\n    return 2 * x.mm(x.t())\n")
    report = op.check(targets=["cpu"], scale=0.02)
    assert report.passed, report


def test_the_skeletons_of_an_involved_signature_compile_and_say_what_is_missing(tmp_path):
    op = Op.new(
        tmp_path / "mixed",
        args="(Tensor[] xs, Tensor state, IntArray sizes, Scalar value)",
        output="Tensor[](parts){sizes.size()}, Tensor(state_out), Tensor(notes)",
        optional=["state", "state_out"],
        intermediate=["notes"],
        inplace="(state -> state_out)",
        double_backward=True,
        gpu=True,
    )
    (op.path / "reference.py").write_text("def numpy_reference(xs, **_):\n    return xs[:1]\n")
    report = op.check(quick=True, targets=["cpu", "emulated"])
    details = {r.detail.split(" (at")[0] for r in report.results if r.is_failure}
    assert details == {
        f"NotImplementedError: (Unimplemented) The {each} kernel of mixed is not written yet."
        for each in ("CPU", "GPU")
    }
