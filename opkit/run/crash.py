"""From a dead worker's last words to a cause and a line of the user's source."""

import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path

from opkit.build.builder import Build
from opkit.build.places import locate, own_file
from opkit.run.calls import Crash, Hazard, Raised
from opkit.run.worker import WorkerDiedError

_FIRST_PAGE = 4096
_COMPUTE_SANITIZER = "========= "
_SANITIZER = re.compile(
    r"^==\d+==ERROR: (AddressSanitizer: [\w-]+).*(?:\n((?:READ|WRITE) of size \d+))?"
    r"|^\S+ (runtime error: .*)",
    re.MULTILINE,
)
_MEANINGS = {
    "SIGFPE": "an integer was divided by zero, or the least integer by -1",
    "SIGKILL": "the system may have run out of memory",
}


def explain_death(death: WorkerDiedError, build: Build | None) -> Crash | Raised:
    """The `opkit-` lines are written by native/crash_report.cc and native/faults.cc."""
    cause = str(death)
    if meaning := _MEANINGS.get(cause.partition(" ")[0]):
        cause += f": {meaning}"
    address = re.search(r"^opkit-address (\w+) (.*)", death.log, re.MULTILINE)
    if address and address[2]:
        cause += f": the kernel {address[2]}"
    elif address and int(address[1], 16) < _FIRST_PAGE:
        cause += ": the kernel used a null or invalid pointer"
    fault = re.search(r"^opkit-fault (\w+) (.*)", death.log, re.MULTILINE)
    kind, cause = fault.groups() if fault else ("", cause)
    printed = re.sub(r"^opkit-.*", "", death.log, flags=re.MULTILINE)
    printed, _, paddle_trace = printed.partition("C++ Traceback (most recent call last):")
    sanitizer = _SANITIZER.search(printed)
    if sanitizer:
        cause = " ".join(filter(None, sanitizer.groups())).replace("runtime error", "UBSan")
        printed = printed[: sanitizer.start()].strip("=\n")
    frames = re.findall(r"^opkit-frame (\w+) (.*)", death.log, re.MULTILINE)
    if build:
        offsets = tuple(int(offset, 16) for offset, path in frames if Path(path) == build.library)
        place = source_line(build, offsets)
    else:
        # Paddle's own handler names functions only, innermost last.
        functions = re.findall(r"^\d+\s+(?:void )?([\w:]+)", paddle_trace, re.MULTILINE)
        place = functions[-1] if functions else ""
    if kind == "trap" and _COMPUTE_SANITIZER not in printed:
        # A GPU kernel has no other way to refuse its input. Paddle makes it an OSError.
        return Raised("\n".join(filter(None, [cause, printed.strip(), place and f"at {place}"])))
    return Crash(
        cause,
        place,
        is_hang=death.timeout is not None,
        is_out_of_bounds=kind == "bounds"
        or bool(address and address[2])
        or bool(re.search("buffer-(ov|und)er", cause)),
        is_on_wrong_side=kind == "host",
        printed=printed.strip("\n- "),
    )


def places_of(hazard: Hazard, build: Build) -> list[str]:
    return [place for frames in hazard.frames if (place := source_line(build, frames))]


def source_line(build: Build, offsets: tuple[int, ...]) -> str:
    """Return the innermost of these frames that is in the user's source, with its line of code."""
    folder = build.sources.folder.path
    for path, line in source_lines(build.library, offsets):
        if line and (name := own_file(folder, path)):
            return locate(folder, name, line)
    return ""


@lru_cache(maxsize=64)
def source_lines(library: Path, offsets: tuple[int, ...]) -> list[tuple[str, int]]:
    """Innermost first, inlined calls included."""
    program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if not program or not offsets:
        return []
    command = [program, "-i", "-e", str(library), *map(hex, offsets)]
    output = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return [(path, int(line)) for path, line in re.findall(r"^(.+):(\d+)", output, re.MULTILINE)]
