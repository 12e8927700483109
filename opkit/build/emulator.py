"""Building GPU kernels with the C++ compiler alone, for native/emulator to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.build.absent_libraries import NOT_EMULATED, VENDOR_LIBRARIES, AbsentLibrary
from opkit.build.checksums import ChecksumManifest
from opkit.build.compiler import NATIVE
from opkit.build.gpu import GpuPlatform
from opkit.build.graph import Graph
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import FOLDER_FLAGS, GOAL, compile_unit
from opkit.source.cuda import CUDA_SYNTAX, emulated_form, has_ptx
from opkit.spec.sources import OpSources

_EMULATOR = NATIVE / "emulator"
_AS_NVCC = ("-DPADDLE_WITH_CUDA", "-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=800")
_NVCC_VERSION = ("-D__CUDACC_VER_MAJOR__=11", "-D__CUDACC_VER_MINOR__=7")
_THRUST_HEADERS = """
    adjacent_difference binary_search copy count device_ptr execution_policy extrema fill functional
    inner_product pair random reduce remove reverse scan scatter sequence sort system/cuda/error
    system_error transform tuple unique iterator/constant_iterator iterator/counting_iterator
    iterator/discard_iterator iterator/iterator_adaptor iterator/reverse_iterator
    iterator/transform_iterator
"""
_ABSENT_HEADERS = (
    *(f"thrust/{name}.h" for name in _THRUST_HEADERS.split()),
    *("cub/cub.cuh", "curand_kernel.h", "cuda_runtime_api.h", "device_launch_parameters.h"),
)
"""Paddle's headers include these whether or not they use them."""


@dataclass(frozen=True)
class Emulator(GpuPlatform):
    """The emulator's build is never optimised, so it sees each load and store at its own line.

    The profile chooses only which kernel_registry.h is used.
    """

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
            flags += ["-Wno-c++11-narrowing"]  # nvcc takes `dim3 grid{count}` of an int64_t.
        return flags

    def prepare(self) -> None:
        self.toolchain.prepare(None)
        header, graph = self._header, self.toolchain.graph()
        graph.compile(str(header.with_suffix("")), header.name, [*self.flags, "-x", "c++-header"])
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
            self.directory, graph, [header, self._runtime], self._write_headers
        )

    def files(self, sources: OpSources) -> dict[str, bytes]:
        files = dict(sources.files)
        for name, text in sources.texts.items():
            if name.endswith(".cu") or CUDA_SYNTAX.search(text):
                if has_ptx(text):
                    raise UnsupportedError(
                        Message("{name} has inline PTX, which is not emulated", name=name)
                    )
                files[name] = emulated_form(text).encode()
        return files

    def graph(self, units: Sequence[str]) -> Graph:
        graph = self.toolchain.graph(links_quickly=True)
        precompiled = self.toolchain.compiler.use_precompiled(self._header)
        flags = [*FOLDER_FLAGS, *self.flags, *precompiled, "-x", "c++"]
        objects = [compile_unit(graph, unit, flags, self._header) for unit in units]
        wraps = [f"-Wl,--wrap={name}" for name in ("memcpy", "memmove", "memset")]
        graph.link(objects, GOAL, [*wraps, str(self._runtime)])
        return graph

    @property
    def _runtime(self) -> Path:
        return self.directory / "libopkit_emulator.so"

    @property
    def _header(self) -> Path:
        return self.directory / self.toolchain.precompiled_header(self.profile).name

    @property
    def _runtime_flags(self) -> list[str]:
        folders = _EMULATOR / "include", self._stand_ins, self.directory / "wheel"
        return [
            *(flag for folder in folders for flag in ("-isystem", str(folder))),
            *self.toolchain.flags(self.profile),
            *_AS_NVCC,
            *_NVCC_VERSION,
            "-DEIGEN_NO_CUDA",
            "-O0",
        ]

    def _write_headers(self) -> None:
        write_if_changed(self._header.with_suffix(""), (_EMULATOR / "prelude.h").read_bytes())
        manifest = ChecksumManifest(self.directory / "headers.json")
        if not manifest.is_empty and not manifest.damaged():
            return
        self._write_stand_ins()
        self._write_stand_ins("emulator/absent_header.h", _ABSENT_HEADERS)
        include = self.toolchain.paddle.include
        for header in (include / "paddle/phi").rglob("*"):
            if header.suffix in (".h", ".cuh") and "cutlass" not in header.parts:
                text = header.read_text("utf-8", "replace")
                if CUDA_SYNTAX.search(text):
                    copy = self.directory / "wheel" / header.relative_to(include)
                    write_if_changed(copy, emulated_form(text))
        copies = [*self._stand_ins.rglob("*"), *(self.directory / "wheel").rglob("*")]
        manifest.record(str(copy.relative_to(self.directory)) for copy in copies)
