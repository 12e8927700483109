"""Where things lie in an op folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import CPP_SUFFIXES, is_present, read_bytes, read_text
from opkit.base.messages import Message, sentences
from opkit.spec.bounds import MOST_BYTES
from opkit.spec.cell_positions import recorded_cells
from opkit.spec.document import parse_spec
from opkit.spec.implementation import Implementation
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import ORIGIN, ORIGINAL
from opkit.spec.problems import Problem, SpecError
from opkit.spec.sources import SPEC, Backend, OpSources, SourceFile

REFERENCE = "reference.py"
API = "api.py"
INFER_META = "infermeta.cc"
KERNELS = "kernels"
INCLUDE = "include"
"""Under this lie headers from outside paddle/phi/kernels, by their whole paths in a checkout."""

NUMPY, TORCH, VERIFY, PREPARE = "numpy_reference", "torch_reference", "verify", "prepare"
"""The functions that reference.py may define."""


def kernel_file(kernel: str, backend: Backend = "CPU") -> str:
    return f"{KERNELS}/{backend.lower()}/{kernel}_kernel.{'cu' if backend == 'GPU' else 'cc'}"


def custom_file(op: str, backend: Backend) -> str:
    """Return the one source file that a new custom op has."""
    return f"{KERNELS}/{op}.{'cu' if backend == 'GPU' else 'cc'}"


@explaining_os_errors()
def require_op_folder(path: Path) -> Path:
    """Return the resolved path of an op folder. Raises `OpkitError` if it is not one."""
    has_spec = is_present(path / SPEC) and (path / SPEC).is_file()
    path = path.resolve()
    if not has_spec:
        if path.is_dir():
            fault = Message("{path} has no {file}.", path=path, file=SPEC)
        else:
            fault = Message("{path} is not a folder.", path=path)
        remedy = Message("Name an op folder, or make one: opkit new DIR --args '(Tensor x)'")
        raise OpkitError(sentences(fault, remedy))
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
        # Other code asks only whether these are files, and would take a broken link for no file.
        for name in (REFERENCE, INFER_META, ORIGIN):
            is_present(path / name)
        if is_present(path / API):
            read_bytes(path / API)  # A quick check does not import it, and must not hide its state.
        if spec.kind.needs_api_file and not (path / API).is_file():
            message = Message(
                "has no `infer_meta` and `kernel`. Add them, a `builtin`, or an {file}", file=API
            )
            raise SpecError([Problem(("forward",), message)], [str(file)])
        return cls(path, spec)

    def implementation(self) -> Implementation:
        """Read the code under test. Of the C++, only an op that is compiled has any."""
        names = self.native_files() if self.spec.compiled_entries else []
        original = self._optional(ORIGINAL)
        sources = OpSources(
            self.path,
            {name: read_bytes(self.path / name) for name in names},
            api=self._optional(API),
            origin=self._optional(ORIGIN),
            original=original.content if original else None,
            cells=recorded_cells(self.path),
        )
        return self.spec.kind(sources)

    def reference(self) -> SourceFile:
        """Read reference.py."""
        if reference := self._optional(REFERENCE):
            return reference
        raise OpkitError(
            Message(
                "{path} is missing. Define numpy_reference({parameters}), torch_reference or "
                "verify in it.",
                path=self.path / REFERENCE,
                parameters=", ".join(arg.python_name for arg in self.spec.call_args),
            )
        )

    def _optional(self, name: str) -> SourceFile | None:
        return SourceFile.read(self.path / name) if (self.path / name).is_file() else None

    @property
    def has_gpu_kernels(self) -> bool:
        """Whether there is a .cu file. None is read, so that a damaged one does not stop a form."""
        if not self.spec.compiled_entries:
            return False
        return any(name.endswith(".cu") for name in self.native_files())

    @explaining_os_errors()
    def native_files(self) -> list[str]:
        """Return infermeta.cc and the files of kernels/ and include/paddle/, by folder path."""
        tops = [self.path / INFER_META, self.path / KERNELS, self.path / INCLUDE / "paddle"]
        files = [file for top in tops for file in _files_at(top, ())]
        return [file.relative_to(self.path).as_posix() for file in files]


def is_editors_file(name: str) -> bool:
    """Return whether this is the name of a file that an editor or Jupyter leaves behind."""
    return name.startswith((".", "#")) or name.endswith("~")


def _files_at(path: Path, entered: tuple[Path, ...]) -> Iterator[Path]:
    """Yield this file, or the files under this folder, following symbolic links.

    `entered` holds the real paths of the folders on the way here. A broken link is an error if it
    may stand for a source or a folder, and so is a folder that cannot be listed.
    """
    if path.is_file():
        yield path
    elif path.is_dir():
        real = path.resolve()
        if any(folder.is_relative_to(real) for folder in entered):
            raise OpkitError(
                Message(
                    "{path} is a symbolic link to {real}, which holds it, so it makes a loop. "
                    "Mend or remove the link.",
                    path=path,
                    real=real,
                )
            )
        for child in sorted(path.iterdir()):
            if not is_editors_file(child.name):
                yield from _files_at(child, (*entered, real))
    elif path.suffix in ("", *CPP_SUFFIXES):
        is_present(path)
