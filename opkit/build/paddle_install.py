"""An installation of Paddle, as headers, libraries and an interpreter. It is not imported."""

import importlib.metadata
import importlib.util
import itertools
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import identity_of, text_or_nothing
from opkit.base.messages import Message, sentences
from opkit.build.interpreter import Interpreter, chosen_interpreter
from opkit.source.cpp import functions_named

TESTED_VERSION = "3.3.1"


@dataclass(frozen=True)
class PaddleInstall:
    root: Path
    version: str
    python: str
    """The interpreter of the workers that run ops."""
    is_importable: bool
    """Whether `import paddle` gives this installation there."""
    has_core: bool
    """Without libphi_core, native/core stands in for the little of it that most kernels use."""

    @property
    def include(self) -> Path:
        return self.root / "include"

    @property
    def libraries(self) -> tuple[Path, ...]:
        folder = self.root / "libs"
        if not self.has_core:
            return (folder / "libcommon.so",)
        # In a GPU build, libphi_core uses symbols of libphi_gpu without naming that library.
        for_gpu = folder.glob("libphi_gpu.so")
        return folder / "libphi_core.so", *for_gpu, folder / "libcommon.so"

    @property
    def stamp(self) -> str:
        """It changes when Paddle is installed anew in the same place."""
        files = [*self.libraries, self.root / "__init__.py", self.root / "base/libpaddle.so"]
        return " ".join(identity_of(file) for file in files if file.is_file())

    @property
    def blas(self) -> Path | None:
        """The library that has CBLAS: MKL's on x86-64, and otherwise OpenBLAS."""
        found = (self.root / "libs").glob
        return next(itertools.chain(found("libmklml_intel.so"), found("libopenblas*.so*")), None)


def find_paddle_install(interpreter: Interpreter | None = None) -> PaddleInstall:
    """Return the folder that OPKIT_PADDLE_DIR names, or else the interpreter's own package.

    By default that is the interpreter which OPKIT_PYTHON names, or the kit's. Only entry points
    call this. They hand the result down to the builder and the checker.
    """
    interpreter = interpreter or chosen_interpreter()
    package = interpreter.paddle
    remedy = Message("Install it: pip install paddlepaddle=={version}", version=TESTED_VERSION)
    if interpreter.is_foreign:
        remedy = Message("OPKIT_PYTHON must name an environment with a whole Paddle 3.0 or later.")
    if chosen := os.environ.get("OPKIT_PADDLE_DIR"):
        root = Path(chosen).expanduser().absolute()
        remedy = Message("OPKIT_PADDLE_DIR must name a folder with a wheel's include/ and libs/.")
    elif package:
        root = package
    else:
        raise OpkitError(sentences(Message("Paddle is not installed in this environment."), remedy))
    text = text_or_nothing(root / "version" / "__init__.py")
    version = re.search(r"^full_version\s*=\s*'(.+)'", text, re.MULTILINE)
    is_importable = package is not None and root.resolve() == package.resolve()
    paddle = PaddleInstall(
        root,
        version[1] if version else Message("of unknown version"),
        interpreter.program,
        is_importable=is_importable,
        has_core=is_importable or (root / "libs" / "libphi_core.so").is_file(),
    )
    for path in (paddle.include / "paddle/phi/core/kernel_registry.h", *paddle.libraries):
        if not path.is_file():
            lack = Message(
                "Paddle {version} lacks {path}, which kernels need.",
                version=paddle.version,
                path=path,
            )
            raise OpkitError(sentences(lack, remedy))
    return paddle


@cache
def infer_meta_header(paddle: PaddleInstall, function: str) -> str | None:
    """Return the header that declares one of Paddle's InferMeta functions, or None."""
    for header in sorted((paddle.include / "paddle/phi/infermeta").glob("*.h"), reverse=True):
        if functions_named(text_or_nothing(header), [function]):
            return header.relative_to(paddle.include).as_posix()
    return None


@cache
def find_eigen() -> Path | None:
    """Return the folder of Eigen's headers. Paddle's headers include them, and it ships none."""
    try:
        distribution = importlib.metadata.distribution("cmeel-eigen")
    except importlib.metadata.PackageNotFoundError:
        return None
    return Path(str(distribution.locate_file("cmeel.prefix/include/eigen3")))
