"""What a failed step's output means, and whether the source or the machine is to blame."""

import re
import signal
from dataclasses import dataclass

from opkit.build.diagnostics import compiler_lines, parse_errors
from opkit.upstream.rebuild.process import Ended
from opkit.upstream.rebuild.result import StepName

_BUILDING: tuple[StepName, ...] = ("cmake", "ninja")
_ANY: tuple[StepName, ...] = (*_BUILDING, "install", "test")
_SIGNALLED = 128
_MOST_LINES, _MOST_COLUMNS = 20, 400


@dataclass(frozen=True)
class Cause:
    sign: str
    advice: str
    steps: tuple[StepName, ...] = _ANY
    is_machine: bool = True


FULL_DISK = Cause(
    r"No space left on device|Disk quota exceeded",
    "The disk is full. Free some space, or name a --build-dir on another disk.",
)
UNDEFINED_SYMBOL = Cause(
    r"^(?:ImportError|OSError): .*undefined symbol",
    "A library lacks a symbol. Either a function is declared and never defined, or a stale .so "
    "is loaded: look in LD_LIBRARY_PATH, and remove site-packages/paddle to have it reinstalled.",
    ("test",),
    is_machine=False,
)
_NO_MEMORY = Cause(
    r"Killed signal|: Killed\b|^Killed$|signal 9\b|died due to signal 9|code=137\]"
    r"|out of memory allocating|memory exhausted|Cannot allocate memory|ERROR: out of memory",
    "A process was killed or refused memory, most likely for want of it. Give a lower --jobs: "
    "the build goes on from where it stopped. Linking needs most, above all in a debug build.",
    _BUILDING,
)
_CAUSES = (
    FULL_DISK,
    _NO_MEMORY,
    Cause(
        r"loading '(?:build|CMakeFiles/rules)\.ninja'|^ninja: error: \S*\.ninja:\d+",
        "build.ninja is missing or damaged, so CMake has to run. Rebuild with --reconfigure.",
        ("ninja",),
    ),
    Cause(
        r"Unsupported gpu architecture|no kernel image is available|architectures\s+names\s+are",
        "The CUDA architecture does not suit this GPU or this nvcc. Give --cuda-arch Auto, or "
        "name the GPU's, as --cuda-arch Ampere.",
    ),
    Cause(
        r"version of protoc|Descriptors cannot (?:not )?be created|incompatible with your Protocol"
        r"|incompatible (?:version of )?Protobuf|Protobuf .*incompatible version",
        "Two versions of protobuf conflict. Build with --env in a virtual environment that has "
        "python/requirements.txt and no system packages, and take other protobufs off the paths.",
    ),
    Cause(
        r"^ccache: (?:error|FATAL)",
        "ccache failed. Clear its cache with `ccache -C`, or set CCACHE_DISABLE=1.",
        _BUILDING,
    ),
    Cause(
        r"Failed to (?:sync|update) submodule|Failed to download third_party"
        r"|third_party/[\w./-]+\"?\s+(?:does not (?:contain|appear)|which is not an existing)"
        r"|third_party/[\w./-]+\s+is not an existing non-empty",
        "A submodule is missing. Run: git submodule update --init --recursive",
        _BUILDING,
    ),
    Cause(
        r"unable to find a build program|\b(?:cmake|ninja): (?:command )?not found",
        "cmake or ninja was not found. Install both (pip install 'cmake<4' ninja), and rebuild "
        "with --reconfigure.",
        _BUILDING,
    ),
    Cause(
        r"Compatibility with CMake < [\d.]+ has been removed|CMake [\d.]+ or higher is required",
        "This version of CMake does not suit the checkout. Install another: pip install 'cmake<4'",
        _BUILDING,
    ),
    Cause(
        r"No CMAKE_\w+_COMPILER could be found|is not a full path to an existing compiler"
        r"|is not able to compile a simple test|Could not find compiler set in"
        r"|Failed to find nvcc|patchelf not found|^CMake Error.*\n +Could NOT find \w+",
        "A tool or a library that the build needs is missing. Install it, or turn off the option "
        "that asks for it.",
        _BUILDING,
    ),
    Cause(
        r"No module named '(?:numpy|yaml|jinja2|google|wheel|setuptools|scipy|PIL|httpx|decorator"
        r"|astor|opt_einsum|networkx|typing_extensions|safetensors|parameterized|hypothesis)\b"
        r"|python module \S+ is not found",
        "The Python in use lacks a package. Install the checkout's python/requirements.txt there, "
        "and for tests python/unittest_py/requirements.txt; or name another with --env.",
    ),
    Cause(
        r"^(?:ImportError|OSError): .*(?:invalid ELF header|file too short|cannot open shared "
        r"object file|version `\w+_[\d.]+' not found)",
        "A library is stale or missing. Remove site-packages/paddle and rebuild with --env, which "
        "installs it again, and look for older libraries in LD_LIBRARY_PATH.",
        ("test",),
    ),
    Cause(
        r"undefined (?:reference to|symbol:) .*TouchKernelSymbolFor",
        "A kernel that CMake saw is no longer registered. Rebuild with --reconfigure.",
        is_machine=False,
    ),
    UNDEFINED_SYMBOL,
    Cause(
        r"CUDA error\s?\(9\)",
        "A launch has an invalid shape. An empty tensor often gives a grid or a block of size 0.",
        ("test",),
        is_machine=False,
    ),
    Cause(
        r"CUDA error\s?\(700\)",
        "A kernel touched memory that is not its own. To find it, set CUDA_LAUNCH_BLOCKING=1 "
        "FLAGS_check_cuda_error=1 FLAGS_use_system_allocator=1.",
        ("test",),
        is_machine=False,
    ),
    Cause(
        r"CUDA error\s?\(2\)|Out of memory error on GPU",
        "The GPU's memory ran out. Free it, or make the test's inputs smaller.",
        ("test",),
    ),
)
_PIP_FAILED = Cause(
    "", "The wheel could not be installed. --env must be writable, and of the build's Python."
)
_KILLED_TEST = Cause("", "The test was killed, most likely for want of memory. Free some.")
_ERRORS = (
    r"^.*(?:\d: (?:fatal )?error:|\(\d+\): (?:catastrophic )?error|undefined reference to"
    r"|multiple definition of).*(?:\n(?:[ \t].*|.*: note: .*))*",
    r"^(?:(?:FAIL|ERROR): .*\n-+\n)?Traceback \(most recent call last\):(?:\n[ \t].*)*(?:\n.+)*",
    r"^CMake Error.*(?:\n(?: .*|Call Stack.*|$))*",
    r"^FAILED: .*(?:\n(?!\[\d+/\d+\] |ninja: ).*)*",
)
"""From the most telling kind to the least."""


def find_cause(step: StepName, ended: Ended) -> Cause | None:
    if ended.status == _SIGNALLED + signal.SIGKILL:
        return _KILLED_TEST if step == "test" else _NO_MEMORY
    # Compilers and tracebacks quote the source, in which any of the signs may stand.
    failing = _failing_part(ended)
    output = re.sub(r"^  File \".*\n    .*", "", "\n".join(compiler_lines(failing)), flags=re.M)
    possible = [cause for cause in _CAUSES if step in cause.steps]
    if any(error.is_in_source for error in parse_errors(failing)):
        possible = [cause for cause in possible if cause not in (FULL_DISK, _NO_MEMORY)]
    causes = (cause for cause in possible if re.search(cause.sign, output, re.MULTILINE))
    return next(causes, _PIP_FAILED if step == "install" else None)


def first_error(ended: Ended) -> str:
    output = _failing_part(ended)
    found = next(filter(None, (re.search(each, output, re.MULTILINE) for each in _ERRORS)), None)
    lines = found[0].strip().splitlines() if found else output.strip().splitlines()[-_MOST_LINES:]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES // 2], "...", *lines[-_MOST_LINES // 2 :]]
    if 0 < (number := ended.status - _SIGNALLED) < signal.NSIG:
        lines.append(f"It died of signal {number}: {signal.strsignal(number)}.")
    shown = (line[:_MOST_COLUMNS] + "..." * (len(line) > _MOST_COLUMNS) for line in lines)
    return "\n".join(shown) or f"It printed nothing, and ended with status {ended.status}."


def _failing_part(ended: Ended) -> str:
    """Without colours, and without what ninja's successful commands printed before."""
    output = re.sub(r"\x1b\[[\d;]*[mK]", "", ended.output)
    failed = re.search(r"^FAILED: ", output, re.MULTILINE)
    return output[failed.start() :] if failed else output
