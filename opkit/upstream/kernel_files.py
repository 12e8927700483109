"""The helpers and headers that an adopted op takes along, and the dtypes that it registers."""

import itertools
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.build.paddle_install import PaddleInstall
from opkit.build.staging import is_supplied
from opkit.source.includes import find_includes
from opkit.source.registrations import registered_types
from opkit.spec.dtypes import DTYPES
from opkit.spec.sources import Backend
from opkit.upstream.checkout import KERNELS, Checkout, suggestion_or

CPP_DTYPES = {
    **{re.sub(r"\w+::", "", dtype.cpp): name for name, dtype in DTYPES.items()},
    **{name: name for name in ("complex64", "complex128")},
    "int32_t": "int32",
}
_USUAL_DTYPES = ("float32", "float64")


def helper_files(checkout: Checkout, name: str) -> list[str]:
    """Return the file that `--with` names, and its header if it has one."""
    relative = PurePosixPath(name.removeprefix("paddle/phi/").removeprefix("kernels/"))
    path = f"{KERNELS}/{relative}"
    if relative.is_absolute() or ".." in relative.parts or not checkout.has(path):
        known = [each.removeprefix(f"{KERNELS}/") for each in checkout.paths(KERNELS, "funcs/*.*")]
        problem = Message("{folder} has no file {name}.", folder=checkout.root / KERNELS, name=name)
        advice = Message("Name one as in funcs/pooling.cc.")
        raise OpkitError(sentences(problem, suggestion_or(advice, str(relative), known)))
    header = str(PurePosixPath(path).with_suffix(".h"))
    return [path, header] if checkout.has(header) else [path]


def with_headers(
    checkout: Checkout, paddle: PaddleInstall, paths: Iterable[str], infer_meta: str
) -> list[str]:
    """Return these files, and the headers that they include and the wheel lacks.

    `infer_meta` is the text of infermeta.cc, whose includes count too. A header from outside
    kernels/ is left if an #if guards it, as most of those are for other hardware.
    """
    taken = list(dict.fromkeys(paths))
    # `taken` grows as it is read, so the includes of each new header are followed too.
    for text in itertools.chain([infer_meta], map(checkout.read, taken)):
        for include in find_includes(text):
            header = include.header
            if header in taken or not header.startswith("paddle/") or not checkout.has(header):
                continue
            is_wanted = not include.conditions or header.startswith(f"{KERNELS}/")
            if is_wanted and not is_supplied(header, paddle):
                taken.append(header)
    return taken


def registered_dtypes(texts: Iterable[str], kernel: str, backend: Backend) -> list[str] | None:
    """Return a kernel's dtypes, or None if it takes all or its registration does not show them."""
    for text in texts:
        cpp_types = registered_types(text, kernel, backend)
        if cpp_types is not None:
            bare = (re.sub(r"\w*::", "", cpp) for cpp in cpp_types)
            return [CPP_DTYPES[cpp] for cpp in bare if cpp in CPP_DTYPES] or None
    return None


def common_dtypes(forward: list[str] | None, others: Iterable[list[str] | None]) -> list[str]:
    """Return the forward kernel's dtypes that the others have too. Integers need no gradient."""
    names = list(forward or _USUAL_DTYPES)
    for other in filter(None, others):
        names = [name for name in names if name in other or not DTYPES[name].is_floating] or names
    return sorted(set(names), key=list(DTYPES).index)
