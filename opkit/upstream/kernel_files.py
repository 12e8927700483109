"""Which of a checkout's files under paddle/phi/kernels an op takes along, and for which dtypes."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from opkit.base.errors import OpkitError
from opkit.build.paddle_install import PaddleInstall
from opkit.source.cpp import code_of, find_registrations
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import did_you_mean
from opkit.spec.sources import Backend
from opkit.upstream.checkout import KERNELS, Checkout, includes_of

_CPP_DTYPES = {
    **{re.sub(r"\w+::", "", dtype.cpp): name for name, dtype in DTYPES.items()},
    **{name: name for name in ("complex64", "complex128")},
    "int32_t": "int32",
}
_USUAL_DTYPES = ("float32", "float64")


def sources_of(checkout: Checkout, kernels: Sequence[str], backend: Backend) -> list[str]:
    """The files that register them, and those of the same name that they may call into."""
    found = [path for kernel in kernels for path in checkout.registering(kernel, backend)]
    if backend == "CPU":
        names = [PurePosixPath(path).name for path in found]
        found += [f"{KERNELS}/{folder}{name}" for name in names for folder in ("", "cpu/")]
    return [path for path in dict.fromkeys(found) if checkout.has(path)]


def helper_files(checkout: Checkout, name: str) -> list[str]:
    """What `--with` names, and the header of a source file."""
    relative = PurePosixPath(name.removeprefix("paddle/phi/").removeprefix("kernels/"))
    path = f"{KERNELS}/{relative}"
    if relative.is_absolute() or ".." in relative.parts or not checkout.has(path):
        known = [each.removeprefix(f"{KERNELS}/") for each in checkout.paths(KERNELS, "funcs/*.*")]
        hint = did_you_mean(str(relative), known)
        raise OpkitError(
            f"{checkout.root / KERNELS} has no file {name}. "
            + (hint if len(hint) < 200 else "Name one as in funcs/pooling.cc.")
        )
    header = str(PurePosixPath(path).with_suffix(".h"))
    return [path, *[header] * checkout.has(header)]


def with_headers(
    checkout: Checkout, wheel: PaddleInstall, paths: Iterable[str], more: str
) -> list[str]:
    """These, the headers that belong to them, and any that they include and the wheel lacks.

    `more` is the text of one more file. A shared header stays the wheel's, since it declares what
    the wheel's library defines.
    """
    taken = list(dict.fromkeys(paths))
    stems = {PurePosixPath(path).stem for path in taken}
    for text in itertools.chain([more], map(checkout.read, taken)):
        for header in includes_of(text):
            if header in taken or not header.startswith(f"{KERNELS}/") or not checkout.has(header):
                continue
            place = PurePosixPath(header)
            is_own = place.stem in stems or place.parent.name in ("impl", "cpu", "gpu")
            if is_own or not (wheel.include / header).is_file():
                taken.append(header)
    return taken


def registered_dtypes(texts: Iterable[str], kernel: str, backend: Backend) -> list[str] | None:
    """`None` if it takes them all, or if its registration does not show them."""
    for text in texts:
        for found in find_registrations(_expanded(text, kernel)):
            if (found.kernel, found.backend) == (kernel, backend):
                bare = (re.sub(r"\w*::", "", cpp) for cpp in found.cpp_types)
                return [_CPP_DTYPES[cpp] for cpp in bare if cpp in _CPP_DTYPES] or None
    return None


def common_dtypes(forward: list[str] | None, others: Iterable[list[str] | None]) -> list[str]:
    """Those of the forward kernel that the others have too. An integer needs no gradient."""
    names = list(forward or _USUAL_DTYPES)
    for other in filter(None, others):
        names = [name for name in names if name in other or not DTYPES[name].is_floating] or names
    return sorted(set(names), key=list(DTYPES).index)


def _expanded(text: str, kernel: str) -> str:
    """With the body of the file's own macro that registers the kernel, if one does."""
    code = code_of(text).replace("\\\n", " ")
    for macro, first, body in re.findall(r"#define (\w+)\((\w+)[^)]*\)(.*PD_REGISTER.*)", code):
        if re.search(rf"\b{macro}\(\s*{kernel}\s*,", code):
            return re.sub(rf"\b{first}\b", kernel, body)
    return text
