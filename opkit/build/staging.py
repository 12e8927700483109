"""The tree that is compiled: the folder's C++ where it will stand upstream, and what is generated.

Files are copied in only when their content differs. That turns ninja's time stamps into a key on
content: saving the same text again costs nothing, and an edit that keeps an old time is not missed.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.build.wheel import Wheel, infer_meta_headers
from opkit.emit import sources
from opkit.emit.cpp_source import Registration, find_functions, find_registrations
from opkit.errors import BuildError
from opkit.files import digest, read_bytes, write_if_changed
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, KERNELS, Backend, OpFolder
from opkit.spec.grammar import did_you_mean

PHI = "paddle/phi"
"""Under this, the folder's own paths stay as they are."""
_UNITS = ".cc", ".cu"


@dataclass(frozen=True)
class Sources:
    """The folder's C++, read once so that a build sees one state of it."""

    folder: OpFolder
    files: dict[str, bytes]
    """By path in the folder."""

    @classmethod
    def read(cls, folder: OpFolder) -> "Sources":
        return cls(folder, {name: read_bytes(folder.path / name) for name in folder.native_files()})

    @cached_property
    def texts(self) -> dict[str, str]:
        return {name: data.decode(errors="replace") for name, data in self.files.items()}

    def units(self, backend: Backend) -> list[str]:
        """The files to compile. infermeta.cc is not one, for the bindings include it."""
        host = [name for name in self.files if name.endswith(".cc") and name != INFER_META]
        if backend == "CPU":
            return host
        # GPU kernels may call what lies outside cpu/, and that may call what lies inside.
        is_shared = any(not name.startswith(f"{KERNELS}/cpu/") for name in host)
        units = [name for name in self.files if name.endswith(".cu")] + host * is_shared
        return [_name_for_nvcc(name) for name in units]

    def registrations(self, backend: Backend) -> list[tuple[str, Registration]]:
        """Each with its file."""
        return [
            (file, registered)
            for file, text in self.texts.items()
            for registered in find_registrations(text)
            if registered.backend == backend
        ]


def stage(found: Sources, files: dict[str, bytes], wheel: Wheel, directory: Path) -> list[str]:
    """Lay the tree in `directory`, with `files` for the folder's. Gives the generated sources."""
    tree: dict[str, str | bytes] = {
        f"{PHI}/{KERNELS}/{kernel}_kernel.h": sources.kernel_header(entry)
        for kernel, entry in sources.kernel_entries(found.folder.spec).items()
    }
    bindings = _bindings(found, wheel)
    tree |= bindings | {f"{PHI}/{name}": data for name, data in files.items()}
    for name in files:
        if name.endswith(_UNITS) and (plain := _name_for_nvcc(name)) != name:
            tree[f"{PHI}/{plain}"] = f'#include "{PHI}/{name}"\n'
    for path in (directory / PHI).rglob("*"):
        if path.is_file() and path.relative_to(directory).as_posix() not in tree:
            path.unlink()
    # A depfile cannot know that a new header now hides one of the wheel's. This list does.
    tree["headers.txt"] = "\n".join(sorted(name for name in tree if not name.endswith(_UNITS)))
    for name, content in tree.items():
        write_if_changed(directory / name, content)
    return list(bindings)


def _name_for_nvcc(name: str) -> str:
    """Return a source's name or, if nvcc cannot take that, the name of a file that includes it.

    nvcc runs its tools through a shell, and only puts double quotes around each path.
    """
    if set(name).isdisjoint("$`"):
        return name
    return f"{KERNELS}/opkit_{digest(name)}{Path(name).suffix}"


def _bindings(found: Sources, wheel: Wheel) -> dict[str, str]:
    """The folder's InferMeta functions and the wheel's are bound apart, so they never overload."""
    own_text = found.texts.get(INFER_META, "")
    defined = {function.name for function in find_functions(own_text) if function.body_span}
    headers = infer_meta_headers(wheel)
    own: list[Entry] = []
    borrowed: list[Entry] = []
    for entry in found.folder.spec.entries:
        if entry.infer_meta is None:
            continue
        function = entry.infer_meta.func
        if function in headers and function not in defined:
            borrowed.append(entry)
        elif function in own_text:
            own.append(entry)
        else:
            raise BuildError(
                f"op.yaml gives {entry.name} the InferMeta function {function}, which neither "
                f"{INFER_META} nor Paddle {wheel.version} defines. Write it in {INFER_META}. "
                + (did_you_mean(function, defined) if defined else "")
            )
    files = {}
    if INFER_META in found.files:
        files["own_infer_meta.cc"] = sources.infer_meta_bindings([f"{PHI}/{INFER_META}"], own)
    if borrowed:
        includes = sorted({headers[e.infer_meta.func] for e in borrowed if e.infer_meta})
        files["wheel_infer_meta.cc"] = sources.infer_meta_bindings(includes, borrowed)
    return files
