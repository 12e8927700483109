"""The C++ that sinking writes is compiled, linked with the wheel's own parsers, and called."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from upstream.sink_checkout import write_checkout

import opkit
from opkit.build.paddle_install import find_paddle_install
from opkit.build.phi_toolchain import PhiToolchain, Profile

HERE = Path(__file__).parent
PYTHON_HEADERS = Path(sysconfig.get_path("include"))
CALLS = r"""
import ctypes, sys
import paddle, pytest

library = ctypes.PyDLL(sys.argv[1])

def call(function, *args, **kwargs):
    prototype = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 3)
    return prototype((function, library))(args, kwargs)

x = paddle.ones([5])
assert call("in_dynamic_graph", x) == (5, True, 2, 1, 0.5, 'a"\\')
assert call("in_dynamic_graph", x, 3, [7], mode="b", name="n") == (5, True, 7, 3, 0.5, "b")
assert call("in_dynamic_graph", input=x, fill=2) == (5, True, 2, 1, 2, 'a"\\')
with pytest.raises(ValueError, match="too many arguments"):
    call("in_dynamic_graph", x, unheard=1)
with pytest.raises(NotImplementedError, match="RampPreProcess has not been ported"):
    call("unported")

paddle.enable_static()
x, size = paddle.static.data("x", [5]), paddle.full([], 4, "int64")
given, *values, fill = call("in_static_graph", input=x, by=3, fill=0.1)
mixed = call("in_static_graph", x, shape=[size, 6])[2]
assert given.is_same(x) and fill == 0.1 and values[0].dtype == paddle.int32
results = paddle.static.Executor().run(feed={"x": [0.0] * 5}, fetch_list=[*values, mixed])
assert [each.tolist() for each in results] == [[3], [2, 3], [4, 6]], results
with pytest.raises(ValueError, match="missing the required argument 'x'"):
    call("in_static_graph", by=3)
"""


@pytest.mark.skipif(not (PYTHON_HEADERS / "Python.h").is_file(), reason="needs Python's headers")
def test_mappers_and_pre_processes_run_against_the_wheel(tmp_path):
    root, toolchain = write_checkout(tmp_path), PhiToolchain.find(find_paddle_install())
    for api in ("argmax", "logsumexp", "ramp"):
        opkit.sink(api, checkout=root).raise_for_failures()
    opkit.sink("shift", checkout=root, aliases={"x": "input"}).raise_for_failures()
    library, wheel = tmp_path / "mappers.so", toolchain.paddle.root
    command = [
        *toolchain.compiler.command,
        *("-std=c++17", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{root}"),
        *toolchain.header_flags(Profile.FULL),
        *("-isystem", PYTHON_HEADERS, HERE / "call_mappers.cc", "-o", library),
        *(wheel / "base/libpaddle.so", *(wheel / "libs").glob("libphi*.so")),
        *(wheel / "libs/libcommon.so", f"-Wl,-rpath,{wheel / 'libs'}"),
    ]
    for each in (command, [sys.executable, "-c", CALLS, library]):
        done = subprocess.run(each, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
