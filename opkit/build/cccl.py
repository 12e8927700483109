"""NVIDIA's own thrust and cub, fitted to the emulator. They come from a package of headers.

thrust runs on its OpenMP system, with one thread, in the place of CUDA's. Every algorithm passes
through one expression that chooses a system. A `LibraryCall` is made beside that expression, so
whatever the algorithm does on the device's system counts as device code.

cub's algorithms for a block or a warp are plain CUDA, and are emulated like any kernel. So their
contracts are the real ones. Its device-wide algorithms are in native/emulator/include/opkit/cub.
"""

import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

from opkit.base.errors import UnsupportedError
from opkit.base.messages import Message
from opkit.source.cuda import emulated_form

_PACKAGE = "nvidia-cuda-cccl-cu11"
FLAGS = ("-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_OMP",)

_CHOICE = r"thrust::detail::derived_cast\(thrust::detail::strip_const\((?:exec|system)\)\)"
_DISPATCH = re.compile(rf"(\w+)\(({_CHOICE})(?=([^;]*);)")
_TAKES_HOST_VALUE = re.compile(r"value\b|\bx\)")
"""Such an algorithm copies the value on the host, and then calls one that has no such argument."""
_TWO_SYSTEM_COPY = re.compile(r"return (thrust::copy(?:_n)?\(select_system\(thrust::detail::.*);")
_ELEMENT_ACCESS = re.compile(r"using thrust::system::detail::generic::(?:\w+_value|iter_swap);")
_NVCC_MACRO = re.compile(r"\b__(?:CUDACC|CUDA_ARCH|NVCC)__\b")
_SUM_IN_PTX = re.compile(r"(cub::Sum)(?=\s+/\*(?:reduction|scan)_op\*/, +///<)")
_SELF_NAMED_TYPE = re.compile(r"typedef (\w+)(?=<[^;]*>\s+\1;)")
"""As in `typedef WarpScan<T> WarpScan;`, which nvcc takes in a class and g++ does not."""

_CUB_PARTS = ("block", "warp", "thread", "iterator")
_CUB_ON_DEVICE = {
    "device_reduce": ("reduce", "segmented_reduce"),
    "device_scan": ("scan", "select"),
    "device_sort": ("radix_sort", "segmented_radix_sort"),
}
"""The kit's headers, each with those of cub's that it stands for."""
_CUB_LEFT_OUT = ("tex_", "util_allocator", "util_device")
"""These need textures, or parts of CUDA's host API that the emulator lacks."""


def find_cccl() -> Path:
    """Return the folder that holds thrust/ and cub/."""
    try:
        distribution = importlib.metadata.distribution(_PACKAGE)
    except importlib.metadata.PackageNotFoundError:
        raise UnsupportedError(
            Message("the emulator needs thrust's headers: pip install {package}", package=_PACKAGE)
        ) from None
    return Path(str(distribution.locate_file("nvidia/cuda_cccl/include")))


def fitted_headers(root: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each header that the emulator needs in another form."""
    for path in (root / "thrust").rglob("*.*"):
        name = path.relative_to(root).as_posix()
        if path.suffix in (".h", ".inl") and not name.startswith("thrust/system/cuda/"):
            text = path.read_text("utf-8", "replace")
            if (fitted := _fitted_thrust(name, text)) != text:
                yield name, fitted
    yield from _cub_headers(root)


def _fitted_thrust(name: str, text: str) -> str:
    text = _NVCC_MACRO.sub("OPKIT_NOT_NVCC", text)
    text = text.replace("<omp.h>", '"opkit/one_thread.h"').replace("defined(_OPENMP)", "1")
    if name == "thrust/detail/execution_policy.h":
        return f'#include "opkit/thrust_calls.h"\n{text}'
    if name == "thrust/system/omp/detail/execution_policy.h":
        # With CUDA, nearly any header brings thrust::cuda::par.
        return f"{text}\n#include <thrust/system/omp/detail/par.h>\n"
    if name == "thrust/detail/reference.h":
        system = "typename thrust::iterator_system<pointer>::type()"
        call = _call("a thrust::device_reference", "kTransfer", system)
        return _ELEMENT_ACCESS.sub(rf"\g<0> const auto call = {call};", text)
    if name == "thrust/detail/copy.inl":
        call = _call("thrust::copy", "kTransfer", "derived_cast(system1), derived_cast(system2)")
        text = _TWO_SYSTEM_COPY.sub(rf"const auto call = {call}; return \1;", text)
    if name.startswith("thrust/detail/") and not name.endswith("select_system.h"):
        return _DISPATCH.sub(_dispatch_on_device, text)
    return text


def _call(name: str, kind: str, policies: str) -> str:
    kind = f"::opkit::emulator::LibraryCall::{kind}"
    return f'::opkit::emulator::ThrustCall("{name}", {kind}, {policies})'


def _dispatch_on_device(match: re.Match[str]) -> str:
    """Return a dispatch with a temporary in its first argument, which lasts until it returns."""
    algorithm, policy, other_arguments = match.groups()
    if _TAKES_HOST_VALUE.search(other_arguments):
        return match[0]
    call = _call(f"thrust::{algorithm}", "kOnDevice", policy)
    if names := re.fullmatch(r"\s*,([\w\s,]+)\)\s*", other_arguments):
        call += f".Takes({' '.join(names[1].split())})"
    return f"{algorithm}(((void){call}, {policy})"


def _cub_headers(root: Path) -> Iterator[tuple[str, str]]:
    """Yield all of cub that is used, since its headers find each other by relative paths."""
    cub = root / "cub"
    paths = [path for part in _CUB_PARTS for path in (cub / part).rglob("*.cuh")]
    paths += [path for path in cub.glob("*.cuh") if path.name != "cub.cuh"]
    paths = [path for path in paths if not path.name.startswith(_CUB_LEFT_OUT)]
    for path in paths:
        text = re.sub(r'#include [<"].*util_device.cuh.', "", path.read_text("utf-8", "replace"))
        if path.name.endswith("_shfl.cuh"):
            # These overloads are long stretches of PTX. The general ones give the same results.
            text = _SUM_IN_PTX.sub(r"\1*", text)
        text = _SELF_NAMED_TYPE.sub(r"typedef ::cub::\1", text)
        yield path.relative_to(root).as_posix(), emulated_form(text)

    for own, parts in _CUB_ON_DEVICE.items():
        for part in parts:
            yield f"cub/device/device_{part}.cuh", f'#include "opkit/cub/{own}.h"\n'
    included = re.findall(r'^#include "(.+)"', (cub / "cub.cuh").read_text(), re.MULTILINE)
    names = [f"cub/{name}" for name in included if cub / name in paths]
    names += [f"opkit/cub/{own}.h" for own in _CUB_ON_DEVICE]
    yield "cub/cub.cuh", "".join(f'#include "{name}"\n' for name in names)
