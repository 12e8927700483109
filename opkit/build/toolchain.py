"""A compiler, with a directory in the cache for what all of its builds share.

An op's kernels and an ATen test are both built on precompiled headers and on libraries of the
kit's own. Those take far longer to compile than the user's code, so they are built once, in a
directory that is named for everything that they depend on.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message
from opkit.base.writing import write_if_changed
from opkit.build.compiler import Compiler
from opkit.build.diagnostics import parse_errors, raise_if_machine_at_fault
from opkit.build.graph import Graph
from opkit.build.ninja_runner import locked, run_ninja

_MOST_ERRORS = 5


@functools.cache
def digest_of_folder(folder: Path) -> str:
    """Return a name for a folder of the kit's own C++, which changes with its place or content."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return digest(str(folder), *(path.read_bytes() for path in files))


@dataclass(frozen=True)
class Toolchain(ABC):
    compiler: Compiler
    directory: Path

    @abstractmethod
    def explain_failure(self, graph: Graph, errors: str) -> Message:
        """Return what the user is told when the shared parts do not compile."""

    def common_flags(self) -> list[str]:
        # -g1 is enough for source lines, and DWARF 4 is what any addr2line reads.
        flags = ["-std=c++17", "-fPIC", "-pipe", "-g1", "-gdwarf-4", "-fdiagnostics-color=never"]
        if self.compiler.is_clang:
            flags.append("-fpch-instantiate-templates")
        return flags

    def new_graph(
        self, *link_flags: str, keeps_warnings: bool = False, links_quickly: bool = False
    ) -> Graph:
        """Return an empty ninja graph whose link steps make shared libraries."""
        compiler = self.compiler
        driver = compiler.link_driver if links_quickly else compiler.command
        linker = [*driver, *compiler.link_flags, "-shared", "-Wl,--no-as-needed", *link_flags]
        return Graph(compiler.command, linker, keeps_warnings=keeps_warnings)

    def build_shared(
        self, directory: Path, graph: Graph, wanted: Sequence[Path], lay_out: Callable[[], None]
    ) -> None:
        """Build what is missing of `wanted`. `lay_out` writes its sources, under the lock.

        None of this is the user's code, so a failure is the machine's: it raises `OpkitError`.
        """
        with locked(directory) as lock:
            lay_out()
            write_if_changed(directory / "build.ninja", graph.text())
            failure = run_ninja(directory, lock, [path.name for path in wanted])
        if failure is None:
            return
        raise_if_machine_at_fault(failure)
        errors = [str(error) for error in parse_errors(failure)]
        shown = errors[:_MOST_ERRORS] or failure.splitlines()[-_MOST_ERRORS:]
        raise OpkitError(self.explain_failure(graph, "\n".join(shown)))
