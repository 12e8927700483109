"""What an op is built for. This is the CPU; emulator.py and nvcc.py have the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.build.absent_libraries import AbsentLibrary
from opkit.build.graph import Graph
from opkit.build.phi_toolchain import PhiToolchain, Profile
from opkit.build.staging import PHI
from opkit.build.warnings import UPSTREAMS_WARNINGS
from opkit.spec.sources import Backend, OpSources

GOAL = "op.so"

PREFIX_MAPS = tuple(f"-fmacro-prefix-map={start}{PHI}/=" for start in ("", "./"))
"""So that a PADDLE_ENFORCE names its file as the folder does."""
FOLDER_FLAGS = ("-I.", *PREFIX_MAPS)


@dataclass(frozen=True)
class Platform:
    toolchain: PhiToolchain
    profile: Profile
    is_traced: bool = False
    """Whether this is the build with probes. On the CPU it also looks for upstream's warnings."""

    backend: ClassVar[Backend] = "CPU"
    may_import_paddle: ClassVar[bool] = True
    can_be_traced: ClassVar[bool] = True
    """Whether its kernels can call the probes, which are host code."""
    absent: ClassVar[Sequence[AbsentLibrary]] = ()
    """An op that needs one of these is skipped here."""

    @classmethod
    def profile_for(cls, wanted: Profile) -> Profile:
        return wanted

    @property
    def label(self) -> str:
        """The name of the build directory. Builds that may differ have different labels."""
        return self.profile.label

    @property
    def description(self) -> str:
        return self.toolchain.compiler.version

    @property
    def flags(self) -> list[str]:
        return self.toolchain.flags(self.profile)

    def fitted_to(self, sources: OpSources) -> "Platform":
        """Return the form of this platform that builds these sources the quickest."""
        return self

    def prepare(self) -> None:
        """Build what is missing of all that ops share."""
        self.toolchain.prepare(self.profile)

    def files(self, sources: OpSources) -> Mapping[str, bytes]:
        """Return the op's files, as they are to be compiled."""
        return sources.files

    def graph(self, units: Sequence[str]) -> Graph:
        """Return the steps that lead from the staged files to `GOAL`."""
        toolchain, is_sanitized = self.toolchain, self.profile is Profile.SANITIZE
        graph = toolchain.graph(keeps_warnings=self.is_traced, links_quickly=not is_sanitized)
        header = toolchain.precompiled_header(self.profile)
        flags = [*FOLDER_FLAGS, *self.flags, *toolchain.compiler.use_precompiled(header)]
        if self.is_traced:
            flags += UPSTREAMS_WARNINGS
        objects = [compile_unit(graph, unit, flags, header) for unit in units]
        # Paddle's libraries are reached through the runtime's. Linking against them directly
        # would take longer than compiling, to find missing symbols that loading finds anyway.
        graph.link(objects, GOAL, [*toolchain.link_flags(self.profile), str(toolchain.runtime)])
        return graph


def compile_unit(graph: Graph, unit: str, flags: Sequence[str], *after: Path) -> str:
    """Add the step that compiles one file, and return the name of its object file."""
    output = f"objects/{unit}.o"
    graph.compile(unit, output, flags, after=[*map(str, after), "headers.txt"])
    return output
