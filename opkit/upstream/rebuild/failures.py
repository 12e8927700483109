"""What a failed step's output means, and whether the source or the machine is to blame.

The signs of a full disk and of too little memory are wider than those of build/diagnostics.py.
That reads only a compiler's words, and here they also come from CMake, pip, Python and nvcc.
"""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opkit.base.messages import Message, joined
from opkit.build.diagnostics import compiler_lines, parse_errors
from opkit.upstream.rebuild.process import StepOutcome
from opkit.upstream.rebuild.result import StepName

_BUILDING: tuple[StepName, ...] = ("cmake", "ninja")
_ANY: tuple[StepName, ...] = (*_BUILDING, "install", "test")
_SIGNALLED = 128
_MOST_LINES, _MOST_COLUMNS = 20, 400


@dataclass(frozen=True)
class FailureCause:
    """A known way for a step to fail."""

    pattern: str
    """What the step's output then has. It is empty for a cause that is found in another way."""
    advice: Message
    steps: tuple[StepName, ...] = _ANY
    is_machine: bool = True


FULL_DISK = FailureCause(
    r"No space left on device|Disk quota exceeded",
    Message("The disk is full. Free some space, or name a --build-dir on another disk."),
)
UNDEFINED_SYMBOL = FailureCause(
    r"^(?:ImportError|OSError): .*undefined symbol",
    Message(
        "A library lacks a symbol. Either a function is declared and never defined, or a "
        "stale .so is loaded: look in LD_LIBRARY_PATH, and remove site-packages/paddle to "
        "have it reinstalled."
    ),
    ("test",),
    is_machine=False,
)
_NO_MEMORY = FailureCause(
    r"Killed signal|: Killed\b|^Killed$|signal 9\b|died due to signal 9|code=137\]"
    r"|out of memory allocating|memory exhausted|Cannot allocate memory|ERROR: out of memory",
    Message(
        "A process was killed or refused memory, most likely for want of it. Give a lower "
        "--jobs: the build goes on from where it stopped. Linking needs most, above all in "
        "a debug build."
    ),
    _BUILDING,
)
_CAUSES = (
    FULL_DISK,
    _NO_MEMORY,
    FailureCause(
        r"loading '(?:build|CMakeFiles/rules)\.ninja'|^ninja: error: \S*\.ninja:\d+",
        Message(
            "build.ninja is missing or damaged, so CMake has to run. Rebuild with --reconfigure."
        ),
        ("ninja",),
    ),
    FailureCause(
        r"Unsupported gpu architecture|no kernel image is available|architectures\s+names\s+are",
        Message(
            "The CUDA architecture does not suit this GPU or this nvcc. Give --cuda-arch "
            "Auto, or name the GPU's, as --cuda-arch Ampere."
        ),
    ),
    FailureCause(
        r"version of protoc|Descriptors cannot (?:not )?be created|incompatible with your Protocol"
        r"|incompatible (?:version of )?Protobuf|Protobuf .*incompatible version",
        Message(
            "Two versions of protobuf conflict. Build with --env in a virtual environment "
            "that has python/requirements.txt and no system packages, and take other "
            "protobufs off the paths."
        ),
    ),
    FailureCause(
        r"^ccache: (?:error|FATAL)",
        Message("ccache failed. Clear its cache with `ccache -C`, or set CCACHE_DISABLE=1."),
        _BUILDING,
    ),
    FailureCause(
        r"Failed to (?:sync|update) submodule|Failed to download third_party"
        r"|third_party/[\w./-]+\"?\s+(?:does not (?:contain|appear)|which is not an existing)"
        r"|third_party/[\w./-]+\s+is not an existing non-empty",
        Message("A submodule is missing. Run: git submodule update --init --recursive"),
        _BUILDING,
    ),
    FailureCause(
        r"unable to find a build program|\b(?:cmake|ninja): (?:command )?not found",
        Message(
            "cmake or ninja was not found. Install both (pip install 'cmake<4' ninja), and "
            "rebuild with --reconfigure."
        ),
        _BUILDING,
    ),
    FailureCause(
        r"Compatibility with CMake < [\d.]+ has been removed|CMake [\d.]+ or higher is required",
        Message(
            "This version of CMake does not suit the checkout. Install another: pip "
            "install 'cmake<4'"
        ),
        _BUILDING,
    ),
    FailureCause(
        r"No CMAKE_\w+_COMPILER could be found|is not a full path to an existing compiler"
        r"|is not able to compile a simple test|Could not find compiler set in"
        r"|Failed to find nvcc|patchelf not found|^CMake Error.*\n +Could NOT find \w+",
        Message(
            "A tool or a library that the build needs is missing. Install it, or turn off "
            "the option that asks for it."
        ),
        _BUILDING,
    ),
    FailureCause(
        r"No module named '(?:numpy|yaml|jinja2|google|wheel|setuptools|scipy|PIL|httpx|decorator"
        r"|astor|opt_einsum|networkx|typing_extensions|safetensors|parameterized|hypothesis)\b"
        r"|python module \S+ is not found",
        Message(
            "The Python in use lacks a package. Install the checkout's "
            "python/requirements.txt there, and for tests "
            "python/unittest_py/requirements.txt; or name another with --env."
        ),
    ),
    FailureCause(
        r"^(?:ImportError|OSError): .*(?:invalid ELF header|file too short|cannot open shared "
        r"object file|version `\w+_[\d.]+' not found)",
        Message(
            "A library is stale or missing. Remove site-packages/paddle and rebuild with "
            "--env, which installs it again, and look for older libraries in "
            "LD_LIBRARY_PATH."
        ),
        ("test",),
    ),
    FailureCause(
        r"undefined (?:reference to|symbol:) .*TouchKernelSymbolFor",
        Message("A kernel that CMake saw is no longer registered. Rebuild with --reconfigure."),
        is_machine=False,
    ),
    UNDEFINED_SYMBOL,
    FailureCause(
        r"CUDA error\s?\(9\)",
        Message(
            "A launch has an invalid shape. An empty tensor often gives a grid or a block "
            "of size 0."
        ),
        ("test",),
        is_machine=False,
    ),
    FailureCause(
        r"CUDA error\s?\(700\)",
        Message(
            "A kernel touched memory that is not its own. To find it, set "
            "CUDA_LAUNCH_BLOCKING=1 FLAGS_check_cuda_error=1 FLAGS_use_system_allocator=1."
        ),
        ("test",),
        is_machine=False,
    ),
    FailureCause(
        r"CUDA error\s?\(2\)|Out of memory error on GPU",
        Message("The GPU's memory ran out. Free it, or make the test's inputs smaller."),
        ("test",),
    ),
)
_PIP_FAILED = FailureCause(
    "",
    Message("The wheel could not be installed. --env must be writable, and of the build's Python."),
)
_KILLED_TEST = FailureCause(
    "", Message("The test was killed, most likely for want of memory. Free some.")
)
_ERRORS = (
    r"^.*(?:\d: (?:fatal )?error:|\(\d+\): (?:catastrophic )?error|undefined reference to"
    r"|multiple definition of).*(?:\n(?:[ \t].*|.*: note: .*))*",
    r"^(?:(?:FAIL|ERROR): .*\n-+\n)?Traceback \(most recent call last\):(?:\n[ \t].*)*(?:\n.+)*",
    r"^CMake Error.*(?:\n(?: .*|Call Stack.*|$))*",
    r"^FAILED: .*(?:\n(?!\[\d+/\d+\] |ninja: ).*)*",
)
"""The forms of an error in a step's output, from the most telling to the least."""


def find_cause(step: StepName, outcome: StepOutcome) -> FailureCause | None:
    if outcome.status == _SIGNALLED + signal.SIGKILL:
        return _KILLED_TEST if step == "test" else _NO_MEMORY
    # Compilers and tracebacks quote the source, in which any of the signs may stand.
    failing = _failing_part(outcome)
    output = re.sub(r"^  File \".*\n    .*", "", "\n".join(compiler_lines(failing)), flags=re.M)
    possible = [cause for cause in _CAUSES if step in cause.steps]
    if any(error.is_in_source for error in parse_errors(failing)):
        possible = [cause for cause in possible if cause not in (FULL_DISK, _NO_MEMORY)]
    causes = (cause for cause in possible if re.search(cause.pattern, output, re.MULTILINE))
    return next(causes, _PIP_FAILED if step == "install" else None)


def stale_libraries(libraries: Sequence[Path]) -> FailureCause:
    """Return the cause of an undefined symbol where these are left from another install."""
    if len(libraries) == 1:
        advice = Message(
            "A stale library is left from another install. Remove {library}", library=libraries[0]
        )
    else:
        advice = Message(
            "A stale library is left from another install. Remove {library} and {count} more",
            library=libraries[0],
            count=len(libraries) - 1,
        )
    return FailureCause("", advice)


def first_error(outcome: StepOutcome) -> Message:
    """Return the most telling part of a failed step's output, cut to a few lines."""
    output = _failing_part(outcome)
    found = next(filter(None, (re.search(each, output, re.MULTILINE) for each in _ERRORS)), None)
    lines = found[0].strip().splitlines() if found else output.strip().splitlines()[-_MOST_LINES:]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES // 2], "...", *lines[-_MOST_LINES // 2 :]]
    shown = [f"{line[:_MOST_COLUMNS]}..." if len(line) > _MOST_COLUMNS else line for line in lines]
    number = outcome.status - _SIGNALLED
    if 0 < number < signal.NSIG:
        shown.append(
            Message(
                "It died of signal {number}: {name}.", number=number, name=signal.strsignal(number)
            )
        )
    if not shown:
        return Message("It printed nothing, and ended with status {status}.", status=outcome.status)
    return joined("\n", shown)


def _failing_part(outcome: StepOutcome) -> str:
    """Return the output from ninja's first failed command on, without colours."""
    output = re.sub(r"\x1b\[[\d;]*[mK]", "", outcome.output)
    failed = re.search(r"^FAILED: ", output, re.MULTILINE)
    return output[failed.start() :] if failed else output
