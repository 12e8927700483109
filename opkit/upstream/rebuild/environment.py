"""The Python environment that is to get the wheel."""

import os
import shutil
import sys
import zipfile
import zlib
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.build.interpreter import examine, own_interpreter, python_of


@dataclass(frozen=True)
class PythonEnvironment:
    python: Path
    version: str
    prefix: Path
    site: Path
    has_pip: bool

    @classmethod
    def open(cls, given: Path) -> "PythonEnvironment":
        python = python_of(given)
        try:
            found = examine(str(python), "-I", "-B")
        except OpkitError:
            raise OpkitError(
                Message(
                    "{python} is no working Python. Give --env the path of a virtual "
                    "environment or of its python. To make one: python -m venv FOLDER",
                    python=python,
                )
            ) from None
        major, minor = found.release[:2]
        return cls(python, f"{major}.{minor}", found.prefix, found.site, found.has_pip)

    @property
    def is_the_kits(self) -> bool:
        return self.prefix.resolve() == Path(sys.prefix).resolve()

    def owns(self, python: str) -> bool:
        return Path(python).parent.resolve() == self.python.parent.resolve()

    def installer(self) -> tuple[str, ...]:
        """Return the command that installs a wheel, without the wheel's path."""
        python, how = str(self.python), ("--no-deps", "--force-reinstall", "--no-index")
        if self.has_pip:
            return (python, "-I", "-m", "pip", "install", *how)
        if uv := shutil.which("uv"):
            return (uv, "--no-config", "pip", "install", "--python", python, *how)
        if own_interpreter().has_pip:
            return (sys.executable, "-m", "pip", "--python", python, "install", *how)
        raise OpkitError(
            Message(
                "{prefix} has no pip. Add it: {python} -m ensurepip",
                prefix=self.prefix,
                python=python,
            )
        )

    def first_missing(self, wheel: Path, synced: Container[str]) -> str | None:
        """Return a file of the wheel that is not installed as it is, and that no sync keeps."""
        with zipfile.ZipFile(wheel) as archive:
            members = archive.infolist()
        for member in members:
            name = member.filename
            # The installer rewrites RECORD, and moves what is under .data elsewhere.
            is_moved = name.endswith("/RECORD") or name.partition("/")[0].endswith(".data")
            if is_moved or member.is_dir() or f"python/{name}" in synced:
                continue
            if not _matches(self.site / name, member):
                return name
        return None

    def stray_libraries(self, wheel: Path) -> list[Path]:
        with zipfile.ZipFile(wheel) as archive:
            packed = {self.site / name for name in archive.namelist()}
        return sorted(set((self.site / "paddle").rglob("*.so*")) - packed)


def without_redirection() -> dict[str, str]:
    """Return this process's variables, without any that could redirect an install or an import."""
    redirecting = ("PIP_", "UV_", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(redirecting)}
    return {**kept, "PIP_CONFIG_FILE": os.devnull}


def _matches(file: Path, member: zipfile.ZipInfo) -> bool:
    if not file.is_file() or file.stat().st_size != member.file_size:
        return False
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum == member.CRC
