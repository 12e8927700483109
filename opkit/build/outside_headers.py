"""Noticing a change in a header that lies outside the op's folder, whatever its time stamp says.

The folder's own files are staged by content. One that is included by its full path, or through
CPATH, is read where it lies, and ninja would miss an edit that keeps its time, as `cp -p`, `tar`
and `rsync` make. The headers of the system, of Paddle and of the kit are left to the toolchain's
key, for they are thousands.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opkit.base import cache
from opkit.base.process import run_program
from opkit.build.checksums import ChecksumManifest
from opkit.build.compiler import NATIVE
from opkit.build.ninja_runner import find_ninja
from opkit.build.paddle_install import find_eigen
from opkit.build.phi_toolchain import PhiToolchain

_SYSTEM = ("/usr/include", "/usr/lib", "/usr/bin/../lib", "/usr/local/cuda")


@contextmanager
def watching_outside_headers(directory: Path, toolchain: PhiToolchain) -> Iterator[None]:
    """Run a build in this block. It starts afresh if such a header of the last one has changed."""
    manifest = ChecksumManifest(directory / "outside_headers.json")
    if manifest.damaged():
        shutil.rmtree(directory / "objects", ignore_errors=True)
    before = _size_of_depfile_log(directory)
    yield
    if _size_of_depfile_log(directory) == before:
        return  # Nothing was compiled.
    listing = run_program([find_ninja(), "-t", "deps"], cwd=directory, timeout=60).output
    known = [*_SYSTEM, toolchain.paddle.include, NATIVE, cache.root(), find_eigen()]
    prefixes = tuple(str(folder) for folder in known if folder)
    # ninja lists each dependency on a line of its own. The staged ones have relative paths.
    outside = re.findall(r"^    ((?:/|\.\./).*)", listing, re.MULTILINE)
    manifest.record({header for header in outside if not header.startswith(prefixes)})


def _size_of_depfile_log(directory: Path) -> int:
    log = directory / ".ninja_deps"
    return log.stat().st_size if log.exists() else 0
