"""The installed Paddle wheel, as headers and libraries. Paddle itself is not imported."""

import importlib.metadata
import importlib.util
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opkit.errors import OpkitError

TESTED_VERSION = "3.3.1"


@dataclass(frozen=True)
class Wheel:
    root: Path
    version: str

    @property
    def include(self) -> Path:
        return self.root / "include"

    @property
    def libraries(self) -> tuple[Path, ...]:
        return self.root / "libs" / "libphi_core.so", self.root / "libs" / "libcommon.so"


def find_wheel() -> Wheel:
    remedy = f"Install it: pip install paddlepaddle=={TESTED_VERSION}"
    module = importlib.util.find_spec("paddle")
    if module is None or module.origin is None:
        raise OpkitError(f"Paddle is not installed in this environment. {remedy}")
    root = Path(module.origin).parent
    version_file = root / "version" / "__init__.py"
    text = version_file.read_text(errors="replace") if version_file.is_file() else ""
    version = re.search(r"^full_version\s*=\s*'(.+)'", text, re.MULTILINE)
    wheel = Wheel(root, version[1] if version else "of unknown version")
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
        for name in re.findall(r"\bvoid\s+(\w+)\(", header.read_text(errors="replace"))
    }


@cache
def find_eigen() -> Path | None:
    """The wheel's headers include Eigen, which it does not ship."""
    try:
        distribution = importlib.metadata.distribution("cmeel-eigen")
    except importlib.metadata.PackageNotFoundError:
        return None
    return Path(str(distribution.locate_file("cmeel.prefix/include/eigen3")))
