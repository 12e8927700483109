"""The two sides of a comparison, as headers and libraries. Neither is imported."""

import importlib.metadata
import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.build.paddle_install import PaddleInstall, find_paddle_install

Side = Literal["paddle", "torch"]

_REMEDY = Message("Set OPKIT_PADDLE_DIR to the paddle/ folder of a whole installation.")


@dataclass(frozen=True)
class Framework:
    side: Side
    version: str
    includes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    host: Path
    """What a process loads before a test: a Python package, or a library."""
    python: str = sys.executable

    def __str__(self) -> str:
        return f"{'Paddle' if self.side == 'paddle' else 'torch'} {self.version}"

    @property
    def aten(self) -> Path:
        return self.includes[0] / "ATen"


def find_paddle() -> Framework:
    """Return the ATen layer of the Paddle that is installed, or that OPKIT_PADDLE_DIR names."""
    install = find_paddle_install()
    compat = install.include / "paddle/phi/api/include/compat"
    header = compat / "ATen/ATen.h"
    if not header.is_file():
        cause = Message(
            "Paddle {version} has no ATen layer: there is no {header}.",
            version=install.version,
            header=header,
        )
        raise OpkitError(sentences(cause, _REMEDY))
    includes = (
        compat,
        compat / "torch/csrc/api/include",
        install.include,
        install.include / "third_party",
    )
    names = ("libs/libphi.so", "libs/libphi_gpu.so", "base/libpaddle.so")
    package = _package_of(install)
    further = (package / name for name in names if (package / name).is_file())
    return Framework(
        "paddle", install.version, includes, (*install.libraries, *further), package, install.python
    )


def _package_of(install: PaddleInstall) -> Path:
    """Return Paddle's Python package. Only importing it sets up the allocator and the devices."""
    package = install.libraries[0].resolve().parent.parent
    if not install.has_core or not (package / "__init__.py").is_file():
        lacking = "__init__.py" if install.has_core else "libs/libphi_core.so"
        cause = Message(
            "{folder} has no {file}, so it cannot run ATen calls.",
            folder=install.root,
            file=lacking,
        )
        raise OpkitError(sentences(cause, _REMEDY))
    return package


def find_torch() -> Framework:
    module = importlib.util.find_spec("torch")
    root = Path(module.origin).parent if module and module.origin else None
    if root is None or not (root / "include/ATen/ATen.h").is_file():
        raise OpkitError(
            Message("torch and its headers were not found. Install it: pip install torch")
        )
    includes = (root / "include", root / "include/torch/csrc/api/include")
    libraries = (root / "lib/libtorch_cpu.so", root / "lib/libc10.so")
    version = importlib.metadata.version("torch")
    return Framework("torch", version, includes, libraries, libraries[0])
