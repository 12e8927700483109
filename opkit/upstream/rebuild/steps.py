"""Each step of a plan, with its exact command and the reason for it."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.machine import job_count
from opkit.upstream.rebuild.changes import Change, Level
from opkit.upstream.rebuild.folder import WHEELS
from opkit.upstream.rebuild.mirror import Copy
from opkit.upstream.rebuild.op_tests import pointed_to
from opkit.upstream.rebuild.options import is_on
from opkit.upstream.rebuild.request import Request
from opkit.upstream.rebuild.result import Step

_GIB_PER_JOB, _GIB_PER_HEAVY_JOB = 2, 4
_MOST_REASONS = 3
_MOST_TESTS = 10
"""After a pull, hundreds of tests have changed."""
_BUILDS_PYTHON = "PYTHON_EXECUTABLE"
"""Stands in a command for the Python that CMake has yet to find."""


def to_sync(request: Request, copies: Sequence[Copy]) -> Iterator[Step]:
    if not copies:
        return
    build, environment = request.folder.path, request.environment
    places = [build, environment.site] if environment else [build]
    reached = [str(top) for top in places if any(c.target.is_relative_to(top) for c in copies)]
    reasons = _reasons(list({copy.change.subject: copy.change for copy in copies}.values()))
    yield Step("sync", f"{reasons} (in {' and '.join(reached)})")


def to_build(request: Request, changes: Sequence[Change]) -> Iterator[Step]:
    for_cmake, for_ninja = (
        [change for change in changes if change.needs == level]
        for level in (Level.CMAKE, Level.NINJA)
    )
    if for_cmake:
        yield Step("cmake", _reasons(for_cmake), _cmake_command(request))
    if for_cmake or for_ninja:
        jobs = request.jobs or job_count(_gib_per_job(request) * 2**30)
        command = (request.folder.find_ninja(), "-C", str(request.folder.path), "-j", str(jobs))
        yield Step("ninja", "it follows CMake" if for_cmake else _reasons(for_ninja), command)


def to_install(request: Request, wheel: Path | None, why: str | None) -> Step:
    if request.environment is None:
        why = "no environment was named with --env, so nothing is installed"
        return Step("install", why, status="skip")
    if why is None:
        return Step("install", f"{request.environment.prefix} has this build", status="skip")
    wheel = wheel or request.folder.path / WHEELS
    return Step("install", why, (*request.environment.installer(), str(wheel)))


def to_test(
    request: Request, edited: Mapping[str, Path | None], owed: Sequence[str]
) -> Iterator[Step]:
    root, environment = request.folder.root, request.environment
    whys = dict.fromkeys(request.tests, "was asked for")
    if not whys:
        whys = {test: "has yet to pass" for test in owed if (root / test).is_file()}
        for test, path in pointed_to(request.folder, edited).items():
            whys[test] = "changed" if test == path else f"tests {path}"
    python = str(environment.python) if environment else request.build_python or _BUILDS_PYTHON
    chosen = list(whys)[: len(request.tests) or _MOST_TESTS]
    for test in chosen:
        yield Step("test", f"{Path(test).name} {whys[test]}", (python, str(root / test), "-v"))
    if not whys:
        yield Step("test", "no change points to a test; name one with --test", status="skip")
    elif left := len(whys) - len(chosen):
        yield Step("test", f"the changes point to {left} more; use --test", status="skip")


def _cmake_command(request: Request) -> tuple[str, ...]:
    folder = request.folder
    if (cmake := folder.find_cmake()) is None:
        raise OpkitError("cmake was not found. Install it: pip install 'cmake<4'")
    arguments = [option.argument for option in request.options]
    if not shutil.which(request.setting("CMAKE_MAKE_PROGRAM")):
        arguments.append(f"-DCMAKE_MAKE_PROGRAM={folder.find_ninja()}")
    return (cmake, "-S", str(folder.root), "-B", str(folder.path), "-GNinja", *arguments)


def _gib_per_job(request: Request) -> int:
    # Where the option is not set, Paddle builds for the GPU if there is a CUDA toolkit.
    gpu = request.setting("WITH_GPU") or ("ON" if shutil.which("nvcc") else "OFF")
    is_debug = "Deb" in request.setting("CMAKE_BUILD_TYPE")
    is_heavy = is_debug or is_on(gpu) or is_on(request.setting("WITH_ROCM"))
    return _GIB_PER_HEAVY_JOB if is_heavy else _GIB_PER_JOB


def _reasons(changes: Sequence[Change]) -> str:
    more = len(changes) - _MOST_REASONS
    return "; ".join(map(str, changes[:_MOST_REASONS])) + f"; and {more} more" * (more > 0)
