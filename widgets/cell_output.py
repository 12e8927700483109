"""What the magics say under a cell, and how they name that cell."""

from pathlib import Path
from typing import Any

from IPython.display import display
from markupsafe import Markup

from opkit.report.links import href_of


def cell_label(shell: Any) -> str:
    # The history has one entry for each cell that has a number, this one included.
    return f"cell [{len(shell.history_manager.input_hist_raw) - 1}]"


def magic_line(shell: Any) -> int:
    """Return the line of the running cell that has the magic. IPython allows blank ones above."""
    cell: str = shell.history_manager.input_hist_raw[-1]
    above, magic, _ = cell.partition("%%")
    return above.count("\n") + 1 if magic and not above.strip() else 1


def link_to(file: Path, text: str) -> Markup:
    """Return `text` as HTML, and as a link to the file if JupyterLab can open that."""
    if href := href_of(file):
        return Markup('<a href="{}">{}</a>').format(href, text)
    return Markup("{}").format(text)


def say_of_file(template: str, file: Path, name: str) -> None:
    """Show a sentence in which `{file}` stands for the name of a file, and links to it."""
    plain = template.format(file=name)
    if href_of(file) is None:
        print(plain)
        return
    html = Markup("<pre>{}</pre>").format(Markup(template).format(file=link_to(file, name)))
    display({"text/plain": plain, "text/html": str(html)}, raw=True)
