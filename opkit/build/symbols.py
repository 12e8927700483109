"""The symbols of a library, as nm lists them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from opkit.base.process import run_program

Which = Literal["defined", "undefined"]


def symbols_of(libraries: Sequence[Path], which: Which, *, demangled: bool = False) -> list[str]:
    """Return the dynamic symbols in the order of their tables, or none if there is no nm."""
    program = shutil.which("nm") or shutil.which("llvm-nm")
    if program is None:
        return []
    command = [program, "--dynamic", "--no-sort", f"--{which}-only"]
    if Path(program).name == "nm":
        # Unless it is told the format, GNU's nm first loads LLVM's plugin, which takes 80 ms.
        command.append("--target=elf64-little")
    if demangled:
        command.append("--demangle")
    output = run_program([*command, *map(str, libraries)], timeout=120).output
    return re.findall(r"^[\da-f ]{8,16} \w (.*)", output, re.MULTILINE)


def demangled_symbols_of(libraries: Sequence[Path], which: Which) -> dict[str, str]:
    """Return each symbol with its demangled form."""
    names = symbols_of(libraries, which)
    return dict(zip(names, symbols_of(libraries, which, demangled=True), strict=True))


def name_in_paddle(symbol: str) -> str:
    """Return a demangled symbol's own name if it is in one of Paddle's namespaces, or else "".

    The types of its result, of its parameters and of its template arguments do not count.
    """
    outline, count = symbol, 1
    while count:
        outline, count = re.subn(r"<[^<>]*>", "", outline)
    declared = outline.partition("(")[0].partition("operator")[0].rpartition(" ")[2]
    qualified = re.match(r"(?:phi|paddle|paddle_flags)(?:::~?\w+)+", declared)
    return qualified[0] if qualified else ""
