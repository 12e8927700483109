"""Keeps the Chinese catalogue in step with the source. `make messages` runs this file.

A new message is added with no translation, and one that has left the source is dropped. Write the
missing translations into opkit.po, and run it again to compile them.
"""

import ast
import io
import re
from pathlib import Path

from babel.messages import mofile, pofile
from babel.messages.extract import extract_from_file

from opkit.course import paragraphs_of
from opkit.infer.adapters import all_adapters

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "opkit/base/locale/zh/LC_MESSAGES/opkit.po"
COMPILED = SOURCE.with_suffix(".mo")

_IN_PYTHON = ("Message", "template", "plural")
_IN_CPP = re.compile(r'\b(?:Sentence|Unsupported(?:Error)?)\(\s*((?:"(?:\\.|[^"\\])*"\s*)+)')


def messages_in_source():
    """Return the first file that has each template. That of a plural is a pair."""
    found = {}
    patterns = "opkit/**/*.*", "widgets/*.py", "notebooks/*.ipynb"
    for file in [file for pattern in patterns for file in sorted(ROOT.glob(pattern))]:
        for message in _messages_in(file):
            found.setdefault(message, file.relative_to(ROOT).as_posix())
    return found


def _messages_in(file):
    if file.suffix == ".py":
        for node in ast.walk(ast.parse(file.read_bytes())):
            name = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
            if name in _IN_PYTHON and isinstance(node.args[0], ast.Constant):
                first = node.args[0].value
                yield (first, node.args[1].value) if name == "plural" else first
    elif file.name.endswith(".j2") and "report" in file.parts:
        options = {"newstyle_gettext": "true", "silent": "false"}
        yield from (each[1] for each in extract_from_file("jinja2", file, options=options))
    elif file.suffix in (".cc", ".h", ".cu"):
        for literals in _IN_CPP.findall(file.read_text()):
            yield ast.literal_eval(f"({literals})")
    elif file.suffix == ".ipynb":
        yield from paragraphs_of(file)
    elif file.name == "adapters.yaml":
        for adapter in all_adapters().values():
            yield from filter(None, (adapter.convention, adapter.why_not))


def read_catalogue():
    with SOURCE.open("rb") as stream:
        return pofile.read_po(stream, abort_invalid=True)


def compiled(catalogue):
    stream = io.BytesIO()
    mofile.write_mo(stream, catalogue)
    return stream.getvalue()


def update():
    catalogue = read_catalogue()
    known = {message.id: message.string for message in catalogue if message.id}
    for key in known:
        catalogue.delete(key)
    for key, file in messages_in_source().items():
        catalogue.add(key, known.get(key, ""), locations=[(file, None)]).flags.clear()
        if not any(known.get(key, "")):
            print(f"{file}: no translation of {key!r}")
    with SOURCE.open("wb") as stream:
        pofile.write_po(stream, catalogue, width=0, include_lineno=False)
    COMPILED.write_bytes(compiled(read_catalogue()))


if __name__ == "__main__":
    update()
