"""A build folder: what CMake remembers in it, and where its products lie."""

import os
import re
import shutil
import sysconfig
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences
from opkit.build.ninja_runner import find_ninja
from opkit.upstream.checkout import Checkout
from opkit.upstream.tree import OWN_FOLDER

WHEELS = "python/dist/*.whl"


@dataclass(frozen=True)
class BuildFolder:
    root: Path
    """The checkout."""
    path: Path
    cache: Mapping[str, str]

    @classmethod
    def open(cls, checkout: Path, given: Path | None) -> "BuildFolder":
        root = Checkout.open(checkout).root
        path = (given or root / "build").resolve()
        if not (root / "CMakeLists.txt").is_file():
            raise OpkitError(
                Message(
                    "{root} has no CMakeLists.txt. Name the top of a whole checkout.", root=root
                )
            )
        if any(each.exists() and not each.is_dir() for each in (path, *path.parents)):
            raise _unfit(Message("{path} cannot be a folder: a file is in its way.", path=path))
        inside = any(path.is_relative_to(root / each) for each in ("paddle", "python", "test"))
        if inside or root.is_relative_to(path):
            raise _unfit(Message("A build in {path} would be mixed with the source.", path=path))
        cache = read_cache(path)
        if (generator := cache.get("CMAKE_GENERATOR", "Ninja")) != "Ninja":
            raise _unfit(
                Message(
                    "{path} is configured for {generator}, and not for Ninja.",
                    path=path,
                    generator=generator,
                )
            )
        # Through a symbolic link CMake may spell both paths otherwise. Its graph uses that
        # spelling, and another would change every command and so compile everything again.
        source = Path(cache.get("CMAKE_HOME_DIRECTORY", root))
        binary = Path(cache.get("CMAKE_CACHEFILE_DIR", path))
        if source.resolve() != root:
            raise _unfit(
                Message(
                    "{path} is a build of {source}, and not of {root}.",
                    path=path,
                    source=source,
                    root=root,
                )
            )
        if binary.resolve() != path:
            raise OpkitError(
                Message(
                    "{path} was configured as {binary}. Move it back. Or: Name another folder "
                    "with --build-dir.",
                    path=path,
                    binary=binary,
                )
            )
        return cls(source, binary, cache)

    @property
    def own(self) -> Path:
        return self.path / OWN_FOLDER

    @property
    def log(self) -> Path:
        return self.own / "rebuild.log"

    @property
    def manifest(self) -> Path:
        return self.path / "build.ninja"

    def wheel(self) -> Path | None:
        """Return the newest wheel, unless its packing was cut short."""
        newest = max(self.path.glob(WHEELS), key=modified, default=None)
        return newest if newest and zipfile.is_zipfile(newest) else None

    def find_cmake(self) -> str | None:
        folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        return self._program("CMAKE_COMMAND") or shutil.which("cmake", path=folders)

    def find_ninja(self) -> str:
        # Another version of ninja may discard this one's log, and so compile everything again.
        return self._program("CMAKE_MAKE_PROGRAM") or find_ninja()

    def find_python(self) -> str | None:
        names = ("PYTHON_EXECUTABLE", "Python3_EXECUTABLE", "_Python3_EXECUTABLE")
        return next(filter(None, map(self._program, names)), None)

    def _program(self, name: str) -> str | None:
        return shutil.which(self.cache.get(name, ""))


def _unfit(reason: Message) -> OpkitError:
    return OpkitError(sentences(reason, Message("Name another folder with --build-dir.")))


def read_cache(build: Path) -> dict[str, str]:
    text = text_of(build / "CMakeCache.txt")
    return dict(re.findall(r"^(\w[^:=\n]*):\w+=(.*)$", text, re.MULTILINE))


def text_of(file: str | Path) -> str:
    """Return a file's text, or "" if there is none. It is decoded as the system's paths are."""
    try:
        return os.fsdecode(Path(file).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""


def modified(file: str | Path | None) -> int:
    """Return when a file was last written, in nanoseconds, or 0 if it does not exist."""
    status = _status(file)
    return max(status.st_mtime_ns, 1) if status else 0


def arrived(file: Path) -> int:
    """Return when a file was last written, renamed or unpacked here, or 0 if it does not exist."""
    status = _status(file)
    return status.st_ctime_ns if status else 0


def emptied(file: Path) -> int:
    """Return the latest time at which a file can have been removed, by its folder's date."""
    return next(filter(None, map(arrived, file.parents)))


def _status(file: str | Path | None) -> os.stat_result | None:
    try:
        return os.stat(file) if file else None  # noqa: PTH116 (a graph has 100,000 names)
    except OSError:
        return None
