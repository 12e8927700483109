"""Importing the user's own modules for a reference.py or an api.py, beside it or on the path.

Python keeps one module of each name for a whole process, and trusts bytecode that is as old as its
source to the second. Both are wrong here: two ops may each have a helper.py, and a notebook loads
an op again just after an edit. So each loaded file gets an `__import__` of its own. It puts that
file's helpers first in `sys.modules` while one of them is being imported, and compiles them from
their source. An `import` inside a function goes through it too, whenever the function runs.
"""

import builtins
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from opkit.base.files import is_present, read_bytes

_ALWAYS_LIBRARIES = ("__main__", "numpy", "opkit", "paddle", "torch")
"""A build from source lies outside site-packages, and is no helper for that."""


def is_library_file(file: str) -> bool:
    """Return whether a file of code is Python's, an installed package's or the kit's own."""
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    homes = (Path(inspect.__file__).parent, Path(__file__).parents[2])
    return is_installed or not path.is_absolute() or any(map(path.is_relative_to, homes))


class HelperModules:
    """The user's modules, as one loaded file and its helpers see them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names = {name for name in _module_names(folder) if not _is_loaded_library(name)}
        self._beside = frozenset(self._names)
        # What an earlier load left in sys.modules may have been edited since.
        for name, module in list(sys.modules.items()):
            if isinstance(getattr(module, "__dict__", {}).get("__loader__"), _HelperLoader):
                self._names.add(name.partition(".")[0])
        self._libraries = set(_ALWAYS_LIBRARIES)
        self._modules: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}
        """What the rest of the process has under these names, while the helpers are visible."""
        self.builtins = vars(builtins) | {"__import__": self._import}
        """The `__builtins__` of a module whose imports are to find these."""

    @contextmanager
    def visible(self) -> Iterator[None]:
        """Let every import find these modules, in place of any others that have their names."""
        if self in sys.meta_path:
            yield
            return
        self._hidden = self._take_from_python()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._take_from_python()
            # These stay where their names are free, since pickle looks a class up by its module.
            sys.modules.update(self._modules | self._hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a module for Python's import system, which asks each entry of `sys.meta_path`."""
        if path is None:
            self._adopt_if_own(name)  # importlib.import_module does not go through `_import`.
        if not self._has(name):
            return None
        for folder in path or ([str(self._folder)] if name in self._beside else sys.path):
            is_present(Path(folder, f"{name.rpartition('.')[2]}.py"))  # It names a broken link.
            if spec := FileFinder(folder, (SourceFileLoader, [".py"])).find_spec(name):
                if spec.origin:
                    spec.loader = _HelperLoader(name, spec.origin, self.builtins)
                return spec
        return None

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        level = arguments[3] if len(arguments) > 3 else keywords.get("level", 0)
        if not level:
            self._adopt_if_own(name.partition(".")[0])
        if not level and not self._has(name):
            return builtins.__import__(name, *arguments, **keywords)
        with self.visible():
            return builtins.__import__(name, *arguments, **keywords)

    def _adopt_if_own(self, name: str) -> None:
        """Make a helper of a module on the path, if it is the user's and holds no compiled code."""
        if name in self._names or name in self._libraries:
            return
        if not _is_own_source(name):
            self._libraries.add(name)
            return
        self._names.add(name)
        if self in sys.meta_path:
            self._hidden |= {key: sys.modules.pop(key) for key in _loaded_under(name)}

    def _has(self, name: str) -> bool:
        return name.partition(".")[0] in self._names

    def _take_from_python(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if self._has(name)}


class _HelperLoader(SourceFileLoader):
    """Loads a helper from its source, and neither reads nor writes bytecode."""

    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def get_code(self, fullname: str) -> CodeType:
        return compile(read_bytes(Path(self.path)), self.path, "exec")

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)


def _module_names(folder: Path) -> set[str]:
    """Return the names of the Python files in a folder, and of the folders that hold any."""
    if not folder.exists():
        return set()  # An op that was given in memory need not be anywhere.
    names = {path.stem for path in folder.iterdir() if path.suffix == ".py"}
    return names | {path.parent.name for path in folder.glob("*/*.py")}


def _is_loaded_library(name: str) -> bool:
    """Return whether a library has this name already, in which case no helper may replace it."""
    module = sys.modules.get(name)
    folders = list(getattr(module, "__path__", ()))  # A package with no __init__.py has no file.
    file = getattr(module, "__file__", None) or next(iter(folders), "")
    return module is not None and is_library_file(file)


def _is_own_source(name: str) -> bool:
    """Return whether a name on the path is the user's Python, which can be imported again."""
    spec = PathFinder.find_spec(name)
    if spec is None or _is_loaded_library(name):
        return False
    if any(map(is_library_file, spec.submodule_search_locations or [spec.origin or ""])):
        return False
    # An extension module cannot be loaded a second time.
    files = [getattr(sys.modules[key], "__file__", None) for key in _loaded_under(name)]
    return all(file.endswith(".py") for file in [spec.origin, *files] if file)


def _loaded_under(name: str) -> list[str]:
    return [key for key in list(sys.modules) if key.partition(".")[0] == name]
