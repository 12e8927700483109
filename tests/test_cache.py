"""The cache is shared, bounded and cleared, and no accident to it or the disk costs any source."""

import os
import re
import resource
import shutil
import subprocess
import sys

import pytest

from folders import EXAMPLES, FORMULA, edit, opkit
from opkit import Op, OpkitError
from opkit.base import cache
from opkit.base.files import digest


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("OPKIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def add_entry(name, megabytes=1):
    """From a process that then ends, and so gives up its lease."""
    code = (
        "import sys; from opkit.base import cache; entry = cache.lease('ops', sys.argv[1]);"
        f"entry.mkdir(exist_ok=True); (entry / 'data').write_bytes(bytes({megabytes} * 10**6))"
    )
    subprocess.run([sys.executable, "-c", code, digest(name)], check=True)


def present(root, names):
    return [name for name in names if (root / "ops" / digest(name)).exists()]


def test_the_least_recently_used_go_first(root, monkeypatch):
    monkeypatch.setenv("OPKIT_CACHE_GB", "0.0025")
    for name in "abacd":
        add_entry(name)
    assert present(root, "abcd") == ["a", "c", "d"]


def test_clearing_spares_what_is_in_use_and_what_is_not_the_kits(root):
    add_entry("idle")
    cache.lease("ops", digest("busy")).mkdir()
    mine = shutil.copytree(EXAMPLES / "trace", root / "ops" / "trace")
    (root / "ops" / digest("link")).symlink_to(mine)
    done = opkit("cache", "--clear")
    assert (done.returncode, "1 entries are in use" in done.stdout) == (0, True)
    assert present(root, ["idle", "busy", "link"]) == ["busy"]
    assert (mine / "op.yaml").is_file()


def test_a_bad_limit_is_named(root, monkeypatch):
    monkeypatch.setenv("OPKIT_CACHE_GB", "plenty")
    done = opkit("cache")
    assert (done.returncode, "OPKIT_CACHE_GB is 'plenty'" in done.stderr) == (2, True)


@pytest.mark.long
def test_it_is_shared_from_empty_and_heals_when_damaged(root, example):
    op, other = example("softclip", gpu=True), example("trace")
    command = [sys.executable, "-m", "opkit", "check", "--quick"]
    running = [subprocess.Popen([*command, each.path]) for each in (op, op, other)]
    assert [process.wait() for process in running] == [0, 0, 0]
    both = ["check", "--quick", "--target=cpu", "--target=emulated", op.path]
    assert opkit(*both).returncode == 0

    def zero(file):
        """As a failing disk might, with the size and the time as they were."""
        status = file.stat()
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    def truncate(file):
        os.truncate(file, file.stat().st_size // 2)

    for damage, suffixes in ((zero, (".so", ".o", ".h")), (truncate, None)):
        for file in root.rglob("*"):
            if file.is_file() and (suffixes is None or file.suffix in suffixes):
                damage(file)
        done = opkit(*both)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_a_copy_of_the_cache_needs_no_compiling(softclip, root):
    objects = softclip.build().parent / "objects"
    before = {file: file.stat().st_mtime_ns for file in objects.rglob("*.o")}
    shutil.copytree(root.rename(root.with_name("saved")), root)
    softclip.build()
    assert before and {file: file.stat().st_mtime_ns for file in before} == before


def contents(op):
    return {file: file.read_bytes() for file in op.path.rglob("*") if file.is_file()}


def test_a_write_that_is_cut_short_loses_no_source(softclip):
    """A limit on the size of files stops a write halfway, as a full disk does."""
    assert softclip.check(quick=True).passed
    edit(softclip, "softclip_kernel.cc", FORMULA, f"{FORMULA}  // mine")
    before = contents(softclip)

    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

    for command in (["edit", "--args", "(Tensor x, float limit, int k = 1)"], ["check", "--quick"]):
        done = opkit(*command, softclip.path, preexec_fn=cramped)
        assert done.returncode == 2, done.stdout + done.stderr
        assert re.match("error: .*(cannot be written|is full)", done.stderr)
        assert contents(softclip) == before
    assert softclip.check(quick=True).passed


def test_a_cache_that_cannot_be_made_is_named(softclip, root):
    root.write_text("a file")
    with pytest.raises(OpkitError, match="set OPKIT_CACHE to another folder"):
        Op(softclip).build()
