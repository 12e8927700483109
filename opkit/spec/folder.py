"""Where things lie in an op folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opkit.errors import OpkitError
from opkit.files import read_text
from opkit.spec.bounds import MOST_BYTES
from opkit.spec.document import parse_spec
from opkit.spec.model import Problem, SpecError
from opkit.spec.op_spec import OpSpec

SPEC = "op.yaml"
REFERENCE = "reference.py"
API = "api.py"
INFER_META = "infermeta.cc"
KERNELS = "kernels"


Backend = Literal["CPU", "GPU"]
"""As PD_REGISTER_KERNEL spells it."""


def kernel_file(kernel: str, backend: Backend = "CPU") -> str:
    return f"{KERNELS}/{backend.lower()}/{kernel}_kernel.{'cu' if backend == 'GPU' else 'cc'}"


def require_op_folder(path: Path) -> Path:
    path = path.resolve()
    if not (path / SPEC).is_file():
        state = f"has no {SPEC}" if path.is_dir() else "is not a folder"
        raise OpkitError(
            f"{path} {state}. Name an op folder, or make one: opkit new DIR --args '(Tensor x)'"
        )
    return path


@dataclass(frozen=True)
class OpFolder:
    """A folder, with its op.yaml as it was when the folder was opened."""

    path: Path
    spec: OpSpec

    @classmethod
    def open(cls, path: Path) -> "OpFolder":
        path = require_op_folder(path)
        file = path / SPEC
        spec = parse_spec(read_text(file, MOST_BYTES), str(file))
        if not (spec.is_defined_here or spec.builtin or (path / API).is_file()):
            message = f"has no `infer_meta` and `kernel`. Add them, a `builtin`, or an {API}"
            raise SpecError([Problem(("forward",), message)], [str(file)])
        return cls(path, spec)

    @property
    def has_gpu_kernels(self) -> bool:
        return self.spec.has_kernels and any(name.endswith(".cu") for name in self.native_files())

    def native_files(self) -> list[str]:
        """infermeta.cc and all under kernels/, less what editors and Jupyter leave behind."""
        found = [self.path / INFER_META, *sorted((self.path / KERNELS).rglob("*"))]
        names = [file.relative_to(self.path) for file in found if file.is_file()]
        return [
            name.as_posix()
            for name in names
            if not any(part.startswith((".", "#")) or part.endswith("~") for part in name.parts)
        ]
