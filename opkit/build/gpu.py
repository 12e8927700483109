"""What building for the emulator and with nvcc have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.base.writing import write_if_changed
from opkit.build.absent_libraries import VENDOR_LIBRARIES, AbsentLibrary
from opkit.build.compiler import NATIVE
from opkit.build.graph import Graph
from opkit.build.platform import GOAL, Platform
from opkit.spec.sources import Backend

STAND_INS = "stand_ins.cc"
"""The source that build/stand_ins.py generates for the functions that `GOAL` leaves undefined."""
COMPLETED_GOAL = "completed.so"
"""The library with those functions in it."""
GPU_INCLUDE = NATIVE / "gpu/include"

_VENDOR_HEADERS = (
    *(f"{name}.h" for name in ("cublas_v2", "cudnn", "cufft", "curand", "cusparse")),
    *(f"paddle/phi/backends/dynload/{n}.h" for n in ("cublas", "cudnn", "curand", "cusolver")),
)


@dataclass(frozen=True)
class GpuPlatform(Platform):
    backend: ClassVar[Backend] = "GPU"
    absent: ClassVar[Sequence[AbsentLibrary]] = VENDOR_LIBRARIES

    @property
    def directory(self) -> Path:
        """The directory of what all ops share on this platform."""
        raise NotImplementedError

    @property
    def runtime_libraries(self) -> list[Path]:
        """The kit's libraries that an op's library is linked to."""
        return [self.toolchain.runtime]

    def _link(
        self, graph: Graph, objects: Sequence[str], stand_ins: str, flags: Sequence[str]
    ) -> None:
        graph.link(objects, GOAL, flags)
        graph.link([*objects, stand_ins], COMPLETED_GOAL, flags)

    @property
    def _vendor_headers(self) -> Path:
        return self.directory / "vendor"

    def _write_vendor_headers(self) -> None:
        content = (NATIVE / "gpu/vendor_header.h").read_bytes()
        for name in _VENDOR_HEADERS:
            write_if_changed(self._vendor_headers / name, content)
