"""Taking a custom op out of someone's project."""

import pytest
from custom_sources import DOUBLE_ON_GPU, HEAD, TWICE, TWICE_REFERENCE, adopted, write_project

from folders import edit, finding_of, opkit
from opkit import Op, OpkitError
from opkit.source.custom_ops import find_custom_registrations
from opkit.spec.folder import OpFolder

HELPER = """#pragma once
#include <cuda_fp8.h>
#include <nvml.h>
#ifdef PADDLE_WITH_HIP
#include <hip/hip_runtime.h>
#endif
#include "cutlass/array.h"
#include "fancy/json.hpp"
#include "paddle/extension.h"
#include "paddle/phi/core/cuda_stream.h"

#define PD_BUILD_STATIC_OP(name) PD_BUILD_OP(static_op_##name)
using json = fancy::json;
inline json Settings() { return json::parse("{}"); }
template <typename T, int N>
struct alignas(sizeof(T) * N) Packed { T items[N]; };
typedef struct Pair_st { int first, second; } Pair;
__device__ __forceinline__ float Unused(cutlass::Array<float, 2> a) {
#pragma unroll
  for (int i = 0; i < 2; ++i) return a[i];
}
int DefinedElsewhere();
int NeverCalled() { return DefinedElsewhere(); }
#ifdef WITH_EXTRAS
inline Pair Extra() { return {}; }
#endif
"""
STATIC_TWICE = TWICE.replace("PD_BUILD_OP", "PD_BUILD_STATIC_OP")
OTHER = """
std::vector<paddle::Tensor> Other(const paddle::Tensor& x) { cutlass::Gemm(x); return {x}; }
PD_BUILD_STATIC_OP(other).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Other));
PYBIND11_MODULE(ops, m) { m.def("other", &Other, py::arg("x")); }
"""
USES_EXTRA = DOUBLE_ON_GPU.replace("2 * x[i]", "2 * Packed<float, 1>{x[i]}.items[0]").replace(
    "values.numel()", "values.numel() + Extra().first"
)
PROJECT = {
    "setup.py": "flags = ['-DWITH_EXTRAS', '-DPADDLE_WITH_HIP', '-DUNRELATED']",
    "ops/helper.h": HELPER,
    "ops/deep/twice.cu": f'#include "helper.h"\n{USES_EXTRA}{STATIC_TWICE}{OTHER}',
    "ops/unrelated.cu": "syntax error",
}


@pytest.mark.unit
def test_a_registration_is_read_as_paddle_would_hold_it():
    (found,) = find_custom_registrations("""
        #define PD_BUILD_STATIC_OP(name) PD_BUILD_OP(static_op_##name)
        // PD_BUILD_OP(commented)
        PD_BUILD_GRAD_OP( f )
            .Inputs({"a",  /* "b", */
        #ifdef PADDLE_WITH_XPU
                     "c",
        #endif
                     paddle::Grad(paddle::Optional(paddle::Vec("d")))})
            .Attrs({"long_" "name: int"})
            .SetInplaceMap({{"a", "e"}})
            .SetKernelFn(PD_KERNEL(ns::Run<float>));
    """)
    assert (found.entry, found.function()) == ("f_grad", "Run")
    assert found.signature.inputs == ("a", "d@VECTOR@OPTIONAL@GRAD")
    assert found.signature.attributes == ("long_name: int",)
    assert found.signature.in_place == {("a", "e")}


def test_headers_and_ops_that_are_not_used_do_not_stand_in_the_way(tmp_path):
    op = adopted(tmp_path, "twice", PROJECT, TWICE_REFERENCE, dtypes=["float32"])
    copies = {
        file.relative_to(op.path / "kernels").as_posix(): file
        for file in op.path.glob("kernels/**/*.*")
    }
    assert {name: file.read_text() for name, file in copies.items()} == {
        name: PROJECT[f"ops/{name}"] for name in ("helper.h", "deep/twice.cu")
    }
    setup = OpFolder.open(op.path).spec.setup
    assert setup.defines == ("WITH_EXTRAS",)
    assert {"cutlass/array.h", "fancy/json.hpp"} <= {*setup.absent_headers}
    assert "hip/hip_runtime.h" not in setup.absent_headers
    report = op.check(quick=True)
    assert report.passed, report
    assert "is not compiled" in str(report)


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("cutlass::Gemm(values);", "CUTLASS"),
        ("Settings();", "fancy/json.hpp"),
        ("cudaIpcCloseMemHandle(nullptr);", "IPC"),
    ],
)
def test_what_cannot_run_is_skipped_by_name(tmp_path, code, named):
    op = adopted(tmp_path, "twice", PROJECT, TWICE_REFERENCE)
    edit(op, "twice.cu", "  auto out", f"  {code}\n  auto out")
    report = op.check(quick=True)
    assert not report.passed and not report.findings
    assert any(row.status == "skip" and named in row.detail for row in report.results), report
    done = opkit("check", op.path, "--quick")
    assert done.returncode == 2 and named in done.stderr, done.stdout


@pytest.mark.parametrize("code", ["oops;", "DefinedElsewhere();"])
def test_a_mistake_beside_absent_headers_still_fails(tmp_path, code):
    op = adopted(tmp_path, "twice", PROJECT, TWICE_REFERENCE)
    edit(op, "twice.cu", "  auto out", f"  {code}\n  auto out")
    assert code.strip("();") in finding_of(op.check(quick=True), "build").detail


def test_a_function_whose_name_a_macro_pastes_together_is_kept(tmp_path):
    pasted = DOUBLE_ON_GPU.replace("  Double<<<", "  PASTE(Dou, ble)<<<")
    other = TWICE.replace("twice", "again")
    files = {"twice.cu": f"{HEAD}#define PASTE(a, b) a##b\n{pasted}{TWICE}{other}"}
    assert adopted(tmp_path, "twice", files, TWICE_REFERENCE).check(quick=True).passed


def test_a_macro_of_the_project_that_a_body_tests_is_defined(tmp_path):
    branches = "\n#if defined(FAST)\n3 * x[i]\n#else\n2 * x[i]\n#endif\n"
    source = HEAD + DOUBLE_ON_GPU.replace("2 * x[i]", branches) + TWICE
    files = {"setup.py": "flags = ['-DFAST']", "twice.cu": source}
    assert finding_of(
        adopted(tmp_path, "twice", files, TWICE_REFERENCE).check(quick=True), "forward"
    )


REGISTERS_ITSELF = """
#include <string.h>
#ifdef __NVCC__
#include <cuda_runtime.h>
#endif
float factor = 0;
struct Setter { explicit Setter(float value) { factor = value; } };
static Setter setter(2);
std::vector<Tensor> Twice(const Tensor& values) { return {values * factor}; }
"""


def test_a_cpu_op_keeps_its_objects_and_the_compilers_headers(tmp_path):
    source = HEAD + REGISTERS_ITSELF + TWICE + TWICE.replace("twice", "again")
    files = {"twice.cc": source, "utils/string.h": "syntax error"}
    report = adopted(tmp_path, "twice", files, TWICE_REFERENCE).check(quick=True)
    assert report.passed, report
    assert {row.target for row in report.results if row.check == "forward"} == {"paddle"}
    assert "code that twice does not use is not compiled" in str(report)


ON_BOTH = """
std::vector<Tensor> Twice(const Tensor& values);
std::vector<Tensor> Choose(const Tensor& values) {
  if (values.is_cpu()) return {values * 2.0f};
  return Twice(values);
}
"""
ON_GPU = ON_BOTH.replace("if (values.is_cpu()) return {values * 2.0f};", "")


@pytest.mark.parametrize(
    ("host", "targets"), [(ON_BOTH, {"paddle", "emulated"}), (ON_GPU, {"emulated"})]
)
def test_a_registration_in_a_cc_file_brings_its_kernels(tmp_path, host, targets):
    files = {
        "op.cpp": HEAD + host + TWICE.replace("(Twice)", "(Choose)"),
        "cuda/kernels.cu": HEAD + DOUBLE_ON_GPU,
    }
    op = adopted(tmp_path, "twice", files, TWICE_REFERENCE)
    assert (op.path / "kernels/cuda/kernels.cu").is_file()
    report = op.check(cases=[{"values": [1.0, 2.0]}])
    assert report.passed, report
    assert {row.target for row in report.results if row.check == "forward"} == targets


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.cc": "int x;"}, "no Paddle checkout, and has no PD_BUILD_OP"),
        ({"a.cc": TWICE.replace("twice", "twine")}, "Did you mean twine"),
        ({"cpu/a.cc": TWICE, "gpu/a.cu": TWICE}, "Several files register twice"),
        ({"a.cc": TWICE.replace('"X"', "kName")}, r"a.cc:1: .* not a string in quotes"),
        ({"a.cc": TWICE.replace('"Out"', 'paddle::Vec("Out")')}, "a list only in place"),
    ],
)
def test_what_cannot_be_adopted_is_named_and_nothing_is_written(tmp_path, files, words):
    with pytest.raises(OpkitError, match=words):
        Op.adopt("twice", checkout=write_project(tmp_path / "project", files), to=tmp_path / "op")
    assert not (tmp_path / "op").exists()


def test_the_command_adopts_from_one_file_and_keeps_a_folder_that_is_there(tmp_path):
    file = write_project(tmp_path / "project", PROJECT) / "ops/deep/twice.cu"
    command = ["adopt", "twice", "--from", file, "--to", tmp_path / "op"]
    assert "It builds for the target emulated" in opkit(*command).stdout
    assert "is there already" in opkit(*command).stderr
