"""Adopting ops of which some part cannot be built here."""

import pytest

from folders import opkit
from opkit import Op
from whole_checkout import complete

KERNELS = "paddle/phi/kernels"


def test_a_gradient_for_the_gpu_alone_is_named_and_skipped(checkout, adopt):
    (checkout / KERNELS / "cpu/trace_grad_kernel.cc").unlink()
    op = adopt()
    for target in ("cpu", "paddle"):
        report = op.check(quick=True, targets=[target])
        assert report.passed and "no gradient was judged" in str(report)
        backward = [row for row in report.results if row.check == "backward"]
        assert {(row.status, row.detail) for row in backward} == {
            ("skip", "trace_grad has no CPU kernel")
        }


@pytest.mark.long
def test_an_op_for_the_gpu_alone_runs_emulated(checkout, adopt):
    for name in ("trace", "trace_grad"):
        (checkout / KERNELS / f"cpu/{name}_kernel.cc").unlink()
    report = adopt(gpu=True).check(quick=True)
    assert report.passed and {row.target for row in report.results} == {"emulated"}


@pytest.mark.long
def test_a_gradient_that_no_target_can_run_is_no_pass(checkout, adopt):
    for name in ("trace", "trace_grad"):
        (checkout / KERNELS / f"cpu/{name}_kernel.cc").unlink()
    op = adopt(gpu=True)
    gradient = op.path / "kernels/gpu/trace_grad_kernel.cu"
    gradient.write_text(f"void Open() {{ cudnnCreate(nullptr); }}\n{gradient.read_text()}")
    result = opkit("check", op.path, "--quick")
    assert result.returncode == 2, result.stdout
    assert "cannot run the gradient of trace" in result.stderr


def test_kernels_for_cudnn_come_along_and_are_named(checkout, tmp_path):
    file = checkout / KERNELS / "gpudnn/trace_kernel.cu"
    file.parent.mkdir()
    file.write_text("PD_REGISTER_KERNEL(trace, GPUDNN, ALL_LAYOUT, phi::TraceCudnn, float) {}\n")
    said = opkit("adopt", "trace", "--from", checkout, "--to", tmp_path / "trace").stdout
    assert "kernels/gpudnn/trace_kernel.cu needs cuDNN" in said and "It builds" in said
    assert (tmp_path / "trace/kernels/gpudnn/trace_kernel.cu").is_file()


def test_a_kernel_for_all_backends_is_found_under_stride(checkout, tmp_path):
    file = checkout / KERNELS / "stride/alpha_kernel.cc"
    file.parent.mkdir()
    file.write_text("PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE(alpha, STRIDED, phi::Alpha) {}\n")
    op = Op.adopt("alpha", checkout=checkout, to=tmp_path / "alpha")
    assert (op.path / "kernels/stride/alpha_kernel.cc").is_file()


def test_a_gradient_that_cannot_be_described_stays_in_the_checkout(checkout, adopt):
    file = complete(checkout) / "paddle/phi/ops/yaml/backward.yaml"
    file.write_text(file.read_text().replace("Tensor(x_grad)", "Tensor(x_grad), Tensor(out_grad)"))
    op = adopt()
    assert "trace_grad was left in the checkout" in " ".join(str(op.check(quick=True)).split())
    assert "ops.yaml" not in op.export(checkout, verify=False, dry_run=True).diff
