"""Whether the answers of a reference.py may be kept, and what they then depend on.

A kept answer is right only if the reference is a pure function: the same source and the same
arguments give the same results. That is judged from the source of reference.py and of its helpers,
and every doubt counts against it, since asking again costs only time. The source may

- import nothing but Python files beside it and libraries that only compute. That rules out os,
  time, pathlib, random, ctypes and all else that can reach the world outside;
- name none of those parts of NumPy, SciPy, torch and Python's builtins that read a file or draw a
  random number, and none by which a name could be hidden from this search.

Random numbers are drawn in too many functions to list, so the global generators are watched too.
"""

import ast
import importlib.util
import pickle
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal

import numpy as np

from opkit.base.files import digest, identity_of
from opkit.run.worker.helper_modules import is_library_file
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
    r"|_.*|attrgetter|methodcaller|samples|ctypeslib|f2py"
    r"|cluster|datasets|integrate|interpolative|optimize|sparse|spatial|stats"
    r"|cuda|distributed|hub|io|jit|ops|os|package|sys|testing|utils"
)
"""The names of attributes and submodules that may lead outside the arguments."""


def installations() -> str:
    """Return what changes when Python, or a library that a pure reference may use, does."""
    specs = filter(None, map(importlib.util.find_spec, _INSTALLED))
    files = [Path(spec.origin) for spec in specs if spec.origin]
    return digest(sys.version, *(f"{file} {identity_of(file)}" for file in files))


def fingerprint_of(reference: SourceFile, installed: str) -> str | None:
    """Return a name for a reference, its helpers and `installations`, or None if it is not pure."""
    folder = reference.path.parent
    sources, unread = {"": reference.content}, [reference.content]
    try:
        while unread:
            tree = ast.parse(unread.pop())
            if _reaches_outside(tree):
                return None
            for node, package in _packages_in(tree):
                kind = _kind_of(package, folder)
                # A helper that is imported inside a function may be read at any later time.
                if kind is None or (kind == "helper" and node not in tree.body):
                    return None
                if kind == "helper" and package not in sources:
                    sources[package] = (folder / f"{package}.py").read_bytes()
                    unread.append(sources[package])
    except (SyntaxError, ValueError, RecursionError, OSError):
        return None  # Importing it will say what is wrong.
    return digest(installed, *(part for pair in sources.items() for part in pair))


class GlobalGenerators:
    """The random generators that NumPy and torch use when they are given none."""

    def __init__(self) -> None:
        self._numpys = _state_of_numpy()

    def have_drawn(self) -> bool:
        if _state_of_numpy() != self._numpys:
            return True
        # A helper may import torch later, so its state is held against its seed.
        torch = sys.modules.get("torch")
        if torch is None:
            return False
        untouched = torch.Generator().manual_seed(torch.initial_seed())
        return not torch.equal(torch.get_rng_state(), untouched.get_state())


def _state_of_numpy() -> bytes:
    return pickle.dumps(np.random.get_state(legacy=False))


def _reaches_outside(tree: ast.Module) -> bool:
    # `rng.random(3)` draws from the seeded generator that `prepare` is given, and is a call.
    # `np.random` never is one.
    calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    draws = [each for each in calls if isinstance(each, ast.Attribute) and each.attr == "random"]
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Global) or (isinstance(node, ast.Name) and node.id in _BUILTINS):
            return True
        if isinstance(node, ast.Attribute) and node not in draws:
            names.append(node.attr)
        if isinstance(node, ast.Import):
            names += [part for alias in node.names for part in alias.name.split(".")[1:]]
        if isinstance(node, ast.ImportFrom):
            names += [*(node.module or "").split(".")[1:], *(alias.name for alias in node.names)]
    return any(name == "*" or _OUTSIDE.fullmatch(name) for name in names)


def _packages_in(tree: ast.Module) -> Iterator[tuple[ast.stmt, str]]:
    """Yield each import, with the first part of each name in it. That of a relative one is ""."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node, alias.name.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            yield node, "" if node.level else (node.module or "").partition(".")[0]


def _kind_of(package: str, folder: Path) -> Literal["library", "helper"] | None:
    """Return what an import finds, or None if that is anything else, or could be either."""
    file = folder / f"{package}.py"
    if not package or (folder / package).exists():
        return None
    if package in (*_INSTALLED, *_STANDARD):
        return None if file.exists() else "library"
    installed = PathFinder.find_spec(package)
    is_library = installed is not None and is_library_file(installed.origin or "")
    return None if is_library or package in sys.stdlib_module_names else "helper"
