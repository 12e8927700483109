"""From a dead worker's last words to a cause and a line of the user's source."""

import re
import shutil
import signal
from functools import lru_cache
from pathlib import Path

from opkit.base.messages import Message, joined, lines, message_of
from opkit.base.process import run_program
from opkit.build.builder import Build
from opkit.build.staging import own_file
from opkit.run.calls import Crash, Hazard, Raised
from opkit.run.host.handle import WorkerDiedError
from opkit.run.worker.sentences import read_sentences

_FIRST_PAGE = 4096
_COMPUTE_SANITIZER = "========= "
_ASSERTION = re.compile(r"Assertion `.*` failed")
_SANITIZER = re.compile(
    r"^==\d+==ERROR: (AddressSanitizer: [\w-]+).*(?:\n((?:READ|WRITE) of size \d+))?"
    r"|^\S+ (runtime error: .*)",
    re.MULTILINE,
)
_MEANINGS: dict[int | None, Message] = {
    signal.SIGFPE: Message("an integer was divided by zero, or the least integer by -1"),
    signal.SIGKILL: Message("the system may have run out of memory"),
}


def explain_death(death: WorkerDiedError, build: Build | None) -> Crash | Raised:
    """Return what a worker's log says of its death.

    Three things may report there, and the most exact one gives the cause: a sanitizer, then the
    kit's own handlers, whose `opkit-` lines come from native/faults.cc and native/crash_report.cc,
    and last the signal alone.
    """
    printed = re.sub(r"^opkit-.*", "", death.log, flags=re.MULTILINE)
    printed, _, paddle_trace = printed.partition("C++ Traceback (most recent call last):")
    address = re.search(r"^opkit-address (\w+) (.*)", death.log, re.MULTILINE)
    fault = re.search(r"^opkit-fault (\w+) (.*)", death.log, re.MULTILINE)
    fault_kind = fault[1] if fault else ""
    is_out_of_bounds = fault_kind == "bounds" or bool(address and address[2])

    if sanitizer := _SANITIZER.search(printed):
        cause = " ".join(filter(None, sanitizer.groups())).replace("runtime error", "UBSan")
        kind = cause.split()[0]
        is_out_of_bounds |= bool(re.search("buffer-(ov|und)er", sanitizer[0]))
        printed = printed[: sanitizer.start()].strip("=\n")
    elif fault:
        cause = read_sentences(fault[2])
        kind = cause.partition(" ")[0]
    else:
        cause, kind = _cause_by_signal(death, address), f"signal {death.signal_number}"

    place = _place_of_death(death.log, paddle_trace, build)
    # CUDA gives one number to a trap and to some bad accesses. PADDLE_ENFORCE prints first.
    is_trap = fault_kind == "trap" or (fault_kind == "stop" and _ASSERTION.search(printed))
    if is_trap and _COMPUTE_SANITIZER not in printed:
        # A GPU kernel has no other way to refuse its input. Paddle makes it an OSError.
        return Raised(lines(cause, printed.strip(), at_place(place)))
    return Crash(
        cause,
        kind,
        place,
        is_hang=death.timeout is not None,
        is_out_of_bounds=is_out_of_bounds,
        is_on_wrong_side=fault_kind == "host",
        printed=printed.strip("\n- "),
    )


def at_place(place: str) -> str:
    """Return the line of a message that says where something happened, or "" if that is unknown."""
    return Message("at {place}", place=place) if place else ""


def _cause_by_signal(death: WorkerDiedError, address: re.Match[str] | None) -> str:
    parts = [message_of(death)]
    if meaning := _MEANINGS.get(death.signal_number):
        parts.append(meaning)
    if address and address[2]:
        parts.append(read_sentences(address[2]))
    elif address and int(address[1], 16) < _FIRST_PAGE:
        parts.append(Message("the kernel used a null or invalid pointer"))
    return joined(": ", parts)


def _place_of_death(log: str, paddle_trace: str, build: Build | None) -> str:
    if build is None:
        # Paddle's own handler names functions only, innermost last.
        functions = re.findall(r"^\d+\s+(?:void )?([\w:]+)", paddle_trace, re.MULTILINE)
        return functions[-1] if functions else ""
    frames = re.findall(r"^opkit-frame (\w+) (.*)", log, re.MULTILINE)
    offsets = tuple(int(offset, 16) for offset, path in frames if Path(path) == build.library)
    return source_line(build, offsets)


def places_of(hazard: Hazard, build: Build) -> list[str]:
    return [place for frames in hazard.frames if (place := source_line(build, frames))]


def source_line(build: Build, offsets: tuple[int, ...]) -> str:
    """Return the innermost of these frames that is in the user's source, with its line of code."""
    for path, line in source_lines(build.library, offsets):
        if line and (name := own_file(build.sources, path)):
            return build.sources.locate(name, line).with_code
    return ""


@lru_cache(maxsize=64)
def source_lines(library: Path, offsets: tuple[int, ...]) -> list[tuple[str, int]]:
    """Return the file and line of each offset, innermost first, with inlined calls too."""
    program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if not program or not offsets:
        return []
    command = [program, "-i", "-e", str(library), *map(hex, offsets)]
    output = run_program(command, timeout=120).output
    return [(path, int(line)) for path, line in re.findall(r"^(.+):(\d+)", output, re.MULTILINE)]
