"""Links from a notebook's output to files, which JupyterLab opens in a tab of its own.

JupyterLab resolves a relative href against the folder of the notebook. It serves only what lies
under its root folder, and nothing whose path from there has a name that starts with a dot.
"""

import json
import os
from pathlib import Path
from urllib.parse import quote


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


def notebook_folder() -> Path | None:
    """Return the folder of the notebook that a Jupyter server started this process for, if any."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return notebook.parent if notebook.is_absolute() else None


def _server_root(folder: Path) -> Path:
    """Return the server's root, or else the notebook's folder, which is certain to be under it."""
    from jupyter_core.paths import jupyter_runtime_dir

    record = Path(jupyter_runtime_dir(), f"jpserver-{os.environ.get('JPY_PARENT_PID')}.json")
    try:
        root = Path(json.loads(record.read_bytes())["root_dir"])
    except (OSError, ValueError, KeyError):
        return folder
    return root if folder.is_relative_to(root) else folder
