"""Telling which headers every target has: Paddle's, CUDA's, the kit's and the compiler's."""

import re
from collections.abc import Sequence

from opkit.base.process import run_program
from opkit.build.absent_libraries import NOT_EMULATED
from opkit.build.compiler import NATIVE, find_compiler
from opkit.build.paddle_install import PaddleInstall

_OF_CUDA = ("emulator/include", "gpu/include")


def is_cudas(header: str) -> bool:
    """Return whether this is a header of CUDA's that the emulator has."""
    if any(re.fullmatch(library.header, header) for library in NOT_EMULATED):
        return False
    is_kits = any((NATIVE / folder / header).is_file() for folder in _OF_CUDA)
    return header.startswith(("cub/", "thrust/")) or (is_kits and header.startswith("cu"))


def unsupplied_headers(headers: Sequence[str], paddle: PaddleInstall) -> list[str]:
    folders = [paddle.include, *(NATIVE / each for each in (*_OF_CUDA, "stand_ins"))]
    unknown = [
        header
        for header in headers
        if not is_cudas(header) and not any((folder / header).is_file() for folder in folders)
        if "Eigen/" not in header and ".." not in header and not header.startswith("/")
    ]
    probe = "".join(
        f"#if !__has_include(<{header}>)\n{index}\n#endif\n" for index, header in enumerate(unknown)
    )
    command = [*find_compiler().command, "-std=c++17", "-E", "-P", "-x", "c++", "-"]
    missing = run_program(command, stdin=probe.encode(), timeout=60).output.split()
    return [unknown[int(index)] for index in missing]
