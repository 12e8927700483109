"""Time the emulator: softclip on a million elements beside the CPU kernel, and the edit loop."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from edit_loop import HERE, edited, find_compilers, time_peer
from live_notebook import LiveNotebook

from opkit.build.builder import build
from opkit.build.paddle_install import find_paddle_install
from opkit.build.phi_toolchain import Profile
from opkit.run.calls import Request, Run
from opkit.run.host.runner import Runner
from opkit.run.host.targets import CPU, EMULATED, Target
from opkit.run.loadable import OpUnderTest
from opkit.spec.folder import OpFolder

KERNEL = "kernels/gpu/softclip_kernel.cu"
ROUNDS = 5


def time_kernel(op: Path, target: Target) -> float:
    """The forward kernel alone, in float32."""
    folder = OpFolder.open(op)
    x = np.random.default_rng(0).standard_normal(10**6, dtype=np.float32)
    under_test, paddle = OpUnderTest(folder.spec, folder.implementation()), find_paddle_install()
    built = build(folder.spec, under_test.sources, paddle, Profile.FULL, kind=target.platform)
    with closing(Runner(target, under_test, paddle, built, timeout=60)) as runner:
        run = runner.run(Request({"x": x, "limit": 1.0}, timed_runs=ROUNDS))
    assert isinstance(run, Run), run
    return run.seconds


def time_edits(op: Path, home: Path) -> tuple[float, float]:
    """The first quick verdict from an empty cache, and the median of those after an edit."""
    shutil.copytree(op, home / "softclip", copy_function=shutil.copyfile)
    source, times = (op / KERNEL).read_text(), []
    with closing(LiveNotebook(home, {"OPKIT_CACHE": str(home / "cache")})) as notebook:
        notebook.run("%load_ext opkit_widgets")
        for _ in range(1 + ROUNDS):
            cell = f"%%kernel softclip --gpu --check\n{edited(source, 'tanh(')}"
            seconds, output = notebook.run(cell)
            if "softclip: PASSED" not in output:
                sys.exit(output)
            times.append(seconds)
    return times[0], statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", type=Path, default=HERE.parent / "notebooks/ops/softclip")
    op = parser.parse_args().op
    with tempfile.TemporaryDirectory() as scratch:
        paddle = statistics.median(
            time_peer("paddle", "g++", Path(scratch), HERE) for _ in range(3)
        )
        print(f"Paddle load: {paddle:.1f} s")
        for compiler in find_compilers():
            os.environ["CXX"] = compiler
            cpu, emulated = time_kernel(op, CPU), time_kernel(op, EMULATED)
            first, edit = time_edits(op, Path(tempfile.mkdtemp(dir=scratch)))
            print(
                f"{compiler}: a million elements take {emulated * 1000:.0f} ms emulated and "
                f"{cpu * 1000:.1f} ms on the CPU ({emulated / cpu:.0f}x).\n"
                f"  edit to quick verdict: {edit:.2f} s ({edit / paddle:.2f} loads), "
                f"first: {first:.1f} s"
            )


if __name__ == "__main__":
    main()
