"""From a build to what a worker loads, and loading an op into this process."""

from collections.abc import Collection
from pathlib import Path

from opkit.build.builder import Build
from opkit.build.load_errors import explain_load_failure
from opkit.run.loadable import Binaries, LoadError, OpUnderTest
from opkit.spec.implementation import PaddleFunction


def binaries_of(build: Build | None, probes: Path | None = None) -> Binaries | None:
    if build is None:
        return None
    on_gpu = build.sources.registrations("GPU") if build.platform.backend == "GPU" else []
    host_inputs: dict[str, Collection[int]] = {each.kernel: each.host_inputs for _, each in on_gpu}
    if build.spec.is_custom and build.platform.backend == "GPU":
        for name, entry in build.spec.kernel_entries.items():
            inputs = enumerate(entry.inputs)
            host_inputs[name] = [at for at, arg in inputs if arg.name in build.spec.setup.on_host]
    omission = build.omission
    return Binaries(
        library=build.library,
        runtime=build.toolchain.runtime,
        bridge=build.toolchain.library("bridge"),
        replace=build.toolchain.library("replace"),
        imports_paddle=build.imports_paddle,
        host_inputs=host_inputs,
        source_digest=build.source_digest,
        unbuilt=dict.fromkeys(omission.kernels, omission.reason) if omission else {},
        probes=probes,
    )


def load_here(op: OpUnderTest, build: Build | None, *, in_place: bool) -> PaddleFunction:
    """Return the op's Python function. It runs in this process, with no worker to take a crash."""
    from opkit.run.worker.abi import load_library
    from opkit.run.worker.function_loader import load_function  # This imports Paddle.

    binaries = binaries_of(build)
    if build and binaries:
        try:
            build.require_registered(load_library(binaries).kernels)
        except LoadError as error:
            raise explain_load_failure(build, error.loader_said) from None
    return load_function(op, binaries, in_place=in_place)
