"""The files of a checkout that people write, as against those that its generators write."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from opkit.base.process import run_program
from opkit.upstream.rebuild.folder import BuildFolder

_MIRRORED = ("python/paddle/", "test/")
_NEVER_SOURCE = frozenset({"__pycache__", "third_party"})
_GIT_SECONDS = 600
COMPILED = (".cc", ".cu", ".c", ".cpp", ".kps", ".xpu")
HEADERS = (".h", ".cuh", ".hpp", ".inl")


def is_cmake(path: str) -> bool:
    return path.endswith(("CMakeLists.txt", ".cmake"))


def is_mirrored(path: str) -> bool:
    """Return whether the build only copies this file, to the same path in its own folder."""
    built = is_cmake(path) or path.endswith((*COMPILED, *HEADERS, ".proto", ".in"))
    return path.startswith(_MIRRORED) and not built


class CheckoutFiles:
    """The files that git lists, or would. Paths are from the top of the checkout."""

    def __init__(self, folder: BuildFolder) -> None:
        self._root, self._build = folder.root, folder.path.resolve()

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(path for path in self._listed if (self._root / path).is_file())

    @property
    def removed(self) -> list[str]:
        """The files that are gone, and that git still tracks."""
        return sorted(p for p in self._listed - self.paths if not (self._root / p).exists())

    @cached_property
    def _listed(self) -> frozenset[str]:
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        build = os.path.relpath(self._build, self._root.resolve()) + "/"
        return frozenset(
            path
            for path in listed or self._walk()
            if not path.startswith((build, ".")) and _NEVER_SOURCE.isdisjoint(path.split("/"))
        )

    def uncommitted(self) -> list[str]:
        if not (self._root / ".git").exists():
            return []
        status = self._git("status", "-z", "-uall", "--no-renames", "--ignore-submodules")
        return [entry[3:] for entry in status if entry[3:] in self.paths]

    def ignored(self, paths: Iterable[str]) -> set[str]:
        given = "\0".join(paths)
        return set(self._git("check-ignore", "-z", "--stdin", given=given) if given else ())

    def _git(self, *arguments: str, given: str = "") -> list[str]:
        """Return the names that git prints. There are none if git is missing or refuses."""
        if not shutil.which("git"):
            return []
        if (self._root / ".git").exists():
            return self._run(*arguments, given=given)
        # An unpacked archive has its .gitignore files, which git reads for an empty repository.
        with tempfile.TemporaryDirectory() as empty:
            self._run("init", "--quiet", "--bare", "--template=", empty)
            return self._run(f"--git-dir={empty}", "--work-tree=.", *arguments, given=given)

    def _run(self, *arguments: str, given: str = "") -> list[str]:
        command = ["git", "--no-optional-locks", *arguments]
        said = run_program(command, timeout=_GIT_SECONDS, cwd=self._root, stdin=os.fsencode(given))
        return os.fsdecode(said.stdout).split("\0")[:-1]

    def _walk(self) -> Iterator[str]:
        for top, folders, files in os.walk(self._root):
            if {"CMakeCache.txt", "pyvenv.cfg"} & set(files):
                folders.clear()
                continue
            folders[:] = [each for each in folders if each[0] != "." and each not in _NEVER_SOURCE]
            yield from (str(Path(top, file).relative_to(self._root)) for file in files)
