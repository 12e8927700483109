"""What an op is built for. This is the CPU; emulator.py and nvcc.py have the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from opkit.build.absent_libraries import AbsentLibrary
from opkit.build.custom_sources import ABSENT_FOLDER, include_folders
from opkit.build.graph import Graph
from opkit.build.phi_toolchain import PhiToolchain, Profile
from opkit.build.staging import PHI, checkout_path
from opkit.build.warnings import UPSTREAMS_WARNINGS
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import Backend, OpSources

GOAL = "op.so"
STAND_INS = "stand_ins.cc"
"""The source that build/stand_ins.py generates for the functions that `GOAL` leaves undefined."""
COMPLETED_GOAL = "completed.so"
"""The library with those functions in it."""

PREFIX_MAPS = tuple(f"-fmacro-prefix-map={start}{PHI}/=" for start in ("", "./"))
"""So that a PADDLE_ENFORCE names its file as the folder does."""
LAST_INCLUDE = f"-idirafter{ABSENT_FOLDER}"
FOLDER_FLAGS = ("-I.", LAST_INCLUDE, *PREFIX_MAPS)


@dataclass(frozen=True)
class Platform:
    toolchain: PhiToolchain
    profile: Profile
    is_traced: bool = False
    """Whether this is the build with probes. On the CPU it also looks for upstream's warnings."""
    is_custom: bool = False
    own_flags: tuple[str, ...] = ()
    """The include folders and the macros of a custom op."""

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

    def fitted_to(self, spec: OpSpec, sources: OpSources) -> "Platform":
        """Return the form of this platform that builds these sources, and is the quickest."""
        if not spec.is_custom:
            return self
        flags = [f"-I{checkout_path(folder)}" for folder in include_folders(sources)]
        flags += [f"-D{each}" for each in spec.setup.defines]
        return replace(self, is_custom=True, own_flags=tuple(flags))

    def prepare(self) -> None:
        """Build what is missing of all that ops share."""
        self.toolchain.prepare(self.profile, is_custom=self.is_custom)

    def files(self, sources: OpSources) -> Mapping[str, bytes]:
        """Return the op's files, as they are to be compiled."""
        return sources.files

    def graph(self, units: Sequence[str]) -> Graph:
        """Return the steps that lead from the staged files to `GOAL`."""
        toolchain, is_sanitized = self.toolchain, self.profile is Profile.SANITIZE
        graph = toolchain.graph(keeps_warnings=self.is_traced, links_quickly=not is_sanitized)
        header = toolchain.precompiled_header(self.profile, is_custom=self.is_custom)
        flags = [*FOLDER_FLAGS, *self.flags, *self.own_flags]
        flags += toolchain.compiler.use_precompiled(header)
        if self.is_traced and not self.is_custom:
            flags += UPSTREAMS_WARNINGS
        objects = [compile_unit(graph, unit, flags, header) for unit in units]
        # Paddle's libraries are reached through the runtime's. Linking against them directly
        # would take longer than compiling, to find missing symbols that loading finds anyway.
        link_flags = [*toolchain.link_flags(self.profile), str(toolchain.runtime)]
        self._link(graph, objects, compile_unit(graph, STAND_INS, flags, header), link_flags)
        return graph

    def _link(
        self, graph: Graph, objects: Sequence[str], stand_ins: str, flags: Sequence[str]
    ) -> None:
        if self.is_custom:
            objects = [*objects, str(self.toolchain.custom_op)]
        graph.link(objects, GOAL, flags)
        graph.link([*objects, stand_ins], COMPLETED_GOAL, flags)


def compile_unit(graph: Graph, unit: str, flags: Sequence[str], *after: Path) -> str:
    """Add the step that compiles one file, and return the name of its object file."""
    output = f"objects/{unit}.o"
    graph.compile(unit, output, flags, after=[*map(str, after), "headers.txt"])
    return output
