"""Running the notebooks that come with the kit: in JupyterLab, or headless."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.build.ninja_runner import locked
from opkit.build.paddle_install import find_paddle_install
from opkit.build.phi_toolchain import PhiToolchain
from opkit.course import copy_notebooks, home_of

START_PAGE = "00_start.ipynb"
MAIN_NOTEBOOK = "01_first_op.ipynb"


@dataclass(frozen=True)
class Demo:
    """What came of running the main notebook."""

    notebook: Path
    """The notebook, with its outputs."""
    report: str
    """The text of the last report that it showed."""
    error: str = ""
    is_op_at_fault: bool = False


def open_lab(directory: Path, jupyter_arguments: Sequence[str]) -> NoReturn:
    """Become JupyterLab. It keeps its token, and listens on this machine only."""
    directory = directory.resolve()
    copy_notebooks(directory)
    options = [
        f"--ServerApp.root_dir={directory}",
        f"--LabApp.default_url=/lab/tree/{START_PAGE}",
        # An editable install leaves out the copy that Jupyter would find by itself.
        f"--LabApp.extra_labextensions_path={home_of('opkit_widgets') / 'labextensions'}",
    ]
    if not any(argument.startswith(("--ip", "--ServerApp.ip")) for argument in jupyter_arguments):
        options.append("--ip=127.0.0.1")
    if os.geteuid() == 0:
        options.append("--allow-root")  # As in Paddle's Docker images.
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *options, *jupyter_arguments])


def run_demo() -> Demo:
    """Run the main notebook from the start, in the cache."""
    import nbformat
    import papermill
    from traitlets.config import Config

    # A missing compiler is said plainly here, and not from within a cell.
    PhiToolchain.find(find_paddle_install())
    home = cache.lease("demo", digest(MAIN_NOTEBOOK))
    with locked(home):
        directory = home / "notebooks"
        shutil.rmtree(directory, ignore_errors=True)
        copy_notebooks(directory)
        executed = home / MAIN_NOTEBOOK
        error, is_op_at_fault = "", False
        try:
            papermill.execute_notebook(
                directory / MAIN_NOTEBOOK,
                executed,
                cwd=directory,
                config=Config(KernelManager={"transport": "ipc"}),
                progress_bar=sys.stderr.isatty(),
            )
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
            is_op_at_fault = failure.ename != OpkitError.__name__
        cells = nbformat.read(executed, as_version=4).cells  # type: ignore[no-untyped-call]
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    reports = [data["text/plain"] for data in shown if "opkit-report" in data.get("text/html", "")]
    return Demo(executed, reports[-1] if reports else "", error, is_op_at_fault)
