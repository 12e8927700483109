"""What the file system refuses is named and has status 2, and what it allows simply works."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import opkit as package
from folders import EXAMPLES, FORMULA, HAS_NVCC, build_of, edit, failed_checks, file_of, opkit
from opkit import CompatTests, Op, OpkitError
from opkit.build.emulator import Emulator
from opkit.build.nvcc import CudaCompileOnly
from opkit.build.phi_toolchain import Profile
from opkit.cli import main
from permissions import obey_permissions

KERNEL = "kernels/cpu/softclip_kernel.cc"


def copy_of_softclip(path):
    return shutil.copytree(EXAMPLES / "softclip", path, ignore=shutil.ignore_patterns("gpu"))


def test_what_is_unreadable_is_named_and_costs_no_other_folder_its_report(softclip, tmp_path):
    names = [".", "op.yaml", "reference.py", "kernels", "kernels/funcs", KERNEL]
    closed = []
    for number, name in enumerate(names):
        folder = copy_of_softclip(tmp_path / f"op{number}")
        (folder / "kernels/funcs").mkdir()
        closed.append(folder / name)
        closed[-1].chmod(0)
    folders = [*(tmp_path / f"op{number}" for number in range(len(names))), softclip.path]
    report = tmp_path / "report.json"
    done = opkit("check", "--quick", *folders, "--json", report, preexec_fn=obey_permissions)
    assert (done.returncode, "softclip: PASSED" in done.stdout) == (2, True), done.stderr
    assert "Traceback" not in done.stderr
    for path, error in zip(closed, json.loads(report.read_text())["errors"], strict=True):
        assert (str(path) in error, "Permission denied" in error) == (True, True), error


def test_each_method_raises_opkit_error_for_an_unreadable_folder(softclip):
    (softclip.path / "kernels/funcs").mkdir(mode=0)
    code = (
        "import opkit, pytest, sys\n"
        "op = opkit.Op(sys.argv[1])\n"
        "for method in (op.check, op.build, op.load, op.edit, op.benchmark, op.from_wheel):\n"
        "    pytest.raises(opkit.OpkitError, method).match('funcs .*Permission denied')"
    )
    command = [sys.executable, "-c", code, softclip.path]
    assert subprocess.run(command, preexec_fn=obey_permissions).returncode == 0


@pytest.mark.long
@pytest.mark.parametrize("closed", [".", "compilers"])
def test_a_read_only_cache_is_named_and_no_compiler_is_blamed(softclip, tmp_path, closed):
    cache = tmp_path / "cache"
    (cache / "compilers" / ("0" * 16)).mkdir(parents=True)
    (cache / "trimmed").touch()
    (cache / closed).chmod(0o555)
    options = {"env": os.environ | {"OPKIT_CACHE": str(cache)}, "preexec_fn": obey_permissions}
    other = ["cache", "--clear"] if closed == "compilers" else ["build", softclip.path]
    for command in (["check", softclip.path], other):
        done = opkit(*command, **options)
        assert done.returncode == 2
        assert done.stderr.startswith(f"error: The cache {cache} cannot be written: Permission")


def test_a_read_only_folder_of_objects_is_not_the_ops_fault(softclip):
    objects = softclip.build().parent / "objects/paddle/phi/kernels/cpu"
    edit(softclip, "softclip_kernel.cc", FORMULA, f"{FORMULA}  // edited")
    objects.chmod(0o555)
    done = opkit("build", softclip.path, preexec_fn=obey_permissions)
    objects.chmod(0o755)
    assert (done.returncode, "cannot be written: Permission denied" in done.stderr) == (2, True)


def test_a_deleted_working_directory_is_named(softclip, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    for call in (
        softclip.check,
        lambda: Op("softclip"),
        lambda: Op.new("new", args="(Tensor x)"),
        lambda: CompatTests("SumTest.cpp").check(),
        lambda: CompatTests.new("sum"),
        lambda: package.rebuild("Paddle"),
    ):
        with pytest.raises(OpkitError, match="working directory was deleted"):
            call()
    for command in (["check", softclip.path], ["new", "new", "--args", "(Tensor x)"], ["lab"]):
        done = opkit(*command)
        assert (done.returncode, "working directory was deleted" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "target", "words"),
    [
        *((name, "itself", "loop") for name in ("op.yaml", "reference.py", "api.py", KERNEL)),
        ("kernels", "itself", "loop"),
        ("kernels/funcs", "..", "loop"),
        ("kernels/cpu/again", "../cpu", "loop"),
        *(
            (name, "nowhere", "does not exist")
            for name in ("op.yaml", "reference.py", "api.py", "infermeta.cc", KERNEL)
        ),
        ("kernels/funcs", "nowhere", "does not exist"),
    ],
)
def test_a_broken_link_is_named(softclip, name, target, words):
    link = softclip.path / name
    if link.exists():
        link.rename(softclip.path.parent / "set aside")
    link.symlink_to(link.name if target == "itself" else target)
    with pytest.raises(OpkitError, match=f"{re.escape(str(link))} .*{words}"):
        softclip.check(quick=True)


@pytest.mark.parametrize(
    "command",
    ["check", "build", "edit", "benchmark", "rebuild", "compat", "compat-list", "compat-gaps"],
)
def test_a_path_that_is_a_loop_is_named(tmp_path, command):
    (tmp_path / "loop").symlink_to("loop")
    result = CliRunner().invoke(main, [command, str(tmp_path / "loop")], catch_exceptions=False)
    assert (result.exit_code, "loop of symbolic links" in result.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["op.yaml", "reference.py", "api.py", KERNEL, "kernels/own.h"])
def test_a_utf_16_source_is_named(softclip, name, encoding):
    file = softclip.path / name
    file.write_text(file.read_text() if file.exists() else "#\n", encoding=encoding)
    before = file.read_bytes()
    for call in (lambda: softclip.check(quick=True), lambda: softclip.edit(dtypes=["float32"])):
        with pytest.raises(OpkitError, match=f"{name} is not UTF-8.*UTF-16"):
            call()
    assert file.read_bytes() == before


def use_helper(op, folder, source_name):
    """Move softclip's formula into a source file in `folder`, and return that file."""
    folder.mkdir(parents=True)
    (folder / "clip.h").write_text("constexpr double kOne = 1;\n")
    source = folder / source_name
    source.write_text('#include "clip.h"\ndouble One() { return kOne; }\n')
    edit(op, "softclip_kernel.cc", "namespace phi {", "double One();\nnamespace phi {")
    edit(op, "softclip_kernel.cc", FORMULA, FORMULA.replace(";", " * One();"))
    return source


def assert_built_and_rebuilt(op, source):
    report = op.check(quick=True)
    assert report.passed, report
    source.with_name("clip.h").write_text("constexpr double kOne = 2;\n")
    assert "forward" in failed_checks(op.check(quick=True))


def test_linked_folders_and_files_are_built(softclip, tmp_path):
    source = use_helper(softclip, tmp_path / "shared", "clip.cc")
    (softclip.path / "kernels/funcs").symlink_to(source.parent)
    kernel = file_of(softclip, "softclip_grad_kernel.cc")
    kernel.symlink_to(kernel.rename(tmp_path / "elsewhere.cc"))
    (softclip.path / "kernels/compile_commands.json").symlink_to("cleared")
    assert_built_and_rebuilt(softclip, source)


@pytest.mark.parametrize("name", ["a|b || $ c$d #e%", "a:| ;&*?<>^`'\"\\(é)\t[x]=,"])
def test_any_character_may_be_in_a_name(tmp_path, name):
    op = Op(copy_of_softclip(tmp_path / name))
    assert_built_and_rebuilt(op, use_helper(op, op.path / "kernels" / name, f"{name}.cc"))


@pytest.mark.long
def test_a_gpu_kernels_name_may_be_special_to_the_shell_that_nvcc_runs(example):
    op = example("softclip", gpu=True)
    file_of(op, "softclip_grad_kernel.cu").unlink()
    kernel = file_of(op, "softclip_kernel.cu")
    kernel.rename(kernel.with_name("a|$b`.cu"))
    built = build_of(op, Profile.QUICK, CudaCompileOnly if HAS_NVCC else Emulator)
    # The directory may have begun as a copy of a similar op's, whose objects are still there.
    graph = (built.directory / "build.ninja").read_text()
    (output,) = [each for each in built.directory.rglob("*.cu.o") if each.name in graph]
    assert b"SoftclipKernel" in output.read_bytes()


def test_a_line_break_in_a_sources_name_is_refused(softclip):
    (softclip.path / "kernels/a\nb.cc").touch()
    with pytest.raises(OpkitError, match="line break"):
        softclip.build()
