"""Reporting on the toolchain, by using each part of it."""

import importlib.metadata
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from opkit.base import cache
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import working_directory
from opkit.build.compiler import find_compiler
from opkit.build.driver import find_gpu
from opkit.build.ninja_runner import find_ninja
from opkit.build.nvcc import CudaCompileOnly
from opkit.build.paddle_install import TESTED_VERSION, find_paddle_install
from opkit.build.phi_toolchain import PhiToolchain, Profile


@dataclass(frozen=True)
class Item:
    name: str
    state: Literal["ok", "note", "FAULT"]
    detail: str


def examine() -> Iterator[Item]:
    """A fault stops every check. A note only takes something away."""
    probes: list[tuple[str, Callable[[], str], Literal["note", "FAULT"]]] = [
        ("system", _system, "FAULT"),
        ("cache", _cache, "FAULT"),
        ("compiler", _compiler, "FAULT"),
        ("ninja", find_ninja, "FAULT"),
        ("paddle", _paddle, "FAULT"),
        ("runtime", _runtime, "FAULT"),
        ("torch", lambda: _imports("torch"), "note"),
        ("jupyterlab", lambda: _imports("jupyterlab"), "note"),
        ("addr2line", _addr2line, "note"),
        ("nvcc", _nvcc, "note"),
        ("gpu", _gpu, "note"),
        ("sanitizers", lambda: shlex.join(find_compiler(sanitize=True).command), "note"),
    ]
    for name, probe, severity in probes:
        try:
            yield Item(name, "ok", explaining_os_errors()(probe)())
        except OpkitError as error:
            yield Item(name, severity, str(error))
            if probe in (_system, _cache):
                return  # The other probes need these two, and would fail for their sake.


def describe_cache() -> str:
    size = sum(entry.size for entry in cache.entries())
    return f"{cache.root()} holds {size / 10**9:.2f} GB of at most {cache.limit() / 10**9:g}"


def _cache() -> str:
    cache.require_usable()
    return describe_cache()


def _system() -> str:
    if sys.platform != "linux":
        raise OpkitError("opkit runs on Linux. On Windows, use WSL.")
    working_directory()
    version = importlib.metadata.version("paddle-opkit")
    return f"opkit {version}, Python {platform.python_version()}, Linux {platform.machine()}"


def _compiler() -> str:
    compiler = find_compiler()
    advice = "" if compiler.is_clang else "; clang++ would make the quick check about twice as fast"
    return f"{shlex.join(compiler.command)} ({compiler.version}){advice}"


def _python(code: str, failure: str) -> str:
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        last_words = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise OpkitError(f"{failure}: {last_words}")
    return result.stdout.strip().rpartition("\n")[2]


def _imports(module: str) -> str:
    return _python(f"import {module}; print({module}.__version__)", f"`import {module}` fails")


def _paddle() -> str:
    wheel = find_paddle_install()
    untested = "" if wheel.version == TESTED_VERSION else f" (only {TESTED_VERSION} is tested)"
    if not wheel.is_importable:
        return f"{wheel.version}{untested} at {wheel.root}, which is not imported"
    return f"{_imports('paddle')}{untested} at {wheel.root}"


def _runtime() -> str:
    toolchain = PhiToolchain.find(find_paddle_install())
    toolchain.prepare(Profile.QUICK)
    modules = "ctypes, paddle" if toolchain.paddle.is_importable else "ctypes"
    _python(f"import {modules}; ctypes.CDLL({str(toolchain.runtime)!r})", "It does not load")
    return "builds against the wheel, and loads"


def _addr2line() -> str:
    if program := shutil.which("addr2line") or shutil.which("llvm-addr2line"):
        return program
    raise OpkitError("not found, so a crash has no source line. Install binutils.")


def _nvcc() -> str:
    cuda = CudaCompileOnly(PhiToolchain.find(find_paddle_install()), Profile.FULL)
    cuda.prepare()
    return f"{cuda.nvcc.program} ({cuda.description})"


def _gpu() -> str:
    try:
        gpu = find_gpu()
    except OpkitError as error:
        raise OpkitError(f"{error}, so GPU kernels are run by the emulator alone.") from None
    return f"{gpu.name}, sm_{gpu.capability}, {gpu.memory >> 30} GiB"
