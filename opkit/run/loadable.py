"""What a worker is told of the op that it is to run. It knows nothing else of the build."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import BuildError
from opkit.source.custom_ops import registrations_of
from opkit.spec.implementation import Implementation
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import kernels_without_cpu
from opkit.spec.sources import OpSources


@dataclass(frozen=True)
class OpUnderTest:
    spec: OpSpec
    implementation: Implementation

    @property
    def sources(self) -> OpSources:
        return self.implementation.sources

    @property
    def is_for_gpu_alone(self) -> bool:
        """Whether it has no forward kernel for the CPU, as an adopted or a custom op may not."""
        if self.spec.is_custom:
            found = registrations_of(self.sources.texts, self.spec.name)
            files = [file for file, _ in found] or self.sources.files
            has_host_code = any(not file.endswith((".cu", ".cuh")) for file in files)
            return self.spec.setup.gpu_only or not has_host_code
        kernel = self.spec.forward.kernel
        return kernel is not None and kernel.name in kernels_without_cpu(self.sources)


@dataclass(frozen=True)
class Binaries:
    """An op's library, and the libraries of the kit's own that go with it."""

    library: Path
    runtime: Path
    bridge: Path
    replace: Path
    imports_paddle: bool
    """Whether Paddle is imported before these are loaded."""
    host_inputs: Mapping[str, Collection[int]]
    """For each GPU kernel, the positions of the inputs that it takes in host memory."""
    source_digest: str
    unbuilt: Mapping[str, str]
    """The op's kernels that this target cannot build, each with the reason."""
    probes: Path | None = None
    """For a build with probes, the file in which they leave their marks."""


class LoadError(BuildError):
    """The op's library does not load. The parent process decides whose fault that is."""

    @property
    def loader_said(self) -> str:
        return str(self.args[0])
