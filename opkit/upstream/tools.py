"""Upstream's formatters and linters, which are installed with the kit at upstream's pins."""

import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.upstream.tree import Tree

LINTED_CPP_SUFFIXES = (".cc", ".cu", ".h", ".cuh", ".cpp")
"""The files that are given upstream's format and licence header, and that cpplint reads."""
_HOOKS = ".pre-commit-config.yaml"


@dataclass(frozen=True)
class Tool:
    program: str
    distribution: str

    def run(
        self, *arguments: str | Path, cwd: Path, given: str = ""
    ) -> subprocess.CompletedProcess[str]:
        folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
        found = shutil.which(self.program, path=os.pathsep.join([*folders, *os.get_exec_path()]))
        if found is None:
            raise OpkitError(f"{self.program} was not found. Install opkit again to get it.")
        return subprocess.run(
            [found, *arguments],
            cwd=cwd,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )

    def describe(self, tree: Tree) -> str:
        """With the checkout's pin, if that is another."""
        version = metadata.version(self.distribution)
        hook = rf"repo:.*/{self.program}\b.*\n\s*rev: *v?([\d.]+)"
        pinned = re.search(hook, tree.after(_HOOKS) or "")
        other = f" (the checkout pins {pinned[1]})" if pinned and pinned[1] != version else ""
        return f"{self.program} {version}{other}"


CLANG_FORMAT = Tool("clang-format", "clang-format")
CPPLINT = Tool("cpplint", "cpplint")
RUFF = Tool("ruff", "ruff")
BLACK = Tool("black", "black")
TYPOS = Tool("typos", "typos")
AST_GREP = Tool("ast-grep", "ast-grep-cli")


def python_formatter(tree: Tree) -> Tool:
    """Upstream has moved from black to ruff."""
    return BLACK if re.search(r"id: *black\b", tree.after(_HOOKS) or "") else RUFF


def ruff_settings(tree: Tree) -> list[str]:
    """The checkout's own. For a folder that has none, the heart of upstream's."""
    if "[tool.ruff" in (tree.after("pyproject.toml") or ""):
        return ["--no-cache"]
    settings = (
        "line-length=80",
        "target-version='py39'",
        "format.quote-style='preserve'",
        "lint={select=['E', 'W', 'F', 'I', 'C4', 'UP'], ignore=['E402', 'E501', 'E741', 'F841']}",
        "lint.isort.combine-as-imports=true",
        "lint.isort.known-first-party=['paddle']",
    )
    return ["--no-cache", "--isolated", *(f"--config={each}" for each in settings)]
