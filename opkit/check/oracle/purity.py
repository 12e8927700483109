"""Whether the answers of a reference.py may be kept, and what they then depend on.

A kept answer is right only if the reference is a pure function: the same source and the same
arguments give the same results. That is judged from the source of reference.py and of its helpers,
and every doubt counts against it, since asking again costs only time. The source may

- import nothing but its helpers and libraries that only compute. That rules out os, time, pathlib,
  random, ctypes and all else that can reach the world outside;
- name none of those parts of NumPy, SciPy, torch and Python's builtins that read a file or draw a
  random number, and none by which a name could be hidden from this search.

torch draws random numbers in too many functions to list, so its generator is watched as well.
"""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from opkit.base.files import digest, identity_of
from opkit.run.worker.helper_modules import HelperModules
from opkit.spec.sources import SourceFile

_INSTALLED = ("ml_dtypes", "numpy", "scipy", "torch")
_STANDARD = """
__future__ abc bisect cmath collections copy dataclasses decimal enum fractions functools heapq
itertools math numbers operator statistics struct typing
""".split()  # noqa: SIM905

_BUILTINS = """
__builtins__ __import__ __loader__ __spec__ compile eval exec getattr globals hash id input locals
open vars
""".split()  # noqa: SIM905
_OUTSIDE = re.compile(
    r"(?i:.*(open|load|file|txt|regex|memmap|read|datasource|datetime|rand|seed).*)"
    r"|_.*|attrgetter|methodcaller|rvs|samples|qmc|datasets|ctypeslib|f2py"
    r"|cuda|distributed|hub|io|jit|ops|os|package|sys|testing|utils"
)
"""The names of attributes and submodules that may lead outside the arguments."""


def fingerprint_of(reference: SourceFile, helpers: HelperModules) -> str | None:
    """Return a name for an imported reference and all that it uses, or None if it is not pure."""
    own = {name.partition(".")[0] for name in helpers.sources}
    trees = [ast.parse(reference.text), *map(ast.parse, helpers.sources.values())]
    if not all(_is_pure(tree, own) for tree in trees):
        return None
    # A new file in the folder may hide a library that is imported inside a function.
    parts: list[str | bytes] = [reference.content, repr(sorted(helpers.beside)), sys.version]
    for name, source in sorted(helpers.sources.items()):
        parts += [name, source]
    return digest(*parts, *map(_installation_of, _INSTALLED))


def has_torch_drawn() -> bool:
    """Return whether torch has drawn a random number in this process."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    untouched = torch.Generator().manual_seed(torch.initial_seed())
    return not torch.equal(torch.get_rng_state(), untouched.get_state())


def _is_pure(tree: ast.Module, helpers: set[str]) -> bool:
    # `rng.random(3)` draws from the seeded generator that `prepare` is given. `np.random` is only
    # ever followed by a dot.
    calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    draws = [each for each in calls if isinstance(each, ast.Attribute) and each.attr == "random"]
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            return False
        if isinstance(node, ast.Name) and node.id in _BUILTINS:
            return False
        if isinstance(node, ast.Attribute) and _OUTSIDE.fullmatch(node.attr) and node not in draws:
            return False
        for package, *inner in _imported_by(node):
            # A helper that is imported inside a function has not been read yet.
            is_helper = (package in helpers or not package) and node in tree.body
            is_library = package in (*_INSTALLED, *_STANDARD) and package not in helpers
            is_outside = "*" in inner or any(map(_OUTSIDE.fullmatch, inner))
            if is_outside or not (is_helper or is_library):
                return False
    return True


def _imported_by(node: ast.AST) -> Iterator[list[str]]:
    """Yield each dotted name of an import in parts. A relative import begins with ""."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.name.split(".")
    elif isinstance(node, ast.ImportFrom):
        module = f"{'.' if node.level else ''}{node.module or ''}"
        for alias in node.names:
            yield [*module.split("."), alias.name]


def _installation_of(package: str) -> str:
    """Return what changes when a package is installed, upgraded or removed."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        return ""
    # The version that was imported may be older than the one that is now on disk.
    version = getattr(sys.modules.get(package), "__version__", "")
    return f"{spec.origin} {identity_of(Path(spec.origin))} {version}"
