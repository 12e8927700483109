"""Who is blamed for a failed build: the op, the machine, or a library that the target lacks.

Most of these compile a few lines with no Paddle header, so that each compiler is cheap to try.
"""

import shutil
import subprocess

import pytest

from folders import FORMULA, HAS_NVCC, edit, finding_of, plant
from opkit import OpkitError
from opkit.build.absent_libraries import NOT_EMULATED, VENDOR_LIBRARIES, LibrarySearch
from opkit.build.compiler import find_compiler, tool_environment
from opkit.build.diagnostics import MISSING_HEADER, parse_errors, raise_if_machine_at_fault
from opkit.build.nvcc import find_nvcc

GPU_FORMULA = "y[i] = tanh(in[i] / limit) * limit;"
ONE_CASE = [{"x": [1.0]}]
KILLED = "g++: fatal error: Killed signal terminated program cc1plus"


@pytest.fixture(params=["g++", "clang", "nvcc"])
def command(request, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    if request.param == "g++" and shutil.which("g++"):
        return ["g++"]
    if request.param == "clang" and find_compiler().is_clang:
        return list(find_compiler().command)
    if request.param == "nvcc" and HAS_NVCC:
        return [find_nvcc().program, "-x", "cu"]
    pytest.skip(f"{request.param} is not installed")


def failure_of(command, folder, text, name="a.cc"):
    (folder / name).write_text(f"{text}\n")
    done = subprocess.run(
        [*command, "-std=c++17", "-c", name, "-o", "a.o"],
        cwd=folder,
        env=tool_environment(),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode
    return done.stderr


def needed_by(command, folder, text):
    search = LibrarySearch((*NOT_EMULATED, *VENDOR_LIBRARIES), folder, [text])
    return search.needed_by(failure_of(command, folder, text))


@pytest.mark.parametrize(
    "text",
    [
        "int a = typo;  // out of memory",
        "#error while writing precompiled header: No space left on device",
        f'static_assert(false, "\\n{KILLED}\\nninja: error: x");',
        '#include "a: No space left on device"',
    ],
)
def test_the_users_text_does_not_blame_the_machine(command, tmp_path, text):
    output = failure_of(command, tmp_path, text, name="Killed: out of memory.cc")
    raise_if_machine_at_fault(output)
    assert parse_errors(output)[0].places[0] == ("Killed: out of memory.cc", 1)


def test_a_message_of_the_users_is_no_missing_header(command, tmp_path):
    """compat skips a file for a missing header of CUDA's, and goes by this pattern."""
    for text in ("#error 'cuda.h' file not found", "#error cuda.h: No such file or directory"):
        (error,) = parse_errors(failure_of(command, tmp_path, text))
        assert not MISSING_HEADER.search(error.message)


def test_a_compiler_with_no_room_to_write_blames_the_disk(command, tmp_path):
    (tmp_path / "a.o").symlink_to("/dev/full")
    output = failure_of(command, tmp_path, "int f() { return 1; }")
    with pytest.raises(OpkitError, match="is full"):
        raise_if_machine_at_fault(output)


def test_a_precompiled_header_with_no_room_blames_the_disk(tmp_path):
    (tmp_path / "a.o").symlink_to("/dev/full")
    with pytest.raises(OpkitError, match="is full"):
        raise_if_machine_at_fault(failure_of(["g++"], tmp_path, "int a;", name="a.h"))


def test_a_killed_compiler_is_told(tmp_path):
    """g++ runs its passes under `-wrapper`, so the driver sees its compiler die."""
    wrapper = tmp_path / "killer.sh"
    wrapper.write_text("kill -9 $$\n")
    output = failure_of(["g++", "-wrapper", f"sh,{wrapper}"], tmp_path, "")
    with pytest.raises(OpkitError, match="The compiler was killed"):
        raise_if_machine_at_fault(output)


@pytest.mark.parametrize(
    "text",
    [
        "int f(bool use_cudnn) { return use_cudnn ? typo : use_cudn; }  // cub::Sum",
        "int f(int cube, int cudnnFlag) { return cub + cudnnFlg; }",
        "int cudnnLikeRelu(int x) { return x; }\nint f() { return cudnnLikeRleu(1); }",
        "int a = typo; cudnnHandle_t handle;",
        "#error cudnnCreate(h) needs cub::Sum",
        '#include "my_cudnn_helper.h"',
        "namespace cuda { int Squash(int x) { return x; } }\nint a = cuda::Sqash(1);",
        "namespace cub { int Squash(int x) { return x; } }\nint a = cub::Sqash(1);",
        "#include <thrust/device_vectr.h>",
        "int a = thrust::conjj(1);",
        "int gpuGraphSize = 1; int a = gpuGraphLen;",
    ],
)
def test_the_users_text_does_not_excuse_a_mistake(command, tmp_path, text):
    assert needed_by(command, tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "library"),
    [
        ("void f() { cudnnHandle_t cudnnHandle = nullptr; }", "cuDNN"),
        ("#include <cutlass/no_such_header.h>", "CUTLASS"),
        ("#include <cub/agent/no_such_header.cuh>", "rarer algorithms of cub"),
    ],
)
def test_a_real_use_of_a_library_is_told(command, tmp_path, text, library):
    assert needed_by(command, tmp_path, text) == [library]


@pytest.mark.long
def test_a_typo_beside_the_machines_words_fails_the_op(softclip):
    place = plant(softclip, f'{FORMULA} oops("out of memory");')
    assert finding_of(softclip.check(quick=True), "build").detail.startswith(place)


@pytest.mark.long
@pytest.mark.parametrize(
    ("code", "in_gradient"),
    [
        ("bool use_cudnn = oops;", ""),
        ("cudnnCreate(nullptr);", "oops;"),
        ("extern float oops; y[i] = oops;", ""),
    ],
)
def test_a_mistake_fails_the_emulator_whatever_stands_beside_it(example, code, in_gradient):
    op = example("softclip", gpu=True)
    edit(op, "softclip_kernel.cu", GPU_FORMULA, code)
    edit(op, "softclip_grad_kernel.cu", "* sech * sech;", f"* sech * sech; {in_gradient}")
    report = op.check(quick=True, targets=["emulated"], cases=ONE_CASE)
    assert "oops" in finding_of(report, "build").detail


def test_an_undefined_function_is_not_excused_by_its_parameters(example):
    op = example("softclip", gpu=True)
    declaration = "void Oops(const phi::DenseTensor&);"
    edit(op, "softclip_kernel.cu", "namespace phi {", f"{declaration}\nnamespace phi {{")
    edit(op, "softclip_kernel.cu", "  auto config", "  Oops(x);\n  auto config")
    report = op.check(quick=True, targets=["emulated"], cases=ONE_CASE)
    assert "undefined symbol: Oops" in finding_of(report, "build").detail
