"""Taking functions out of the folder's Python files, with what they need there."""

import ast
import re
import sys
from dataclasses import dataclass

from opkit.source.python import (
    Import,
    Module,
    imported_by,
    names_defined,
    names_imported,
    names_read,
    nodes_in,
)

_PACKAGES_IN_UPSTREAM_CI = {"numpy", "scipy", *sys.stdlib_module_names}


@dataclass(frozen=True)
class Excerpt:
    """Definitions that can be copied into another file, with the import lines that they need."""

    imports: tuple[str, ...]
    definitions: str


def excerpt(module: Module, function: str, renamed: str) -> Excerpt | None:
    """Return a function under a new name, with the definitions that it relies on.

    The answer is None if the function is missing, or if a copy might not work in upstream's CI.
    """
    taken, needed = _definitions_behind(module, function)
    if not taken or needed & _names_in_other_statements(module):
        return None
    imports = [each for each in imported_by(module) if each.bound in needed]
    inner_imports = [
        each
        for node in nodes_in(taken)
        if isinstance(node, Import)
        for each in names_imported(node)
    ]
    if any(each.package not in _PACKAGES_IN_UPSTREAM_CI for each in imports + inner_imports):
        return None
    text = "\n\n\n".join(map(module.source, taken))
    return Excerpt(tuple(map(str, imports)), re.sub(rf"\b{function}\b", renamed, text))


def _definitions_behind(module: Module, name: str) -> tuple[list[ast.stmt], set[str]]:
    """Return the definitions that a name leads to, directly or not, and all names that they use."""
    needed = {name}
    while True:
        taken = [each for each in module.body if needed.intersection(names_defined(each))]
        more = names_read(taken) - needed
        if not more:
            return taken, needed
        needed |= more


def _names_in_other_statements(module: Module) -> set[str]:
    """Return the names in what is neither a definition nor an import, such as a loop or a `try`.

    Such a statement is not copied, and may set up something that the function reads.
    """
    others = [each for each in module.body if not (names_defined(each) or isinstance(each, Import))]
    names = names_read(others)
    for node in nodes_in(others):
        if isinstance(node, Import):
            names.update(each.bound for each in names_imported(node))
        elif isinstance(node, ast.stmt):
            names.update(names_defined(node))
    return names
