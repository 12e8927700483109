"""What a failed step's output means, and whether the source or the machine is to blame."""

import re

_MACHINE = (
    (r"loading 'build.ninja'", "CMake has not run. Rebuild again to configure."),
    (r"Killed|[Oo]ut of memory|memory exhausted", "Memory ran out. Give a lower --jobs."),
    (r"No space left on device", "The disk is full. Free space, or give another --build-dir."),
    (
        r"Unsupported gpu architecture|no kernel image is available",
        "The CUDA architecture does not suit this GPU. Give --cuda-arch Auto, or name it.",
    ),
    (
        r"version of protoc|Descriptors cannot (not )?be created",
        "Two versions of protobuf conflict. Build inside a virtual environment.",
    ),
    (
        r"third_party\S*\s+does not contain a CMakeLists",
        "A submodule is missing. Run: git submodule update --init --recursive",
    ),
    (
        r"ImportError: .*undefined symbol",
        "A library may be stale. Remove site-packages/paddle and rebuild with --env.",
    ),
)


def machine_fault(output: str) -> str | None:
    return next((advice for sign, advice in _MACHINE if re.search(sign, output)), None)


def first_error(output: str) -> str:
    found = re.search(r"^.*(?:error:|CMake Error|FAIL:|ERROR:).*(?:\n.*){0,12}", output, re.M)
    return found[0] if found else output[-2000:]
