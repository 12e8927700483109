"""Time an edit to an ATen test up to its verdict, beside two plain compiles of the same file.

Each round times every contestant once, so that a machine that slows down slows them all.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from edit_loop import find_compilers
from live_notebook import LiveNotebook

from opkit import CompatTests
from opkit.compat.frameworks import Framework, find_paddle, find_torch
from opkit.compat.googletest import STAND_IN, find_googletest
from opkit.compat.harness import NATIVE

_edits = itertools.count(7)


def edited(source: str) -> str:
    """With another input for the first case each time."""
    assert "6.0}" in source
    return source.replace("6.0}", f"{next(_edits)}.0}}", 1)


def plain_compile(compiler: str, framework: Framework, file: Path) -> list[str]:
    """To an object, unoptimised, with nothing precompiled. Nothing is linked or run."""
    googletest = find_googletest()
    command = [compiler, "-std=c++17", "-w", f"-DUSE_PADDLE_API={int(framework.side == 'paddle')}"]
    command += [f"-I{folder}" for folder in (file.parent, *framework.includes)]
    command += ["-idirafter", str(googletest.headers.parent if googletest else STAND_IN)]
    return [*command, "-c", str(file), "-o", str(file.with_name(f"{framework.side}.o"))]


def time_together(commands: Sequence[Sequence[str]]) -> float:
    started = time.perf_counter()
    processes = [subprocess.Popen(command) for command in commands]
    statuses = [process.wait() for process in processes]
    if any(statuses):
        sys.exit("A plain compile failed.")
    return time.perf_counter() - started


def require_verdict(output: str) -> None:
    if "paddle has Float, torch has Long" not in output:
        sys.exit(output)


def measure(compiler: str, source: str, home: Path, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    environment = {"CXX": compiler, "OPKIT_CACHE": str(home / "cache")}
    file = home / "SumTest.cpp"
    (home / "src").mkdir()
    (home / "src/file_manager.h").symlink_to(NATIVE / "include/opkit/file_manager.h")
    compiles = [plain_compile(compiler, each, file) for each in (find_paddle(), find_torch())]
    with closing(LiveNotebook(home, environment)) as notebook:

        def run_cell(name: str) -> None:
            seconds, output = notebook.run(f"%%compat\n{edited(source)}")
            require_verdict(output)
            times[name].append(seconds)

        notebook.run("%load_ext opkit_widgets")
        run_cell("first verdict, with an empty cache")
        for _ in range(rounds):
            file.write_text(edited(source))
            times["two plain compiles"].append(sum(time_together([each]) for each in compiles))
            times["two plain compiles, at once"].append(time_together(compiles))
            run_cell("edit to verdict, in a notebook")
            started = time.perf_counter()
            command = [sys.executable, "-m", "opkit", "compat", str(file)]
            done = subprocess.run(
                command, env=os.environ | environment, capture_output=True, text=True
            )
            times["edit to verdict, in a terminal"].append(time.perf_counter() - started)
            require_verdict(done.stdout + done.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        source = CompatTests.new("sum", to=scratch).paths[0].read_text()
        for compiler in find_compilers():
            times = measure(compiler, source, Path(tempfile.mkdtemp(dir=scratch)), rounds)
            plain = statistics.median(times["two plain compiles"])
            print(f"{compiler:<40}{'median':>8}{'range':>18}{'plain / this':>15}")
            for name, each in times.items():
                median, spread = statistics.median(each), f"{min(each):.2f} to {max(each):.2f}"
                print(f"{name:<40}{median:>7.2f}s{spread:>18}{plain / median:>15.1f}", flush=True)


if __name__ == "__main__":
    main()
