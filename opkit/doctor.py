"""Reporting on the toolchain, by using each part of it."""

import importlib.metadata
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from opkit.base import cache
from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import working_directory
from opkit.base.messages import Message, joined, message_of, sentences
from opkit.base.process import Finished, run_program
from opkit.build.compiler import find_compiler
from opkit.build.driver import find_gpu
from opkit.build.interpreter import WITHOUT_WORKING_DIRECTORY, chosen_interpreter, own_interpreter
from opkit.build.ninja_runner import find_ninja
from opkit.build.nvcc import CudaCompileOnly, require_nvcc_for
from opkit.build.paddle_install import TESTED_VERSION, find_paddle_install
from opkit.build.phi_toolchain import PhiToolchain, Profile

_IMPORT_SECONDS = 600
"""Paddle and torch take seconds to import, but minutes from a cold network disk."""


class Health(Enum):
    OK = auto()
    NOTE = auto()
    """The kit works, and lacks one ability."""
    FAULT = auto()
    """No check can run."""

    @property
    def title(self) -> Message:
        titles = {
            Health.OK: Message("ok"),
            Health.NOTE: Message("note"),
            Health.FAULT: Message("FAULT"),
        }
        return titles[self]


@dataclass(frozen=True)
class Diagnosis:
    name: str
    health: Health
    detail: str


@dataclass(frozen=True)
class _Probe:
    name: str
    run: Callable[[], str]
    """It describes one part of the toolchain, or raises `OpkitError`."""
    health_if_failed: Health
    is_needed_by_rest: bool = False
    """Whether the later probes would fail just because this one has."""


def examine() -> Iterator[Diagnosis]:
    """Try each part of the toolchain, and yield its result as soon as that is known."""
    probes = [
        _Probe(Message("system"), _system, Health.FAULT, is_needed_by_rest=True),
        _Probe(Message("cache"), _cache, Health.FAULT, is_needed_by_rest=True),
        _Probe(Message("compiler"), _compiler, Health.FAULT),
        _Probe("ninja", find_ninja, Health.FAULT),
        _Probe("python", _python, Health.FAULT, is_needed_by_rest=True),
        _Probe(Message("packages"), _packages, Health.FAULT),
        _Probe("paddle", _paddle, Health.FAULT),
        _Probe(Message("runtime"), _runtime, Health.FAULT),
        _Probe("torch", lambda: _version_of("torch", sys.executable), Health.NOTE),
        _Probe("jupyterlab", lambda: _version_of("jupyterlab", sys.executable), Health.NOTE),
        _Probe("addr2line", _addr2line, Health.NOTE),
        _Probe("nvcc", _nvcc, Health.NOTE),
        _Probe("gpu", _gpu, Health.NOTE),
        _Probe(Message("sanitizers"), _sanitizers, Health.NOTE),
    ]
    for probe in probes:
        try:
            with explaining_os_errors():
                detail = probe.run()
        except OpkitError as error:
            yield Diagnosis(probe.name, probe.health_if_failed, message_of(error))
            if probe.is_needed_by_rest:
                return
        else:
            yield Diagnosis(probe.name, Health.OK, detail)


def describe_cache() -> Message:
    size = sum(entry.size for entry in cache.entries())
    return Message(
        "{folder} holds {size:.2f} GB of at most {limit:g}",
        folder=cache.root(),
        size=size / 10**9,
        limit=cache.limit() / 10**9,
    )


def _cache() -> str:
    cache.require_usable()
    return describe_cache()


def _system() -> str:
    if sys.platform != "linux":
        raise OpkitError(Message("opkit runs on Linux. On Windows, use WSL."))
    working_directory()
    version = importlib.metadata.version("paddle-opkit")
    return f"opkit {version}, Python {platform.python_version()}, Linux {platform.machine()}"


def _compiler() -> str:
    compiler = find_compiler()
    found = f"{shlex.join(compiler.command)} ({compiler.version})"
    if compiler.is_clang:
        return found
    return Message(
        "{compiler}; clang++ would make the quick check about twice as fast", compiler=found
    )


def _sanitizers() -> str:
    return shlex.join(find_compiler(sanitize=True).command)


def _run_python(python: str, code: str) -> Finished:
    return run_program([python, "-c", WITHOUT_WORKING_DIRECTORY + code], timeout=_IMPORT_SECONDS)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def _why_failed(finished: Finished) -> str:
    return _last_line(finished.error_output) or Message("status {status}", status=finished.status)


def _version_of(module: str, python: str) -> str:
    """Import a module in a new process of this interpreter, and return its version."""
    finished = _run_python(python, f"import {module}; print({module}.__version__)")
    if finished.status:
        raise OpkitError(
            Message(
                "`import {module}` fails: {reason}", module=module, reason=_why_failed(finished)
            )
        )
    return _last_line(finished.output)


def _python() -> str:
    interpreter = chosen_interpreter()
    if not interpreter.is_foreign:
        return Message("{version} at {folder}", version=interpreter.version, folder=sys.executable)
    return Message(
        "{version} at {program}, as OPKIT_PYTHON says",
        version=interpreter.version,
        program=interpreter.program,
    )


def _packages() -> str:
    """Each flavour of Paddle is a package of its own, so pip lets one overwrite another."""
    for interpreter in dict.fromkeys([own_interpreter(), chosen_interpreter()]):
        beside = [str(interpreter.paddle.parent)] if interpreter.paddle else []
        versions = {
            each.name.replace("_", "-"): each.version
            for each in importlib.metadata.distributions(path=beside)
            if re.fullmatch(r"paddlepaddle(?:[-_]\w+)?", each.name or "")
        }
        if len(versions) > 1:
            raise OpkitError(_repair_for(interpreter.program, versions))
    return Message("no build of Paddle has overwritten another")


def _repair_for(python: str, versions: dict[str, str]) -> Message:
    theirs = max(versions, key=len)
    return Message(
        "{packages} are installed over each other in one folder, so their files are mixed. "
        "To get {name} back, run:\n"
        "    {python} -m pip uninstall -y paddle-opkit {names}\n"
        "    {python} -m pip install {name}=={version}\n"
        "Take it from the index or the wheel file that it first came from. Then install the kit in "
        "an environment of its own, and set OPKIT_PYTHON={python}",
        packages=joined(Message(" and "), (f"{k} {v}" for k, v in sorted(versions.items()))),
        names=" ".join(sorted(versions)),
        name=theirs,
        version=versions[theirs],
        python=shlex.quote(python),
    )


def _paddle() -> str:
    paddle = find_paddle_install()
    version = _version_of("paddle", paddle.python) if paddle.is_importable else paddle.version
    if paddle.version != TESTED_VERSION:
        version = Message(
            "{version} (the kit's tests run on {tested})", version=version, tested=TESTED_VERSION
        )
    if paddle.is_importable:
        return Message("{version} at {folder}", version=version, folder=paddle.root)
    return Message(
        "{version} at {folder}, which is not imported", version=version, folder=paddle.root
    )


def _runtime() -> str:
    paddle = find_paddle_install()
    toolchain = PhiToolchain.find(paddle)
    toolchain.prepare(Profile.QUICK)
    modules = "ctypes, paddle" if paddle.is_importable else "ctypes"
    code = f"import {modules}; ctypes.CDLL({str(toolchain.runtime)!r})"
    finished = _run_python(paddle.python, code)
    if finished.status:
        raise OpkitError(Message("It does not load: {reason}", reason=_why_failed(finished)))
    return Message("builds against the wheel, and loads")


def _addr2line() -> str:
    if program := shutil.which("addr2line") or shutil.which("llvm-addr2line"):
        return program
    raise OpkitError(Message("not found, so a crash has no source line. Install binutils."))


def _nvcc() -> str:
    cuda = CudaCompileOnly(PhiToolchain.find(find_paddle_install()), Profile.FULL)
    cuda.prepare()
    return sentences(str(cuda.nvcc.program), Message("({remark})", remark=cuda.description))


def _gpu() -> str:
    try:
        gpu = find_gpu()
    except OpkitError as error:
        raise OpkitError(
            Message("{reason}, so GPU kernels are run by the emulator alone.", reason=error)
        ) from None
    require_nvcc_for(gpu)
    return f"{gpu.name}, sm_{gpu.capability}, {gpu.memory >> 30} GiB"
