"""Choosing the C++ compiler, and proving that it works before any op is blamed."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from opkit import cache
from opkit.build.diagnostics import raise_if_machine_at_fault
from opkit.errors import OpkitError
from opkit.files import digest, identity_of, write_if_changed

NATIVE = Path(__file__).parent.parent / "native"

_REMEDY = (
    "Install one (on Debian or Ubuntu: apt install clang, or g++), or set CXX to a C++17 compiler."
)
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    sanitizer_preloads: tuple[str, ...]
    """What a process must preload to run sanitized code. Empty if this compiler lacks it."""
    link_flags: tuple[str, ...]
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
    """Diagnostics are parsed, so they must be in English, with plain quotes."""
    return {**os.environ, "LC_ALL": "C", "LANGUAGE": "C"}


def find_compiler(*, sanitize: bool = False) -> Compiler:
    """`CXX` if it is set. Otherwise clang++, which is several times faster here, then g++."""
    if chosen := os.environ.get("CXX", "").strip():
        try:
            return _probe([chosen] if shutil.which(chosen) else shlex.split(chosen), sanitize)
        except (OpkitError, ValueError) as error:
            raise_if_machine_at_fault(str(error))
            raise OpkitError(f"CXX is {chosen}, but {error}\n{_REMEDY}") from None
    failures = []
    for name in ("clang++", *_versioned("clang++"), "g++", "c++", *_versioned("g++")):
        try:
            if shutil.which(name):
                return _probe([name], sanitize)
        except OpkitError as error:
            failures.append(f"{error}\n")
    raise_if_machine_at_fault("".join(failures))
    raise OpkitError(f"No working C++ compiler was found on PATH.\n{''.join(failures)}{_REMEDY}")


def _versioned(name: str) -> list[str]:
    """Debian installs clang++-16 with no clang++ beside it. Newest first."""
    found = {
        int(match[1])
        for folder in os.get_exec_path()
        for path in Path(folder).glob(f"{name}-*")
        if (match := re.search(r"-(\d+)$", path.name))
    }
    return [f"{name}-{version}" for version in sorted(found, reverse=True)]


def _probe(words: list[str], sanitize: bool) -> Compiler:
    program = shutil.which(words[0])
    if program is None:
        raise OpkitError(f"there is no program called {words[0]}.")
    command = (str(Path(program).absolute()), *words[1:])
    # Every word that is a program counts, for CXX may be `ccache g++`.
    programs = [Path(path) for word in command if (path := shutil.which(word))]
    key = digest(
        *command,
        *map(identity_of, programs),
        *(os.environ.get(name, "") for name in _SEARCH_PATHS),
        str(shutil.which("ld.gold")),
    )
    version, preloads, link_flags = remembered(
        key, lambda: _ask(command), serves=lambda answers: not sanitize or bool(answers[1])
    )
    if sanitize and not preloads:
        raise OpkitError(
            f"{words[0]} has no sanitizer runtime (on Debian: libasan for g++, or "
            "libclang-rt-dev for clang++)."
        )
    return Compiler(command, version, tuple(shlex.split(preloads)), tuple(link_flags.split()), key)


def remembered(
    key: str, ask: Callable[[], list[str]], *, serves: Callable[[list[str]], bool] = bool
) -> list[str]:
    """A compiler's answers are kept, so that a check with nothing changed does not run it."""
    record = cache.lease("compilers", key)
    with suppress(OSError, ValueError, TypeError):
        checksum, *answers = json.loads(record.read_bytes())
        if checksum == digest(*map(str, answers)) and serves(answers):
            return list(answers)
    answers = ask()
    write_if_changed(record, json.dumps([digest(*answers), *answers]))
    return answers


def _ask(command: tuple[str, ...]) -> list[str]:
    """The compiler's version, its sanitizer's libraries, and its fastest flags for linking."""

    def run(*flags: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*command, *flags],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env=tool_environment(),
                timeout=60,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise OpkitError(f"{command[0]} does not run: {error}") from None

    library = cache.root() / f"probe-{uuid.uuid4().hex}.so"
    for link_flags in (["-fuse-ld=gold"], []):
        probe = str(NATIVE / "probe.cc")
        result = run("-std=c++17", "-fPIC", "-shared", *link_flags, probe, "-o", str(library))
        if library.is_file():
            library.unlink()
            version = run("--version").stdout.partition("\n")[0] or command[0]
            asan = (
                f"libclang_rt.asan-{platform.machine()}.so" if "clang" in version else "libasan.so"
            )
            # Without libstdc++ beside it, the first C++ exception would end the process.
            paths = [
                run(f"-print-file-name={name}").stdout.strip() for name in (asan, "libstdc++.so")
            ]
            preloads = paths if all(Path(path).is_absolute() for path in paths) else []
            return [version, shlex.join(preloads), " ".join(link_flags)]
    said = "\n".join(result.stderr.strip().splitlines()[:4])
    raise OpkitError(f"{command[0]} cannot build a C++17 library. {said}".strip())
