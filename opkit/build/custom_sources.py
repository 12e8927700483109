"""How a custom op's files are compiled: which are units, where their headers are, and what is left
out because it may need a header that is not at hand."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from opkit.build.absent_libraries import AbsentLibrary
from opkit.source.custom_ops import ENTRY_SUFFIXES, find_custom_registrations
from opkit.source.includes import find_includes
from opkit.source.unused import has_bindings, unused_blocks, without_blocks
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import Backend, OpSources

HOST_SUFFIXES = (".cc", ".cpp", ".cxx")
UNIT_SUFFIXES = (*HOST_SUFFIXES, ".cu")
ABSENT_FOLDER = "paddle/absent"
"""In a build directory, this has an empty file for each absent header. It is searched last."""


def resolve_include(names: Collection[str], file: str, header: str) -> tuple[str, str] | None:
    """Return the file among `names` that an include means, with the folder that must be searched.

    That folder is "" if the header lies beside the file that includes it.
    """
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), header))
    if beside in names:
        return beside, ""
    matching = [name for name in names if name.endswith(f"/{header}")]
    if not matching:
        return None
    nearest = min(
        matching, key=lambda name: (posixpath.relpath(name, file).count("../"), len(name))
    )
    return nearest, nearest.removesuffix(f"/{header}")


def _included(sources: OpSources) -> Iterator[tuple[str, str]]:
    for file, text in sources.texts.items():
        for include in find_includes(text):
            if found := resolve_include(sources.files, file, include.header):
                yield found[0], found[1] or ("" if include.is_quoted else posixpath.dirname(file))


def include_folders(sources: OpSources) -> list[str]:
    return list(dict.fromkeys(folder for _, folder in _included(sources) if folder))


def custom_units(sources: OpSources, backend: Backend) -> list[str]:
    """Return the files to compile. One that another includes is not compiled by itself."""
    included = {name for name, _ in _included(sources)}
    suffixes = UNIT_SUFFIXES if backend == "GPU" else HOST_SUFFIXES
    return [name for name in sources.files if name.endswith(suffixes) and name not in included]


def absent_headers(spec: OpSpec, sources: OpSources) -> dict[str, str]:
    """Return the text of each stand-in. It has a namespace, if the sources name that by itself."""
    stand_ins = {}
    for header in spec.setup.absent_headers:
        stem = _stem(header)
        alone = re.compile(rf"namespace\s+(?:\w+\s*=\s*)?{stem}\s*;")
        is_named = any(alone.search(text) for text in sources.texts.values())
        stand_ins[f"{ABSENT_FOLDER}/{header}"] = f"namespace {stem} {{}}\n" if is_named else ""
    return stand_ins


def libraries_behind(spec: OpSpec) -> list[AbsentLibrary]:
    """Return a library for each absent header, known by names such as spdlog::info or nvmlInit."""
    by_stem = {_stem(header): header for header in spec.setup.absent_headers}
    return [
        AbsentLibrary(header, rf"{stem}(?:::\w+)+|{stem}[A-Z]\w*")
        for stem, header in by_stem.items()
        if stem not in ("paddle", "phi", "cuda", "cub", "thrust")
    ]


def _stem(header: str) -> str:
    return re.split(r"\W", header)[0] or "_"


def is_compiled_whole(spec: OpSpec, sources: OpSources) -> bool:
    """An op that stands alone and lacks no header is compiled whole, as Paddle would compile it."""
    ops = {each.op for text in sources.texts.values() for each in find_custom_registrations(text)}
    is_alone = ops <= {spec.name} and not has_bindings(sources.texts)
    return spec.name not in ops or (is_alone and not spec.setup.absent_headers)


def without_unused_code(spec: OpSpec, sources: OpSources) -> tuple[OpSources, set[str]]:
    """Return the sources to compile, and the names of what was left out of them."""
    if is_compiled_whole(spec, sources):
        return sources, set()
    own = [spec.name + suffix for suffix in ENTRY_SUFFIXES]
    unused = unused_blocks(sources.texts, own)
    files = {name: text.encode() for name, text in without_blocks(sources.texts, unused).items()}
    return replace(sources, files=files), {name for block in unused for name in block.names}
