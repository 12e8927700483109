"""The tree that is compiled: the folder's C++ where it will stand upstream, and what is generated.

Files are copied in only when their content differs. That turns ninja's time stamps into a key on
content: saving the same text again costs nothing, and an edit that keeps an old time is not missed.
"""

import codecs
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import BuildError
from opkit.base.files import digest, read_bytes, text_or_nothing
from opkit.base.messages import Message, sentences
from opkit.base.writing import write_if_changed
from opkit.build.compiler import NATIVE
from opkit.build.custom_sources import UNIT_SUFFIXES, absent_headers, custom_units
from opkit.build.paddle_install import PaddleInstall, infer_meta_header
from opkit.emit.sources import infer_meta_bindings, kernel_header
from opkit.source.cpp import find_functions
from opkit.source.includes import quoted_headers
from opkit.source.reach import without_other_kernels
from opkit.spec.entry import Entry
from opkit.spec.folder import INCLUDE, INFER_META, KERNELS
from opkit.spec.grammar import did_you_mean
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import Origin
from opkit.spec.sources import Backend, OpSources

PHI = "paddle/phi"
"""Under this, the folder's own paths stay as they are."""
_MKLDNN_FLAG, _ONEDNN_FLAG = b"is_run_mkldnn_kernel", b"is_run_onednn_kernel"
"""Paddle has renamed this field of MetaConfig, which the InferMeta of many older ops reads."""


def checkout_path(name: str) -> str:
    """Return where a file of an op folder stands in a checkout, and so in a build directory."""
    return name.removeprefix(f"{INCLUDE}/") if name.startswith(f"{INCLUDE}/") else f"{PHI}/{name}"


def name_in_folder(path: str) -> str:
    """Return where a file of a checkout stands in an op folder."""
    is_of_kernels = path.startswith(f"{PHI}/{KERNELS}/")
    return path.removeprefix(f"{PHI}/") if is_of_kernels else f"{INCLUDE}/{path}"


def has_stand_in(header: str) -> bool:
    """Return whether the kit or the wheel answers for this header, which no folder is to hide."""
    return header.startswith(f"{PHI}/backends/") or (NATIVE / "stand_ins" / header).is_file()


def is_supplied(header: str, paddle: PaddleInstall) -> bool:
    """Return whether a build finds this header without a checkout."""
    return (paddle.include / header).is_file() or has_stand_in(header)


def units_of(spec: OpSpec, sources: OpSources, backend: Backend) -> list[str]:
    """Return the op's files to compile. infermeta.cc is not one, for the bindings include it."""
    if spec.is_custom:
        return [f"{PHI}/{_name_for_nvcc(name)}" for name in custom_units(sources, backend)]
    host = [n for n in sources.files if n.startswith(f"{KERNELS}/") and n.endswith(".cc")]
    if backend == "CPU":
        return [f"{PHI}/{name}" for name in host]
    units = [name for name in sources.files if name.endswith(".cu")]
    units = [name for name in units if name not in sources.cudnn_files]
    # GPU kernels may call what lies outside cpu/, and that may call what lies inside.
    if any(not name.startswith(f"{KERNELS}/cpu/") for name in host):
        units += host
    return [f"{PHI}/{_name_for_nvcc(name)}" for name in units]


def own_file(sources: OpSources, compiled_path: str) -> str | None:
    """Return the op's name for a path that a compiler gave, or None if the file is not the op's."""
    path = f"/{posixpath.normpath(compiled_path)}"
    return next((name for name in sources.files if path.endswith(f"/{checkout_path(name)}")), None)


@dataclass(frozen=True)
class StagedTree:
    files: dict[str, str | bytes]
    """By path from the build directory."""
    generated_units: list[str]

    @classmethod
    def of(
        cls, spec: OpSpec, sources: OpSources, files: Mapping[str, bytes], paddle: PaddleInstall
    ) -> "StagedTree":
        """`files` are the op's own, in the form in which a platform compiles them."""
        tree: dict[str, str | bytes] = {
            f"{PHI}/{KERNELS}/{kernel}_kernel.h": kernel_header(entry)
            for kernel, entry in spec.kernel_entries.items()
            if not entry.is_custom
        }
        tree |= absent_headers(spec, sources)
        bindings = _bindings(spec, sources, paddle)
        tree |= bindings
        if origin := Origin.of_sources(sources):
            tree |= _only_in_checkout(Path(origin.checkout), sources, paddle)
            files = _fitted_to_wheel(spec, files, paddle)
        for name, content in files.items():
            tree[checkout_path(name)] = _with_kernel_utils(content)
            if name.endswith(UNIT_SUFFIXES) and (plain := _name_for_nvcc(name)) != name:
                tree[f"{PHI}/{plain}"] = f'#include "{PHI}/{name}"\n'
        # A depfile cannot know that a new header now hides one of the wheel's. This list does.
        tree["headers.txt"] = "\n".join(
            sorted(name for name in tree if not name.endswith(UNIT_SUFFIXES))
        )
        return cls(tree, list(bindings))

    def write(self, directory: Path) -> None:
        for path in (directory / "paddle").rglob("*"):
            if path.is_file() and path.relative_to(directory).as_posix() not in self.files:
                path.unlink()
        for name, content in self.files.items():
            write_if_changed(directory / name, content)


def _with_kernel_utils(content: bytes) -> bytes:
    """Give a reduction the helper that the real kernel_registry.h brings, and the light one not."""
    if b"recompute_reduce_all" not in content:
        return content
    include = f'#include "{PHI}/core/kernel_utils.h"\n#line 1\n'
    return include.encode() + content.removeprefix(codecs.BOM_UTF8)


def _fitted_to_wheel(
    spec: OpSpec, files: Mapping[str, bytes], paddle: PaddleInstall
) -> dict[str, bytes]:
    """Return an adopted op's files as they are compiled. Each line keeps its number."""
    texts = {name: content.decode(errors="replace") for name, content in files.items()}
    slimmed = without_other_kernels(texts, spec.kernel_entries)
    fitted = {**files, **{name: text.encode() for name, text in slimmed.items()}}
    if _ONEDNN_FLAG.decode() in text_or_nothing(paddle.include / PHI / "core/meta_tensor.h"):
        return {name: data.replace(_MKLDNN_FLAG, _ONEDNN_FLAG) for name, data in fitted.items()}
    return fitted


def _only_in_checkout(root: Path, sources: OpSources, paddle: PaddleInstall) -> dict[str, bytes]:
    """Return the headers that an adopted op includes, and that only its checkout has."""
    found: dict[str, bytes] = {}
    texts = list(sources.texts.values())
    for text in texts:
        for header in quoted_headers(text):
            is_at_hand = header in found or name_in_folder(header) in sources.files
            if is_at_hand or not header.startswith("paddle/") or ".." in header:
                continue
            if not is_supplied(header, paddle) and (root / header).is_file():
                found[header] = read_bytes(root / header)
                texts.append(found[header].decode(errors="replace"))
    return found


def _name_for_nvcc(name: str) -> str:
    """Return a source's name or, if nvcc cannot take that, the name of a file that includes it.

    nvcc runs its tools through a shell, and only puts double quotes around each path.
    """
    if set(name).isdisjoint("$`"):
        return name
    return f"{KERNELS}/opkit_{digest(name)}{Path(name).suffix}"


def _bindings(spec: OpSpec, sources: OpSources, paddle: PaddleInstall) -> dict[str, str]:
    """Return the files that bind InferMeta functions to the kit's runtime.

    The op's own functions and Paddle's are bound in separate files, so that they never overload.
    """
    own_text = sources.texts.get(INFER_META, "")
    defined = {function.name for function in find_functions(own_text) if function.body_span}
    headers: set[str] = set()
    own: list[Entry] = []
    borrowed: list[Entry] = []
    for entry in spec.entries:
        if entry.infer_meta is None:
            continue
        function = entry.infer_meta.func
        header = None if function in defined else infer_meta_header(paddle, function)
        if header:
            headers.add(header)
            borrowed.append(entry)
        elif function in own_text:
            own.append(entry)
        else:
            missing = Message(
                "op.yaml gives {op} the InferMeta function {function}, which neither {file} nor "
                "Paddle {version} defines. Write it in {file}.",
                op=entry.name,
                function=function,
                file=INFER_META,
                version=paddle.version,
            )
            raise BuildError(sentences(missing, did_you_mean(function, defined) if defined else ""))
    files = {}
    if INFER_META in sources.files:
        files["own_infer_meta.cc"] = infer_meta_bindings([f"{PHI}/{INFER_META}"], own)
    if borrowed:
        files["wheel_infer_meta.cc"] = infer_meta_bindings(sorted(headers), borrowed)
    return files
