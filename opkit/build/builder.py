"""Building one op's library from its sources."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from opkit.base import cache
from opkit.base.errors import BuildError, OpkitError, UnsupportedError
from opkit.base.files import CPP_SUFFIXES, digest
from opkit.base.messages import Message, joined, lines, listed, message_of
from opkit.base.writing import write_if_changed
from opkit.build import diagnostics
from opkit.build.absent_libraries import LibrarySearch
from opkit.build.compiler import NATIVE
from opkit.build.custom_agreement import agreement_of
from opkit.build.custom_sources import HOST_SUFFIXES, libraries_behind, without_unused_code
from opkit.build.error_summary import Diagnostic, summarise
from opkit.build.ninja_runner import locked, run_ninja
from opkit.build.omission import Omission, UnbuildableError, failed_files, omission_for
from opkit.build.outside_headers import watching_outside_headers
from opkit.build.paddle_install import PaddleInstall
from opkit.build.phi_toolchain import Extra, PhiToolchain, Profile
from opkit.build.platform import COMPLETED_GOAL, FOLDER_FLAGS, GOAL, STAND_INS, Platform
from opkit.build.provenance import blame
from opkit.build.reuse import reuse_similar_build
from opkit.build.staging import StagedTree, name_in_folder, own_file, units_of
from opkit.build.stand_ins import missing_functions, names_stood_in, stand_ins_source
from opkit.source.bodies import find_slip_in_file
from opkit.source.includes import find_includes
from opkit.spec.folder import INFER_META
from opkit.spec.names import uncompilable_names
from opkit.spec.op_spec import OpSpec
from opkit.spec.original import original_op
from opkit.spec.problems import SpecError
from opkit.spec.registered import RegisteredKernel
from opkit.spec.sources import OpSources

_LIBRARIES_KEPT = 8
"""Older builds stay a while, since a check in another process may still have to load one."""


@dataclass(frozen=True)
class Build:
    spec: OpSpec
    sources: OpSources
    platform: Platform
    library: Path
    """It is named for its content, so a process never mistakes it for one that it has loaded."""
    stood_in: tuple[str, ...] = ()
    """The functions of a GPU build of Paddle that run on the host instead."""
    omission: Omission | None = None
    """What this platform cannot build of the op, if it can build the forward kernel."""

    @property
    def toolchain(self) -> PhiToolchain:
        return self.platform.toolchain

    @property
    def imports_paddle(self) -> bool:
        """Whether a process imports Paddle before it loads this, as some of PHI needs."""
        return self.platform.may_import_paddle and self.toolchain.paddle.is_importable

    @property
    def directory(self) -> Path:
        return self.library.parent.parent

    @property
    def compile_commands(self) -> Path:
        return self.directory / "compile_commands.json"

    @property
    def source_digest(self) -> str:
        return digest(*(part for item in self.sources.files.items() for part in item))[:8]

    def require_registered(self, kernels: Sequence[RegisteredKernel]) -> None:
        """Raise `BuildError` unless the loaded library has the kernels that op.yaml describes."""
        agreement = agreement_of(self.spec, self.sources, self.platform.backend)
        if problems := agreement.registration_problems(kernels):
            raise BuildError(lines(*problems))


def build(
    spec: OpSpec,
    sources: OpSources,
    paddle: PaddleInstall,
    profile: Profile,
    *,
    extras: Sequence[Extra] = (),
    kind: type[Platform] = Platform,
    is_traced: bool = False,
    excuse: str = "",
) -> Build:
    """Compile an op for one kind of platform.

    Raises `BuildError` if the op is at fault, and `OpkitError` if the machine is. The latter is an
    `UnsupportedError` if the op needs something that this kind of platform lacks. With
    an `excuse`, the source is known to be sound, and any error in it is of that kind.
    """
    _refuse_unsupported(spec, sources.spec_file)
    needs_asan = profile is Profile.SANITIZE and kind is Platform
    toolchain = PhiToolchain.find(paddle, sanitize=needs_asan)
    if extras:
        toolchain.prepare(profile, extras=extras, is_custom=spec.is_custom)
    platform = kind(toolchain, kind.profile_for(profile), is_traced).fitted_to(spec, sources)
    if spec.is_custom:
        return _build_custom(spec, sources, platform, excuse)
    try:
        return _build(spec, sources, platform, excuse=excuse)
    except UnbuildableError as error:
        omission = omission_for(spec, sources, error)
        if omission is None:
            raise
    return _build(spec, sources, platform, omission, excuse)


def _build_custom(spec: OpSpec, sources: OpSources, platform: Platform, excuse: str) -> Build:
    slimmed, left_out = without_unused_code(spec, sources)
    try:
        return replace(_build(spec, slimmed, platform, excuse=excuse), sources=sources)
    except BuildError as error:
        # A macro may paste together the name of a function, which then looks unused.
        if left_out.isdisjoint(re.findall(r"['\"](\w+)['\"]", message_of(error))):
            raise
    return _build(spec, sources, platform, excuse=excuse)


def _build(
    spec: OpSpec,
    sources: OpSources,
    platform: Platform,
    omission: Omission | None = None,
    excuse: str = "",
) -> Build:
    toolchain = platform.toolchain
    key = digest(str(sources.location), toolchain.directory.name)
    label = f"{platform.label}-traced" if platform.is_traced else platform.label
    directory = cache.lease("ops", key) / label
    files, units = platform.files(sources), units_of(spec, sources, platform.backend)
    if omission:
        files = omission.applied_to(files, spec.kernel_entries)
        units = [unit for unit in units if own_file(sources, unit) not in omission.files]
    platform.prepare()
    tree = StagedTree.of(spec, sources, files, toolchain.paddle)
    units += tree.generated_units
    with locked(directory) as lock:
        contents = {name: tree.files[name] for name in units}
        reuse_similar_build(directory, toolchain.directory.name, contents)
        tree.write(directory)
        write_if_changed(directory / "build.ninja", platform.graph(units).text())
        if platform.backend == "CPU" or spec.is_custom:
            _write_compile_commands(sources, platform, directory)
        with watching_outside_headers(directory, toolchain):
            output = run_ninja(directory, lock, [GOAL])
        if output is None:
            return _completed(Build(spec, sources, platform, directory / GOAL, (), omission), lock)
        diagnostics.raise_if_machine_at_fault(output)

    output = _mistakes_in(output, spec, sources, platform, directory)
    agreement = agreement_of(spec, sources, platform.backend)
    explained = agreement.explain_compile_failure(output, toolchain.paddle)
    is_light = platform.profile is Profile.QUICK and not spec.is_custom
    if is_light and not explained and diagnostics.may_need_real_registry(output):
        return _build(spec, sources, replace(platform, profile=Profile.FULL), omission, excuse)
    found = [*_unpaired_brackets(sources, platform), *(explained or summarise(output, sources))]
    error = blame(
        found,
        sources,
        platform,
        original_fails=partial(_original_fails, spec, sources, platform, output),
    )
    if isinstance(error, UnsupportedError):
        raise UnbuildableError(message_of(error), output)
    if excuse := excuse or _fault_of_wheel(output, sources, platform, directory):
        raise UnbuildableError(lines(excuse, *(each.text for each in found)), output)
    raise error


def _completed(linked: Build, lock: IO[bytes]) -> Build:
    """Add stand-ins for the functions that the library may rightly lack, and publish it."""
    platform, library = linked.platform, linked.library
    if not library.stat().st_size:
        return replace(linked, library=_publish(library))
    is_partial = bool(linked.omission and linked.omission.files)
    missing = missing_functions(
        library, linked.spec, linked.sources, platform, is_partial=is_partial
    )
    if missing:
        write_if_changed(library.with_name(STAND_INS), stand_ins_source(missing))
        if output := run_ninja(library.parent, lock, [COMPLETED_GOAL]):
            diagnostics.raise_if_machine_at_fault(output)
            names = listed(dict.fromkeys(function.name for function in missing))
            reason = Message("it uses {names}, which only a GPU build of Paddle has", names=names)
            raise UnsupportedError(
                lines(reason, *(e.text for e in summarise(output, linked.sources)))
            )
        library = library.with_name(COMPLETED_GOAL)
    stood_in = names_stood_in(library.read_bytes(), missing) if platform.backend == "GPU" else ()
    return replace(linked, library=_publish(library), stood_in=stood_in)


def _fault_of_wheel(output: str, sources: OpSources, platform: Platform, directory: Path) -> str:
    """Return an excuse if each file fails in a header that fails without the op's code too."""
    firsts = [diagnostics.parse_errors(part)[:1] for part in diagnostics.split_by_command(output)]
    places = {first[0].places[0] if first and first[0].places else ("", 0) for first in firsts}
    if platform.backend == "CPU" or not all(Path(path).is_absolute() for path, _ in places):
        return ""
    headers = [
        include.written
        for name, text in sources.texts.items()
        if name != INFER_META and "/cpu/" not in name
        for include in find_includes(text)
        if not include.conditions and (platform.toolchain.paddle.include / include.header).is_file()
        if name_in_folder(include.header) not in sources.files
    ]
    unit = "wheel_headers.cu"
    with locked(directory) as lock:
        write_if_changed(directory / unit, "".join(f"#include {each}\n" for each in headers))
        write_if_changed(directory / "build.ninja", platform.graph([unit]).text())
        alone = run_ninja(directory, lock, [f"objects/{unit}.o"]) or ""
    if not places <= {error.places[0] for error in diagnostics.parse_errors(alone) if error.places}:
        return ""
    return Message(
        "a header of Paddle {version} does not compile here, even without the op's code:",
        version=platform.toolchain.paddle.version,
    )


def _original_fails(spec: OpSpec, sources: OpSources, platform: Platform, output: str) -> bool:
    """Return whether each file that failed in `output` fails as it was adopted too."""
    original = original_op(spec, sources)
    if original is None or platform.is_traced:
        return False
    if original[1].files == sources.files:
        return True
    try:
        _build(*original, platform)
    except UnbuildableError as error:
        return {*failed_files(output, sources)} <= {*failed_files(error.output, original[1])}
    except (BuildError, UnsupportedError):
        return True
    return False


def _unpaired_brackets(sources: OpSources, platform: Platform) -> Iterator[Diagnostic]:
    """Yield the line of each such slip. A compiler reports one far away, often in another file."""
    for name, text in sources.texts.items():
        is_compiled = name.endswith(CPP_SUFFIXES) and (
            platform.backend == "GPU" or not name.endswith((".cu", ".cuh"))
        )
        if is_compiled and (slip := find_slip_in_file(text)):
            place = sources.locate(name, slip.line)
            error = Message("{place}: error: {error}", place=place.title, error=slip.message)
            yield Diagnostic(lines(error, place.indented_code), (name,))


def _mistakes_in(
    output: str, spec: OpSpec, sources: OpSources, platform: Platform, directory: Path
) -> str:
    """Return what the compiler printed for the files that fail by a mistake.

    Raises `UnsupportedError` if every file fails only for a library that the platform lacks.
    """
    search = LibrarySearch(
        [*platform.absent, *libraries_behind(spec)], directory, sources.texts.values()
    )
    needs = {part: search.needed_by(part) for part in diagnostics.split_by_command(output)}
    if mistakes := [part for part, libraries in needs.items() if not libraries]:
        return "".join(mistakes)
    lacking = dict.fromkeys(name for names in needs.values() for name in names)
    reason = Message(
        "it needs {libraries}, which this target lacks", libraries=joined(Message(" and "), lacking)
    )
    raise UnbuildableError(lines(reason, *(e.text for e in summarise(output, sources))), output)


def _refuse_unsupported(spec: OpSpec, file: Path) -> None:
    if spec.is_custom:
        return
    if problems := [each.under("forward") for each in uncompilable_names(spec.forward)]:
        raise SpecError(problems, [str(file)] * len(problems))
    for entry in spec.entries:
        if entry.kernel and not entry.kernel.is_dense:
            raise OpkitError(
                Message(
                    "{file}: {op} has only sparse or SelectedRows kernels ({kernels}), which "
                    "opkit leaves out. Name a dense one.",
                    file=file,
                    op=entry.name,
                    kernels=listed(map(str, entry.kernel.func)),
                )
            )
    for output in spec.forward.output:
        if output.is_list and not output.size:
            raise OpkitError(
                Message(
                    "{file}: forward.output: {output} needs a length in braces, as in "
                    "{output}{{num}} or {output}{{x.size()}}.",
                    file=file,
                    output=output,
                )
            )


def _write_compile_commands(sources: OpSources, platform: Platform, directory: Path) -> None:
    """Write the commands for an editor. They name the user's files, and no precompiled header."""
    files = [str(sources.location / name) for name in sources.files if name.endswith(HOST_SUFFIXES)]
    command = [
        *platform.toolchain.compiler.command,
        *FOLDER_FLAGS,
        *platform.flags,
        *platform.own_flags,
    ]
    command += ["-include", str(NATIVE / "prelude.h"), "-c"]
    entries = [
        {"directory": str(directory), "file": file, "arguments": [*command, file]} for file in files
    ]
    write_if_changed(directory / "compile_commands.json", json.dumps(entries, indent=2))


def _publish(linked: Path) -> Path:
    """Copy the library that was just linked to a name of its own, and return that."""
    content = linked.read_bytes()
    library = linked.parent / "libraries" / f"{digest(content)}.so"
    write_if_changed(library, content)
    library.touch()
    by_age = sorted(library.parent.glob("*.so"), key=lambda path: path.stat().st_mtime_ns)
    for old in by_age[:-_LIBRARIES_KEPT]:
        old.unlink()
    return library
