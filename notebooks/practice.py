"""A miniature of Paddle's repository, for the lessons that write into a checkout."""

import shutil
from pathlib import Path

from opkit.build.paddle_install import find_paddle_install

TEMPLATE = Path(__file__).parent / "practice_checkout"
EXAMPLES = Path(__file__).parent / "ops"


def checkout(path: str) -> Path:
    """Make a practice checkout at `path`. One that is there already is left as it is."""
    root = Path(path)
    if not root.exists():
        shutil.copytree(TEMPLATE, root, ignore=shutil.ignore_patterns("__pycache__", ".ipynb_*"))
        link_headers(root)
        _copy_helpers(root)
    return root


def example(path: str) -> Path:
    """Copy the CPU part of the example op that `path` is named after, unless it is there."""
    folder = Path(path)
    if not folder.exists():
        shutil.copytree(EXAMPLES / folder.name, folder, ignore=shutil.ignore_patterns("gpu"))
    return folder


def link_headers(root: Path) -> None:
    """Link to the installed Paddle's copies of the headers that every kernel includes."""
    include = find_paddle_install().include
    for shared in ("common", "phi/core", "phi/common", "phi/backends"):
        (root / "paddle" / shared).symlink_to(include / "paddle" / shared)


def _copy_helpers(root: Path) -> None:
    """Copy the helpers that kernels share. An export would write through a link, into Paddle."""
    source = find_paddle_install().include / "paddle/phi/kernels"
    target = root / "paddle/phi/kernels"
    for folder in ("funcs", "primitive"):
        shutil.copytree(source / folder, target / folder)
    for header in ("empty_kernel.h", "full_kernel.h"):
        shutil.copy(source / header, target)
