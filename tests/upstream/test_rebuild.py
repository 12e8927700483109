import json
import subprocess
import sys
from pathlib import Path

import pytest

from opkit.build.runner import find_ninja
from opkit.upstream.rebuild.changes import RECORD, Level, stamp_sources
from opkit.upstream.rebuild.plan import plan
from opkit.upstream.rebuild.rebuilder import rebuild

KERNEL, YAML = "paddle/phi/kernels/a.cc", "paddle/phi/ops/yaml/ops.yaml"
PYTHON = "python/paddle/a.py"


@pytest.fixture
def root(tmp_path: Path) -> Path:
    root = tmp_path / "飞桨 tree"
    for name in (KERNEL, YAML, PYTHON):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    (root / "CMakeLists.txt").write_text("project(small NONE)\n")
    ninja = f"-DCMAKE_MAKE_PROGRAM={find_ninja()}"
    cmake = ["cmake", "-GNinja", "-S.", "-Bbuild", "-DWITH_GPU=OFF", ninja]
    subprocess.run(cmake, cwd=root, check=True)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    (root / "build" / RECORD).write_text(json.dumps(stamp_sources(root, root / "build")))
    return root


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("README.md", Level.NOTHING),
        (PYTHON, Level.SYNC),
        (KERNEL, Level.NINJA),
        ("paddle/phi/kernels/new.cc", Level.CMAKE),
        (YAML, Level.CMAKE),
    ],
)
def test_an_edit_needs_the_least_build(root: Path, name: str, level: Level) -> None:
    (root / name).write_text("edited")
    assert plan(root, root / "build", {}).level == level


def test_a_deleted_kernel_needs_cmake(root: Path) -> None:
    (root / KERNEL).unlink()
    assert plan(root, root / "build", {}).level == Level.CMAKE


def test_only_a_changed_option_needs_cmake(root: Path) -> None:
    assert plan(root, root / "build", {"WITH_GPU": "OFF"}).level == Level.NOTHING
    assert plan(root, root / "build", {"WITH_GPU": "ON"}).level == Level.CMAKE


def test_a_build_made_by_hand_is_not_trusted(root: Path) -> None:
    (root / "build" / RECORD).unlink()
    assert plan(root, root / "build", {}).level == Level.CMAKE


PACK = """
import os, sys, zipfile
os.makedirs("python/dist", exist_ok=True)
with zipfile.ZipFile("python/dist/small-1-py3-none-any.whl", "w") as wheel:
    wheel.write(sys.argv[1], "small.py")
    wheel.writestr("small-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: small\\nVersion: 1")
    wheel.writestr("small-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    wheel.writestr("small-1.dist-info/RECORD", "")
"""
PROJECT = f"""project(small CXX)
file(GLOB kernels paddle/phi/kernels/*.cc)
add_library(phi ${{kernels}})
add_custom_target(wheel ALL "{sys.executable}" ../pack.py ../{PYTHON})
"""
TEST = """
import small, unittest
class Test(unittest.TestCase):
    def test(self): self.assertEqual(small.value, 1)
unittest.main()
"""


def test_edits_reach_the_named_environment(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    env = root.parent / "env"
    subprocess.run([sys.executable, "-m", "venv", env], check=True)
    monkeypatch.setenv("PIP_TARGET", str(root.parent / "elsewhere"))
    (root / "test/legacy_test").mkdir(parents=True)
    (root / "test/legacy_test/test_a_op.py").write_text(TEST)
    (root / "CMakeLists.txt").write_text(PROJECT)
    (root / "pack.py").write_text(PACK)
    (root / PYTHON).write_text("value = 1")
    assert [step.status for step in rebuild(root, env=env).steps] == ["pass"] * 4
    (root / PYTHON).write_text("value = 22")
    assert "22 != 1" in str(rebuild(root, env=env))
    (root / KERNEL).write_text("#error <planted>")
    assert rebuild(root, dry_run=True).passed
    broken = rebuild(root)
    assert not broken.passed
    assert "&lt;planted&gt;" in broken._repr_html_()
