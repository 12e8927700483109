"""What building for the emulator and with nvcc have in common."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from opkit.build.compiler import NATIVE
from opkit.build.platform import Platform
from opkit.files import write_if_changed
from opkit.spec.folder import Backend

_VENDOR_HEADERS = (
    *(f"{name}.h" for name in ("cublas_v2", "cudnn", "cufft", "curand", "cusparse")),
    *(f"paddle/phi/backends/dynload/{n}.h" for n in ("cublas", "cudnn", "curand", "cusolver")),
)

VENDOR_LIBRARIES = {
    "cuBLAS": r"(?i:cublas)|\bGetBlas\b|/blas/",
    "cuDNN": r"(?i:cudnn)|\bgpu_dnn\b",
    "cuFFT": r"(?i:cufft)",
    "cuRAND": r"(?i:curand)",
    "cuSOLVER": r"(?i:cusolver)",
    "cuSPARSE": r"(?i:cusparse)",
    "CUTLASS": r"\bcutlass\b",
    "nvJPEG": r"(?i:nvjpeg)",
    "NCCL": r"(?i:nccl)",
}
"""A pattern for each, that finds it in code or in a compiler's message."""


@dataclass(frozen=True)
class GpuPlatform(Platform):
    backend: ClassVar[Backend] = "GPU"
    absent: ClassVar[Mapping[str, str]] = VENDOR_LIBRARIES

    @property
    def directory(self) -> Path:
        """For what all ops share."""
        raise NotImplementedError

    def lacks(self, evidence: str) -> list[str]:
        return [name for name, pattern in self.absent.items() if re.search(pattern, evidence)]

    @property
    def _stand_ins(self) -> Path:
        return self.directory / "stand_ins"

    def _write_stand_ins(
        self, original: str = "gpu/vendor_header.h", names: Iterable[str] = _VENDOR_HEADERS
    ) -> None:
        for name in names:
            write_if_changed(self._stand_ins / name, (NATIVE / original).read_bytes())
