"""Finding an API's function by following a checkout's imports. Nothing there is ever imported."""

import ast
import re
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.python import Import, Module, names_defined, parse
from opkit.upstream.python_slots import ListItem
from opkit.upstream.tree import Tree

C_OPS = "paddle._C_ops"
_PUBLIC = ("paddle", "paddle.nn.functional", "paddle.linalg", "paddle.fft", "paddle.signal")
_SEARCHED = (*_PUBLIC, "paddle.tensor")
_METHODS = "python/paddle/tensor/__init__.py"


@dataclass(frozen=True)
class ApiDefinition:
    """Where the chain of imports behind an API's name ends."""

    module: str
    path: str
    """The last Python file on the way."""
    name: str
    function: ast.FunctionDef | None = None
    """The `def`. There is none for a class, or for what is made at import time."""

    @property
    def is_sunk(self) -> bool:
        return self.module == C_OPS


class ApiFinder:
    """Resolves dotted names in a checkout. It parses each file once, so use it before any edit."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._parsed: dict[str, Module] = {}

    def module(self, path: str) -> Module:
        if path not in self._parsed:
            self._parsed[path] = parse(self.tree.read(path), path)
        return self._parsed[path]

    def locate(self, api: str) -> tuple[str, ApiDefinition]:
        """Return the whole dotted name that the user means, and its definition."""
        for dotted in candidates(api):
            if found := self.resolve(dotted):
                return dotted, found
        raise OpkitError(
            Message(
                "{folder} has no API called {api}. Give its dotted name, such as paddle.log2 or "
                "paddle.nn.functional.gelu.",
                folder=self.tree.root / "python",
                api=api,
            )
        )

    def resolve(self, dotted: str, seen: tuple[str, ...] = ()) -> ApiDefinition | None:
        """Follow imports and assignments to a definition. `seen` is the way so far."""
        module, _, name = dotted.rpartition(".")
        stem = f"python/{module.replace('.', '/')}"
        path = next(filter(self.tree.has, (f"{stem}/__init__.py", f"{stem}.py")), None)
        if path is None or dotted in seen or name not in self.tree.read(path):
            return None
        for node in reversed(self.module(path).body):
            if isinstance(node, ast.ImportFrom):
                origin = absolute_module(node, path)
                for alias in node.names:
                    if (alias.asname or alias.name) != name:
                        continue
                    if origin == C_OPS:
                        return ApiDefinition(C_OPS, path, alias.name)
                    return self.resolve(f"{origin}.{alias.name}", (*seen, dotted))
            elif name in names_defined(node):
                if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name):
                    return self.resolve(f"{module}.{node.value.id}", (*seen, dotted))
                function = node if isinstance(node, ast.FunctionDef) else None
                return ApiDefinition(module, path, name, function)
        return None

    def public_names(self, found: ApiDefinition, asked: str) -> list[str]:
        """Return the dotted names that lead to this very function, and not to a namesake.

        A synonym such as `lb = log2` is among them, as a method that is parsed in C++ is not given
        its `self` otherwise. `asked` stands in if the function is in no usual namespace.
        """
        names = self._dotted_names(found.name, found) or [asked]
        for node in self.module(found.path).body:
            if isinstance(node, ast.Assign):
                for synonym in names_defined(node):
                    names += self._dotted_names(synonym, found)
        return list(dict.fromkeys(names))

    def _dotted_names(self, name: str, found: ApiDefinition) -> list[str]:
        spaces = [each for each in _SEARCHED if self.resolve(f"{each}.{name}") == found]
        # paddle.tensor is not public, and is named only if no other namespace has the function.
        public = [each for each in spaces if each in _PUBLIC] or spaces
        dotted = [f"{each}.{name}" for each in public]
        method = ListItem(_METHODS, name, "tensor_method_func")
        if "paddle.tensor" in spaces and method.read(self.tree):
            dotted.insert(1, f"paddle.Tensor.{name}")
        return dotted


def candidates(api: str) -> list[str]:
    """Return the dotted names that a user may mean, the likeliest first."""
    if not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", api, re.ASCII):
        raise OpkitError(
            Message("{api!r} is not the name of an API. Give one such as paddle.log2.", api=api)
        )
    name = api.removeprefix("paddle.")
    if name.startswith("Tensor."):
        return [f"{space}.{name.removeprefix('Tensor.')}" for space in ("paddle", "paddle.tensor")]
    return [f"paddle.{name}"] if "." in api else [f"{space}.{name}" for space in _SEARCHED]


def absolute_module(node: Import, path: str) -> str:
    """Return the whole name of the module that a statement in the file `path` imports from."""
    if isinstance(node, ast.Import):
        return ""
    package = path.split("/")[1 : -node.level] if node.level else []
    return ".".join([*package, *filter(None, [node.module])])
