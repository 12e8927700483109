"""What all ops share: flags, precompiled headers and the kit's own libraries.

They live in one directory, named for everything that they depend on, with a ninja graph of its own.
"""

import enum
import functools
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from opkit import cache
from opkit.build.compiler import NATIVE, Compiler, find_compiler
from opkit.build.diagnostics import raise_if_machine_at_fault
from opkit.build.graph import Graph
from opkit.build.runner import locked, run_ninja
from opkit.build.wheel import Wheel, find_eigen, find_wheel
from opkit.errors import OpkitError
from opkit.files import digest, identity_of, write_if_changed

# vptr needs type information that the wheel's libraries do not export.
_SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all")

Extra = Literal["bridge", "replace"]
"""A library of the kit's that only some targets need, by its file in native/."""


class Profile(enum.Enum):
    """Each is an optimisation level and a kernel_registry.h, with its own precompiled header."""

    QUICK = "quick", "light", ("-O0",)
    FULL = "full", "real", ("-O2",)
    SANITIZE = "sanitize", "real", ("-O0", *_SANITIZERS)

    def __init__(self, label: str, registry: str, flags: tuple[str, ...]) -> None:
        self.label = label
        self.registry = NATIVE / registry
        self.flags = flags


@functools.cache
def _has_f16c() -> bool:
    return "f16c" in Path("/proc/cpuinfo").read_text().split()


@functools.cache
def _native_digest() -> str:
    files = sorted(path for path in NATIVE.rglob("*") if path.is_file())
    return digest(str(NATIVE), *(path.read_bytes() for path in files))


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    wheel: Wheel
    directory: Path

    @classmethod
    def find(cls, *, sanitize: bool = False) -> "Toolchain":
        cache.require_usable()
        wheel, compiler = find_wheel(), find_compiler(sanitize=sanitize)
        key = digest(
            compiler.key,
            f"{wheel} {find_eigen()}",
            *map(identity_of, wheel.libraries),
            _native_digest(),
        )
        return cls(compiler, wheel, cache.lease("toolchains", key))

    @property
    def runtime(self) -> Path:
        return self.directory / "libopkit_runtime.so"

    def library(self, extra: Extra) -> Path:
        return self.directory / f"libopkit_{extra}.so"

    def flags(self, profile: Profile) -> list[str]:
        # paddle/phi/config.h is left out: it turns on oneDNN, whose headers the wheel lacks.
        # -g1 is enough for source lines, and no flag here may differ from the precompiled header's.
        flags = ["-std=c++17", "-fPIC", "-pipe", "-g1", "-gdwarf-4", *profile.flags]
        flags += ["-Werror=return-type", "-fdiagnostics-color=never"]
        if self.compiler.is_clang:
            flags += ["-fpch-instantiate-templates", "-ferror-limit=10"]
        else:
            # A unique symbol would carry a kernel's statics into the next build to be loaded.
            flags += ["-fno-gnu-unique", "-fmax-errors=10"]
            # It would otherwise collect garbage over the whole precompiled header.
            flags += ["--param=ggc-min-heapsize=400000"]
        if profile is not Profile.QUICK and _has_f16c():
            # Paddle's software conversion to float16 shifts by too much for 0 and tiny values. An
            # optimising clang++ turns that into garbage, and UBSan blames the kernel for it.
            flags += ["-mf16c"]
        return flags + self.header_flags(profile)

    def header_flags(self, profile: Profile) -> list[str]:
        """Where headers are found, and the macros that they are to see."""
        # MKL's headers are not in the wheel, so funcs::Blas is to call plain CBLAS.
        flags = ["-DPADDLE_USE_OPENBLAS"]
        # A wrong % in an error's message would abort, and in Paddle's own build it does not.
        flags += ["-DTINYFORMAT_ERROR(reason)="]
        flags += [f"-I{profile.registry}", f"-I{NATIVE / 'include'}"]
        for folder in filter(None, (self.wheel.include, find_eigen(), NATIVE / "stand_ins")):
            flags += ["-isystem", str(folder)]
        return flags

    def link_flags(self, profile: Profile) -> list[str]:
        if profile is not Profile.SANITIZE:
            return []
        return [*_SANITIZERS, *["-shared-libsan"] * self.compiler.is_clang]

    def precompiled_header(self, profile: Profile) -> Path:
        return self.compiler.precompiled(self.directory / f"{profile.label}.h")

    def graph(self) -> Graph:
        # -Bsymbolic-functions: a library calls its own functions, even one named like the wheel's.
        link_flags = [*self.compiler.link_flags, "-shared", "-Wl,-Bsymbolic-functions"]
        return Graph(self.compiler.command, [*link_flags, "-Wl,--no-as-needed"])

    def prepare(self, profile: Profile | None, *, extras: Sequence[Extra] = ()) -> None:
        """Build what is missing of the runtime and, if asked, of a profile's header and more."""
        wanted = [self.precompiled_header(profile)] if profile else []
        wanted += [self.runtime, *map(self.library, extras)]
        self.build_shared(self.directory, self._shared_graph(), wanted, self._write_preludes)

    def build_shared(
        self, directory: Path, graph: Graph, wanted: Sequence[Path], lay_out: Callable[[], None]
    ) -> None:
        """For the kit's own code, so a failure is the machine's. `lay_out` runs under the lock."""
        with locked(directory) as lock:
            lay_out()
            write_if_changed(directory / "build.ninja", graph.text())
            failure = run_ninja(directory, lock, [path.name for path in wanted])
        if failure is not None:
            raise_if_machine_at_fault(failure)
            errors = [line for line in failure.splitlines() if re.search(r"error( #\S+)?:", line)][
                :5
            ]
            raise OpkitError(
                f"{shlex.join(graph.compiler)} cannot build against Paddle "
                f"{self.wheel.version}:\n" + "\n".join(errors or failure.splitlines()[-5:]) + "\n"
                "Choose another with CXX or, for nvcc, CUDACXX. `opkit doctor` tries each."
            )

    def _write_preludes(self) -> None:
        for profile in Profile:
            header = self.precompiled_header(profile).with_suffix("")
            write_if_changed(header, (NATIVE / "prelude.h").read_bytes())

    def _shared_graph(self) -> Graph:
        graph = self.graph()
        for profile in Profile:
            header = self.precompiled_header(profile)
            # Not by its full path, which may have a character that a depfile cannot hold.
            graph.compile(header.stem, header.name, [*self.flags(profile), "-x", "c++-header"])
        flags = self.flags(Profile.QUICK)
        present = filter(None, (*self.wheel.libraries, self.wheel.blas))
        paddle = [*map(str, present), f"-Wl,-rpath,{self.wheel.root / 'libs'}"]
        own_core = [] if self.wheel.has_core else ["-DOPKIT_WITHOUT_PHI_CORE"]
        graph.compile(str(NATIVE / "runtime.cc"), "runtime.o", flags + own_core)
        graph.link(["runtime.o"], self.runtime.name, [*paddle, "-ldl"])
        for extra in get_args(Extra):
            graph.compile(str(NATIVE / f"{extra}.cc"), f"{extra}.o", flags)
            library = self.library(extra).name
            graph.link([f"{extra}.o"], library, [str(self.runtime)], after=[self.runtime.name])
        return graph
