"""Building one op's library."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opkit import cache
from opkit.build import diagnostics
from opkit.build.absent_libraries import LibrarySearch
from opkit.build.agreement import explain_compile_failure
from opkit.build.compiler import NATIVE
from opkit.build.places import locate
from opkit.build.platform import FOLDER_FLAGS, GOAL, Platform
from opkit.build.provenance import blame
from opkit.build.runner import locked, run_ninja
from opkit.build.staging import PHI, Sources, stage
from opkit.build.toolchain import Extra, Profile, Toolchain
from opkit.emit.bodies import find_slip_in_file
from opkit.emit.cpp_source import find_functions
from opkit.emit.signatures import kernel_signature
from opkit.emit.sources import kernel_entries
from opkit.errors import OpkitError, UnsupportedError
from opkit.files import CPP_SUFFIXES, digest, write_if_changed
from opkit.spec.folder import SPEC, OpFolder
from opkit.spec.grammar import join
from opkit.spec.model import SpecError
from opkit.spec.names import uncompilable_names

_LIBRARIES_KEPT = 8
"""Older builds stay a while, since a check in another process may still have to load one."""


@dataclass(frozen=True)
class Build:
    sources: Sources
    platform: Platform
    library: Path
    """Named for its content, so that a process can never mistake it for one that it has loaded."""

    @property
    def toolchain(self) -> Toolchain:
        return self.platform.toolchain

    @property
    def imports_paddle(self) -> bool:
        """Whether a process imports Paddle before it loads this, as some of PHI needs."""
        return self.platform.may_import_paddle and self.toolchain.wheel.is_installed

    @property
    def compile_commands(self) -> Path:
        return self.library.parent.parent / "compile_commands.json"

    @property
    def source_digest(self) -> str:
        return digest(*(part for item in self.sources.files.items() for part in item))[:8]


def build(
    folder: OpFolder,
    profile: Profile,
    *,
    extras: Sequence[Extra] = (),
    kind: type[Platform] = Platform,
) -> Build:
    """Raises `BuildError` if the op is at fault, and `OpkitError` if the machine is.

    That is an `UnsupportedError` if the op needs something that this kind of platform lacks.
    """
    _refuse_unsupported(folder)
    needs_asan = profile is Profile.SANITIZE and kind is Platform
    toolchain, sources = Toolchain.find(sanitize=needs_asan), Sources.read(folder)
    if extras:
        toolchain.prepare(profile, extras=extras)
    return _build(sources, kind(toolchain, kind.profile_for(profile)))


def _build(sources: Sources, platform: Platform) -> Build:
    key = digest(str(sources.folder.path), platform.toolchain.directory.name)
    directory = cache.lease("ops", key) / platform.label
    result = _attempt(sources, platform, directory)
    if isinstance(result, Build):
        return result
    result = _mistakes_in(result, sources, platform, directory)
    explained = explain_compile_failure(sources, platform, result)
    is_light = platform.profile is Profile.QUICK
    if is_light and not explained and diagnostics.may_need_real_registry(result):
        return _build(sources, replace(platform, profile=Profile.FULL))
    message = "\n".join(explained) or diagnostics.summarise(result, sources.folder.path)
    raise blame("\n".join([*_unpaired_brackets(sources, platform), message]), sources, platform)


def _unpaired_brackets(sources: Sources, platform: Platform) -> Iterator[str]:
    """Yield the line of each such slip. A compiler reports one far away, often in another file."""
    for name, text in sources.texts.items():
        is_compiled = name.endswith(CPP_SUFFIXES) and (
            platform.backend == "GPU" or not name.endswith((".cu", ".cuh"))
        )
        if is_compiled and (slip := find_slip_in_file(text)):
            place, _, source = locate(sources.folder.path, name, slip.line).partition("\n")
            yield f"{place}: error: {slip.message}\n{source}"


def _mistakes_in(output: str, sources: Sources, platform: Platform, directory: Path) -> str:
    """Return what the compiler printed for the files that fail by a mistake.

    Raises `UnsupportedError` if every file fails only for a library that the platform lacks.
    """
    search = LibrarySearch(platform.absent, directory, sources.texts.values())
    needs = {part: search.needed_by(part) for part in diagnostics.split_by_command(output)}
    if mistakes := [part for part, libraries in needs.items() if not libraries]:
        return "".join(mistakes)
    lacking = " and ".join(dict.fromkeys(name for names in needs.values() for name in names))
    said = diagnostics.summarise(output, sources.folder.path)
    raise UnsupportedError(f"it needs {lacking}, which this target lacks\n{said}")


def why_undefined(built: Build, symbol: str) -> str | None:
    """Return why the library lacks this symbol if that is no fault of the op's, or else None."""
    # Only the symbol's own name counts, and not the types of its result and its parameters.
    outline, count = symbol, 1
    while count:
        outline, count = re.subn(r"<[^<>]*>", "", outline)
    declared = outline.partition("(")[0].partition("operator")[0].rpartition(" ")[2]
    qualified = re.match(r"(?:phi|paddle|paddle_flags)(?:::~?\w+)+", declared)
    name = qualified[0] if qualified else ""
    own = [kernel_signature(e).function for e in kernel_entries(built.sources.folder.spec).values()]
    for text in built.sources.texts.values():
        own += [function.name for function in find_functions(text)]
        own += re.findall(r"\b(?:struct|class)\s+(\w+)", text)
        own += re.findall(r"\bextern\b[^;(){}]*?(\w+)\s*(?:\[[^;]*)?;", text)
    if not name or set(own) & set(name.split("::")):
        return None
    if built.platform.backend == "GPU" and (built.toolchain.wheel.has_core or "GPU" in symbol):
        return f"it uses {name}, which only a GPU build of Paddle has"
    if not built.toolchain.wheel.has_core:
        return f"it uses {name}, and {built.toolchain.wheel.root} has no libs/libphi_core.so"
    return None


def _refuse_unsupported(folder: OpFolder) -> None:
    if problems := [each.under("forward") for each in uncompilable_names(folder.spec.forward)]:
        raise SpecError(problems, [str(folder.path / SPEC)] * len(problems))
    for entry in folder.spec.entries:
        if entry.kernel and not entry.kernel.is_dense:
            raise OpkitError(
                f"{folder.path / SPEC}: {entry.name} has only sparse or SelectedRows kernels "
                f"({join(entry.kernel.func)}), which opkit leaves out. Name a dense one."
            )
    for output in folder.spec.forward.output:
        if output.is_list and not output.size:
            raise OpkitError(
                f"{folder.path / SPEC}: forward.output: {output} needs a length in braces, as in "
                f"{output}{{num}} or {output}{{x.size()}}."
            )


def _attempt(sources: Sources, platform: Platform, directory: Path) -> Build | str:
    """The build, or what the compiler printed. A failure is never cached."""
    files = platform.files(sources)
    platform.prepare()
    with locked(directory) as lock:
        units = [f"{PHI}/{name}" for name in sources.units(platform.backend)]
        units += stage(sources, files, platform.toolchain.wheel, directory)
        write_if_changed(directory / "build.ninja", platform.graph(units).text())
        if platform.backend == "CPU":
            _write_compile_commands(sources, platform, directory)
        failure = run_ninja(directory, lock, [GOAL])
        if failure is not None:
            diagnostics.raise_if_machine_at_fault(failure)
            return failure
        return Build(sources, platform, _publish(directory))


def _write_compile_commands(sources: Sources, platform: Platform, directory: Path) -> None:
    """For an editor, so it names the user's own files and no precompiled header."""
    files = [str(sources.folder.path / name) for name in sources.files if name.endswith(".cc")]
    command = [*platform.toolchain.compiler.command, *FOLDER_FLAGS, *platform.flags]
    command += ["-include", str(NATIVE / "prelude.h"), "-c"]
    entries = [
        {"directory": str(directory), "file": file, "arguments": [*command, file]} for file in files
    ]
    write_if_changed(directory / "compile_commands.json", json.dumps(entries, indent=2))


def _publish(directory: Path) -> Path:
    content = (directory / GOAL).read_bytes()
    library = directory / "libraries" / f"{digest(content)}.so"
    write_if_changed(library, content)
    library.touch()
    by_age = sorted(library.parent.glob("*.so"), key=lambda path: path.stat().st_mtime_ns)
    for old in by_age[:-_LIBRARIES_KEPT]:
        old.unlink()
    return library
