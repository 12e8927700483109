"""Time full checks in a terminal on one core and on all, and compare their reports.

Each run follows an edit to every CPU kernel, and starts with no kept answers.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from functools import partial
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "notebooks/ops"
JOBS = {
    "many cases: minmax, scale 10": (["minmax"], ["--scale", "10"]),
    "many folders: all examples": (sorted(each.name for each in EXAMPLES.iterdir()), []),
}


def run(home: Path, folders: list[str], flags: list[str], cores: set[int]) -> tuple[float, object]:
    """Return the seconds that a check takes, and its report."""
    shutil.rmtree(home / "cache/answers", ignore_errors=True)
    for folder in folders:
        with (home / folder / f"kernels/cpu/{folder}_kernel.cc").open("a") as kernel:
            kernel.write(f"// {uuid.uuid4()}\n")
    command = [sys.executable, "-m", "opkit", "check", *folders, *flags, "--json", "report.json"]
    started = time.perf_counter()
    done = subprocess.run(
        command,
        cwd=home,
        env=os.environ | {"OPKIT_CACHE": str(home / "cache")},
        preexec_fn=partial(os.sched_setaffinity, 0, cores),
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return seconds, json.loads((home / "report.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, every_core = parser.parse_args().rounds, os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.copytree(EXAMPLES, home, ignore=shutil.ignore_patterns("gpu"), dirs_exist_ok=True)
        for title, (folders, flags) in JOBS.items():
            _, expected = run(home, folders, flags, every_core)  # It also warms the builds.
            times: dict[int, list[float]] = defaultdict(list)
            for _ in range(rounds):
                for cores in ({min(every_core)}, every_core):
                    seconds, report = run(home, folders, flags, cores)
                    if report != expected:
                        sys.exit(f"{title}: the report on {len(cores)} cores is another.")
                    times[len(cores)].append(seconds)
            one, many = statistics.median(times[1]), statistics.median(times[len(every_core)])
            print(
                f"{title}: {one:.1f} s on one core and {many:.1f} s on {len(every_core)} "
                f"({one / many:.2f}x), with one report"
            )


if __name__ == "__main__":
    main()
