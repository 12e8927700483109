"""The imports that a moved function takes along, and those that it leaves unused."""

import ast
import re
from dataclasses import replace

from opkit.source import python_edits
from opkit.source.python import (
    Imported,
    Module,
    imported_by,
    names_defined,
    names_imported,
    names_read,
    nodes_in,
    parse,
)
from opkit.upstream.python_slots import PyImport
from opkit.upstream.sink.finder import C_OPS, ApiDefinition, absolute_module
from opkit.upstream.sunk import DOCS, DOCS_DECORATOR
from opkit.upstream.tree import Tree


def supply(tree: Tree, stub: ast.FunctionDef, found: ApiDefinition, home: Module) -> None:
    """Give _paddle_docs.py the names in a stub's signature, from where its old module has them."""
    evaluated = names_read([*stub.args.defaults, *filter(None, stub.args.kw_defaults)])
    present = list(imported_by(parse(tree.read(DOCS), DOCS)))
    for name in sorted(names_read([stub]) - {DOCS_DECORATOR}):
        for_typing = name not in evaluated
        if any(each.bound == name and (for_typing or not each.for_typing) for each in present):
            continue
        if origin := _origin(name, found, home):
            PyImport.of(DOCS, replace(origin, for_typing=for_typing)).add(tree)


def drop_unused(tree: Tree, before: Module) -> None:
    """Remove the imports that were in use before and are no longer.

    One that was never in use is there for a reason of its own, and stays.
    """
    path, were_used = before.path, _used(before)
    while True:
        module = parse(tree.read(path), path)
        unused = _first_import_of(module, were_used - _used(module))
        if unused is None:
            return
        if block := _block_of_its_own(module, unused):
            tree.write(path, python_edits.remove_statement(module, block))
        else:
            tree.write(path, python_edits.remove_import(module, unused))


def unused_helpers(tree: Tree, before: Module) -> list[str]:
    """Return the private definitions that were in use before and are no longer."""
    module = parse(tree.read(before.path), before.path)
    private = {name for name in module.defined_names if name.startswith("_")}
    return sorted(private & (_used(before) - _used(module)))


def _first_import_of(module: Module, names: set[str]) -> Imported | None:
    """Return an import of one of the names. Re-exports, which others may rely on, are passed by."""
    for for_typing in (True, False):
        for node in module.imports(for_typing=for_typing):
            if re.search(r"# *noqa", module.text[module.span(node)[0] : module.line_after(node)]):
                continue
            for imported in names_imported(node, for_typing=for_typing):
                if imported.bound in names and imported.module != C_OPS:
                    return imported
    return None


def _block_of_its_own(module: Module, imported: Imported) -> ast.If | None:
    """Return the `if TYPE_CHECKING` that would be empty without this import."""
    if not imported.for_typing:
        return None
    for block in module.typing_blocks:
        match block.body:
            case [ast.Import(names=[only]) | ast.ImportFrom(names=[only])]:
                if ast.unparse(only) == imported.name:
                    return block
    return None


def _used(module: Module) -> set[str]:
    """Return the names that a module mentions in its code or lists in `__all__`."""
    lists = [node for node in module.body if "__all__" in names_defined(node)]
    exported = {str(each.value) for each in nodes_in(lists) if isinstance(each, ast.Constant)}
    return names_read(module.body) | exported


def _origin(name: str, found: ApiDefinition, home: Module) -> Imported | None:
    """Return how another module can import what `name` means in the function's old module."""
    for node in (*home.imports(for_typing=True), *home.imports()):
        for imported in names_imported(node):
            if imported.bound == name:
                return replace(imported, module=absolute_module(node, found.path))
    own = [*home.body, *(node for block in home.typing_blocks for node in block.body)]
    if any(name in names_defined(node) for node in own):
        return Imported(found.module, name)
    return Imported("paddle", name) if name == "Tensor" else None
