"""Building one op's library."""

import json
from dataclasses import dataclass
from pathlib import Path

from opkit.build import diagnostics
from opkit.build.agreement import explain_compile_failure
from opkit.build.compiler import NATIVE
from opkit.build.runner import locked, run_ninja
from opkit.build.staging import PHI, Sources, stage
from opkit.build.toolchain import Profile, Toolchain
from opkit.errors import BuildError, OpkitError
from opkit.files import cache_root, digest, write_if_changed
from opkit.spec.folder import OpFolder

_LIBRARIES_KEPT = 8
"""Older builds stay a while, since a check in another process may still have to load one."""


@dataclass(frozen=True)
class Build:
    sources: Sources
    toolchain: Toolchain
    profile: Profile
    library: Path
    """Named for its content, so that a process can never mistake it for one that it has loaded."""

    @property
    def compile_commands(self) -> Path:
        return self.library.parent.parent / "compile_commands.json"

    @property
    def source_digest(self) -> str:
        return digest(*(part for item in self.sources.files.items() for part in item))[:8]


def build(folder: OpFolder, profile: Profile, *, bridge: bool = False) -> Build:
    """Raises `BuildError` if the op is at fault, and `OpkitError` if the machine is."""
    _refuse_unsupported(folder)
    toolchain, sources = Toolchain.find(sanitize=profile is Profile.SANITIZE), Sources.read(folder)
    return _build(sources, toolchain, profile, bridge)


def _build(sources: Sources, toolchain: Toolchain, profile: Profile, bridge: bool) -> Build:
    result = _attempt(sources, toolchain, profile, bridge)
    if isinstance(result, Build):
        return result
    explained = explain_compile_failure(sources, toolchain.wheel, result)
    if profile is Profile.QUICK and not explained and diagnostics.may_need_real_registry(result):
        return _build(sources, toolchain, Profile.FULL, bridge)
    raise BuildError("\n".join(explained) or diagnostics.summarise(result, sources.folder.path))


def _refuse_unsupported(folder: OpFolder) -> None:
    for entry in folder.spec.entries[:2]:
        is_forward = entry is folder.spec.forward
        unsupported = {
            "`invoke`": entry.invoke,
            "`composite` with no kernel": entry.composite and not entry.kernel,
            "a kernel that is not dense": entry.kernel
            and not any(variant.is_dense for variant in entry.kernel.func),
            "a Tensor[] output": is_forward and any(output.is_list for output in entry.output),
            "an op that only works in place": is_forward and entry.name.endswith("_"),
            "`view`": entry.view,
        }
        for feature in (name for name, is_used in unsupported.items() if is_used):
            raise OpkitError(
                f"{folder.path / 'op.yaml'}: {entry.name} uses {feature}, which opkit cannot "
                "build. Describe it as a plain kernel, or check the installed API with `builtin`."
            )


def _attempt(sources: Sources, toolchain: Toolchain, profile: Profile, bridge: bool) -> Build | str:
    """The build, or what the compiler printed. A failure is never cached."""
    toolchain.prepare(profile, bridge=bridge)
    key = digest(str(sources.folder.path), toolchain.directory.name)
    directory = cache_root() / "ops" / key / profile.label
    with locked(directory) as lock:
        units = stage(sources, toolchain.wheel, directory)
        flags = ["-I.", *toolchain.flags(profile)]
        # So that a PADDLE_ENFORCE names its file as the folder does.
        flags += [f"-fmacro-prefix-map={start}{PHI}/=" for start in ("", "./")]
        graph = toolchain.graph()
        precompiled = str(toolchain.precompiled_header(profile))
        objects = [f"objects/{unit}.o" for unit in units]
        for unit, output in zip(units, objects, strict=True):
            compile_flags = flags + toolchain.use_precompiled_header(profile)
            graph.compile(unit, output, compile_flags, after=[precompiled, "headers.txt"])
        # Paddle's libraries are reached through the runtime's. Linking against them directly
        # would take longer than compiling, to find missing symbols that loading finds anyway.
        graph.link(objects, "op.so", [*toolchain.link_flags(profile), str(toolchain.runtime)])
        write_if_changed(directory / "build.ninja", graph.text())
        _write_compile_commands(sources, toolchain, flags, directory)
        failure = run_ninja(directory, lock, ["op.so"])
        if failure is not None:
            diagnostics.raise_if_machine_at_fault(failure)
            return failure
        return Build(sources, toolchain, profile, _publish(directory))


def _write_compile_commands(
    sources: Sources, toolchain: Toolchain, flags: list[str], directory: Path
) -> None:
    """For an editor, so it names the user's own files and no precompiled header."""
    files = [str(sources.folder.path / name) for name in sources.files if name.endswith(".cc")]
    command = [*toolchain.compiler.command, *flags, "-include", str(NATIVE / "prelude.h"), "-c"]
    entries = [
        {"directory": str(directory), "file": file, "arguments": [*command, file]} for file in files
    ]
    write_if_changed(directory / "compile_commands.json", json.dumps(entries, indent=2))


def _publish(directory: Path) -> Path:
    content = (directory / "op.so").read_bytes()
    library = directory / "libraries" / f"{digest(content)}.so"
    write_if_changed(library, content)
    library.touch()
    by_age = sorted(library.parent.glob("*.so"), key=lambda path: path.stat().st_mtime_ns)
    for old in by_age[:-_LIBRARIES_KEPT]:
        old.unlink()
    return library
