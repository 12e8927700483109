"""What the magics say under a cell, and how they name that cell."""

import sys
from pathlib import Path
from typing import Any

from IPython.display import display
from markupsafe import Markup, escape

from opkit.base.messages import Message, catalogue, translate
from opkit.report.links import href_of, linked


def cell_label(shell: Any) -> Message:
    """Return the name by which an error refers to the running cell."""
    # The history has one entry for each cell that has a number, this one included.
    return Message("cell [{number}]", number=len(shell.history_manager.input_hist_raw) - 1)


def magic_line(shell: Any) -> int:
    """Return the line of the running cell that has the magic. IPython allows blank ones above."""
    cell: str = shell.history_manager.input_hist_raw[-1]
    above, magic, _ = cell.partition("%%")
    return above.count("\n") + 1 if magic and not above.strip() else 1


def say(message: Message) -> None:
    print(translate(message))


def warn(message: Message) -> None:
    print(translate(message), file=sys.stderr)


def say_of_file(template: str, file: Path, name: str) -> None:
    """Show a message's template, in which `{file}` stands for a file's name and links to it."""
    translated = catalogue().gettext(template)
    plain = translated.format(file=name)
    href = href_of(file) or href_of(linked(file))
    if href is None:
        print(plain)
        return
    link = Markup('<a href="{}">{}</a>').format(href, name)
    html = Markup("<pre>{}</pre>").format(escape(translated).format(file=link))
    display({"text/plain": plain, "text/html": str(html)}, raw=True)
