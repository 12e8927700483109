"""A miniature of Paddle's repository, for the lessons that write into a checkout."""

import shutil
from pathlib import Path

from opkit.build.wheel import find_wheel

TEMPLATE = Path(__file__).parent / "practice_checkout"


def checkout(path: str) -> Path:
    """Make one at `path`. One that is there already is left as it is."""
    root = Path(path)
    if not root.exists():
        shutil.copytree(TEMPLATE, root, ignore=shutil.ignore_patterns("__pycache__", ".ipynb_*"))
        link_headers(root)
    return root


def link_headers(root: Path) -> None:
    """Those that every kernel includes are the installed Paddle's."""
    for shared in ("common", "phi/core", "phi/common", "phi/backends"):
        (root / "paddle" / shared).symlink_to(find_wheel().include / "paddle" / shared)
