"""Whether the checkout has what an export imports from Paddle. The wheel's names may have moved."""

import ast
from collections.abc import Sequence
from importlib.util import resolve_name

from opkit.base.messages import Message, lines, listed
from opkit.base.results import Verdict
from opkit.source.python import names_defined, names_imported, nodes_in, parse
from opkit.upstream.python_slots import PyImport
from opkit.upstream.tree import Tree

FRAMEWORK = "python/paddle/framework/__init__.py"

_DTYPE_CONVERSIONS = ("convert_np_dtype_to_dtype_", "convert_nptype_to_datatype_or_vartype")
"""What paddle.framework has called the function that makes a dtype of a name, the older first."""
_MADE_BY_THE_BUILD = ("_C_ops", "libpaddle", "version")


def dtype_conversion(framework: str) -> str:
    """Return the name of that function, given the text of paddle/framework/__init__.py."""
    return next((name for name in _DTYPE_CONVERSIONS if name in framework), _DTYPE_CONVERSIONS[0])


def resolve_imports(imports: Sequence[PyImport], tree: Tree) -> Verdict:
    found = {each: _is_there(_dotted(each), tree) for each in imports}
    lacking = [
        Message("{path} imports {name}, which the checkout lacks", path=s.path, name=_dotted(s))
        for s, is_there in found.items()
        if is_there is False
    ]
    if lacking:
        return Verdict("fail", lines(*lacking))
    if unknown := [_dotted(slot) for slot, is_there in found.items() if is_there is None]:
        reason = Message("reading cannot tell if the checkout has {names}", names=listed(unknown))
        return Verdict("skip", reason)
    return Verdict("pass", Message("the checkout has each name that is imported from Paddle"))


def _dotted(slot: PyImport) -> str:
    name = slot.name.partition(" as ")[0]
    package = ".".join(slot.path.split("/")[1:-1])
    return f"{resolve_name(slot.module, package)}.{name}" if slot.module else name


def _is_there(dotted: str, tree: Tree) -> bool | None:
    """Return None for a name that a module may make as it runs, or that lies in a partial copy."""
    module, _, name = dotted.rpartition(".")
    is_built = not {*dotted.split(".")}.isdisjoint(_MADE_BY_THE_BUILD)
    if is_built or not dotted.startswith("paddle.") or _file_of(dotted, tree):
        return True
    path = _file_of(module, tree)
    if path is None:
        return False if _file_of(module.rpartition(".")[0], tree) else None
    bound = _bound_names(tree.read(path), path)
    if name in bound:
        return True
    return None if bound & {"*", "__getattr__"} else False


def _file_of(module: str, tree: Tree) -> str | None:
    stem = f"python/{module.replace('.', '/')}"
    return next(filter(tree.has, (f"{stem}.py", f"{stem}/__init__.py")), None)


def _bound_names(text: str, path: str) -> set[str]:
    """Return what a module defines or imports, under an `if` or a `try` too."""
    names = set()
    body = parse(text, path).body
    tops = [n for n in body if not isinstance(n, ast.FunctionDef | ast.ClassDef)]
    for node in [*body, *nodes_in(tops)]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {each.bound for each in names_imported(node)}
        elif isinstance(node, ast.stmt):
            names |= set(names_defined(node))
    return names
