"""Upstream's formatters and linters, which are installed with the kit at upstream's pins."""

import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.base.process import run_program
from opkit.upstream.tree import Tree

LINTED_CPP_SUFFIXES = (".cc", ".cu", ".h", ".cuh", ".cpp")
"""The files that are given upstream's format and licence header, and that cpplint reads."""
_HOOKS = ".pre-commit-config.yaml"
_SECONDS = 600


@dataclass(frozen=True)
class ToolOutput:
    """What a tool printed. It may be source, so bytes that are not UTF-8 can be written back."""

    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Tool:
    program: str
    distribution: str

    def run(self, *arguments: str | Path, cwd: Path, given: str = "") -> ToolOutput:
        folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
        found = shutil.which(self.program, path=os.pathsep.join([*folders, *os.get_exec_path()]))
        if found is None:
            raise OpkitError(
                Message(
                    "{program} was not found. Install opkit again to get it.", program=self.program
                )
            )
        stdin = given.encode(errors="surrogateescape")
        done = run_program([found, *arguments], timeout=_SECONDS, cwd=cwd, stdin=stdin)
        return ToolOutput(done.status, _text_of(done.stdout), _text_of(done.stderr))

    def describe(self, tree: Tree) -> str:
        """Return the tool's name and version, and the checkout's pin if that is another."""
        version = metadata.version(self.distribution)
        hook = rf"repo:.*/{self.program}\b.*\n\s*rev: *v?([\d.]+)"
        pinned = re.search(hook, tree.after(_HOOKS) or "")
        if pinned and pinned[1] != version:
            return Message(
                "{program} {version} (the checkout pins {pinned})",
                program=self.program,
                version=version,
                pinned=pinned[1],
            )
        return f"{self.program} {version}"


def _text_of(data: bytes) -> str:
    return re.sub(r"\r\n?", "\n", data.decode(errors="surrogateescape"))


CLANG_FORMAT = Tool("clang-format", "clang-format")
CPPLINT = Tool("cpplint", "cpplint")
RUFF = Tool("ruff", "ruff")
BLACK = Tool("black", "black")
TYPOS = Tool("typos", "typos")
AST_GREP = Tool("ast-grep", "ast-grep-cli")


def python_formatter(tree: Tree) -> Tool:
    """Return the formatter that the checkout uses. Upstream has moved from black to ruff."""
    return BLACK if re.search(r"id: *black\b", tree.after(_HOOKS) or "") else RUFF


def ruff_settings(tree: Tree) -> list[str]:
    """Return options for ruff: the checkout's own settings, or else the main ones of upstream."""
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
