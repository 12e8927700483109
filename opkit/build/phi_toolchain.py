"""What the builds of all ops share: flags, precompiled headers and the kit's own libraries."""

import enum
import functools
import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from opkit.base import cache
from opkit.base.files import digest, identity_of
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.build.compiler import NATIVE, find_compiler
from opkit.build.graph import Graph
from opkit.build.paddle_install import PaddleInstall, find_eigen
from opkit.build.toolchain import Toolchain, digest_of_folder

# vptr needs type information that the wheel's libraries do not export.
_SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all")

Extra = Literal["bridge", "replace"]
"""A library of the kit's that only some targets need, by its file in native/."""


class Profile(enum.Enum):
    """An optimisation level with a kernel_registry.h. Each has its own precompiled header."""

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


@dataclass(frozen=True)
class PhiToolchain(Toolchain):
    """The toolchain for kernels that are compiled against one installation of Paddle."""

    paddle: PaddleInstall

    @classmethod
    def find(cls, paddle: PaddleInstall, *, sanitize: bool = False) -> "PhiToolchain":
        cache.require_usable()
        compiler = find_compiler(sanitize=sanitize)
        key = digest(
            compiler.key,
            f"{paddle.root} {paddle.version} {paddle.has_core} {find_eigen()}",
            *map(identity_of, paddle.libraries),
            digest_of_folder(NATIVE),
        )
        return cls(compiler, cache.lease("toolchains", key), paddle)

    @property
    def runtime(self) -> Path:
        return self.directory / "libopkit_runtime.so"

    def library(self, extra: Extra) -> Path:
        return self.directory / f"libopkit_{extra}.so"

    @property
    def custom_op(self) -> Path:
        """The object file that is linked into the library of each custom op."""
        return self.directory / "custom_op.o"

    def flags(self, profile: Profile) -> list[str]:
        # paddle/phi/config.h is left out: it turns on oneDNN, whose headers the wheel lacks.
        # No flag here may differ from those of the precompiled header.
        flags = [*self.common_flags(), *profile.flags, "-Werror=return-type"]
        if self.compiler.is_clang:
            flags += ["-ferror-limit=10"]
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
        """Return the flags that say where headers are, and which macros they see."""
        # MKL's headers are not in the wheel, so funcs::Blas is to call plain CBLAS.
        flags = ["-DPADDLE_USE_OPENBLAS"]
        # A wrong % in an error's message would abort, and in Paddle's own build it does not.
        flags += ["-DTINYFORMAT_ERROR(reason)="]
        flags += [
            f"-I{profile.registry}",
            f"-I{NATIVE / 'include'}",
            f"-I{NATIVE / 'custom/include'}",
        ]
        for folder in filter(None, (self.paddle.include, find_eigen(), NATIVE / "stand_ins")):
            flags += ["-isystem", str(folder)]
        return flags

    def link_flags(self, profile: Profile) -> list[str]:
        if profile is not Profile.SANITIZE:
            return []
        if self.compiler.is_clang:
            return [*_SANITIZERS, "-shared-libsan"]
        return [*_SANITIZERS]

    def precompiled_header(self, profile: Profile, *, is_custom: bool = False) -> Path:
        name = f"{profile.label}-custom" if is_custom else profile.label
        return self.compiler.precompiled(self.directory / f"{name}.h")

    def graph(self, *, keeps_warnings: bool = False, links_quickly: bool = False) -> Graph:
        # -Bsymbolic-functions: a library calls its own functions, even one named like the wheel's.
        return self.new_graph(
            "-Wl,-Bsymbolic-functions", keeps_warnings=keeps_warnings, links_quickly=links_quickly
        )

    def prepare(
        self, profile: Profile | None, *, extras: Sequence[Extra] = (), is_custom: bool = False
    ) -> None:
        """Build what is missing of the runtime and, if asked, of a profile's header and more."""
        wanted = [self.precompiled_header(profile, is_custom=is_custom)] if profile else []
        wanted += [self.runtime, *map(self.library, extras)]
        if is_custom:
            wanted.append(self.custom_op)
        self.build_shared(self.directory, self._shared_graph(), wanted, self._write_preludes)

    def explain_failure(self, graph: Graph, errors: str) -> Message:
        return Message(
            "{compiler} cannot build against Paddle {version}:\n{errors}\n"
            "Choose another with CXX or, for nvcc, CUDACXX. `opkit doctor` tries each.",
            compiler=shlex.join(graph.compiler),
            version=self.paddle.version,
            errors=errors,
        )

    def _write_preludes(self) -> None:
        for profile, is_custom in itertools.product(Profile, (False, True)):
            header = self.precompiled_header(profile, is_custom=is_custom).with_suffix("")
            prelude = NATIVE / ("custom/prelude.h" if is_custom else "prelude.h")
            write_if_changed(header, prelude.read_bytes())

    def _shared_graph(self) -> Graph:
        graph = self.graph()
        for profile, is_custom in itertools.product(Profile, (False, True)):
            header = self.precompiled_header(profile, is_custom=is_custom)
            # Not by its full path, which may have a character that a depfile cannot hold.
            graph.compile(header.stem, header.name, [*self.flags(profile), "-x", "c++-header"])
        flags = self.flags(Profile.QUICK)
        present = filter(None, (*self.paddle.libraries, self.paddle.blas))
        paddle = [*map(str, present), f"-Wl,-rpath,{self.paddle.root / 'libs'}"]
        own_core = [] if self.paddle.has_core else ["-DOPKIT_WITHOUT_PHI_CORE"]
        graph.compile(str(NATIVE / "runtime.cc"), "runtime.o", flags + own_core)
        graph.link(["runtime.o"], self.runtime.name, [*paddle, "-ldl"])
        # It is optimised and has no line table, since each edit has to link it.
        custom_op = str(NATIVE / "custom/custom_op.cc")
        graph.compile(custom_op, self.custom_op.name, [*flags, "-O1", "-g0"])
        for extra in get_args(Extra):
            graph.compile(str(NATIVE / f"{extra}.cc"), f"{extra}.o", flags)
            library = self.library(extra).name
            graph.link([f"{extra}.o"], library, [str(self.runtime)], after=[self.runtime.name])
        return graph
