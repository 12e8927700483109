import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from folders import EXAMPLES, FORMULA, edit, failed_checks, file_of, opkit, plant
from opkit import Op
from opkit.build.compiler import find_compiler


def objects(op):
    """When each was last compiled."""
    directory = op.build().parent
    return {path.name: path.stat().st_mtime_ns for path in directory.rglob("*.o")}


def recompiled(op, change):
    before = objects(op)
    change()
    return {name for name, time in objects(op).items() if before.get(name) != time}


def test_only_what_changed_is_compiled_again(example):
    op = example("trace")
    kernel = file_of(op, "trace_kernel.cc")
    assert recompiled(op, lambda: kernel.write_bytes(kernel.read_bytes())) == set()
    assert (
        recompiled(op, lambda: edit(op, "reference.py", "import torch", "import torch #")) == set()
    )
    assert recompiled(op, lambda: edit(op, kernel.name, "= 0;", "= +0;")) == {"trace_kernel.cc.o"}
    assert recompiled(op, lambda: edit(op, "diagonal_walk.h", "--axis", "axis--")) == {
        "trace_kernel.cc.o",
        "trace_grad_kernel.cc.o",
    }


def test_an_edit_that_keeps_size_and_time_is_seen(softclip):
    assert softclip.check(quick=True).passed
    kernel = file_of(softclip, "softclip_kernel.cc")
    stat = kernel.stat()
    plant(softclip, FORMULA.replace("* limit", "+ limit"))
    os.utime(kernel, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "forward" in failed_checks(softclip.check(quick=True))


def test_a_failure_is_not_cached_and_a_removed_file_is_forgotten(softclip):
    stray = softclip.path / "kernels" / "stray.cc"
    stray.write_text("not C++")
    assert failed_checks(softclip.check(quick=True)) == {"build"}
    stray.unlink()
    assert softclip.check(quick=True).passed


def test_checking_writes_nothing_into_the_folder_and_skips_checkpoints(softclip):
    checkpoints = softclip.path / "kernels/cpu/.ipynb_checkpoints"
    checkpoints.mkdir()
    shutil.copy(file_of(softclip, "softclip_kernel.cc"), checkpoints / "x-checkpoint.cc")
    before = sorted(softclip.path.rglob("*"))
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    assert opkit("check", "--quick", softclip.path, env=environment).returncode == 0
    assert sorted(softclip.path.rglob("*")) == before


def test_compile_commands_compile_the_users_own_files(softclip):
    entries = json.loads(softclip.build().read_text())
    assert {Path(entry["file"]) for entry in entries} == set(softclip.path.rglob("*.cc"))
    entry = entries[-1]
    subprocess.run([*entry["arguments"], "-fsyntax-only"], cwd=entry["directory"], check=True)


@pytest.mark.long
def test_paths_with_spaces_and_chinese_work(tmp_path, monkeypatch):
    home = tmp_path / "我的 算子 $x"
    op = Op(shutil.copytree(EXAMPLES / "softclip", home / "softclip"))
    monkeypatch.setenv("OPKIT_CACHE", str(home / "缓 存"))
    assert op.check(quick=True).passed
    assert recompiled(op, lambda: None) == set()
    place = plant(op, "std::abort();")
    assert place in op.check(quick=True).findings[0].detail


def test_other_flags_in_cxx_are_another_toolchain(monkeypatch):
    plain = find_compiler()
    monkeypatch.setenv("CXX", shlex.join([*plain.command, "-DOTHER"]))
    assert find_compiler().key != plain.key


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_build_leaves_no_process_lock_or_bad_entry(softclip, tmp_path, number):
    assert softclip.check(quick=True).passed
    # The compiler waits for ever on a pipe that nobody writes to.
    os.mkfifo(tmp_path / "never.h")
    include = f'"{tmp_path / "never.h"}"'
    edit(softclip, "softclip_kernel.cc", "<cmath>", include)
    command = [sys.executable, "-m", "opkit", "check", "--quick", softclip.path]
    process = psutil.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def is_compiling():
        try:
            return any(
                "softclip_kernel.cc" in " ".join(c.cmdline()) for c in process.children(True)
            )
        except psutil.Error:
            return False

    while not is_compiling():
        assert process.poll() is None
        time.sleep(0.05)
    family = process.children(recursive=True)
    process.send_signal(number)
    process.wait(60)
    _, left = psutil.wait_procs(family, timeout=30)
    assert [each.cmdline() for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
    edit(softclip, "softclip_kernel.cc", include, "<cmath>")
    assert softclip.check(quick=True).passed


def test_a_copy_of_a_folder_compiles_only_what_differs(softclip, tmp_path):
    # With a comment of its own in each file, no other folder's build is as much like the copies.
    for file in softclip.path.rglob("*.cc"):
        file.write_text(f"{file.read_text()}// {tmp_path}\n")
    original = objects(softclip)
    same, edited = (Op(shutil.copytree(softclip.path, tmp_path / n)) for n in ("same", "edited"))
    plant(edited, "y[i] = in[i];")
    assert objects(same) == original
    assert {name for name, time in objects(edited).items() if time != original[name]} == {
        "softclip_kernel.cc.o"
    }
    assert same.check(quick=True).passed
    assert "forward" in failed_checks(edited.check(quick=True))


def test_a_header_outside_the_folder_is_followed_whatever_its_time(softclip, tmp_path):
    header = tmp_path / "factor.h"
    header.write_text("constexpr int kFactor = 1;\n")
    plant(softclip, f"{FORMULA} y[i] *= kFactor;")
    edit(
        softclip, "softclip_kernel.cc", "namespace phi {", f'#include "{header}"\nnamespace phi {{'
    )
    assert softclip.check(quick=True).passed
    stat = header.stat()
    header.write_text("constexpr int kFactor = 2;\n")
    os.utime(header, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "forward" in failed_checks(softclip.check(quick=True))
    assert recompiled(softclip, lambda: None) == set()


@pytest.mark.once
@pytest.mark.parametrize("quick", [True, False])
def test_a_copy_of_a_kernels_file_fails_the_build_and_both_are_named(softclip, quick):
    kernel = file_of(softclip, "softclip_kernel.cc")
    shutil.copy(kernel, kernel.with_name("softclip_kernel-Copy1.cc"))
    (finding,) = softclip.check(quick=quick, targets=["cpu"]).findings
    assert finding.check == "build"
    assert "softclip_kernel-Copy1.cc:" in finding.detail and "softclip_kernel.cc:" in finding.detail
