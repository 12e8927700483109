"""The two sides of a comparison, as headers and libraries. Neither is imported."""

import importlib.metadata
import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opkit.base.errors import OpkitError
from opkit.build.paddle_install import PaddleInstall, find_paddle_install

Side = Literal["paddle", "torch"]

_CHOOSE = "Set OPKIT_PADDLE_DIR to the paddle/ folder of a whole installation."


@dataclass(frozen=True)
class Framework:
    side: Side
    version: str
    includes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    host: Path
    """What a process loads before a test: a Python package, or a library."""

    def __str__(self) -> str:
        return f"{'Paddle' if self.side == 'paddle' else 'torch'} {self.version}"

    @property
    def aten(self) -> Path:
        return self.includes[0] / "ATen"


def find_paddle() -> Framework:
    wheel = find_paddle_install()
    compat = wheel.include / "paddle/phi/api/include/compat"
    if not (compat / "ATen/ATen.h").is_file():
        raise OpkitError(
            f"Paddle {wheel.version} has no ATen layer: there is no {compat}/ATen/ATen.h. {_CHOOSE}"
        )
    includes = (
        compat,
        compat / "torch/csrc/api/include",
        wheel.include,
        wheel.include / "third_party",
    )
    names = ("libs/libphi.so", "libs/libphi_gpu.so", "base/libpaddle.so")
    package = _package_of(wheel)
    further = (package / name for name in names if (package / name).is_file())
    return Framework("paddle", wheel.version, includes, (*wheel.libraries, *further), package)


def _package_of(wheel: PaddleInstall) -> Path:
    """Only `import paddle` sets up the allocator and the devices that the libraries need."""
    package = wheel.libraries[0].resolve().parent.parent
    if not wheel.has_core or not (package / "__init__.py").is_file():
        lacking = "__init__.py" if wheel.has_core else "libs/libphi_core.so"
        raise OpkitError(f"{wheel.root} has no {lacking}, so it cannot run ATen calls. {_CHOOSE}")
    return package


def find_torch() -> Framework:
    module = importlib.util.find_spec("torch")
    root = Path(module.origin).parent if module and module.origin else None
    if root is None or not (root / "include/ATen/ATen.h").is_file():
        raise OpkitError("torch and its headers were not found. Install it: pip install torch")
    includes = (root / "include", root / "include/torch/csrc/api/include")
    libraries = (root / "lib/libtorch_cpu.so", root / "lib/libc10.so")
    version = importlib.metadata.version("torch")
    return Framework("torch", version, includes, libraries, libraries[0])
