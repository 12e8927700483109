"""A GPU's kernels behind Paddle's dynamic graph, which has only the CPU. Tensors are copied."""

from dataclasses import dataclass
from typing import Any

from opkit.run.calls import Request
from opkit.run.loadable import Binaries
from opkit.run.tensors import Args
from opkit.run.worker.abi import load_library
from opkit.run.worker.direct import DirectRun
from opkit.run.worker.graphs import as_arrays, as_tensors
from opkit.spec.derivative import Derivative
from opkit.spec.entry import Entry
from opkit.spec.op_spec import OpSpec


@dataclass(frozen=True)
class ArrayBridge:
    """It stands where a `Bridge` does, and leaves every gradient to a PyLayer."""

    spec: OpSpec
    binaries: Binaries

    has_gradients = False

    def call(self, entry: Entry, args: Args, derivative: Derivative | None, in_place: bool) -> Args:
        arrays: dict[str, Any] = {name: as_arrays(value) for name, value in args.items()}
        library, host_inputs = load_library(self.binaries), self.binaries.host_inputs
        run = DirectRun(library, self.spec, Request(arrays), host_inputs, has_paddle=True)
        return {name: as_tensors(value) for name, value in run.call(entry, arrays).items()}
