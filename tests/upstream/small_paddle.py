"""A project with the shape of Paddle's build, which real CMake and ninja build in a second.

As upstream: the kernels are globbed; a generator reads ops.yaml while CMake configures and writes
an ignored file into the source; a ninja command reads op_compat.yaml, and so does that generator;
the copying and the packing never write their outputs, and so run in every build.
"""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from opkit.build.ninja_runner import find_ninja

KERNEL = "paddle/phi/kernels/cpu/scale_kernel.cc"
HEADER = "paddle/phi/kernels/scale_kernel.h"
GPU_KERNEL = "paddle/phi/kernels/gpu/scale_kernel.cu"
OPS, COMPAT, VERSIONS = (
    f"paddle/phi/ops/yaml/{name}.yaml" for name in ("ops", "op_compat", "op_version")
)
GENERATOR = "paddle/phi/api/generate.py"
MATH, SPARE = "python/paddle/math.py", "python/paddle/spare.py"
GLOBBED = "python/paddle/base/core.py"
TEST = "test/legacy_test/test_scale_op.py"

FILES = {
    ".gitignore": "build/\npaddle/phi/api/api.cc\n",
    "README.md": "A small Paddle.\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CXX_COMPILER_FORCED ON)
project(paddle CXX)
option(WITH_GPU "" OFF)
option(WITH_TESTING "" OFF)
find_program(PYTHON_EXECUTABLE python3)
include_directories(${PROJECT_SOURCE_DIR})
set(yaml ${PROJECT_SOURCE_DIR}/paddle/phi/ops/yaml)
add_subdirectory(paddle/phi/api)
add_subdirectory(paddle/phi)
add_subdirectory(python)
""",
    "paddle/phi/api/CMakeLists.txt": """\
execute_process(
  COMMAND ${PYTHON_EXECUTABLE} -S generate.py ${yaml}/ops.yaml ${yaml}/op_compat.yaml
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "The generator failed.")
endif()
""",
    GENERATOR: """\
import os, sys
text = 'extern "C" int op_count() { return %d; }\\n' % open(sys.argv[1]).read().count("- op")
if not os.path.exists("api.cc") or open("api.cc").read() != text:
    open("api.cc", "w").write(text)
""",
    "paddle/phi/CMakeLists.txt": """\
file(GLOB kernels kernels/cpu/*.cc)
file(WRITE ${PROJECT_BINARY_DIR}/paddle/phi/kernels/declarations.h.tmp
     "PD_DECLARE_KERNEL(scale, CPU);")
add_custom_command(
  OUTPUT versions.txt
  COMMAND cp ${yaml}/op_version.yaml versions.txt
  DEPENDS ${yaml}/op_version.yaml ${yaml}/op_compat.yaml
  VERBATIM)
add_library(phi SHARED ${kernels} api/api.cc versions.txt)
""",
    HEADER: "#define FACTOR 2\n#define PD_REGISTER_KERNEL(...)\n",
    KERNEL: f"""\
#include "{HEADER}"
extern "C" int scale(int x) {{ return x * FACTOR; }}
PD_REGISTER_KERNEL(scale, CPU)
""",
    "paddle/phi/kernels/cpu/sign_kernel.cc": 'extern "C" int sign(int x) { return x > 0; }\n',
    GPU_KERNEL: "// Not part of a CPU build.\n",
    OPS: "- op : scale\n  args : (Tensor x)\n\n- op : sign\n  args : (Tensor x)\n",
    COMPAT: "# Nothing yet.\n",
    VERSIONS: "# Nothing yet.\n",
    "python/CMakeLists.txt": """\
file(GLOB_RECURSE base_files paddle/base/*.py)
configure_file(setup.py.in setup.py @ONLY)
set(core ${CMAKE_CURRENT_BINARY_DIR}/paddle/base/libpaddle.so)
add_custom_command(
  OUTPUT ${core} COMMAND cmake -E copy $<TARGET_FILE:phi> ${core} DEPENDS phi VERBATIM)
add_custom_command(
  OUTPUT build/.timestamp
  COMMAND cp -r ${PROJECT_SOURCE_DIR}/python/paddle .
  COMMAND cp -r ${PROJECT_SOURCE_DIR}/test ..
  COMMAND ${PYTHON_EXECUTABLE} -S setup.py
  DEPENDS ${core} ${base_files}
  VERBATIM)
add_custom_target(paddle_python ALL DEPENDS build/.timestamp)
""",
    "python/setup.py.in": """\
import pathlib, zipfile
pathlib.Path("paddle/version.py").write_text("build_type = '@CMAKE_BUILD_TYPE@'")
pathlib.Path("dist").mkdir(exist_ok=True)
with zipfile.ZipFile("dist/smallpaddle-0-py3-none-any.whl", "w") as wheel:
    for file in pathlib.Path("paddle").rglob("*.*"):
        wheel.write(file)
    info = "smallpaddle-0.dist-info/"
    wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: smallpaddle\\nVersion: 0\\n"
                   "Requires-Dist: never-to-be-fetched\\n")
    wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
    wheel.writestr(info + "RECORD", "")
""",
    "python/paddle/__init__.py": "from . import version\nfrom .math import scale\n",
    "python/paddle/base/__init__.py": """\
import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libpaddle.so"))
""",
    GLOBBED: "",
    MATH: "from .base import library\n\n\ndef scale(x):\n    return library.scale(x) + 0\n",
    SPARE: "",
    TEST: """\
import unittest

import paddle


class TestScale(unittest.TestCase):
    def test_doubles(self):
        self.assertEqual(paddle.scale(3), 6)


if __name__ == "__main__":
    unittest.main()
""",
}


@dataclass(frozen=True)
class SmallPaddle:
    root: Path

    @classmethod
    def create(cls, parent, *, git=True):
        project = cls(parent / "飞桨 tree")
        for path, text in FILES.items():
            project.write(path, text)
        if git:
            project.run("git", "init", "-q")
            project.commit()
        return project

    @property
    def build(self):
        return self.root / "build"

    def run(self, *command):
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # File times move in ticks, and an edit in the same tick as a build is invisible to ninja.
        clock = self.root.parent / "clock"
        clock.touch()
        file.write_text(text)
        while self.build.exists() and file.stat().st_mtime_ns <= clock.stat().st_mtime_ns:
            os.utime(file)

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def append(self, path, text="\n"):
        file = self.root / path
        self.write(path, (file.read_text() if file.exists() else "") + text)

    def commit(self):
        self.run("git", "add", ".")
        self.run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "A")

    def configure_by_hand(self, *options):
        tools = f"-DCMAKE_MAKE_PROGRAM={find_ninja()}", f"-DPYTHON_EXECUTABLE={sys.executable}"
        self.run("cmake", "-GNinja", "-S.", "-Bbuild", *tools, *options)

    def ninja_by_hand(self, *targets):
        self.run(find_ninja(), "-C", "build", *targets)

    def build_by_hand(self):
        self.configure_by_hand()
        self.ninja_by_hand()
        return self
