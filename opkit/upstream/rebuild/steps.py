"""Each step of a plan, with its exact command and the reason for it."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.machine import job_count
from opkit.base.messages import Message, joined
from opkit.upstream.rebuild.changes import Change, Level, describe_change
from opkit.upstream.rebuild.folder import WHEELS
from opkit.upstream.rebuild.mirror import Copy
from opkit.upstream.rebuild.op_tests import pointed_to
from opkit.upstream.rebuild.options import is_on
from opkit.upstream.rebuild.request import RebuildRequest
from opkit.upstream.rebuild.result import RebuildStep

_GIB_PER_JOB, _GIB_PER_HEAVY_JOB = 2, 4
_MOST_REASONS = 3
_MOST_TESTS = 10
"""After a pull, hundreds of tests have changed."""
_BUILDS_PYTHON = "PYTHON_EXECUTABLE"
"""This stands in a command for the Python that CMake has yet to find."""


def to_sync(request: RebuildRequest, copies: Sequence[Copy]) -> Iterator[RebuildStep]:
    if not copies:
        return
    build, environment = request.folder.path, request.environment
    places = [build, environment.site] if environment else [build]
    reached = [str(top) for top in places if any(c.target.is_relative_to(top) for c in copies)]
    reasons = _reasons(list({copy.change.subject: copy.change for copy in copies}.values()))
    folders = joined(Message(" and "), reached)
    yield RebuildStep("sync", Message("{reasons} (in {folders})", reasons=reasons, folders=folders))


def to_build(request: RebuildRequest, changes: Sequence[Change]) -> Iterator[RebuildStep]:
    for_cmake = [change for change in changes if change.needs == Level.CMAKE]
    for_ninja = [change for change in changes if change.needs == Level.NINJA]
    if for_cmake:
        yield RebuildStep("cmake", _reasons(for_cmake), _cmake_command(request))
    if for_cmake or for_ninja:
        jobs = request.jobs or job_count(_gib_per_job(request) * 2**30)
        command = (request.folder.find_ninja(), "-C", str(request.folder.path), "-j", str(jobs))
        why = Message("it follows CMake") if for_cmake else _reasons(for_ninja)
        yield RebuildStep("ninja", why, command)


def to_install(request: RebuildRequest, wheel: Path | None, why: str | None) -> RebuildStep:
    if request.environment is None:
        why = Message("no environment was named with --env, so nothing is installed")
        return RebuildStep("install", why, status="skip")
    if why is None:
        why = Message("{environment} has this build", environment=request.environment.prefix)
        return RebuildStep("install", why, status="skip")
    wheel = wheel or request.folder.path / WHEELS
    return RebuildStep("install", why, (*request.environment.installer(), str(wheel)))


def to_test(
    request: RebuildRequest, edited: Mapping[str, Path | None], owed: Sequence[str]
) -> Iterator[RebuildStep]:
    root, environment = request.folder.root, request.environment
    whys = _reasons_to_test(request, edited, owed)
    python = str(environment.python) if environment else request.build_python or _BUILDS_PYTHON
    chosen = list(whys)[: len(request.tests) or _MOST_TESTS]
    for test in chosen:
        yield RebuildStep("test", whys[test], (python, str(root / test), "-v"))
    if not whys:
        why = Message("no change points to a test; name one with --test")
        yield RebuildStep("test", why, status="skip")
    elif left := len(whys) - len(chosen):
        why = Message("the changes point to {count} more; use --test", count=left)
        yield RebuildStep("test", why, status="skip")


def _reasons_to_test(
    request: RebuildRequest, edited: Mapping[str, Path | None], owed: Sequence[str]
) -> dict[str, Message]:
    """Return each test file that could be run, with the reason."""
    if request.tests:
        return {
            test: Message("{test} was asked for", test=Path(test).name) for test in request.tests
        }
    whys = {
        test: Message("{test} has yet to pass", test=Path(test).name)
        for test in owed
        if (request.folder.root / test).is_file()
    }
    for test, path in pointed_to(request.folder, edited).items():
        if test == path:
            whys[test] = Message("{test} changed", test=Path(test).name)
        else:
            whys[test] = Message("{test} tests {file}", test=Path(test).name, file=path)
    return whys


def _cmake_command(request: RebuildRequest) -> tuple[str, ...]:
    folder = request.folder
    if (cmake := folder.find_cmake()) is None:
        raise OpkitError(Message("cmake was not found. Install it: pip install 'cmake<4'"))
    arguments = [option.argument for option in request.options]
    if not shutil.which(request.setting("CMAKE_MAKE_PROGRAM")):
        arguments.append(f"-DCMAKE_MAKE_PROGRAM={folder.find_ninja()}")
    return (cmake, "-S", str(folder.root), "-B", str(folder.path), "-GNinja", *arguments)


def _gib_per_job(request: RebuildRequest) -> int:
    # Where the option is not set, Paddle builds for the GPU if there is a CUDA toolkit.
    gpu = request.setting("WITH_GPU") or ("ON" if shutil.which("nvcc") else "OFF")
    is_debug = "Deb" in request.setting("CMAKE_BUILD_TYPE")
    is_heavy = is_debug or is_on(gpu) or is_on(request.setting("WITH_ROCM"))
    return _GIB_PER_HEAVY_JOB if is_heavy else _GIB_PER_JOB


def _reasons(changes: Sequence[Change]) -> Message:
    reasons = [describe_change(change) for change in changes[:_MOST_REASONS]]
    if len(changes) > _MOST_REASONS:
        reasons.append(Message("and {count} more", count=len(changes) - _MOST_REASONS))
    return joined(Message("; "), reasons)
