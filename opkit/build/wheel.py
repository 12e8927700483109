"""The Paddle wheel, as headers and libraries. Paddle itself is not imported."""

import importlib.metadata
import importlib.util
import itertools
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opkit.errors import OpkitError
from opkit.files import text_or_nothing

TESTED_VERSION = "3.3.1"


@dataclass(frozen=True)
class Wheel:
    root: Path
    version: str
    is_installed: bool
    """Whether `import paddle` gives this one."""
    has_core: bool
    """Without libphi_core, native/core stands in for the little of it that most kernels use."""

    @property
    def include(self) -> Path:
        return self.root / "include"

    @property
    def libraries(self) -> tuple[Path, ...]:
        names = ["libphi_core.so"] * self.has_core + ["libcommon.so"]
        return tuple(self.root / "libs" / name for name in names)

    @property
    def blas(self) -> Path | None:
        """The library that has CBLAS: MKL's on x86-64, and otherwise OpenBLAS."""
        found = (self.root / "libs").glob
        return next(itertools.chain(found("libmklml_intel.so"), found("libopenblas*.so*")), None)


def find_wheel() -> Wheel:
    """The folder that OPKIT_PADDLE_DIR names, or else the installed package."""
    module = importlib.util.find_spec("paddle")
    installed = Path(module.origin).parent if module and module.origin else None
    if chosen := os.environ.get("OPKIT_PADDLE_DIR"):
        root = Path(chosen).expanduser().absolute()
        remedy = "OPKIT_PADDLE_DIR must name a folder with a wheel's include/ and libs/."
    else:
        remedy = f"Install it: pip install paddlepaddle=={TESTED_VERSION}"
        if installed is None:
            raise OpkitError(f"Paddle is not installed in this environment. {remedy}")
        root = installed
    version_file = root / "version" / "__init__.py"
    text = text_or_nothing(version_file)
    version = re.search(r"^full_version\s*=\s*'(.+)'", text, re.MULTILINE)
    is_installed = installed is not None and root.resolve() == installed.resolve()
    has_core = is_installed or (root / "libs" / "libphi_core.so").is_file()
    wheel = Wheel(root, version[1] if version else "of unknown version", is_installed, has_core)
    for path in (wheel.include / "paddle/phi/core/kernel_registry.h", *wheel.libraries):
        if not path.is_file():
            raise OpkitError(f"Paddle {wheel.version} lacks {path}, which kernels need. {remedy}")
    return wheel


@cache
def infer_meta_headers(wheel: Wheel) -> dict[str, str]:
    """For each InferMeta function in the wheel, the header that declares it."""
    return {
        name: header.relative_to(wheel.include).as_posix()
        for header in sorted((wheel.include / "paddle/phi/infermeta").glob("*.h"))
        for name in re.findall(r"\bvoid\s+(\w+)\(", header.read_text("utf-8", "replace"))
    }


@cache
def find_eigen() -> Path | None:
    """The wheel's headers include Eigen, which it does not ship."""
    try:
        distribution = importlib.metadata.distribution("cmeel-eigen")
    except importlib.metadata.PackageNotFoundError:
        return None
    return Path(str(distribution.locate_file("cmeel.prefix/include/eigen3")))
