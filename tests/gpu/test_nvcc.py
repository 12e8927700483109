"""nvcc, as far as it goes without a GPU."""

import shutil

import pytest

from folders import (
    EXAMPLES,
    HAS_GPU,
    HAS_NVCC,
    LIBRARY_SUM,
    NAMES,
    build_of,
    edit,
    finding_of,
    opkit,
)
from opkit import Op
from opkit.base.errors import OpkitError, UnsupportedError
from opkit.build.driver import Gpu
from opkit.build.nvcc import Cuda, CudaCompileOnly, find_nvcc, require_nvcc_for
from opkit.build.paddle_install import PaddleInstall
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


@pytest.mark.long
@needs_nvcc
def test_the_libraries_compile_and_other_kernels_are_stood_in_for():
    """This includes the wheel's reduce_function.h, whose iterator CUDA 13 has dropped."""
    built = build_of(Op(LIBRARY_SUM), Profile.FULL, Cuda)
    assert built.omission is None
    assert {"phi::SumKernel", "phi::funcs::Blas"} <= set(built.stood_in)


@needs_nvcc
def test_a_gpu_that_is_too_old_for_nvcc_is_refused():
    oldest = find_nvcc().architectures[0]
    require_nvcc_for(Gpu("card", oldest, 2**30))
    with pytest.raises(OpkitError, match=f"compiles for sm_{oldest} and later"):
        require_nvcc_for(Gpu("card", oldest - 5, 2**30))


@pytest.mark.unit
def test_the_core_of_a_gpu_wheel_is_linked_with_its_other_half(tmp_path):
    (tmp_path / "libs").mkdir()
    (tmp_path / "libs/libphi_gpu.so").touch()
    paddle = PaddleInstall(tmp_path, "3.3.1", "python", is_importable=False, has_core=True)
    assert [each.stem for each in paddle.libraries] == ["libphi_core", "libphi_gpu", "libcommon"]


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
