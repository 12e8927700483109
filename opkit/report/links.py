"""Links from a notebook's output to files, which JupyterLab opens in a tab of its own.

JupyterLab resolves a relative href against the folder of the notebook. It serves only what lies
under its root folder, and nothing whose path from there has a name that starts with a dot. It
does follow symbolic links, so any other file is opened through a link beside the notebook.
"""

import contextlib
import json
import os
import re
from pathlib import Path
from urllib.parse import quote

LINKS = "opkit-links"
"""This folder beside a notebook holds only symbolic links, and may be deleted at any time."""


def href_of(file: Path) -> str | None:
    """Return the href by which the running notebook opens a file, or None if there is none."""
    folder = notebook_folder()
    if folder is None:
        return None
    root = _server_root(folder)
    # JupyterLab follows symbolic links, so a real path may have to be named through one.
    real = Path(os.path.realpath(file))
    spellings = [Path(os.path.normpath(file.absolute()))]
    for top in (root, folder):
        if real.is_relative_to(top.resolve()):
            spellings.append(top / real.relative_to(top.resolve()))
    for served in spellings:
        if not served.is_relative_to(root):
            continue
        if not any(name.startswith(".") for name in served.relative_to(root).parts):
            return quote(os.fsencode(os.path.relpath(served, folder)))
    return None


def linked(file: Path) -> Path:
    """Return a symbolic link to a file that JupyterLab can open, or the file if none can be made.

    Even a file that JupyterLab could open gets one, because JupyterLab leaves .ipynb_checkpoints
    beside what it opens, and that must not get into a pull request.
    """
    folder = notebook_folder()
    if folder is None:
        return file
    target, home = Path(os.path.realpath(file)), folder.resolve()
    top = home if target.is_relative_to(home) else target.anchor
    names = [re.sub(r"^\.", "_", name) for name in target.relative_to(top).parts]
    if target.suffix == ".md":
        names[-1] += ".txt"  # JupyterLab would open Markdown in a preview that cannot be edited.
    link = folder.joinpath(LINKS, *names)
    with contextlib.suppress(OSError):  # The folder may be read-only, or take no symbolic links.
        link.parent.mkdir(parents=True, exist_ok=True)
        (folder / LINKS / ".gitignore").write_text("*\n")
        if link.is_symlink():
            link.unlink()
        link.symlink_to(target)
        return link
    return file


def notebook_folder() -> Path | None:
    """Return the folder of the notebook that this process runs, or None if it runs none."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    if notebook.is_absolute():
        return notebook.parent
    # papermill names no notebook, and its kernel works where the notebook usually is.
    if "JPY_PARENT_PID" in os.environ:
        with contextlib.suppress(FileNotFoundError):
            return Path.cwd()
    return None


def _server_root(folder: Path) -> Path:
    """Return the server's root, or else the notebook's folder, which is certain to be under it."""
    from jupyter_core.paths import jupyter_runtime_dir

    record = Path(jupyter_runtime_dir(), f"jpserver-{os.environ.get('JPY_PARENT_PID')}.json")
    try:
        root = Path(json.loads(record.read_bytes())["root_dir"])
    except (OSError, ValueError, KeyError):
        return folder
    return root if folder.is_relative_to(root) else folder
