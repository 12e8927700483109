"""Choosing the C++ compiler, and proving that it works before any op is blamed."""

import fnmatch
import json
import os
import platform
import shlex
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest, identity_of
from opkit.base.messages import Message, lines, message_of, sentences
from opkit.base.process import Finished, run_program
from opkit.base.writing import write_if_changed
from opkit.build.diagnostics import raise_if_machine_at_fault

NATIVE = Path(__file__).parent.parent / "native"

_REMEDY = Message(
    "Install one (on Debian or Ubuntu: apt install clang, or g++), or set CXX to a C++17 compiler."
)
_ANSWERS = "version, preloads, link flags, link driver"
"""What `_ask` returns. A record in the cache that holds other answers has another key."""
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    sanitizer_preloads: tuple[str, ...]
    """What a process must preload to run sanitized code. Empty if this compiler lacks it."""
    link_flags: tuple[str, ...]
    link_driver: tuple[str, ...]
    """The command that is quickest to link what this compiles, if no sanitizer is linked."""
    key: str
    """Changes whenever this compiler could give another result."""

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    def precompiled(self, header: Path) -> Path:
        return header.with_name(f"{header.name}.{'pch' if self.is_clang else 'gch'}")

    def use_precompiled(self, precompiled: Path) -> list[str]:
        if self.is_clang:
            return ["-include-pch", str(precompiled)]
        return ["-Winvalid-pch", "-include", str(precompiled.with_suffix(""))]


def tool_environment() -> dict[str, str]:
    """Return the environment for a compiler. Its output is parsed, so it must be in English."""
    return {**os.environ, "LC_ALL": "C", "LANGUAGE": "C"}


def find_compiler(*, sanitize: bool = False) -> Compiler:
    """Return `CXX` if it is set. Otherwise clang++, which is several times faster, and then g++."""
    if chosen := os.environ.get("CXX", "").strip():
        try:
            return _probe([chosen] if shutil.which(chosen) else shlex.split(chosen), sanitize)
        except (OpkitError, ValueError) as error:
            _raise_if_machine_at_fault([error])
            cause = Message("CXX is {command}, but {error}", command=chosen, error=error)
            raise OpkitError(lines(cause, _REMEDY)) from None
    failures = []
    for name in _usual_names():
        try:
            if shutil.which(name):
                return _probe([name], sanitize)
        except OpkitError as error:
            failures.append(error)
    _raise_if_machine_at_fault(failures)
    cause = Message("No working C++ compiler was found on PATH.")
    raise OpkitError(lines(cause, *map(message_of, failures), _REMEDY))


class _ProbeFailedError(OpkitError):
    """A compiler runs, and cannot build the simplest library."""

    def __init__(self, program: str, output: str) -> None:
        self.output = output
        cause = Message("{program} cannot build a C++17 library.", program=program)
        super().__init__(sentences(cause, "\n".join(output.strip().splitlines()[:4])))


def _raise_if_machine_at_fault(failures: Sequence[Exception]) -> None:
    outputs = [each.output for each in failures if isinstance(each, _ProbeFailedError)]
    raise_if_machine_at_fault("\n".join(outputs))


def _usual_names() -> Iterator[str]:
    """Yield the names to try. A later one is looked for only once it is needed."""
    yield "clang++"
    yield from _versioned("clang++")
    yield from ("g++", "c++")
    yield from _versioned("g++")


def _versioned(name: str) -> list[str]:
    """Return names such as clang++-16, newest first. Debian installs no clang++ beside one."""
    found = set()
    for folder in os.get_exec_path():
        with suppress(OSError):
            programs = os.listdir(folder)  # noqa: PTH208 - a Path for each would take 10 ms
            endings = [
                each.removeprefix(f"{name}-") for each in fnmatch.filter(programs, f"{name}-*")
            ]
            found |= {int(ending) for ending in endings if ending.isdecimal()}
    return [f"{name}-{version}" for version in sorted(found, reverse=True)]


def _probe(words: list[str], sanitize: bool) -> Compiler:
    program = shutil.which(words[0])
    if program is None:
        raise OpkitError(Message("there is no program called {program}.", program=words[0]))
    command = (str(Path(program).absolute()), *words[1:])
    # Every word that is a program counts, for CXX may be `ccache g++`.
    programs = [Path(path) for word in command if (path := shutil.which(word))]
    key = digest(
        _ANSWERS,
        *command,
        *map(identity_of, programs),
        *(os.environ.get(name, "") for name in _SEARCH_PATHS),
        str(shutil.which("ld.gold")),
        *([gcc, identity_of(Path(gcc))] if (gcc := shutil.which("g++")) else []),
    )
    version, preloads, link_flags, link_driver = remembered(
        key, lambda: _ask(command), serves=lambda answers: not sanitize or bool(answers[1])
    )
    if sanitize and not preloads:
        raise OpkitError(
            Message(
                "{program} has no sanitizer runtime (on Debian: libasan for g++, or "
                "libclang-rt-dev for clang++).",
                program=words[0],
            )
        )
    return Compiler(
        command,
        version,
        tuple(shlex.split(preloads)),
        tuple(link_flags.split()),
        (link_driver,) if link_driver else command,
        key,
    )


def remembered(
    key: str, ask: Callable[[], list[str]], *, serves: Callable[[list[str]], bool] = bool
) -> list[str]:
    """Return a compiler's answers. They are kept, so a check with nothing changed runs none."""
    record = cache.lease("compilers", key)
    with suppress(OSError, ValueError, TypeError):
        checksum, *answers = json.loads(record.read_bytes())
        if checksum == digest(*map(str, answers)) and serves(answers):
            return list(answers)
    answers = ask()
    write_if_changed(record, json.dumps([digest(*answers), *answers]))
    return answers


def _ask(command: tuple[str, ...]) -> list[str]:
    """Return its version, its sanitizer's libraries, and the fastest flags and driver to link."""

    def run(*flags: str) -> Finished:
        return run_program([*command, *flags], env=tool_environment(), timeout=60)

    library = cache.root() / f"probe-{uuid.uuid4().hex}.so"
    for link_flags in (["-fuse-ld=gold"], []):
        probe = str(NATIVE / "probe.cc")
        result = run("-std=c++17", "-fPIC", "-shared", *link_flags, probe, "-o", str(library))
        if library.is_file():
            library.unlink()
            version = run("--version").output.partition("\n")[0] or command[0]
            asan = (
                f"libclang_rt.asan-{platform.machine()}.so" if "clang" in version else "libasan.so"
            )
            # Without libstdc++ beside it, the first C++ exception would end the process.
            paths = [
                run(f"-print-file-name={name}").output.strip() for name in (asan, "libstdc++.so")
            ]
            preloads = paths if all(Path(path).is_absolute() for path in paths) else []
            is_plain_clang = "clang" in version and len(command) == 1
            driver = _gcc_with_library(Path(paths[1])) if is_plain_clang else ""
            return [version, shlex.join(preloads), " ".join(link_flags), driver]
    raise _ProbeFailedError(command[0], result.error_output)


def _gcc_with_library(libstdcxx: Path) -> str:
    """Return the path of g++ if it links with this libstdc++, and otherwise "".

    To link, either compiler only runs ld. But clang++ takes as long to start as ld takes to link.
    """
    gcc = shutil.which("g++")
    if gcc is None or not libstdcxx.is_absolute():
        return ""
    with suppress(OpkitError):
        its_own = run_program([gcc, "-print-file-name=libstdc++.so"], timeout=60).output.strip()
        if Path(its_own).resolve() == libstdcxx.resolve():
            return str(Path(gcc).absolute())
    return ""
