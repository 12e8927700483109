"""Plan a rebuild, show it, and carry it out."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from opkit.build.runner import find_ninja, locked
from opkit.errors import OpkitError
from opkit.upstream.checkout import Checkout
from opkit.upstream.rebuild.changes import RECORD, Level, stamp_sources
from opkit.upstream.rebuild.failures import first_error, machine_fault
from opkit.upstream.rebuild.plan import Plan, job_count, plan
from opkit.upstream.rebuild.process import run
from opkit.upstream.rebuild.result import Rebuild, Step

_WHEELS = "python/dist/*.whl"


def rebuild(
    checkout: str | Path,
    *,
    env: str | Path | None = None,
    build_dir: str | Path | None = None,
    options: Mapping[str, str] | None = None,
    jobs: int | None = None,
    test: str | None = None,
    dry_run: bool = False,
) -> Rebuild:
    """Run the least build that a checkout needs. Only `env` is installed into."""
    root = Checkout.open(Path(checkout)).root
    build = Path(build_dir).resolve() if build_dir else root / "build"
    if root.is_relative_to(build):
        raise OpkitError(f"{build} holds the source. Name a build folder of its own.")
    python = _python_of(Path(env)) if env else None
    stamps = stamp_sources(root, build)
    needed = plan(root, build, options or {})
    steps = [
        *_build_steps(root, build, needed, python, options or {}, jobs or job_count()),
        *_test_steps(root, needed, python, test),
    ]
    for change in needed.changes:
        print(f"{change.how}: {change.path}")
    for step in steps:
        if step.command:
            print(f"$ {shlex.join(step.command)}")
    if dry_run:
        return Rebuild(tuple(replace(s, detail="dry run") if s.command else s for s in steps))
    with locked(build):
        try:
            # Without a record the next run starts from CMake, as it must if this one stops early.
            (build / RECORD).unlink(missing_ok=True)
            _sync(root, build, needed)
            done: list[Step] = []
            for step in steps:
                blocked = any(s.status == "fail" and s.name != "test" for s in done)
                done.append(
                    replace(step, why="the build failed") if blocked else _carry_out(step, build)
                )
            if all(s.status != "fail" or s.name == "test" for s in done):
                (build / RECORD).write_text(json.dumps(stamps))
        except OSError as error:
            raise OpkitError(f"{build} cannot be updated: {error}. Check its disk.") from None
    return Rebuild(tuple(done))


def _python_of(env: Path) -> str:
    # Not resolved: a virtual environment's python is a link out of it.
    python = (env / "bin/python" if env.is_dir() else env).absolute()
    if not shutil.which(python):
        raise OpkitError(f"{python} is no Python. Name a virtual environment or its python.")
    if python.parent.parent.resolve() == Path(sys.prefix).resolve():
        print("warning: this replaces the wheel that opkit compiles against", file=sys.stderr)
    return str(python)


def _build_steps(
    root: Path, build: Path, needed: Plan, python: str | None, options: Mapping[str, str], jobs: int
) -> Iterator[Step]:
    why = "; ".join(needed.reasons[:5]) or "nothing changed"
    if needed.level == Level.SYNC:
        yield Step("sync", why)
    if needed.level == Level.CMAKE:
        cmake = shutil.which("cmake") or shutil.which("cmake", path=Path(sys.executable).parent)
        if cmake is None:
            raise OpkitError("cmake was not found. Install it: pip install cmake")
        defines = [f"-D{name}={value}" for name, value in options.items()]
        if not (build / "CMakeCache.txt").is_file():
            defines.insert(0, f"-DCMAKE_MAKE_PROGRAM={find_ninja()}")
        yield Step("cmake", why, (cmake, "-GNinja", f"-S{root}", f"-B{build}", *defines))
    # A sync leaves the wheel behind, so ninja must bring it up to date before any install.
    if needed.level >= Level.NINJA or python:
        yield Step("ninja", why, (find_ninja(), "-C", str(build), "-j", str(jobs)))
    if python:
        pip = (python, "-m", "pip", "install", "--no-deps", "--force-reinstall")
        yield Step("install", "an environment was named", (*pip, str(build / _WHEELS)))
    else:
        yield Step("install", "no environment was named, so nothing is installed")


def _test_steps(root: Path, needed: Plan, python: str | None, op: str | None) -> Iterator[Step]:
    names = r"^test_|_op$|(_grad)?_kernel(_impl)?$"
    ops = {op} if op else {re.sub(names, "", Path(c.path).stem) for c in needed.changes}
    files = [root / f"test/legacy_test/test_{name}_op.py" for name in sorted(ops)]
    files = [file for file in files if file.is_file()]
    if op and not files:
        raise OpkitError(f"There is no test/legacy_test/test_{op}_op.py. Check the op's name.")
    if not files:
        yield Step("test", "no change points to a test")
    for file in files:
        if python:
            yield Step("test", file.name, (python, str(file)))
        else:
            yield Step("test", f"{file.name} needs an environment to run in")


def _sync(root: Path, build: Path, needed: Plan) -> None:
    for change in needed.changes:
        if change.level != Level.SYNC:
            continue
        copy = build / change.path
        if change.how == "deleted":
            copy.unlink(missing_ok=True)
        else:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes((root / change.path).read_bytes())


def _carry_out(step: Step, build: Path) -> Step:
    if not step.command:
        return replace(step, status="pass") if step.name == "sync" else step
    command, log = step.command, build / "opkit-rebuild.log"
    if step.name == "install":
        wheel = max(build.glob(_WHEELS), key=lambda path: path.stat().st_mtime_ns, default=None)
        if wheel is None:
            raise OpkitError(f"The build made no {_WHEELS}. Give -D WITH_PYTHON=ON.")
        command = (*command[:-1], str(wheel))
    status, output = run(step.name, command, build, log)
    if step.name == "test" and (status == 0 or "NO TESTS RAN" in output):
        ran, skipped = re.search(r"^Ran (\d+)", output, re.M), re.search(r"skipped=(\d+)", output)
        if not ran or int(ran[1]) <= (int(skipped[1]) if skipped else 0):
            return replace(step, detail="it ran no test case")
    if status == 0:
        return replace(step, status="pass")
    detail = f"{first_error(output)}\nThe full log is {log}"
    if (advice := machine_fault(output)) or step.name == "install":
        raise OpkitError(
            f"{advice or 'pip failed. The environment needs a working pip.'}\n{detail}"
        )
    return replace(step, status="fail", detail=detail)
