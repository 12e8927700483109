"""The target `emulated`, as a user meets it."""

import json

import numpy as np
import pytest

from folders import EXAMPLES, NAMES, ROW_SUM, edit, file_of, finding_of, opkit, write_bodies
from opkit import Op, OpkitError
from opkit.spec.dtypes import DTYPES

FORMULA = "y[i] = tanh(in[i] / limit) * limit;"
GRADIENT = "* sech * sech;"
# A function of Paddle's GPU build with no twin on the CPU.
ONLY_ON_GPU = "dev_ctx.WaitStreamCallback();"


@pytest.fixture
def softclip(example):
    return example("softclip", gpu=True)


def quick(op):
    return op.check(quick=True, targets=["emulated"])


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_an_example_passes_forward_and_backward(name):
    op = Op(EXAMPLES / name)
    report = op.check(targets=["emulated"], scale=0.2)
    assert report.passed, report
    compared = {result.check for result in report.results if result.compared}
    has_gradient = "backward:" in (op.path / "op.yaml").read_text()
    assert compared >= {"forward", "same_as_cpu", *["backward"] * has_gradient}


def test_a_wrong_gradient_fails_on_the_gpu_alone(softclip):
    edit(softclip, "softclip_grad_kernel.cu", "* sech * sech", "* sech")
    report = softclip.check(quick=True, targets=["cpu", "emulated"])
    assert finding_of(report, "backward").targets == ("emulated",)


def test_the_cpu_kernel_decides_where_no_reference_does(softclip):
    (softclip.path / "reference.py").write_text(
        "def numpy_reference(x, limit):\n    raise NotImplementedError\n"
    )
    edit(softclip, "softclip_kernel.cu", FORMULA, "y[i] = in[i];")
    report = softclip.check(targets=["emulated"], cases=[{"x": [1.0, 2.0]}])
    assert "the CPU kernel" in finding_of(report, "same_as_cpu").detail


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("cooperative_groups::this_thread_block().sync();", "cooperative groups"),
        ("cudnnCreate(nullptr);", "cuDNN"),
        ('asm volatile("membar.gl;");', "inline PTX"),
    ],
)
def test_what_is_not_emulated_is_skipped_by_name(softclip, code, named):
    edit(softclip, "softclip_kernel.cu", FORMULA, f"{code} {FORMULA}")
    report = softclip.check(quick=True, targets=["cpu", "emulated"])
    assert any(r.status == "skip" and named in r.detail for r in report.results)
    assert not report.findings
    assert not report.passed


def test_a_named_target_that_cannot_run_the_op_gives_status_2(softclip, tmp_path):
    edit(softclip, "softclip_kernel.cu", "  auto config", f"  {ONLY_ON_GPU}\n  auto config")
    file = tmp_path / "report.json"
    result = opkit("check", softclip.path, "--quick", "--target", "emulated", "--json", file)
    assert result.returncode == 2
    assert "it calls phi::GPUContext::WaitStreamCallback" in result.stderr
    assert not any(row["compared"] for row in json.loads(file.read_text())["results"])


@pytest.mark.parametrize(
    ("old", "code", "named"),
    [
        (GRADIENT, "cudnnCreate(nullptr);", "cuDNN"),
        (GRADIENT, 'asm volatile("membar.gl;");', "inline PTX"),
        ("x_grad);", ONLY_ON_GPU, "WaitStreamCallback"),
    ],
)
def test_forward_runs_although_the_gradient_cannot(softclip, old, code, named):
    edit(softclip, "softclip_grad_kernel.cu", old, f"{old} {code}")
    report = quick(softclip)
    assert report.passed, report
    assert any(r.check == "backward" and named in r.detail for r in report.results)
    assert "thin: " in str(report).partition("\n  source")[0]


def test_a_race_in_forward_is_found_although_the_gradient_cannot_run(softclip):
    edit(softclip, "softclip_grad_kernel.cu", GRADIENT, f"{GRADIENT} cudnnCreate(nullptr);")
    edit(softclip, "softclip_kernel.cu", "y[i] = tanh", "y[0] = tanh")
    assert finding_of(quick(softclip), "races")


def test_forward_runs_although_it_shares_a_file_with_such_a_gradient(softclip):
    gradient = file_of(softclip, "softclip_grad_kernel.cu")
    unknown = "  dev_ctx.cudnn_handle(cudnnOf(x.data<T>()));\n"
    both = gradient.read_text().replace("  T* dx = ", f"{unknown}  T* dx = ")
    gradient.unlink()
    with file_of(softclip, "softclip_kernel.cu").open("a") as file:
        file.write(both)
    report = quick(softclip)
    assert report.passed, report
    assert "softclip_grad is not built: it needs cuDNN" in str(report)
    case = {"x": np.array([1.0, -2.0], "float32")}
    both_kernels = softclip.check(targets=["cpu", "emulated"], cases=[case])
    assert [r.status for r in both_kernels.results if r.check == "same_as_cpu"] == ["pass"]


def test_the_ops_own_kernel_is_never_stood_in_for(example):
    """The wheel has a trace kernel with this very signature."""
    op = example("trace", gpu=True)
    kernel = file_of(op, "trace_kernel.cu")
    text = kernel.read_text()
    includes = text[: text.index("namespace phi {")]
    kernel.write_text(includes + text[text.index("PD_REGISTER_KERNEL") :])
    assert "undefined symbol" in finding_of(quick(op), "build").detail


def test_a_header_that_fails_by_itself_is_not_the_ops_fault(softclip):
    header = '#include "paddle/phi/backends/dynload/warpctc.h"'
    edit(softclip, "softclip_kernel.cu", "namespace phi {", f"{header}\nnamespace phi {{")
    (row,) = quick(softclip).results
    assert row.status == "skip"
    assert "even without the op's code" in row.detail


def test_a_header_that_the_op_breaks_is_the_ops_fault(softclip):
    header = '#define FullKernel 0\n#include "paddle/phi/kernels/full_kernel.h"'
    edit(softclip, "softclip_kernel.cu", "namespace phi {", f"{header}\nnamespace phi {{")
    assert finding_of(quick(softclip), "build")


def test_a_mistake_in_the_source_is_a_failure_at_its_line(softclip):
    line = edit(softclip, "softclip_kernel.cu", FORMULA, "__syncthread();")
    detail = finding_of(quick(softclip), "build").detail
    assert f"kernels/gpu/softclip_kernel.cu:{line}: error:" in detail


def test_a_dtype_that_the_gpu_kernel_lacks_fails_its_build(softclip):
    edit(softclip, "softclip_kernel.cu", "float, double)", "float)")
    assert "lists float64 in `dtypes`" in finding_of(quick(softclip), "build").detail


def test_a_gradient_with_no_gpu_kernel_is_skipped(softclip):
    (softclip.path / "kernels/gpu/softclip_grad_kernel.cu").unlink()
    report = quick(softclip)
    assert report.passed, report
    rows = {(r.status, r.detail) for r in report.results if r.check == "backward"}
    assert rows == {("skip", "softclip_grad has no GPU kernel")}


def test_half_types_may_be_left_to_the_gpu(example):
    op = example("sum_squares", gpu=True)
    for file in (op.path / "kernels/cpu").iterdir():
        file.write_text(file.read_text().replace("phi::dtype::float16,", ""))
    report = op.check(quick=True, targets=["cpu", "emulated"], cases=[{"x": np.ones(3, "float16")}])
    assert report.passed, report
    assert {r.status for r in report.results if (r.target, r.check) == ("cpu", "forward")} == {
        "skip"
    }


def test_an_input_stays_on_the_host_if_the_registration_says_so(softclip):
    edit(softclip, "softclip_kernel.cu", "x.data<T>(), limit", "copy.data<T>(), limit")
    copy = "T first = x.data<T>()[0]; DenseTensor copy; Copy(dev_ctx, x, GPUPlace(), 1, &copy);"
    edit(softclip, "softclip_kernel.cu", "  auto config", f"  {copy}\n  auto config")
    header = '#include "paddle/phi/core/tensor_utils.h"'
    edit(softclip, "softclip_kernel.cu", "namespace phi {", f"{header}\nnamespace phi {{")
    assert "device memory" in finding_of(quick(softclip), "forward").detail
    edit(
        softclip,
        "softclip_kernel.cu",
        ") {}",
        ") { kernel->InputAt(0).SetBackend(phi::Backend::CPU); }",
    )
    assert quick(softclip).passed


def test_skeletons_compile_and_fail_until_they_are_written(tmp_path):
    op = Op.new(tmp_path / "blend", args="(Tensor x, Tensor y, float a = 0.5)", gpu=True)
    (op.path / "reference.py").write_text("def numpy_reference(x, y, a):\n    return x + a * y\n")
    assert "The GPU kernel of blend is not written yet" in finding_of(quick(op), "forward").detail


def test_a_folder_with_no_gpu_kernels_is_told_how_to_get_them(example):
    with pytest.raises(OpkitError, match="opkit edit DIR --gpu"):
        quick(example("softclip"))


@pytest.mark.long
def test_portable_fibers_and_a_bare_wheel_need_no_paddle(bare_wheel, tmp_path, monkeypatch):
    """One test for the two, since each takes a toolchain of its own to build."""
    (tmp_path / "paddle.py").write_text("import os\nos.abort()\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("OPKIT_PADDLE_DIR", str(bare_wheel))
    monkeypatch.setenv("CXX", "g++ -DOPKIT_PORTABLE_FIBERS")
    folders = ROW_SUM, EXAMPLES / "minmax"
    result = opkit("check", *folders, "--quick", "--target", "emulated")
    assert result.returncode == 0, result.stdout + result.stderr
    result = opkit("check", ROW_SUM, "--target", "paddle")
    assert (result.returncode, "OPKIT_PADDLE_DIR" in result.stderr) == (2, True)


HELPERS = """
template <typename T>
struct Product {
  HOSTDEVICE T operator()(const T a, const T b) const { return a * b; }
};

template <typename T>
__global__ void AddUp(const T* terms, int64_t count, T* out) {
  float sum = 0;
  CUDA_KERNEL_LOOP_TYPE(i, count, int64_t) sum += static_cast<float>(terms[i]);
  sum = funcs::BlockReduceSum<float>(sum, FINAL_MASK);
  T whole = static_cast<T>(sum);
  whole = backends::gpu::CudaShuffleDownSync(FINAL_MASK, whole, 1);
  if (threadIdx.x == 0) CudaAtomicAdd(out, whole);
}
"""
DOT = """
DenseTensor terms = Empty<T>(dev_ctx, common::vectorize(x.dims()));
std::vector<DenseTensor*> outs = {&terms};
funcs::BroadcastKernel<T>(dev_ctx, {&x, &y}, &outs, Product<T>());
Full<T>(dev_ctx, {}, 0, out);
AddUp<<<2, 64>>>(terms.data<T>(), terms.numel(), out->data<T>());
"""


def test_the_wheels_own_gpu_helpers_run_on_half_types(tmp_path):
    dtypes = ["float16", "bfloat16", "float32"]
    op = Op.new(
        tmp_path / "dot", args="(Tensor x, Tensor y)", dtypes=dtypes, backward=False, gpu=True
    )
    names = ("full_kernel", "funcs/broadcast_function", "funcs/math_cuda_utils")
    includes = "".join(f'#include "paddle/phi/kernels/{name}.h"\n' for name in names)
    edit(op, "dot_kernel.cu", "namespace phi {", f"{includes}namespace phi {{{HELPERS}")
    write_bodies(
        op,
        DotInferMeta=(
            "infermeta.cc",
            "out->set_dims(common::make_ddim({})); out->set_dtype(x.dtype());",
        ),
        DotKernel=("kernels/gpu/dot_kernel.cu", DOT),
    )
    (op.path / "reference.py").write_text("def numpy_reference(x, y):\n    return (x * y).sum()\n")
    x, y = np.arange(140).reshape(20, 7) % 3, np.arange(7) % 2
    cases = [{"x": x.astype(DTYPES[d].numpy), "y": y.astype(DTYPES[d].numpy)} for d in dtypes]
    report = op.check(quick=True, targets=["emulated"], cases=cases)
    assert report.passed, report


KERNEL = "softclip_kernel.cu"
LAUNCH = "auto config = backends::gpu::GetGpuLaunchConfig1D(dev_ctx, x.numel());"
PINNED = """T* pinned; cudaMallocHost(&pinned, sizeof(T));
  cudaMemcpyAsync(pinned, x.data<T>(), sizeof(T), cudaMemcpyDeviceToHost, dev_ctx.stream());
  volatile T first = *pinned; cudaFreeHost(pinned);"""


@pytest.mark.long
def test_a_capped_grid_with_no_loop_is_found(softclip):
    loop = "CUDA_KERNEL_LOOP_TYPE(i, count, int64_t)"
    edit(softclip, KERNEL, loop, "if (int64_t i = blockIdx.x * 256 + threadIdx.x; i < count)")
    grid = "std::min<int64_t>((x.numel() + 255) / 256, 4096), 256"
    edit(softclip, KERNEL, "config.block_per_grid, config.thread_per_block", grid)
    edit(softclip, "op.yaml", "float32, float64", "float32")
    # On a busy machine, the usual timeout leaves out a case of this size, and the report says so.
    (finding,) = softclip.check(targets=["emulated"], timeout=120).findings
    assert (finding.check, finding.count) == ("forward", 2)


@pytest.mark.long
def test_a_pass_is_thin_if_there_was_no_time_to_fill_a_grid(softclip):
    edit(softclip, "op.yaml", "float32, float64", "float32")
    reference = softclip.path / "reference.py"
    reference.write_text(
        f"{reference.read_text()}\n\n"
        "def prepare(rng, x, **attributes):\n"
        "    if x.size > 2**16:\n"
        "        __import__('time').sleep(1.5)\n"
        "    return dict(x=x, **attributes)\n"
    )
    report = softclip.check(targets=["emulated"])
    assert report.passed
    assert "a capped grid would not show" in " ".join(
        str(report).partition("\n  source")[0].split()
    )


def test_a_gpu_check_says_if_it_had_no_case_that_fills_a_grid(softclip):
    def is_missed(report):
        return "more than 2^20 elements" in " ".join(str(report).split())

    assert is_missed(quick(softclip))
    assert not is_missed(softclip.check(quick=True, targets=["cpu"]))


def test_a_static_of_the_hosts_is_not_the_devices(softclip):
    edit(softclip, KERNEL, LAUNCH, f"{LAUNCH} static const T table[1 << 16] = {{}};")
    edit(softclip, KERNEL, "x.data<T>(), limit", "table, limit")
    assert "not the device's" in finding_of(quick(softclip), "bounds").detail


def test_the_host_must_wait_for_an_asynchronous_copy(softclip):
    edit(softclip, KERNEL, LAUNCH, LAUNCH + PINNED)
    assert "*pinned" in finding_of(quick(softclip), "races").detail
    edit(softclip, KERNEL, "volatile T first", "dev_ctx.Wait(); volatile T first")
    report = quick(softclip)
    assert report.passed, report


def test_constant_memory_is_filled_asynchronously(softclip):
    edit(softclip, KERNEL, "namespace phi {", "namespace phi {\n__constant__ float kLimit;")
    edit(softclip, KERNEL, "* limit;", "* kLimit;")
    copy = (
        "cudaMemcpyToSymbolAsync(kLimit, &limit, 4, 0, cudaMemcpyHostToDevice, dev_ctx.stream());"
    )
    edit(softclip, KERNEL, LAUNCH, LAUNCH + copy)
    report = quick(softclip)
    assert report.passed, report
