import subprocess
import sys

from folders import ROOT


def test_nothing_that_was_released_has_gone():
    listed = subprocess.run(
        [sys.executable, ROOT / "tests/interface.py"], capture_output=True, text=True, check=True
    )
    releases = sorted((ROOT / "tests/released").glob("*.txt"))
    released = {line for file in releases for line in file.read_text().splitlines()}
    assert released
    assert sorted(released - set(listed.stdout.splitlines())) == []
