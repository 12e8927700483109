"""What all tests of one framework share: flags, precompiled headers and the kit's main."""

import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from opkit.base import cache
from opkit.base.files import digest, identity_of
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.build.compiler import NATIVE as KIT_NATIVE
from opkit.build.compiler import find_compiler
from opkit.build.graph import Graph
from opkit.build.toolchain import Toolchain, digest_of_folder
from opkit.compat.frameworks import Framework
from opkit.compat.googletest import STAND_IN, Googletest, find_googletest
from opkit.compat.sources import NEWER_PADDLE
from opkit.source.includes import find_includes

NATIVE = Path(__file__).parent / "native"

Prelude = Literal["aten", "torch"]
"""A precompiled header: ATen/ATen.h, or that and torch/all.h."""

_ALL_OF_TORCH = {"torch/all.h", "torch/torch.h", "torch/extension.h"}


def prelude_for(text: str) -> Prelude | None:
    """Return the precompiled header that a test file may use.

    It never holds more than the file includes, or the file would compile here and not under CMake.
    """
    includes = find_includes(text)
    headers = {each.header for each in includes if each.is_leading and not each.is_quoted}
    if "ATen/ATen.h" not in headers:
        return None
    return "torch" if headers & _ALL_OF_TORCH else "aten"


@dataclass(frozen=True)
class Harness(Toolchain):
    """The toolchain for C++ tests that are compiled against one framework."""

    framework: Framework
    googletest: Googletest | None
    """`None` if the kit's stand-in for googletest is used."""

    @classmethod
    def of(cls, framework: Framework) -> "Harness":
        cache.require_usable()
        compiler, googletest = find_compiler(), find_googletest()
        key = digest(
            compiler.key,
            f"{framework!r} {googletest}",
            *map(identity_of, _libraries(framework, googletest)),
            digest_of_folder(NATIVE),
        )
        harness = cls(compiler, cache.lease("compat", key), framework, googletest)
        # Paddle's ATen layer is headers, which its developers edit and replace in place.
        headers = sorted(framework.includes[0].rglob("*.h")) if framework.side == "paddle" else []
        write_if_changed(harness._layer_stamp, digest(*map(Path.read_bytes, headers)))
        return harness

    @property
    def main(self) -> Path:
        """The library that lists and runs tests, in place of PaddleCppAPITest's main()."""
        return self.directory / "libopkit_main.so"

    @property
    def observer(self) -> Path:
        """The library that logs the inputs of each ATen call. Only torch has one."""
        return self.directory / "libopkit_observer.so"

    @property
    def _layer_stamp(self) -> Path:
        """A file that is renewed when Paddle's ATen headers change, whatever their dates."""
        return self.directory / "layer"

    def flags(self, prelude: Prelude | None = None) -> list[str]:
        """Return PaddleCppAPITest's own flags, less its warnings."""
        flags = [*self.common_flags(), "-O0", "-pthread", "-w", "-D_GLIBCXX_USE_CXX11_ABI=1"]
        flags += [f"-DUSE_PADDLE_API={int(self.framework.side == 'paddle')}", f"-D{NEWER_PADDLE}"]
        if prelude == "torch":
            flags.append("-DOPKIT_TORCH_ALL")
        if self.compiler.is_clang:
            # Every error is wanted, so that each can be placed in its test.
            flags += ["-ferror-limit=0", "-fno-spell-checking"]
        else:
            flags += ["--param=ggc-min-heapsize=800000"]
        gtest = self.directory / "include" if self.googletest else STAND_IN
        folders = (NATIVE / "include", gtest, *self.framework.includes)
        return [*flags, *(f"-I{each}" for each in (*folders, sysconfig.get_path("include")))]

    def test_graph(self, name: str, prelude: Prelude | None) -> Graph:
        """Return the graph that builds the test file `name` into `name`.so."""
        flags, after = self.flags(prelude), [str(self._layer_stamp)]
        if prelude:
            header = self._precompiled_header(prelude)
            flags += self.compiler.use_precompiled(header)
            after.append(str(header))
        graph = self._graph()
        graph.compile(name, f"{name}.o", flags, after=after)
        graph.link([f"{name}.o"], f"{name}.so", [str(self.main)], after=[str(self.main)])
        return graph

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Give a folder for one run of one file, in the cache, as /tmp may not hold programs."""
        with tempfile.TemporaryDirectory(
            prefix="run-", dir=self.directory, ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder)

    def prepare_for_tests(self, prelude: Prelude | None) -> None:
        """Build what is missing of the kit's main and of a precompiled header."""
        wanted = [self.main]
        if prelude:
            wanted.append(self._precompiled_header(prelude))
        self.build_shared(self.directory, self._shared_graph(), wanted, self._lay_out)

    def prepare_observer(self) -> None:
        self.build_shared(self.directory, self._shared_graph(), [self.observer], self._lay_out)

    def explain_failure(self, graph: Graph, errors: str) -> Message:
        return Message(
            "{compiler} cannot build against {framework}:\n{errors}\n"
            "Mend the header if it was edited. CXX chooses another compiler, and "
            "OPKIT_GTEST_DIR another googletest, which must be built with -fPIC.",
            compiler=self.compiler.version,
            framework=self.framework,
            errors=errors,
        )

    def _precompiled_header(self, prelude: Prelude) -> Path:
        return self.compiler.precompiled(self.directory / f"{prelude}.h")

    def _graph(self) -> Graph:
        # Lazy binding lets a function that a framework declares and lacks fail its own test only.
        return self.new_graph("-Wl,-z,lazy")

    def _lay_out(self) -> None:
        for prelude in get_args(Prelude):
            header = self._precompiled_header(prelude).with_suffix("")
            write_if_changed(header, (NATIVE / "prelude.h").read_bytes())
        # googletest is reached through a link. With the folder above its own on the include path,
        # all of /usr/include would come first.
        link = self.directory / "include/gtest"
        if self.googletest and not link.is_symlink():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(self.googletest.headers)

    def _shared_graph(self) -> Graph:
        graph = self._graph()
        for prelude in get_args(Prelude):
            header = self._precompiled_header(prelude)
            flags = [*self.flags(prelude), "-x", "c++-header"]
            graph.compile(header.stem, header.name, flags, after=[self._layer_stamp.name])
        flags = [*self.flags(), f"-I{KIT_NATIVE}"]
        if self.googletest:
            flags.append("-DOPKIT_GOOGLETEST")
        libraries = _libraries(self.framework, self.googletest)
        linking = ["-Wl,--whole-archive", *map(str, libraries), "-Wl,--no-whole-archive", "-ldl"]
        for folder in dict.fromkeys(library.parent for library in libraries):
            linking += ["-Xlinker", f"-rpath={folder}"]
        graph.compile(str(NATIVE / "main.cc"), "main.o", flags)
        graph.link(["main.o"], self.main.name, linking)
        if self.framework.side == "torch":
            # Without NDEBUG, RecordFunction has another layout than in torch's libraries.
            graph.compile(str(NATIVE / "observer.cc"), "observer.o", [*self.flags(), "-DNDEBUG"])
            graph.link(["observer.o"], self.observer.name, [str(self.main)], after=[self.main.name])
        return graph


def _libraries(framework: Framework, googletest: Googletest | None) -> list[Path]:
    """Return the libraries that the kit's main is linked with."""
    libraries = list(framework.libraries)
    if googletest:
        libraries.append(googletest.library)
    return libraries
