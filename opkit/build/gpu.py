"""What building for the emulator and with nvcc have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.base.writing import write_if_changed
from opkit.build.absent_libraries import VENDOR_LIBRARIES, AbsentLibrary
from opkit.build.compiler import NATIVE
from opkit.build.platform import Platform
from opkit.spec.sources import Backend

GPU_INCLUDE = NATIVE / "gpu/include"

_LOADED_LIBRARIES = ("cublas", "cublasLt", "cudnn", "curand", "cusolver", "cusparse")
_VENDOR_HEADERS = (
    *(f"{name}.h" for name in ("cublas_v2", "cudnn", "cufft", "curand", "cusparse")),
    *(f"paddle/phi/backends/dynload/{n}.h" for n in _LOADED_LIBRARIES),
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

    @property
    def _vendor_headers(self) -> Path:
        return self.directory / "vendor"

    def _write_vendor_headers(self) -> None:
        content = (NATIVE / "gpu/vendor_header.h").read_bytes()
        for name in _VENDOR_HEADERS:
            write_if_changed(self._vendor_headers / name, content)
