"""How the full check's time and memory grow with `scale`: more random cases, and larger ones."""

import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from live_notebook import LiveNotebook

OP = Path(__file__).parent.parent / "notebooks/ops/minmax"
SCALES = (1, 3, 10)


def measure(scale: int, home: Path) -> tuple[int, int, float, int]:
    """Cases, values compared, seconds and peak bytes, with the op built and the servers running."""
    with closing(LiveNotebook(home, {})) as notebook:
        notebook.run("import opkit\nop = opkit.Op('op')\nop.check(scale=0.01)")
        seconds, text = notebook.run(f"op.check(scale={scale})")
        with notebook.weighing() as samples:
            notebook.run(f"op.check(scale={scale})")
    counts = re.search(r"PASSED .* (\d+) cases, ([\d,]+) values", text)
    assert counts, text
    return int(counts[1]), int(counts[2].replace(",", "")), seconds, max(samples)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(OP, Path(home) / "op", ignore=shutil.ignore_patterns("gpu"))
        rows = {scale: measure(scale, Path(home)) for scale in SCALES}
    _, _, first_seconds, first_peak = rows[SCALES[0]]
    print(f"{'scale':>5}{'cases':>7}{'values':>12}{'time':>16}{'peak memory':>19}")
    for scale, (cases, values, seconds, peak) in rows.items():
        print(
            f"{scale:>5}{cases:>7}{values:>12,}{seconds:>8.1f}s ({seconds / first_seconds:.1f}x)"
            f"{peak / 1e9:>9.2f} GB ({peak / first_peak:.1f}x)"
        )


if __name__ == "__main__":
    main()
