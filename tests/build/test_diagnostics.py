"""Each mistake is tried with every compiler that is installed."""

import shutil

import pytest

from folders import FORMULA, edit, failed_checks, finding_of, opkit, plant
from opkit.build.compiler import find_compiler

KERNEL = "softclip_kernel.cc"


@pytest.fixture(autouse=True, params=["g++", "clang"])
def compiler(request, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    if request.param == "g++" and shutil.which("g++"):
        monkeypatch.setenv("CXX", "g++")
    elif request.param == "g++" or not find_compiler().is_clang:
        pytest.skip(f"{request.param} is not installed")


def build_error(op, **options):
    report = op.check(**{"quick": True} | options)
    assert failed_checks(report) == {"build"}, report
    return finding_of(report, "build").detail


@pytest.mark.once
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("y[i] = inn[i];", "inn"),
        ("y[i] = x.nmel();", "nmel"),
        ("y[i] = std::max(in[i], 0);", "max"),
        ("std::vector<DDim> v(2); std::sort(v.begin(), v.end());", "DDim"),
        ('PADDLE_ENFORCE_GT(x, 0, common::errors::Fatal("no"));', "error"),
    ],
)
def test_an_error_is_told_once_at_the_users_line(softclip, code, words):
    place = plant(softclip, code)
    message = build_error(softclip)
    assert message.startswith(f"{place}: error:")
    assert message.splitlines()[1] == f"    {code}"
    assert message.count(": error: ") == 1
    assert words in message


def test_a_missing_header_is_named(softclip):
    line = edit(softclip, KERNEL, "<cmath>", '"paddle/phi/kernels/funcs/nothing.h"')
    message = build_error(softclip)
    assert f"{KERNEL}:{line}" in message
    assert "Neither the folder's kernels/ nor the Paddle wheel" in message


def test_an_undefined_function_is_named(softclip):
    edit(softclip, KERNEL, "namespace phi {", "namespace phi {\nfloat Missing(int);")
    plant(softclip, "y[i] = Missing(1);")
    assert "undefined symbol: phi::Missing(int)" in build_error(softclip)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (
            KERNEL,
            "float limit",
            "double limit",
            "is `double limit`, where op.yaml gives `float limit`",
        ),
        (KERNEL, "float limit,", "", "it lacks `float limit`"),
        (KERNEL, "    softclip, CPU", "    softclp, CPU", "no file registers it for CPU"),
        (KERNEL, "float, double", "float", "op.yaml lists float64 in `dtypes`"),
        ("infermeta.cc", "float limit,", "float limit, int k,", "it adds `int k`"),
        (
            "infermeta.cc",
            "SoftclipInferMeta",
            "SoftClipInferMeta",
            "Did you mean SoftClipInferMeta?",
        ),
        ("op.yaml", "      param: [x]\n", "", "Name the right arguments in `infer_meta.param`"),
    ],
)
def test_a_disagreement_with_the_yaml_is_put_in_plain_words(softclip, file, old, new, words):
    edit(softclip, file, old, new)
    assert words in build_error(softclip)


def test_a_wrong_signature_that_compiles_is_never_called(softclip):
    edit(softclip, KERNEL, '#include "paddle/phi/kernels/softclip_kernel.h"', "")
    edit(softclip, KERNEL, "float limit", "int limit")
    assert "is `int limit`, where op.yaml gives `float limit`" in build_error(softclip)


def test_swapped_parameters_are_pointed_out(softclip):
    swapped = "Tensor& out_grad,\n                        const DenseTensor& x,"
    old = "Tensor& x,\n                        const DenseTensor& out_grad,"
    edit(softclip, "softclip_grad_kernel.cc", old, swapped)
    assert "in another order than op.yaml" in finding_of(softclip.check(quick=True), "build").detail


@pytest.mark.long
def test_the_full_check_compiles_the_real_registration_macro(softclip):
    line = edit(softclip, KERNEL, "double) {}", "double) { kernel->NoSuchMember(); }")
    assert softclip.check(quick=True).passed
    message = build_error(softclip, quick=False, targets=["cpu"])
    assert f"{KERNEL}:{line}" in message
    assert "NoSuchMember" in message


@pytest.mark.long
def test_the_quick_check_takes_what_only_the_real_registry_declares(softclip):
    plant(softclip, f"KernelKey key; SelectedRows rows; {FORMULA}")
    assert softclip.check(quick=True).passed


@pytest.mark.long
def test_a_chinese_locale_changes_nothing(softclip, monkeypatch):
    """g++ speaks Chinese here only if its translations are installed."""
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    monkeypatch.setenv("PYTHONIOENCODING", "gbk")
    place = plant(softclip, "y[i] = oops;  // 注释 \N{GRINNING FACE}")
    done = opkit("check", "--quick", softclip.path, encoding="gbk")
    assert done.returncode == 1, done.stderr
    assert f"{place}: error:" in done.stdout and "// 注释 " in done.stdout


def test_a_call_that_fits_no_overload_says_why(softclip):
    overloads = "void Half(int a, int b); void Half(const char* a);"
    line = edit(softclip, KERNEL, "namespace phi {", f"namespace phi {{ {overloads}")
    plant(softclip, "Half(in[i]);\n y[i] = std::max(in[i], 0);")
    notes = [each for each in build_error(softclip).splitlines() if ": note: " in each]
    assert all(note.startswith(f"  kernels/cpu/{KERNEL}:{line}: ") for note in notes[:2])
    assert "'const char" in notes[0].rpartition("'float'")[2]
    assert "2 arguments" in notes[1]
    assert "deduced conflicting types" in notes[2]


def test_an_error_directive_is_told_in_its_own_words(softclip):
    place = plant(softclip, '#error "This ( is never closed: add a \\")\\"."')
    assert build_error(softclip) == f'{place}: error: This ( is never closed: add a ")".'
