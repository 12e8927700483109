import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from upstream.small_paddle import (
    COMPAT,
    GENERATOR,
    GLOBBED,
    GPU_KERNEL,
    HEADER,
    KERNEL,
    MATH,
    OPS,
    SPARE,
    TEST,
    VERSIONS,
    SmallPaddle,
)

import opkit
from opkit import CheckFailed, OpkitError, rebuild
from opkit.base.machine import available_memory
from opkit.build.ninja_runner import locked
from opkit.cli import main
from opkit.upstream.rebuild.failures import find_cause, first_error
from opkit.upstream.rebuild.process import StepOutcome

NEW_KERNEL = "paddle/phi/kernels/cpu/shift_kernel.cc"


@pytest.fixture
def fresh(tmp_path):
    return SmallPaddle.create(tmp_path)


@pytest.fixture
def built(fresh):
    """By hand: the kit has never seen it."""
    return fresh.build_by_hand()


@pytest.fixture(scope="module")
def _built_once(tmp_path_factory):
    return SmallPaddle.create(tmp_path_factory.mktemp("shared")).build_by_hand()


@pytest.fixture
def shared(_built_once):
    """Like `built`, for dry runs alone. Its sources are put back afterwards, with their times."""

    def sources():
        tops = (top for top in _built_once.root.iterdir() if top.name not in ("build", ".git"))
        return {file for top in tops for file in (top, *top.rglob("*")) if file.is_file()}

    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in sources()}
    yield _built_once
    for file in sources() - set(before):
        file.unlink()
    for file, (data, modified) in before.items():
        if not file.exists() or file.stat().st_mtime_ns != modified:
            file.write_bytes(data)
            os.utime(file, ns=(modified, modified))


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def site_of(venv):
    return next(venv.glob("lib/python*/site-packages"))


def ask(venv, expression):
    command = [venv / "bin/python", "-I", "-c", f"import paddle; print({expression})"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def level(project, **request):
    return str(rebuild(project.root, dry_run=True, **request).level)


def ran(result):
    return [step.name for step in result.steps if step.status in ("pass", "fail")]


def step_of(result, name):
    return next(step for step in result.steps if step.name == name)


def command_line(project, *arguments):
    return CliRunner().invoke(main, ["rebuild", str(project.root), *map(str, arguments)])


def snapshot(folder):
    return {file: file.lstat().st_mtime_ns for file in folder.rglob("*")}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("README.md", "nothing"),
        ("tools/unrelated.py", "nothing"),
        (GPU_KERNEL, "nothing"),
        ("paddle/phi/kernels/unused.h", "nothing"),
        (MATH, "sync"),
        (GLOBBED, "sync"),
        (TEST, "sync"),
        ("python/paddle/new/新.py", "sync"),
        (KERNEL, "ninja"),
        (HEADER, "ninja"),
        (VERSIONS, "ninja"),
        ("python/setup.py.in", "ninja"),
        (NEW_KERNEL, "cmake"),
        ("paddle/phi/kernels/fusion/first_kernel.cc", "cmake"),
        (OPS, "cmake"),
        (COMPAT, "cmake"),
        (GENERATOR, "cmake"),
        ("python/CMakeLists.txt", "cmake"),
    ],
)
def test_an_edit_after_a_build_by_hand_needs_the_least(shared, path, expected):
    assert level(shared) == "nothing"
    shared.append(path)
    plan = rebuild(shared.root, dry_run=True)
    assert str(plan.level) == expected
    assert [change.subject for change in plan.changes] == [path]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (SPARE, "sync"),
        (GLOBBED, "sync"),
        (HEADER, "ninja"),
        (KERNEL, "cmake"),
        (GENERATOR, "cmake"),
    ],
)
def test_a_deletion_needs_the_least(shared, path, expected):
    (shared.root / path).unlink()
    plan = rebuild(shared.root, dry_run=True)
    assert str(plan.level) == expected
    assert [str(change) for change in plan.changes] == [f"{path} was deleted"]


def test_a_file_none_of_whose_kernels_is_declared_needs_cmake(shared):
    shared.append(KERNEL, "PD_REGISTER_KERNEL(second, CPU)\n")
    assert level(shared) == "ninja"
    shared.replace(KERNEL, "KERNEL(scale", "KERNEL(renamed")
    assert level(shared) == "cmake"


def test_a_dry_run_shows_the_commands_and_writes_nothing(shared):
    shared.append(KERNEL)
    shared.append(MATH)
    before = snapshot(shared.root)
    shown = command_line(shared, "--dry-run", "--jobs", 3, "--env", sys.prefix)
    assert snapshot(shared.root) == before
    assert shown.exit_code == 0
    assert f"{KERNEL} changed" in shown.output
    assert f"ninja -C '{shared.build}' -j 3\n" in shown.output
    assert "-m pip install --no-deps --force-reinstall" in shown.output
    assert "opkit's own environment" in shown.output


@pytest.mark.parametrize(("debug", "gib"), [(False, 2), (True, 4)])
def test_jobs_fit_the_cores_and_the_memory(shared, debug, gib):
    jobs = int(step_of(rebuild(shared.root, debug=debug, dry_run=True), "ninja").command[-1])
    assert 1 <= jobs <= len(os.sched_getaffinity(0))
    assert jobs == 1 or jobs * gib * 2**30 <= psutil.virtual_memory().total


def test_without_a_build_the_uncommitted_changes_are_shown_and_tested(fresh):
    fresh.append(KERNEL)
    plan = rebuild(fresh.root, dry_run=True)
    assert f"{KERNEL} differs from the last commit" in str(plan)
    assert step_of(plan, "test").command[1] == str(fresh.root / TEST)


def test_only_a_changed_option_needs_cmake(shared):
    assert level(shared, options={"WITH_GPU": False, "WITH_TESTING:BOOL": "0"}) == "nothing"
    assert level(shared, reconfigure=True) == "cmake"
    flags = ["--gpu", "--no-cinn", "--debug", "--cuda-arch", "Ampere", "-DA=b=c", "--dry-run"]
    assert sorted(re.findall(r" -D(\S+)", command_line(shared, *flags).output)) == [
        "A=b=c",
        "CMAKE_BUILD_TYPE=Debug",
        "CUDA_ARCH_NAME=Ampere",
        "WITH_CINN=OFF",
        "WITH_GPU=ON",
    ]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (KERNEL, "x *", "x * 1 *"),
        (MATH, "+ 0", "- 0"),
        (OPS, "x)\n\n", "y)\n\n"),
        (TEST, "3", "+3"),
    ],
)
def test_a_change_points_to_its_ops_test(shared, path, old, new):
    shared.write("test/legacy_test/test_sign_op.py", "")
    shutil.copy(shared.root / "test/legacy_test/test_sign_op.py", shared.build / "test/legacy_test")
    shared.replace(path, old, new)
    steps = rebuild(shared.root, dry_run=True).steps
    (shared.build / "test/legacy_test/test_sign_op.py").unlink()
    assert [step.command[1] for step in steps if step.name == "test"] == [str(shared.root / TEST)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--env", "nowhere"], "is no working Python"),
        (["--env", "/bin/true"], "is no working Python"),
        (["--env", ""], "Give a path"),
        (["--env", sys.prefix, "-D", "PY_VERSION=2.7"], "builds for Python 2.7"),
        (["--test", "scael"], "Did you mean scale?"),
        (["--jobs", "0"], "1 or more"),
        (["-D", "WITH_GPU"], "NAME=VALUE"),
        (["-D", "=1"], "no name of a CMake option"),
        (["--gpu", "-D", "WITH_GPU=OFF"], "Keep one"),
        (["--debug", "-D", "CMAKE_BUILD_TYPE=Release"], "Keep one"),
        (["--build-dir", "."], "mixed with the source"),
        (["--build-dir", "README.md/build"], "a file is in its way"),
    ],
)
def test_a_bad_request_is_refused_with_its_remedy(shared, monkeypatch, arguments, message):
    monkeypatch.chdir(shared.root)
    refused = command_line(shared, "--dry-run", *arguments)
    assert (refused.exit_code, message in refused.output) == (2, True), refused.output


def test_a_folder_that_is_not_this_checkouts_ninja_build_is_refused(shared, fresh):
    with pytest.raises(OpkitError, match="is a build of"):
        rebuild(fresh.root, build_dir=shared.build)
    fresh.write("build/CMakeCache.txt", "CMAKE_GENERATOR:INTERNAL=Unix Makefiles\n")
    with pytest.raises(OpkitError, match="configured for Unix Makefiles"):
        rebuild(fresh.root)


def test_edits_reach_the_named_environment_and_no_other(fresh, tmp_path, monkeypatch, capsys):
    venv, elsewhere = make_venv(tmp_path / "环境 one"), tmp_path / "elsewhere"
    # ensurepip would take seconds to put the same files there.
    shutil.copytree(Path(find_spec("pip").origin).parent, site_of(venv) / "pip")
    (tmp_path / "pip.conf").write_text(f"[install]\nprefix = {elsewhere}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_TARGET", str(elsewhere))
    assert level(fresh, env=venv) == "cmake"
    assert not fresh.build.exists()

    first = rebuild(fresh.root, env=venv, test="scale")
    assert (ran(first), first.passed) == (["cmake", "ninja", "install", "test"], True)
    assert step_of(first, "cmake").command_line in capsys.readouterr().out
    assert f"-DPYTHON_EXECUTABLE={venv}/bin/python" in step_of(first, "cmake").command
    assert "Building CXX object" in first.log.read_text()
    assert ask(venv, "paddle.version.build_type") == "Release"
    assert not elsewhere.exists()
    assert ran(rebuild(fresh.root, env=venv / "bin/python")) == []

    fresh.replace(MATH, "+ 0", "+ 1")
    fresh.write("python/paddle/extra.py", "")
    (fresh.root / SPARE).unlink()
    synced = rebuild(fresh.root, env=venv)
    assert ran(synced) == ["sync", "test"]
    assert "7 != 6" in step_of(synced, "test").detail
    assert ask(venv, "paddle.scale(3)") == "7"
    assert {file.stem for file in site_of(venv).glob("paddle/*.py")} == {
        *("__init__", "math", "extra", "version")
    }
    again = command_line(fresh, "--env", venv)
    assert (again.exit_code, "has yet to pass" in again.output) == (1, True)

    fresh.replace(KERNEL, "x * FACTOR", "x * FACTOR - 1")
    mended = rebuild(fresh.root, env=venv)
    assert (ran(mended), mended.passed) == (["ninja", "install", "test"], True)
    assert not (site_of(venv) / "paddle/spare.py").exists()
    assert ran(rebuild(fresh.root, env=venv)) == []


def test_an_environment_without_pip_catches_up_with_earlier_builds(built, tmp_path):
    venv = make_venv(tmp_path / "bare")
    built.replace(MATH, "+ 0", "+ 5")
    assert ran(rebuild(built.root)) == ["sync", "test"]
    assert not any(site_of(venv).iterdir())
    assert ran(rebuild(built.root, env=venv)) == ["install", "test"]
    assert ask(venv, "paddle.scale(3)") == "11"

    built.replace(MATH, "+ 5", "+ 0")
    assert rebuild(built.root).passed
    assert ran(rebuild(built.root, env=venv)) == ["sync", "test"]
    assert ask(venv, "paddle.scale(3)") == "6"

    built.write("stale.cc", "int gone(); int value = gone();")
    built.run("c++", "-shared", "-fPIC", "stale.cc", "-o", site_of(venv) / "paddle/libold.so")
    built.write(TEST, "import ctypes, paddle\nctypes.CDLL(paddle.__path__[0] + '/libold.so')")
    with pytest.raises(OpkitError, match=r"stale library .*libold\.so"):
        rebuild(built.root, env=venv)

    (site_of(venv) / "paddle/base/libpaddle.so").write_bytes(b"old")
    assert "libpaddle.so" in step_of(rebuild(built.root, env=venv, dry_run=True), "install").why


def test_builds_by_hand_between_rebuilds_count(built):
    built.append(KERNEL)
    built.commit()
    result = rebuild(built.root)
    assert ran(result) == ["ninja", "test"]
    assert "nothing is installed" in str(result)

    built.write(NEW_KERNEL, "int shift;\n")
    built.append(OPS, "\n- op : shift\n")
    built.ninja_by_hand()
    assert level(built) == "cmake"
    built.configure_by_hand()
    assert level(built) == "ninja"
    built.ninja_by_hand()
    assert level(built) == "nothing"

    built.append(KERNEL)
    built.ninja_by_hand("phi")
    assert level(built) == "ninja"
    built.ninja_by_hand()
    built.append(MATH)
    assert level(built) == "sync"


def test_a_deleted_python_file_that_was_globbed_does_not_stop_ninja(built):
    (built.root / GLOBBED).unlink()
    assert ran(rebuild(built.root)) == ["sync"]
    assert level(built) == "nothing"
    built.append(KERNEL)
    result = rebuild(built.root)
    assert (ran(result), result.passed) == (["cmake", "ninja", "test"], True)


def test_a_tree_without_git_builds_in_a_folder_of_its_own(tmp_path, monkeypatch):
    project, out = SmallPaddle.create(tmp_path, git=False), tmp_path / "输出 folder"
    options = {"WITH_TESTING": True, "PYTHON_EXECUTABLE": sys.executable}
    assert rebuild(project.root, build_dir=out, options=options).passed
    assert level(project, build_dir=out) == "nothing"
    assert ran(rebuild(project.root, build_dir=out, debug=True)) == ["cmake", "ninja"]
    assert "Debug" in (out / "python/paddle/version.py").read_text()
    assert re.search("WITH_TESTING:BOOL=ON", (out / "CMakeCache.txt").read_text())

    monkeypatch.setenv("PATH", "")
    assert level(project, build_dir=out) == "nothing"
    (project.root / KERNEL).rename(project.root / NEW_KERNEL)
    plan = rebuild(project.root, build_dir=out, dry_run=True)
    assert {change.subject for change in plan.changes} == {KERNEL, NEW_KERNEL}


def test_a_failed_build_shows_its_first_error_and_is_taken_up_again(built):
    built.append(KERNEL, "#error <planted>\n")
    built.append(KERNEL, "int second = nowhere; // No space left on device\n")
    broken = rebuild(built.root)
    assert re.match(
        r".*scale_kernel\.cc:4:\d+: error: .*<planted>", step_of(broken, "ninja").detail
    )
    assert "nowhere" not in str(broken)
    assert "ninja failed" in step_of(broken, "test").detail
    assert "&lt;planted&gt;" in broken._repr_html_()
    with pytest.raises(CheckFailed, match="planted"):
        broken.raise_for_failures()
    assert command_line(built).exit_code == 1

    built.run("git", "restore", KERNEL)
    built.append(GENERATOR, "raise ValueError('bad entry')\n")
    assert "ValueError: bad entry" in step_of(rebuild(built.root), "cmake").detail
    assert level(built) == "cmake"
    built.run("git", "restore", GENERATOR)
    assert ran(rebuild(built.root)) == ["cmake", "ninja", "test"]
    assert ran(rebuild(built.root)) == []


def test_a_test_that_tried_nothing_is_a_skip(built):
    built.replace(TEST, "class Test", "@unittest.skip('needs a GPU')\nclass Test")
    skipped = step_of(rebuild(built.root), "test")
    assert (skipped.status, "needs a GPU" in skipped.detail) == ("skip", True)
    built.write(TEST, "")
    result = rebuild(built.root)
    assert (step_of(result, "test").status, "No test ran" in str(result)) == ("skip", True)
    built.write(TEST, "import os\nos.abort()\n")
    assert "died of signal 6" in step_of(rebuild(built.root), "test").detail


def test_faults_of_the_machine_are_explained(built):
    (built.build / "build.ninja").unlink()
    assert "has no build.ninja" in step_of(rebuild(built.root, dry_run=True), "cmake").why
    launcher = built.root.parent / "launcher"
    launcher.write_text("#!/bin/sh\nsh -c 'kill -9 $$'\nexit $?\n")
    launcher.chmod(0o755)
    killed = command_line(built, "-D", f"CMAKE_CXX_COMPILER_LAUNCHER={launcher}")
    assert (killed.exit_code, "lower --jobs" in killed.output) == (2, True)

    launcher.write_text("#!/bin/sh\nexec cp /bin/sh /dev/full\n")
    with pytest.raises(OpkitError, match="The disk is full"):
        rebuild(built.root)
    with locked(built.build / ".opkit"), pytest.raises(OpkitError, match="Another run"):
        rebuild(built.root)

    (built.root / "third_party/glog").mkdir(parents=True)
    built.append("CMakeLists.txt", "add_subdirectory(third_party/glog)\n")
    with pytest.raises(OpkitError, match="git submodule update"):
        rebuild(built.root)


def test_missing_tools_are_named(fresh, tmp_path):
    with pytest.raises(OpkitError, match="A tool or a library"):
        rebuild(fresh.root, options={"CMAKE_CXX_COMPILER": "/no/such/compiler"})
    shutil.rmtree(fresh.build)
    # The kit also looks beside its own Python, so it is run from one that has no cmake there.
    python = make_venv(tmp_path / "bare") / "bin/python"
    paths = os.pathsep.join([str(Path(opkit.__file__).parents[1]), *sys.path])
    command = [python, "-m", "opkit", "rebuild", fresh.root]
    said = subprocess.run(command, env={"PATH": "", "PYTHONPATH": paths}, capture_output=True)
    assert (said.returncode, b"cmake was not found" in said.stderr) == (2, True)


def test_compiling_everything_without_an_edit_to_match_is_explained(built):
    built.replace("CMakeLists.txt", "include_directories(", "include_directories(moved ")
    assert "ccache -C" in step_of(rebuild(built.root), "ninja").detail


def test_cmake_cannot_install_into_a_python_that_was_not_named(built, tmp_path):
    venv, wheel = make_venv(tmp_path / "unnamed"), next(built.build.rglob("*.whl"))
    pip = f'"{sys.executable}" -m pip --python "{venv}" install --no-index --no-deps "{wheel}"'
    built.append("CMakeLists.txt", f"execute_process(COMMAND {pip})\n")
    assert "Would install smallpaddle" in rebuild(built.root).log.read_text()
    assert not any(site_of(venv).iterdir())


@pytest.mark.parametrize(
    ("step", "output", "advice"),
    [
        ("ninja", "ninja: error: loading 'build.ninja': No such file", "--reconfigure"),
        ("ninja", "nvcc fatal   : Unsupported gpu architecture 'compute_90'", "--cuda-arch"),
        ("test", "CUDA error(209), no kernel image is available for execution", "--cuda-arch"),
        ("ninja", "c++: fatal error: Killed signal terminated program cc1plus", "--jobs"),
        ("ninja", "collect2: fatal error: ld terminated with signal 9 [Killed]", "--jobs"),
        ("ninja", "a.pb.h:1:2: error: #error made by a newer version of protoc", "protobuf"),
        ("test", "TypeError: Descriptors cannot be created directly.", "protobuf"),
        ("ninja", "ccache: error: Failed to create temporary file", "ccache -C"),
        ("test", "ImportError: libpaddle.so: undefined symbol: _ZN3phi1fEv", "stale .so"),
        ("test", "ImportError: libphi.so: cannot open shared object file", "site-packages/paddle"),
        ("cmake", "  Failed to update submodule, please check your network !", "git submodule"),
        ("cmake", "CMake was unable to find a build program corresponding to", "pip install"),
        ("cmake", "ModuleNotFoundError: No module named 'jinja2'", "requirements.txt"),
        ("test", "AssertionError: 'Killed signal' != 'out of memory'", None),
        ("test", "ModuleNotFoundError: No module named 'paddle.typo'", None),
    ],
)
def test_what_tools_print_leads_to_a_remedy(step, output, advice):
    cause = find_cause(step, StepOutcome(1, output))
    assert advice in cause.advice if advice else cause is None
    assert output.strip() in first_error(StepOutcome(1, output))


@pytest.mark.parametrize(
    ("stage", "stop"),
    [("ninja", signal.SIGINT), ("cmake", signal.SIGKILL), ("test", signal.SIGINT)],
)
def test_an_interrupt_leaves_no_process_and_loses_no_work(built, tmp_path, stage, stop):
    told, script = tmp_path / "pid", tmp_path / "linger.sh"
    # A test's child may well ignore a polite request to end.
    deaf = "trap '' TERM" if stage == "test" else ""
    script.write_text(f"{deaf}\nsleep 600 &\necho $! > {told}.part; mv {told}.part {told}\nwait\n")
    path, text = {
        "ninja": ("CMakeLists.txt", f"add_custom_target(slow ALL sh {script})\n"),
        "cmake": ("CMakeLists.txt", f"execute_process(COMMAND sh {script})\n"),
        "test": (TEST, f"import os; os.system('sh {script}')\n"),
    }[stage]
    (built.write if stage == "test" else built.append)(path, text)
    # A shell ignores SIGINT for what it starts in the background, and so might for pytest.
    start = (
        "import signal as s, opkit.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    )
    with subprocess.Popen([sys.executable, "-c", start, "rebuild", built.root]) as kit:
        while not told.exists():
            assert kit.poll() is None
            time.sleep(0.02)
        grandchild = psutil.Process(int(told.read_text()))
        kit.send_signal(stop)
    assert kit.returncode == (130 if stop == signal.SIGINT else -stop)
    assert has_ended(grandchild)
    assert step_of(rebuild(built.root, dry_run=True), stage).status == "planned"


def has_ended(process):
    for _ in range(1000):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    process.kill()
    return False


@pytest.mark.parametrize(
    ("groups", "folder", "names"),
    [
        ("0::/outer/inner", "outer", "memory.max memory.current inactive_file"),
        (
            "4:memory:/outer/inner\n0::/",
            "memory/outer",
            "memory.limit_in_bytes memory.usage_in_bytes total_inactive_file",
        ),
    ],
)
def test_free_memory_heeds_a_control_groups_limit_and_usage(tmp_path, groups, folder, names):
    limit, usage, reclaimable = names.split()
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/meminfo").write_text("MemAvailable:   100 kB\n")
    (tmp_path / "proc/self/cgroup").write_text(groups)
    assert available_memory(tmp_path) == 102400
    group = tmp_path / "sys/fs/cgroup" / folder
    group.mkdir(parents=True)
    (group / limit).write_text("9000\n")
    (group / usage).write_text("5000\n")
    (group / "memory.stat").write_text(f"anon 1\n{reclaimable} 2000\n")
    assert available_memory(tmp_path) == 6000


@pytest.mark.parametrize(
    "output",
    [
        'a.cc:1:11: error: undeclared\nvoid f(){ fial("Cannot allocate memory"); }\n   ^',
        "a.cc:1:2: error: #error No space left on device",
    ],
)
def test_the_users_words_do_not_blame_the_machine(output):
    assert find_cause("ninja", StepOutcome(1, output)) is None


def test_a_rebuild_has_the_forms_of_any_report(shared):
    shared.write(KERNEL, "// Edited.\n")
    plan = rebuild(shared.root, dry_run=True)
    data = json.loads(plan.to_json())
    assert (data["passed"], data["level"], data["dry_run"]) == (True, "ninja", True)
    assert data["changes"] == [{"subject": KERNEL, "how": "changed", "needs": "ninja"}]
    assert [step["name"] for step in data["steps"]] == [step.name for step in plan.steps]
    assert plan.to_junit().count("<skipped") == len(plan.steps)
    assert f"<code>{KERNEL}</code> changed" in plan.to_html()
