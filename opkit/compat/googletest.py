"""Finding googletest, and telling whether a file can do with the kit's stand-in for it."""

import os
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, listed, sentences
from opkit.compat.sources import CppTestFile

STAND_IN = Path(__file__).parent / "native/stand_in"
HOW_TO_INSTALL = Message(
    "Install it with `apt install libgtest-dev` or `conda install -c conda-forge gtest`, or set "
    "OPKIT_GTEST_DIR to the folder that has its include/ and lib/."
)
_FEATURE = re.compile(
    r"\b(?:TEST_P|TYPED_TEST\w*|(?:EXPECT|ASSERT|GTEST|INSTANTIATE)_[A-Z_]+)(?=\s*\()"
    r"|(?<=\btesting::)\w+|\bgmock(?=/)"
)


@dataclass(frozen=True)
class Googletest:
    headers: Path
    """The folder gtest/."""
    library: Path

    @property
    def runtime(self) -> Path | None:
        """The libstdc++ to load first. conda's googletest needs conda's, which may be newer."""
        beside = self.library.with_name("libstdc++.so.6")
        is_conda = (self.headers.parent.parent / "conda-meta").is_dir()
        return beside if is_conda and beside.is_file() else None


def find_googletest() -> Googletest | None:
    """Return the googletest to build with, or None if the kit's stand-in is to be used."""
    if chosen := os.environ.get("OPKIT_GTEST_DIR"):
        if chosen == "none":
            return None
        if found := _under(Path(chosen).expanduser().absolute()):
            return found
        cause = Message(
            "OPKIT_GTEST_DIR is {folder}, which has no include/gtest/gtest.h with a libgtest in "
            "lib/.",
            folder=chosen,
        )
        raise OpkitError(sentences(cause, HOW_TO_INSTALL))
    prefixes = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX"), "/usr/local", "/usr"))
    for prefix in prefixes:
        if found := _under(Path(prefix)):
            return found
    return None


def _under(prefix: Path) -> Googletest | None:
    folders = ("lib", "lib64", f"lib/{sysconfig.get_config_var('MULTIARCH')}")
    libraries = (prefix / each / f"libgtest.{kind}" for kind in ("so", "a") for each in folders)
    library = next(filter(Path.is_file, libraries), None)
    headers = prefix / "include/gtest"
    return Googletest(headers, library) if library and (headers / "gtest.h").is_file() else None


def require_stand_in_suffices(source: CppTestFile) -> None:
    """Raise if the file uses what the stand-in lacks, for a framework would be blamed for it."""
    known = set(re.findall(r"\w+", (STAND_IN / "gtest/gtest.h").read_text()))
    known |= set(re.findall(r"#\s*define\s+(\w+)", source.code))
    if lacking := sorted(set(_FEATURE.findall(source.code)) - known):
        cause = Message(
            "{path} uses {features}, which takes googletest, and that was not found.",
            path=source.title,
            features=listed(lacking),
        )
        raise OpkitError(sentences(cause, HOW_TO_INSTALL))
