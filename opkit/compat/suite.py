"""The CompatTests class: all that the compat commands do, from Python."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from opkit.base.errors import OpkitError, explaining_os_errors
from opkit.base.files import given_path
from opkit.base.messages import Message
from opkit.compat.comparer import TIMEOUT, compare_with_progress, require_timeout
from opkit.compat.gaps import Gaps, find_gaps
from opkit.compat.generate.generator import generate, save
from opkit.compat.inventory import Inventory, take_inventory
from opkit.compat.report import CompatReport
from opkit.compat.sources import CppTestFile, find_sources
from opkit.report.progress import progress_of


class CompatTests:
    """C++ tests of ATen calls: files, or folders of them. Each method reads them afresh."""

    def __init__(self, *paths: str | os.PathLike[str]) -> None:
        for path in paths:
            if not isinstance(path, str | os.PathLike) or not os.fspath(path):
                raise OpkitError(
                    Message(
                        "{path!r} is not a path. Give each file or folder by itself.", path=path
                    )
                )
        self.paths = tuple(map(Path, paths))

    def __repr__(self) -> str:
        return f"CompatTests({', '.join(repr(str(path)) for path in self.paths)})"

    @classmethod
    @explaining_os_errors()
    def new(
        cls,
        function: str,
        *,
        to: str | os.PathLike[str] = ".",
        args: Mapping[str, object] | None = None,
        without: Iterable[str] = (),
        force: bool = False,
    ) -> "CompatTests":
        """Write a test of an at:: function, as `opkit compat-new` does."""
        with progress_of(str(function)) as progress:
            generated = generate(function, given_path("to", to), args or {}, without, progress)
        save(generated, force=force)
        return cls(generated.path)

    @explaining_os_errors()
    def check(self, *, timeout: float = TIMEOUT) -> CompatReport:
        """Build each file against Paddle and against PyTorch, run both, and compare their lines."""
        return compare_with_progress(self._sources(), timeout)

    @explaining_os_errors()
    def gaps(self, *, timeout: float = TIMEOUT) -> list[Gaps]:
        """Return, for each file, the rows of the checklist that it lacks."""
        require_timeout(timeout)
        return [find_gaps(source, timeout) for source in self._sources()]

    @explaining_os_errors()
    def functions(self) -> Inventory:
        """Return the ATen functions that Paddle offers, and which of these files test each."""
        return take_inventory(find_sources(self.paths))

    def _sources(self) -> list[CppTestFile]:
        if not self.paths:
            raise OpkitError(
                Message("No file was named. Give CompatTests a C++ test or a folder of them.")
            )
        return find_sources(self.paths)
