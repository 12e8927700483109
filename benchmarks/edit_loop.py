"""Time an edit to softclip's kernel up to its verdict, beside the rebuild alone of three peers.

Each round times every contestant once, so that a machine that slows down slows them all.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from live_notebook import LiveNotebook

HERE = Path(__file__).parent
KERNEL = "kernels/cpu/softclip_kernel.cc"
_edits = itertools.count(1)


def edited(source: str, call: str = "std::tanh(", *, is_wrong: bool = False) -> str:
    """Return the source with one line that is new each time, and so changes the machine code.

    The result stays the same or, if `is_wrong`, is off by a factor that is new each time too.
    """
    head, found, tail = source.partition(call)
    assert found, f"the kernel to edit must have {call}"
    number = next(_edits)
    return f"{head}(i < -{number} ? 0 : {1 + number / 64 if is_wrong else 1}) * {call}{tail}"


def find_compilers() -> list[str]:
    clangs = filter(shutil.which, ["clang++", *(f"clang++-{n}" for n in range(25, 13, -1))])
    return ["g++", *itertools.islice(clangs, 1)]


def time_peer(peer: str, compiler: str, scratch: Path, peers: Path) -> float:
    source = Path(tempfile.mkdtemp(dir=scratch)) / "softclip.cc"
    source.write_text(edited((HERE / "peers" / f"{peer}.cc").read_text()))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    if peer == "tvm_ffi":
        environment |= {"CXX": compiler, "PYTHONPATH": str(peers.absolute())}
    command = [sys.executable, str(HERE / "rebuild_peer.py"), peer, str(source)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{peer} failed:\n{result.stderr[-2000:]}")
    return float(result.stdout.split()[-1])


class Contestant:
    """opkit with one compiler, in a notebook of its own and with an empty cache."""

    def __init__(self, compiler: str, op: Path, scratch: Path) -> None:
        home = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copytree(op, home / "softclip", copy_function=shutil.copyfile)
        self._source = self._last = (op / KERNEL).read_text()
        self._cache = home / "cache"
        self.notebook = LiveNotebook(home, {"CXX": compiler, "OPKIT_CACHE": str(self._cache)})

    def first_verdict(self) -> float:
        return self.notebook.run("%load_ext opkit_widgets\nimport opkit")[0] + self.quick()

    def quick(self, *, edit: bool = True, is_wrong: bool = False) -> float:
        self._last = edited(self._source, is_wrong=is_wrong) if edit else self._last
        cell = f"%%kernel softclip --check\n{self._last}"
        return self._timed(cell, "FAIL forward" if is_wrong else "softclip: PASSED")

    def wrong_then_right(self) -> float:
        """Return the mean of the two, since a failure takes longer than a pass."""
        return (self.quick(is_wrong=True) + self.quick()) / 2

    def full(self) -> float:
        self._last = edited(self._source)
        seconds = self.notebook.run(f"%%kernel softclip\n{self._last}")[0]
        check = 'opkit.Op("softclip").check(targets=["cpu", "paddle"])'
        return seconds + self._timed(check, "softclip: PASSED")

    def commands_run(self) -> int:
        """ninja logs a line for each."""
        return sum(len(log.read_text().splitlines()) for log in self._cache.rglob(".ninja_log"))

    def close(self) -> None:
        self.notebook.close()

    def _timed(self, cell: str, verdict: str) -> float:
        seconds, output = self.notebook.run(cell)
        if verdict not in output:
            sys.exit(output)
        return seconds


def peak_memory(compiler: str, op: Path, scratch: Path) -> int:
    """Apart from the timings, which the sampling would disturb."""
    with closing(Contestant(compiler, op, scratch)) as kit, kit.notebook.weighing() as samples:
        kit.first_verdict()
        kit.wrong_then_right()
        kit.full()
        kit.full()
    return max(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="where tvm-ffi is installed")
    parser.add_argument("--op", type=Path, default=HERE.parent / "notebooks/ops/softclip")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compilers = find_compilers()

    times: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for _ in range(options.rounds):
            times["Paddle load"].append(time_peer("paddle", "g++", scratch, options.peers))
            times["torch load_inline"].append(time_peer("torch", "g++", scratch, options.peers))
            for compiler in compilers:
                seconds = time_peer("tvm_ffi", compiler, scratch, options.peers)
                times[f"tvm-ffi load_inline, {compiler}"].append(seconds)
                with closing(Contestant(compiler, options.op, scratch)) as kit:
                    times[f"first quick verdict, {compiler}"].append(kit.first_verdict())
                    times[f"edit to quick verdict, {compiler}"] += [
                        kit.wrong_then_right() for _ in range(5)
                    ]
                    before = kit.commands_run()
                    times[f"nothing changed, {compiler}"].append(kit.quick(edit=False))
                    if kit.commands_run() != before:
                        sys.exit("The compiler ran although nothing had changed.")
                    times[f"first full check, {compiler}"].append(kit.full())
                    times[f"edit to full verdict, {compiler}"] += [kit.full() for _ in range(3)]
        memory = {compiler: peak_memory(compiler, options.op, scratch) for compiler in compilers}

    paddle = statistics.median(times["Paddle load"])
    print(f"{'':<40}{'median':>8}{'range':>18}{'Paddle load / this':>21}")
    for name, each in times.items():
        median, spread = statistics.median(each), f"{min(each):.2f} to {max(each):.2f}"
        print(f"{name:<40}{median:>7.2f}s{spread:>18}{paddle / median:>21.1f}")
    for compiler, peak in memory.items():
        print(f"peak memory, {compiler}: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
