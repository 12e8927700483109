"""A command that is stopped while it writes leaves all or nothing."""

import signal
import subprocess
import sys

import pytest

from opkit.upstream.checkout import Checkout
from whole_checkout import changed, snapshot

pytestmark = pytest.mark.unit

# The signal is a real one. The hook only chooses its moment: just before the second rename.
SCRIPT = """
import os, sys
from pathlib import Path
from opkit.upstream.tree import Tree, apply

renames = []

def stop_at_second_rename(event, arguments):
    if event == "os.rename":
        renames.append(arguments)
        if len(renames) == 2:
            os.kill(os.getpid(), int(sys.argv[2]))

tree = Tree(Path(sys.argv[1]))
for path in sys.argv[3:]:
    tree.write(path, "new\\n")
sys.addaudithook(stop_at_second_rename)
apply([tree])
"""
PATHS = [
    "paddle/phi/infermeta/unary.cc",
    "paddle/phi/kernels/new.h",
    "paddle/phi/ops/yaml/ops.yaml",
]


def stopped(checkout, number):
    done = subprocess.run([sys.executable, "-c", SCRIPT, checkout, str(int(number)), *PATHS])
    assert done.returncode == -number


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_waits_for_the_last_file(checkout, number):
    before = snapshot(checkout)
    stopped(checkout, number)
    assert changed(checkout, before) == set(PATHS)


def test_the_next_command_undoes_a_killed_one(checkout, capsys):
    before = snapshot(checkout)
    stopped(checkout, signal.SIGKILL)
    assert PATHS[0] in changed(checkout, before)
    Checkout.open(checkout)
    assert snapshot(checkout) == before
    assert "was killed while it wrote" in capsys.readouterr().err


def test_work_done_since_the_kill_is_kept(checkout, capsys):
    stopped(checkout, signal.SIGKILL)
    (checkout / PATHS[0]).write_text("mine\n")
    Checkout.open(checkout)
    assert (checkout / PATHS[0]).read_text() == "mine\n"
    assert f"are left so: {PATHS[0]}" in capsys.readouterr().err
