"""nvcc, as far as it goes without a GPU."""

import shutil

import pytest

from folders import EXAMPLES, HAS_GPU, HAS_NVCC, NAMES, build_of, edit, finding_of, opkit
from opkit.base.errors import UnsupportedError
from opkit.build.nvcc import Cuda, CudaCompileOnly
from opkit.build.phi_toolchain import Profile
from opkit.emit.sources import kernel_header
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CUDA
from opkit.run.loadable import OpUnderTest
from opkit.spec.folder import OpFolder

needs_nvcc = pytest.mark.skipif(not HAS_NVCC, reason="nvcc is not installed")
needs_no_gpu = pytest.mark.skipif(HAS_GPU, reason="this machine has a GPU")
ONE_CASE = [{"x": [1.0]}]


@pytest.fixture
def forward_only(example):
    op = example("softclip", gpu=True)
    op.edit(backward=False)
    return op


@pytest.mark.long
@needs_nvcc
def test_the_examples_compile(forward_only):
    """As one file, since nearly all of nvcc's time goes on Paddle's headers."""
    kernels = forward_only.path / "kernels"
    shutil.rmtree(kernels)
    for name in NAMES:
        shutil.copytree(EXAMPLES / name / "kernels", kernels, dirs_exist_ok=True)
        for kernel, entry in OpFolder.open(EXAMPLES / name).spec.kernel_entries.items():
            (kernels / f"{kernel}_kernel.h").write_text(kernel_header(entry))
    parts = [file.rename(file.with_suffix(".part")) for file in sorted(kernels.glob("gpu/*.cu"))]
    assert len(parts) > len(NAMES)
    (kernels / "gpu/all.cu").write_text("".join(f'#include "{part.name}"\n' for part in parts))
    built = build_of(forward_only, Profile.FULL, CudaCompileOnly)
    (compiled,) = built.library.parent.parent.rglob("all.cu.o")
    assert b"AddToBuckets" in compiled.read_bytes()


@needs_nvcc
@needs_no_gpu
def test_the_compile_row_finds_what_the_emulator_takes(forward_only):
    edit(forward_only, "softclip_kernel.cu", "namespace phi {", "namespace phi {\nint OnHost();")
    edit(forward_only, "softclip_kernel.cu", "int OnHost();", "int OnHost() { return 0; }")
    line = edit(forward_only, "softclip_kernel.cu", "* limit;", "* limit + OnHost();")
    report = forward_only.check(cases=ONE_CASE)
    finding = finding_of(report, "compile")
    assert report.findings == [finding]
    assert finding.targets == ("cuda",)
    assert f"kernels/gpu/softclip_kernel.cu:{line}: error: calling a __host__" in finding.detail


@pytest.mark.long
@needs_nvcc
@needs_no_gpu
def test_the_cuda_library_links_and_stops_at_the_driver(forward_only, bare_wheel, monkeypatch):
    monkeypatch.setenv("OPKIT_PADDLE_DIR", str(bare_wheel))
    folder = OpFolder.open(forward_only.path)
    built = build_of(forward_only, Profile.FULL, Cuda)
    assert not built.imports_paddle
    # Loading binds every symbol first, so this error also shows that none is missing.
    with pytest.raises(UnsupportedError, match=r"CUDA error\((35|100)\): the"):
        Runner(
            CUDA,
            OpUnderTest(folder.spec, folder.implementation()),
            built.toolchain.paddle,
            built,
            timeout=10,
        ).start()


@needs_no_gpu
def test_without_nvcc_the_compile_row_is_a_skip(forward_only, monkeypatch):
    monkeypatch.setenv("CUDACXX", "no-such-nvcc")
    report = forward_only.check(cases=ONE_CASE)
    assert report.passed, report
    assert "cuda compile: skip (CUDACXX is no-such-nvcc" in str(report)


@needs_no_gpu
def test_naming_cuda_without_a_gpu_is_an_error(forward_only):
    result = opkit("check", forward_only.path, "--target", "cuda")
    assert result.returncode == 2
    assert "The target cuda cannot run" in result.stderr
