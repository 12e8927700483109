"""Editing Python source: definitions, imports, items of lists and docstrings.

Each function returns the whole new text, in which all that it did not touch is as it was. Nothing
is sorted or wrapped here, as upstream's linter and formatter run afterwards.
"""

import ast
import re
import textwrap
from collections.abc import Mapping

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.python import Import, Imported, Module, names_imported, parse
from opkit.source.spans import Edit, Span, splice, without_line

_TYPE_CHECKING = Imported("typing", "TYPE_CHECKING")
_INDENT = "    "


def add_definition(text: str, definition: str, *, ahead_of: Span | None = None) -> str:
    """Add a top-level definition. By default it goes last, but ahead of `if __name__ == ...`."""
    if ahead_of:
        at = ahead_of[0]
    elif main := re.search(r"^if __name__ ==", text, re.MULTILINE):
        at = main.start()
    else:
        at = len(text)
    parts = text[:at].rstrip("\n"), definition, text[at:].rstrip("\n")
    return "\n\n\n".join(filter(None, parts)) + "\n"


def add_docstrings(module: Module, docstrings: Mapping[ast.FunctionDef, str]) -> str:
    """Give top-level functions docstrings. Each comes with its quotes and a final newline."""
    edits: list[Edit] = []
    for function, docstring in docstrings.items():
        at = module.span(function.body[0])[0]
        lead = _line_before(module.text, at)
        if lead.strip():  # The body begins on the line of the `def`.
            edits.append(((at, at), f"\n{textwrap.indent(docstring, _INDENT)}{_INDENT}"))
        else:
            edits.append(((at - len(lead), at), textwrap.indent(docstring, lead) + lead))
    return splice(module.text, edits)


def add_import(module: Module, imported: Imported, *, is_unused: bool = False) -> str:
    """Add a name to a statement that imports from its module, or else add a statement.

    If the file does not use the name, the statement gets a comment that keeps linters off it.
    """
    comment = "  # noqa: F401" if is_unused else ""
    if imported.module:
        for node in module.imports_like(imported):
            if node.names[0].name != "*":
                return _add_to_statement(module, node, imported.name, comment)
    line = f"{imported}{comment}"
    if not imported.for_typing:
        return _insert_line(module.text, _place_for_import(module, imported), line)
    if others := module.imports(for_typing=True):
        return _insert_line(module.text, module.line_after(others[-1]), f"{_INDENT}{line}")
    block = f"\nif TYPE_CHECKING:\n{_INDENT}{line}"
    edited = parse(
        _insert_line(module.text, _place_for_import(module, imported), block), module.path
    )
    return edited.text if edited.find_import(_TYPE_CHECKING) else add_import(edited, _TYPE_CHECKING)


def remove_import(module: Module, imported: Imported) -> str:
    """Take a name out of its import statement, or the whole statement if it has no other."""
    for node in module.imports_like(imported):
        if [each.name for each in names_imported(node)] == [imported.name]:
            return without_line(module.text, module.span(node))
    span = module.find_import(imported)
    return remove_item(module.text, span) if span else module.text


def remove_statement(module: Module, node: ast.stmt) -> str:
    """Take out a top-level statement, and the blank lines after it."""
    start, end = module.span(node)
    return module.text[:start] + module.text[end:].lstrip("\n")


def append_string(module: Module, variable: str, string: str) -> str:
    """Add a string to the end of a top-level list or set, in the quotes of its last item."""
    items = module.find_list(variable)
    if items is None:
        raise OpkitError(
            Message(
                "{path} has no list {variable} to add {item} to.",
                path=module.path,
                variable=variable,
                item=string,
            )
        )
    if not items.elts:
        return _insert(module.text, module.span(items)[0] + 1, repr(string))
    last = module.span(items.elts[-1])
    quote = '"' if module.text[last[0]] == '"' else "'"
    return _insert_item_after(module.text, last, f"{quote}{string}{quote}")


def remove_item(text: str, span: Span) -> str:
    """Take out one of several items with its comma, and with its line if it has that to itself."""
    head, tail = text[: span[0]], text[span[1] :]
    if re.match(r",?[ \t]*\n", tail) and not _line_before(text, span[0]).strip():
        return without_line(text, span)
    if tail.startswith(","):
        return head + tail[1:].lstrip(" ")
    return head.rstrip(", ") + tail


def _add_to_statement(module: Module, node: Import, name: str, comment: str) -> str:
    """Add a name in its alphabetical place, and the comment unless there is a `noqa` already."""
    later = [each for each in node.names if each.name.lower() > name.lower()]
    if later:
        text = _insert_item_before(module.text, module.span(later[0]), name)
    else:
        text = _insert_item_after(module.text, module.span(node.names[-1]), name)
    start = module.span(node)[0]
    first_line = text[start:].partition("\n")[0]
    return text if "noqa" in first_line else _insert(text, start + len(first_line), comment)


def _place_for_import(module: Module, imported: Imported) -> int:
    """Return the offset after the opening comments, docstring and imports of a file.

    Python wants an import from `__future__` ahead of all others.
    """
    opening: list[ast.stmt] = [each for each in module.body[:1] if isinstance(each, ast.Expr)]
    if imported.module != "__future__":
        for node in module.body[len(opening) :]:
            if not isinstance(node, Import):
                break
            opening.append(node)
    if opening:
        return module.line_after(opening[-1])
    comments = re.match(r"(?:#.*\n|\n)*", module.text)
    return comments.end() if comments else 0


def _insert_item_before(text: str, neighbour: Span, item: str) -> str:
    """Insert an item, on a line of its own if its neighbour begins a line."""
    lead = _line_before(text, neighbour[0])
    gap = " " if lead.strip() else f"\n{lead}"
    return _insert(text, neighbour[0], f"{item},{gap}")


def _insert_item_after(text: str, neighbour: Span, item: str) -> str:
    """Insert an item, on a line of its own if its neighbour has one."""
    start, end = neighbour
    lead = _line_before(text, start)
    rest_of_line = re.match(r",[ \t]*(?:#.*)?\n", text[end:])
    if lead.strip() or not rest_of_line:
        return _insert(text, end, f", {item}")
    return _insert_line(text, end + rest_of_line.end(), f"{lead}{item},")


def _line_before(text: str, offset: int) -> str:
    """Return what stands before an offset on its line."""
    return text[text.rfind("\n", 0, offset) + 1 : offset]


def _insert_line(text: str, at: int, line: str) -> str:
    return _insert(text, at, f"{line}\n")


def _insert(text: str, at: int, addition: str) -> str:
    return splice(text, [((at, at), addition)])
