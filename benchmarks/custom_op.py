"""Time an edit to a custom op up to its quick verdict, beside Paddle's rebuild of the same file."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from edit_loop import HERE, edited, find_compilers
from live_notebook import LiveNotebook

OP = HERE.parent / "notebooks/custom_ops/gated_silu"
SOURCE = (OP / "kernels/gated_silu.cc").read_text()
_FORMULA = "(g[i] * Sigmoid("
_EDITS = 6


def time_paddle(scratch: Path) -> float:
    source = Path(tempfile.mkdtemp(dir=scratch)) / "gated_silu.cc"
    source.write_text(edited(SOURCE, _FORMULA))
    command = [sys.executable, str(HERE / "rebuild_peer.py"), "paddle", str(source)]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1])


def time_edit(notebook: LiveNotebook, *, is_wrong: bool) -> float:
    cell = f"%%kernel gated_silu --check\n{edited(SOURCE, _FORMULA, is_wrong=is_wrong)}"
    seconds, output = notebook.run(cell)
    if ("FAIL forward" if is_wrong else "gated_silu: PASSED") not in output:
        sys.exit(output)
    return seconds


def time_kit(compiler: str, scratch: Path) -> list[float]:
    """Return samples, each the mean of a wrong edit and a right one. The first build is not one."""
    home = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copytree(OP, home / "gated_silu", copy_function=shutil.copyfile)
    environment = {"CXX": compiler, "OPKIT_CACHE": str(scratch / "cache")}
    with closing(LiveNotebook(home, environment)) as notebook:
        notebook.run("%load_ext opkit_widgets")
        time_edit(notebook, is_wrong=False)
        return [
            statistics.mean(time_edit(notebook, is_wrong=each) for each in (True, False))
            for _ in range(_EDITS)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(parser.parse_args().rounds):
            times["Paddle load"].append(time_paddle(Path(scratch)))
            for compiler in find_compilers():
                times[f"edit to quick verdict, {compiler}"] += time_kit(compiler, Path(scratch))
    paddle = statistics.median(times["Paddle load"])
    print(f"{'':<40}{'median':>8}{'Paddle load / this':>21}")
    for name, each in times.items():
        print(
            f"{name:<40}{statistics.median(each):>7.2f}s{paddle / statistics.median(each):>21.1f}"
        )


if __name__ == "__main__":
    main()
