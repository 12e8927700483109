"""The notebooks that come with the kit, and their copies in the reader's language.

There is one set of notebooks, in English. A copy has the same cells, and each paragraph of its
Markdown is looked up in the catalogue of messages. So the code of two languages cannot drift apart.
"""

import importlib.util
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opkit.base.messages import LANGUAGES, catalogue
from opkit.base.writing import write_if_changed

_NOT_SHIPPED = re.compile(r"^(?:__init__\.py|work/|opkit-links/)|(?:^|/)(?:\.|__pycache__)")
"""In an editable install, the folder also holds what running the notebooks there has left."""
_BETWEEN_PARAGRAPHS = re.compile(
    r"(\n*```.*?```\n*|\n*\$\$.*?\$\$\n*|\n*</details>\n*|\n\n+)", re.S
)
"""Code, displayed formulas and closing tags are the same in every language."""


def copy_notebooks(destination: Path) -> None:
    """Copy the files that are not there yet, and put the lessons into the reader's language.

    A file that is there may hold the user's work. In a notebook, only paragraphs that are still as
    the kit wrote them are replaced.
    """
    shipped = home_of("opkit_notebooks")
    for file in shipped.rglob("*"):
        relative = file.relative_to(shipped)
        if not file.is_file() or _NOT_SHIPPED.search(relative.as_posix()):
            continue
        if not (destination / relative).exists():
            write_if_changed(destination / relative, file.read_bytes())
        if file.suffix == ".ipynb" and destination.resolve() != shipped.resolve():
            _replace_paragraphs(destination / relative, _translations_for(file))


def paragraphs_of(notebook: Path) -> Iterator[str]:
    """Yield the paragraphs of a notebook that a translation replaces."""
    for cell in _markdown_cells(json.loads(notebook.read_bytes())):
        yield from filter(None, _BETWEEN_PARAGRAPHS.split("".join(cell["source"]))[::2])


def home_of(package: str) -> Path:
    """Return a package's folder, without importing it."""
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _translations_for(shipped: Path) -> dict[str, str]:
    """Return each paragraph in the reader's language, by its text in any language."""
    return {
        catalogue(language).gettext(english): catalogue().gettext(english)
        for english in paragraphs_of(shipped)
        for language in LANGUAGES
    }


def _replace_paragraphs(file: Path, replacements: Mapping[str, str]) -> None:
    try:
        notebook = json.loads(file.read_bytes())
        cells = [(cell, "".join(cell["source"])) for cell in _markdown_cells(notebook)]
    except (ValueError, LookupError, TypeError):
        return  # The file is the user's, and JupyterLab will say what is wrong with it.
    has_changed = False
    for cell, text in cells:
        replaced = "".join(replacements.get(part, part) for part in _BETWEEN_PARAGRAPHS.split(text))
        if replaced != text:
            cell["source"] = replaced.splitlines(keepends=True)
            has_changed = True
    if has_changed:
        write_if_changed(file, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")


def _markdown_cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "markdown"]
