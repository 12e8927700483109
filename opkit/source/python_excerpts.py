"""Taking functions out of the folder's Python files, with what they need there."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opkit.upstream.python_slots import Import, Module, module_of, names_defined

_UPSTREAM_HAS = {"numpy", "scipy", *sys.stdlib_module_names}


@dataclass(frozen=True)
class Imported:
    module: str
    """Empty for a plain `import`."""
    alias: ast.alias
    for_typing: bool = False

    @property
    def bound(self) -> str:
        return self.alias.asname or self.alias.name.partition(".")[0]

    @property
    def package(self) -> str:
        """Upstream's relative imports all stay within paddle."""
        return (self.module or self.alias.name).partition(".")[0] or "paddle"

    def __str__(self) -> str:
        return f"from {self.module} " * bool(self.module) + f"import {ast.unparse(self.alias)}"


@dataclass(frozen=True)
class Excerpt:
    imports: tuple[str, ...]
    definitions: str


def imported_by(module: Module) -> Iterator[Imported]:
    for for_typing in (False, True):
        for node in module.imports(for_typing=for_typing):
            yield from (Imported(module_of(node), alias, for_typing) for alias in node.names)


def names_read(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


def excerpt(module: Module, function: str, renamed: str) -> Excerpt | None:
    """`None` if it is not there, or needs what upstream's CI lacks, as torch."""
    needed, taken = {function}, list[ast.stmt]()
    while (more := [each for each in module.body if needed & {*names_defined(each)}]) != taken:
        taken, needed = more, needed | names_read(more)
    imports = [each for each in imported_by(module) if each.bound in needed]
    inner = [each for node in taken for each in ast.walk(node) if isinstance(each, Import)]
    used = imports + [Imported(module_of(node), alias) for node in inner for alias in node.names]
    # Any other statement, such as a loop or a `try`, may set something up that the function reads.
    others = [
        each for each in module.body if not names_defined(each) and not isinstance(each, Import)
    ]
    touched = {name for each in others for node in ast.walk(each) for name in _bound_by(node)}
    if not taken or touched & needed or any(each.package not in _UPSTREAM_HAS for each in used):
        return None
    text = "\n\n\n".join(map(module.source, taken))
    return Excerpt(tuple(map(str, imports)), re.sub(rf"\b{function}\b", renamed, text))


def _bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.alias):
        return {Imported("", node).bound}
    return names_read([node]) | {*names_defined(node)} if isinstance(node, ast.stmt) else set()
