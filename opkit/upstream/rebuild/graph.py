"""The build.ninja that CMake wrote.

It is read here because `ninja -n` cannot say what is out of date. Paddle has commands that run
every time, which make all that follows them look dirty, and even a dry run writes files.
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from opkit.upstream.rebuild.folder import text_of

_STATEMENT = re.compile(r"^(build|default|  COMMAND =) (.*)", re.MULTILINE)
_ESCAPES = {"$$": "\1", "$ ": "\2", "$:": "\3", "${cmake_ninja_workdir}": ""}
_UNESCAPE = str.maketrans("\1\2\3", "$ :")


@dataclass(frozen=True)
class Edge:
    """One build statement. Its paths are absolute."""

    rule: str
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    after: tuple[str, ...]
    """The order-only inputs: they are made first, and do not make the outputs stale."""

    @property
    def is_custom(self) -> bool:
        return self.rule == "CUSTOM_COMMAND"

    @property
    def compiles(self) -> bool:
        return "_COMPILER" in self.rule


@dataclass(frozen=True)
class NinjaGraph:
    edges: tuple[Edge, ...]
    defaults: tuple[str, ...]
    commands: str
    """The text of all custom commands."""

    @classmethod
    def read(cls, build: Path) -> "NinjaGraph":
        locate = locator(build)
        edges, commands = [], []
        defaults: list[str] = []
        for kind, text in _STATEMENT.findall(text_of(build / "build.ninja")):
            if kind.endswith("="):
                commands.append(text)
                continue
            for escape, stand_in in _ESCAPES.items():
                text = text.replace(escape, stand_in)
            if kind == "default":
                defaults += _paths(text, locate)
                continue
            outputs, _, rest = text.partition(":")
            rule, _, rest = rest.strip().partition(" ")
            inputs, _, after = rest.partition("||")
            edges.append(Edge(rule, *(_paths(each, locate) for each in (outputs, inputs, after))))
        return cls(tuple(edges), tuple(defaults), "\n".join(commands))

    @cached_property
    def makers(self) -> dict[str, Edge]:
        return {output: edge for edge in self.edges for output in edge.outputs}

    @cached_property
    def needed(self) -> list[Edge]:
        """The commands that a plain `ninja` considers."""
        return [edge for edge in self._reached() if edge.rule != "phony"]

    @cached_property
    def read_by_ninja(self) -> frozenset[str]:
        return frozenset(path for edge in self.needed for path in edge.inputs)

    @cached_property
    def read_by_cmake(self) -> frozenset[str]:
        """The files after whose change ninja runs CMake of its own accord."""
        rerunning = (edge for edge in self.edges if edge.rule == "RERUN_CMAKE")
        return frozenset(path for edge in rerunning for path in edge.inputs)

    def _reached(self) -> Iterator[Edge]:
        seen, waiting = set(self.defaults), list(self.defaults)
        while waiting:
            if edge := self.makers.get(waiting.pop()):
                yield edge
                fresh = {*edge.inputs, *edge.after} - seen
                seen.update(fresh)
                waiting += sorted(fresh)


def locator(build: Path) -> Callable[[str], str]:
    """Return a function that gives the absolute path for a name in ninja's files."""

    @cache
    def locate(name: str) -> str:
        name = name.translate(_UNESCAPE)
        return os.path.normpath(name if name.startswith("/") else f"{build}/{name}")

    return locate


def _paths(text: str, locate: Callable[[str], str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(locate(name) for name in text.split(" ") if name not in ("", "|")))
