"""The imports that a moved function takes along, and those that it leaves unused."""

import ast
import re

from opkit.upstream.python_slots import Module, PyImport, module_of, names_defined, parse
from opkit.upstream.sink.source import Definition, absolute, names_in
from opkit.upstream.sunk import DOCS, DOCS_DECORATOR
from opkit.upstream.tree import Tree


def supply(tree: Tree, stub: ast.FunctionDef, found: Definition, home: Module) -> None:
    """Give _paddle_docs.py the names in a stub's signature, from where its old module has them."""
    evaluated = names_in(*stub.args.defaults, *filter(None, stub.args.kw_defaults))
    docs = parse(tree.read(DOCS), DOCS)
    for name in sorted(names_in(stub) - {DOCS_DECORATOR}):
        for_typing = name not in evaluated
        present = docs.imports() + (docs.imports(for_typing=True) if for_typing else [])
        if any(_bound(alias) == name for node in present for alias in node.names):
            continue
        if origin := _origin(name, found, home):
            PyImport(DOCS, *origin, for_typing=for_typing).add(tree)


def drop_unused(tree: Tree, path: str, before: Module) -> None:
    """Only those that were in use: any other is there for a reason of its own."""
    while slot := _next_unused(parse(tree.read(path), path), path, _used(before)):
        module = parse(tree.read(path), path)
        for block in module.typing_blocks:
            match block:
                case ast.If(body=[ast.Import(names=[only]) | ast.ImportFrom(names=[only])]) if (
                    slot.for_typing and ast.unparse(only) == slot.name
                ):
                    start, end = module.span(block)
                    tree.write(path, module.text[:start] + module.text[end:].lstrip("\n"))
                    break
        else:
            slot.write(tree, None)


def unused_helpers(tree: Tree, path: str, before: Module) -> list[str]:
    module = parse(tree.read(path), path)
    private = {name for node in module.body for name in names_defined(node) if name[0] == "_"}
    return sorted(private & (_used(before) - _used(module)))


def _next_unused(module: Module, path: str, was_used: set[str]) -> PyImport | None:
    idle = was_used - _used(module)
    for for_typing in (True, False):
        for node in module.imports(for_typing=for_typing):
            lines = module.text[module.span(node)[0] : module.line_after(node)]
            for alias in node.names if not re.search(r"# *noqa", lines) else ():
                if _bound(alias) in idle and module_of(node) != "paddle._C_ops":
                    return PyImport(path, ast.unparse(alias), module_of(node), for_typing)
    return None


def _used(module: Module) -> set[str]:
    exported = [node for node in module.body if "__all__" in names_defined(node)]
    listed = {n.value for e in exported for n in ast.walk(e) if isinstance(n, ast.Constant)}
    return names_in(*module.body) | set(map(str, listed))


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _origin(name: str, found: Definition, home: Module) -> tuple[str, str] | None:
    for node in (*home.imports(for_typing=True), *home.imports()):
        for alias in (each for each in node.names if _bound(each) == name):
            return ast.unparse(alias), absolute(node, found.path) if isinstance(
                node, ast.ImportFrom
            ) else ""
    own = [*home.body, *(node for block in home.typing_blocks for node in block.body)]
    if any(name in names_defined(node) for node in own):
        return name, found.module
    return (name, "paddle") if name == "Tensor" else None
