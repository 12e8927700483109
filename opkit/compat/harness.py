"""What all tests of one framework share: flags, precompiled headers and the kit's main."""

import functools
import re
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest, identity_of
from opkit.base.writing import write_if_changed
from opkit.build.compiler import NATIVE as KIT_NATIVE
from opkit.build.compiler import Compiler, find_compiler
from opkit.build.diagnostics import parse_errors, raise_if_machine_at_fault
from opkit.build.graph import Graph
from opkit.build.ninja_runner import locked, run_ninja
from opkit.compat.frameworks import Framework
from opkit.compat.googletest import STAND_IN, Googletest, find_googletest
from opkit.compat.sources import NEWER_PADDLE

NATIVE = Path(__file__).parent / "native"

Prelude = Literal["aten", "torch"]
"""A precompiled header: ATen/ATen.h, or that and torch/all.h."""


def prelude_for(code: str) -> Prelude | None:
    """Never more than the file includes, or it would compile here and not under CMake."""
    opening = re.split(r"^\s*#\s*(?:if|define|undef)", code, maxsplit=1, flags=re.MULTILINE)[0]
    included = set(re.findall(r"#\s*include\s*<(.+?)>", opening))
    if "ATen/ATen.h" not in included:
        return None
    return "torch" if included & {"torch/all.h", "torch/torch.h", "torch/extension.h"} else "aten"


@functools.cache
def _native_digest() -> str:
    return digest(*(path.read_bytes() for path in sorted(NATIVE.rglob("*")) if path.is_file()))


@dataclass(frozen=True)
class Harness:
    framework: Framework
    compiler: Compiler
    googletest: Googletest | None
    directory: Path

    @classmethod
    def of(cls, framework: Framework) -> "Harness":
        cache.require_usable()
        compiler, gtest = find_compiler(), find_googletest()
        libraries = [*framework.libraries, *([gtest.library] if gtest else [])]
        stats = list(map(identity_of, libraries))
        # Paddle's ATen layer is headers, which its developers edit and replace in place.
        headers = sorted(framework.includes[0].rglob("*.h")) if framework.side == "paddle" else []
        key = digest(compiler.key, f"{framework!r} {gtest} {stats} {NATIVE}", _native_digest())
        harness = cls(framework, compiler, gtest, cache.lease("compat", key))
        write_if_changed(harness.layer_stamp, digest(*map(Path.read_bytes, headers)))
        return harness

    @property
    def main(self) -> Path:
        return self.directory / "libopkit_main.so"

    @property
    def observer(self) -> Path:
        return self.directory / "libopkit_observer.so"

    @property
    def layer_stamp(self) -> Path:
        """Newer whenever the content of Paddle's ATen headers changes, whatever their dates."""
        return self.directory / "layer"

    def flags(self, prelude: Prelude | None = None) -> list[str]:
        """PaddleCppAPITest's own, less its warnings. Every error is wanted, to place each."""
        flags = ["-std=c++17", "-O0", "-g1", "-gdwarf-4", "-fPIC", "-pipe", "-pthread", "-w"]
        flags += ["-fdiagnostics-color=never", "-D_GLIBCXX_USE_CXX11_ABI=1"]
        flags += [f"-DUSE_PADDLE_API={int(self.framework.side == 'paddle')}", f"-D{NEWER_PADDLE}"]
        flags += ["-DOPKIT_TORCH_ALL"] * (prelude == "torch")
        if self.compiler.is_clang:
            flags += ["-fpch-instantiate-templates", "-ferror-limit=0", "-fno-spell-checking"]
        else:
            flags += ["--param=ggc-min-heapsize=800000"]
        gtest = self.directory / "include" if self.googletest else STAND_IN
        folders = (NATIVE / "include", gtest, *self.framework.includes)
        return [*flags, *(f"-I{each}" for each in (*folders, sysconfig.get_path("include")))]

    def precompiled(self, prelude: Prelude) -> Path:
        return self.compiler.precompiled(self.directory / f"{prelude}.h")

    def graph(self) -> Graph:
        # Lazy binding lets a function that a framework declares and lacks fail its own test only.
        flags = ["-shared", "-Wl,--no-as-needed,-z,lazy"]
        return Graph(self.compiler.command, [*self.compiler.link_flags, *flags])

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """For one run of one file. It is in the cache, for /tmp may not hold programs."""
        with tempfile.TemporaryDirectory(
            prefix="run-", dir=self.directory, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder)

    def prepare(self, *wanted: Path) -> None:
        """Build what is missing. None of it is the test's, so a failure is the machine's."""
        with locked(self.directory) as lock:
            self._lay_out()
            failure = run_ninja(self.directory, lock, [path.name for path in wanted])
        if failure is not None:
            raise_if_machine_at_fault(failure)
            errors = [
                "".join(f"{path}:{line}: " for path, line in error.places[:1]) + error.message
                for error in parse_errors(failure)
            ]
            said = "\n".join(errors[:5] or failure.splitlines()[-5:])
            raise OpkitError(
                f"{self.compiler.version} cannot build against {self.framework}:\n{said}\n"
                "Mend the header if it was edited. CXX chooses another compiler, and "
                "OPKIT_GTEST_DIR another googletest, which must be built with -fPIC."
            )

    def _lay_out(self) -> None:
        graph = self.graph()
        for prelude in get_args(Prelude):
            header = self.precompiled(prelude)
            write_if_changed(header.with_suffix(""), (NATIVE / "prelude.h").read_bytes())
            flags = [*self.flags(prelude), "-x", "c++-header"]
            graph.compile(header.stem, header.name, flags, after=["layer"])
        flags = [*self.flags(), f"-I{KIT_NATIVE}"]
        libraries = list(self.framework.libraries)
        if self.googletest:
            flags.append("-DOPKIT_GOOGLETEST")
            libraries.append(self.googletest.library)
            # With the folder above it on the path, all of /usr/include would come first.
            link = self.directory / "include/gtest"
            if not link.is_symlink():
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(self.googletest.headers)
        linking = ["-Wl,--whole-archive", *map(str, libraries), "-Wl,--no-whole-archive", "-ldl"]
        for folder in dict.fromkeys(library.parent for library in libraries):
            linking += ["-Xlinker", f"-rpath={folder}"]
        graph.compile(str(NATIVE / "main.cc"), "main.o", flags)
        graph.link(["main.o"], self.main.name, linking)
        if self.framework.side == "torch":
            # Without NDEBUG, RecordFunction has another layout than in torch's libraries.
            graph.compile(str(NATIVE / "observer.cc"), "observer.o", [*self.flags(), "-DNDEBUG"])
            graph.link(["observer.o"], self.observer.name, [str(self.main)], after=[self.main.name])
        write_if_changed(self.directory / "build.ninja", graph.text())
