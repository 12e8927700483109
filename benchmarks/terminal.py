"""Time the command line beside the imports of torch and Paddle, and --watch beside a notebook.

Each round times every contestant once, so that a machine that slows down slows them all.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from edit_loop import HERE, KERNEL, Contestant, edited, find_compilers

OP = HERE.parent / "notebooks/ops/softclip"
OPKIT = str(Path(sys.executable).with_name("opkit"))
YARDSTICKS = {
    "check --quick, nothing changed": "import torch",
    "check --quick, after a right edit": "import torch",
    "check --quick, after a wrong edit": "import torch",
    "--help": "import paddle",
    "new": "import paddle",
    "check --quick --watch, save to verdict": "notebook, edit to verdict",
}


def seconds_of(*command: str | Path, status: int = 0) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def save(op: Path, *, is_wrong: bool) -> None:
    (op / KERNEL).write_text(edited((OP / KERNEL).read_text(), is_wrong=is_wrong))


def time_commands(op: Path, times: dict[str, list[float]]) -> None:
    check = OPKIT, "check", op, "--quick"
    for module in ("torch", "paddle"):
        times[f"import {module}"].append(seconds_of(sys.executable, "-c", f"import {module}"))
    save(op, is_wrong=True)
    times["check --quick, after a wrong edit"].append(seconds_of(*check, status=1))
    save(op, is_wrong=False)
    times["check --quick, after a right edit"].append(seconds_of(*check))
    times["check --quick, nothing changed"].append(seconds_of(*check))
    times["--help"].append(seconds_of(OPKIT, "--help"))
    folder = Path(tempfile.mkdtemp(dir=op.parent), "fresh")
    times["new"].append(seconds_of(OPKIT, "new", folder, "--args", "(Tensor x, float a = 1.0)"))


def time_watch(op: Path, notebook: Contestant, rounds: int, times: dict[str, list[float]]) -> None:
    command = [OPKIT, "check", str(op), "--quick", "--watch"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as watch:

        def wait_for(verdict: str) -> None:
            assert watch.stdout
            text = ""
            while "Watching" not in text and (line := watch.stdout.readline()):
                text += line
            if verdict not in text:
                sys.exit(text)

        try:
            wait_for("softclip: PASSED")
            for _ in range(rounds):
                times["notebook, edit to verdict"].append(notebook.wrong_then_right())
                started = time.perf_counter()
                save(op, is_wrong=True)
                wait_for("FAIL forward")
                save(op, is_wrong=False)
                wait_for("softclip: PASSED")
                seconds = (time.perf_counter() - started) / 2
                times["check --quick --watch, save to verdict"].append(seconds)
        finally:
            watch.send_signal(signal.SIGTERM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds, compiler = parser.parse_args().rounds, find_compilers()[-1]
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.update(OPKIT_CACHE=str(scratch / "cache"), CXX=compiler)
        op = Path(shutil.copytree(OP, scratch / "softclip", copy_function=shutil.copyfile))
        seconds_of(OPKIT, "check", op, "--quick")
        for _ in range(rounds):
            time_commands(op, times)
        with closing(Contestant(compiler, OP, scratch)) as notebook:
            notebook.first_verdict()
            time_watch(op, notebook, rounds, times)

    medians = {name: statistics.median(each) for name, each in times.items()}
    print(f"With {compiler}:")
    for name, median in medians.items():
        yardstick = YARDSTICKS.get(name)
        ratio = f"{median / medians[yardstick]:.2f} of {yardstick}" if yardstick else ""
        print(f"{name:<42}{median:>6.2f}s  {ratio}")


if __name__ == "__main__":
    main()
