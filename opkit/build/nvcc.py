"""Building GPU kernels with nvcc, against the wheel's real headers and registration macro."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from opkit.base.errors import OpkitError
from opkit.base.files import digest, identity_of
from opkit.base.messages import Message, message_of, sentences
from opkit.base.process import ProgramError, run_program
from opkit.build.compiler import NATIVE, remembered, tool_environment
from opkit.build.driver import Gpu, find_gpu
from opkit.build.gpu import GPU_INCLUDE, GpuPlatform
from opkit.build.graph import Graph
from opkit.build.phi_toolchain import Profile
from opkit.build.platform import GOAL, LAST_INCLUDE, PREFIX_MAPS, STAND_INS, compile_unit

_USUAL_ARCHITECTURE = 80
_LAUNCHERS = ("cudaLaunchKernel", "cudaLaunchCooperativeKernel", "__cudaLaunchKernel")
"""native/cuda/platform.cu wraps each of them."""


@dataclass(frozen=True)
class Nvcc:
    program: str
    version: str
    architectures: tuple[int, ...]
    key: str


def find_cuda_tool(name: str) -> str | None:
    """Return a program of the CUDA toolkit: from PATH, or else from the toolkit's folder."""
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = os.pathsep.join(f"{home}/bin" for home in homes if home)
    return shutil.which(name) or shutil.which(name, path=folders)


def find_nvcc() -> Nvcc:
    """Return `CUDACXX` if it is set, or else the toolkit's nvcc."""
    chosen = os.environ.get("CUDACXX", "").strip()
    program = shutil.which(chosen) if chosen else find_cuda_tool("nvcc")
    if program is None:
        cause = Message("nvcc was not found.")
        if chosen:
            cause = Message("CUDACXX is {command}, which is no program.", command=chosen)
        remedy = Message("Install the CUDA toolkit, or set CUDACXX to its nvcc.")
        raise OpkitError(sentences(cause, remedy))
    program = str(Path(program).absolute())
    key = digest(program, identity_of(Path(program)), os.environ.get("NVCC_CCBIN", ""))
    version, *architectures = remembered(key, lambda: _version_and_architectures(program))
    return Nvcc(program, f"nvcc {version}", tuple(sorted(map(int, architectures))), key)


def require_nvcc_for(gpu: Gpu) -> None:
    """Raise `OpkitError` unless there is an nvcc that can compile for this GPU."""
    nvcc = find_nvcc()
    if gpu.capability < nvcc.architectures[0]:
        raise OpkitError(
            Message(
                "The {gpu} is sm_{capability}, and {nvcc} compiles for sm_{oldest} and later. Set "
                "CUDACXX to an older nvcc.",
                gpu=gpu.name,
                capability=gpu.capability,
                nvcc=nvcc.version,
                oldest=nvcc.architectures[0],
            )
        )


def _version_and_architectures(program: str) -> list[str]:
    version = re.search(r"release [\d.]+, V([\d.]+)", _ask(program, "--version"))
    architectures = re.findall(r"^sm_(\d+)$", _ask(program, "--list-gpu-code"), re.MULTILINE)
    if not version or not architectures:
        raise OpkitError(
            Message(
                "{program} does not answer as nvcc does. Set CUDACXX to another.", program=program
            )
        )
    return [version[1], *architectures]


def _ask(program: str, flag: str) -> str:
    try:
        return run_program([program, flag], env=tool_environment(), timeout=60).output
    except ProgramError as error:
        raise OpkitError(sentences(message_of(error), Message("Set CUDACXX to another."))) from None


@dataclass(frozen=True)
class Cuda(GpuPlatform):
    may_import_paddle: ClassVar[bool] = False
    can_be_traced: ClassVar[bool] = False

    @classmethod
    def profile_for(cls, wanted: Profile) -> Profile:
        """nvcc has no precompiled headers, so a quick build would gain little."""
        return Profile.FULL if wanted is Profile.QUICK else wanted

    @cached_property
    def nvcc(self) -> Nvcc:
        return find_nvcc()

    @cached_property
    def architecture(self) -> int:
        """The newest architecture that the GPU can run. A newer GPU's driver compiles the PTX."""
        try:
            wanted = find_gpu().capability
        except OpkitError:
            wanted = _USUAL_ARCHITECTURE
        known = self.nvcc.architectures
        return max((each for each in known if each <= wanted), default=known[0])

    @property
    def label(self) -> str:
        return f"cuda-{self.nvcc.key}-{self.architecture}"

    @property
    def description(self) -> str:
        return Message(
            "{nvcc} for sm_{architecture}", nvcc=self.nvcc.version, architecture=self.architecture
        )

    @property
    def directory(self) -> Path:
        return self.toolchain.directory / self.label

    @property
    def flags(self) -> list[str]:
        # Device code is optimised by default. Host code is not, which is quicker to build.
        flags = ["-std=c++17", f"-arch=sm_{self.architecture}", "-lineinfo", "-w"]
        # A HOSTDEVICE function that calls a host function on the device is only a warning, and
        # the kernel is then silently wrong.
        flags += ["--diag-error=20011"]
        flags += ["--expt-relaxed-constexpr", "--expt-extended-lambda"]
        flags += ["-DPADDLE_WITH_CUDA", "-DEIGEN_USE_GPU"]
        flags += [
            f"-I{each}" for each in (NATIVE / "cuda/include", GPU_INCLUDE, self._vendor_headers)
        ]
        host = ["-fPIC", "-g1", "-gdwarf-4", "-Werror=return-type", *PREFIX_MAPS]
        return [*flags, f"-Xcompiler={','.join(host)}", *self.toolchain.header_flags(Profile.FULL)]

    def prepare(self) -> None:
        self.toolchain.prepare(None, is_custom=self.is_custom)
        self._build_shared([NATIVE / "gpu/runtime.cc", NATIVE / "cuda/platform.cu"])

    def graph(self, units: Sequence[str]) -> Graph:
        graph = self._graph()
        *objects, stand_ins = self._compile(graph, [*units, STAND_INS])
        # In the op's own library, so that it shares one static CUDA runtime with the kernels.
        runtime = [str(self.directory / name) for name in ("runtime.o", "platform.o")]
        linker = [f"--wrap={name}" for name in _LAUNCHERS]
        linker += ["-Bsymbolic-functions", "--no-as-needed"]
        flags = [f"-Xlinker={','.join(linker)}", str(self.toolchain.runtime), "-ldl"]
        self._link(graph, [*objects, *runtime], stand_ins, flags)
        return graph

    def _flags_for(self, source: str) -> list[str]:
        # nvcc hands a .cc file to g++ with __NVCC__ defined, which headers take to mean CUDA.
        return self.flags + ([] if source.endswith(".cu") else ["-Xcompiler=-U__NVCC__"])

    def _compile(self, graph: Graph, units: Sequence[str]) -> list[str]:
        own = ["-I.", f"-Xcompiler={LAST_INCLUDE}", *self.own_flags]
        return [compile_unit(graph, unit, [*own, *self._flags_for(unit)]) for unit in units]

    def _graph(self) -> Graph:
        nvcc = self.nvcc.program
        return Graph([nvcc], [nvcc, "-shared", f"-arch=sm_{self.architecture}"])

    def _build_shared(self, sources: Sequence[Path]) -> None:
        graph, objects = self._graph(), [self.directory / f"{path.stem}.o" for path in sources]
        for source, output in zip(sources, objects, strict=True):
            graph.compile(str(source), output.name, self._flags_for(source.name))
        self.toolchain.build_shared(self.directory, graph, objects, self._write_vendor_headers)


@dataclass(frozen=True)
class CudaCompileOnly(Cuda):
    """Compiles the .cu files on a machine with no GPU. The library that it makes is empty."""

    def prepare(self) -> None:
        # If nvcc cannot build this, as with a g++ too new for it, the op is not to blame.
        self._build_shared([NATIVE / "cuda/probe.cu"])

    def graph(self, units: Sequence[str]) -> Graph:
        graph, kernels = self._graph(), [unit for unit in units if unit.endswith(".cu")]
        graph.stamp(self._compile(graph, kernels), GOAL)
        return graph
