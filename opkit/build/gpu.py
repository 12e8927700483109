"""What building for the emulator and with nvcc have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.base.writing import write_if_changed
from opkit.build.absent_libraries import VENDOR_LIBRARIES, AbsentLibrary
from opkit.build.compiler import NATIVE
from opkit.build.platform import Platform
from opkit.spec.sources import Backend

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
    def _stand_ins(self) -> Path:
        return self.directory / "stand_ins"

    def _write_stand_ins(
        self, original: str = "gpu/vendor_header.h", names: Iterable[str] = _VENDOR_HEADERS
    ) -> None:
        for name in names:
            write_if_changed(self._stand_ins / name, (NATIVE / original).read_bytes())
