"""Building GPU kernels with the C++ compiler alone, for native/emulator to run."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar, cast

from opkit.base.files import text_or_nothing
from opkit.base.writing import write_if_changed
from opkit.build import cccl
from opkit.build.absent_libraries import NOT_EMULATED, VENDOR_LIBRARIES, AbsentLibrary
from opkit.build.checksums import ChecksumManifest
from opkit.build.compiler import NATIVE
from opkit.build.gpu import GPU_INCLUDE, GpuPlatform
from opkit.build.graph import Graph
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import FOLDER_FLAGS, STAND_INS, compile_unit
from opkit.source.cuda import CUDA_SYNTAX, emulated_form
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources

_EMULATOR = NATIVE / "emulator"
_AS_NVCC = ("-DPADDLE_WITH_CUDA", "-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=800")
_NVCC_VERSION = ("-D__CUDACC_VER_MAJOR__=11", "-D__CUDACC_VER_MINOR__=5")
_WRAPPED = """
    memcpy memmove memset malloc free _Znwm _Znam _ZnwmRKSt9nothrow_t _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm
"""
"""The functions that instrumentation.cc and heap.cc answer for. The last are new and delete."""
_LIBRARY_HEADER = re.compile(r"thrust/|cub/|curand_kernel|(?:unsupported/)?Eigen/")
_MAY_USE_LIBRARY = ("paddle/phi/kernels/", "paddle/phi/common/transform.h")
_FIRST_GCC_TO_SHOW_VOLATILE = 11


@dataclass(frozen=True)
class Emulator(GpuPlatform):
    """The emulator's build is never optimised, so it sees each load and store at its own line.

    The profile chooses only which kernel_registry.h is used.
    """

    uses_libraries: bool = False
    """Whether thrust, cub and Eigen are precompiled too, which a plain kernel need not wait for."""

    absent: ClassVar[Sequence[AbsentLibrary]] = (*NOT_EMULATED, *VENDOR_LIBRARIES)

    @classmethod
    def profile_for(cls, wanted: Profile) -> Profile:
        """One build serves every check. It is nvcc that tries the real registration macro."""
        return Profile.QUICK

    @property
    def label(self) -> str:
        return f"emulated-{self.profile.label}"

    @property
    def directory(self) -> Path:
        return self.toolchain.directory / "emulator"

    @property
    def flags(self) -> list[str]:
        flags = [*self._runtime_flags, "-w", "-fsanitize=thread,alignment"]
        if self.toolchain.compiler.is_clang:
            # It would see only the store of `sum[i] += x`.
            flags += ["-mllvm", "-tsan-instrument-read-before-write"]
            flags += ["-mllvm", "-tsan-distinguish-volatile"]
            flags += ["-Wno-c++11-narrowing"]  # nvcc takes `dim3 grid{count}` of an int64_t.
        elif _major_version(self.toolchain.compiler.version) >= _FIRST_GCC_TO_SHOW_VOLATILE:
            flags += ["--param=tsan-distinguish-volatile=1"]
        return flags

    @property
    def runtime_libraries(self) -> list[Path]:
        return [self._runtime, *super().runtime_libraries]

    def fitted_to(self, spec: OpSpec, sources: OpSources) -> "Emulator":
        include = self.toolchain.paddle.include
        texts = [text for name, text in sources.texts.items() if "/cpu/" not in name]
        headers = {header for text in texts for header in _included_by(text)}
        fitted = cast(Emulator, super().fitted_to(spec, sources))
        return replace(fitted, uses_libraries=any(_leads_to_library(include, h) for h in headers))

    def prepare(self) -> None:
        self.toolchain.prepare(None, is_custom=self.is_custom)
        graph = self.toolchain.graph()
        # The log of a build directory keeps only what its graph has, so that has every header.
        for profile in (Profile.QUICK, Profile.FULL):
            for uses_libraries, is_custom in itertools.product((False, True), repeat=2):
                form = Emulator(
                    self.toolchain, profile, is_custom=is_custom, uses_libraries=uses_libraries
                )
                source, flags = form._header.with_suffix(""), [*form.flags, "-x", "c++-header"]
                graph.compile(str(source), form._header.name, flags)
        own_flags = ["-std=c++17", "-fPIC", "-O2", "-fno-semantic-interposition"]
        graph.compile(
            str(_EMULATOR / "emulator.cc"), "emulator.o", [*own_flags, f"-I{_EMULATOR / 'include'}"]
        )
        graph.compile(
            str(NATIVE / "gpu/runtime.cc"),
            "runtime.o",
            Emulator(self.toolchain, Profile.QUICK)._runtime_flags,
        )
        graph.link(["runtime.o", "emulator.o"], self._runtime.name, [str(self.toolchain.runtime)])
        self.toolchain.build_shared(
            self.directory, graph, [self._header, self._runtime], self._write_headers
        )

    def files(self, sources: OpSources) -> dict[str, bytes]:
        files = dict(sources.files)
        for name, text in sources.texts.items():
            if name.endswith(".cu") or CUDA_SYNTAX.search(text):
                files[name] = emulated_form(text).encode()
        return files

    def graph(self, units: Sequence[str]) -> Graph:
        graph = self.toolchain.graph(links_quickly=True)
        precompiled = self.toolchain.compiler.use_precompiled(self._header)
        flags = [*FOLDER_FLAGS, *self.flags, *self.own_flags, *precompiled, "-x", "c++"]
        objects = [compile_unit(graph, unit, flags, self._header) for unit in units]
        stand_ins = compile_unit(graph, STAND_INS, flags, self._header)
        wraps = [f"-Wl,--wrap={name}" for name in _WRAPPED.split()]
        self._link(graph, objects, stand_ins, [*wraps, str(self._runtime)])
        return graph

    @property
    def _runtime(self) -> Path:
        return self.directory / "libopkit_emulator.so"

    @property
    def _header(self) -> Path:
        name = "-".join([self.profile.label, *self._preludes])
        return self.toolchain.compiler.precompiled(self.directory / f"{name}.h")

    @property
    def _preludes(self) -> dict[str, Path]:
        """The files that make up the precompiled header, each by its part of that one's name."""
        preludes = {"cuda": _EMULATOR / "prelude.h"}
        if self.uses_libraries:
            preludes["libraries"] = _EMULATOR / "libraries.h"
        if self.is_custom:
            preludes["custom"] = NATIVE / "custom/prelude.h"
        return preludes

    @property
    def _runtime_flags(self) -> list[str]:
        folders = [_EMULATOR / "include", GPU_INCLUDE, self._vendor_headers]
        folders += [self.directory / "fitted", self.directory / "unfitted"]
        return [
            *(flag for folder in folders for flag in ("-isystem", str(folder))),
            *self.toolchain.flags(self.profile),
            *_AS_NVCC,
            *_NVCC_VERSION,
            *cccl.FLAGS,
            "-DEIGEN_NO_CUDA",
            "-O0",
        ]

    def _write_headers(self) -> None:
        prelude = b"".join(path.read_bytes() for path in self._preludes.values())
        write_if_changed(self._header.with_suffix(""), prelude)
        manifest = ChecksumManifest(self.directory / "headers.json")
        thrust = self.directory / "unfitted/thrust"
        if not manifest.is_empty and not manifest.damaged() and thrust.is_dir():
            return
        self._write_vendor_headers()
        # Only thrust is taken as it is, for libcu++ lies beside it and would not compile.
        thrust.parent.mkdir(exist_ok=True)
        thrust.unlink(missing_ok=True)
        thrust.symlink_to(cccl.find_cccl() / "thrust")
        fitted = self.directory / "fitted"
        for name, text in cccl.fitted_headers(cccl.find_cccl()):
            write_if_changed(fitted / name, text)
        include = self.toolchain.paddle.include
        for header in (include / "paddle/phi").rglob("*"):
            if header.suffix in (".h", ".cuh") and "cutlass" not in header.parts:
                text = header.read_text("utf-8", "replace")
                if CUDA_SYNTAX.search(text):
                    write_if_changed(fitted / header.relative_to(include), emulated_form(text))
        copies = [*self._vendor_headers.rglob("*"), *fitted.rglob("*")]
        manifest.record(str(copy.relative_to(self.directory)) for copy in copies)


def _major_version(description: str) -> int:
    versions = re.findall(r"\b(\d+)\.\d+\.\d+", description)
    return int(versions[-1]) if versions else 0


def _included_by(text: str) -> list[str]:
    # A wrong guess costs only time, so comments and #ifs are not looked at.
    return re.findall(r'^#include [<"]([^>"]+)', text, re.MULTILINE)


@cache
def _leads_to_library(include: Path, header: str) -> bool:
    """Return whether a header is of thrust, cub or Eigen, or is a helper that includes one."""
    headers = [header]
    for each in headers:
        if _LIBRARY_HEADER.match(each):
            return True
        if each.startswith(_MAY_USE_LIBRARY):
            headers += [
                h for h in _included_by(text_or_nothing(include / each)) if h not in headers
            ]
    return False
