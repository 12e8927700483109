"""All that can be read about a checkout and its build, each part read at most once."""

from functools import cached_property
from pathlib import Path

from opkit.upstream.rebuild.folder import BuildFolder, modified, text_of
from opkit.upstream.rebuild.graph import NinjaGraph
from opkit.upstream.rebuild.ninja_logs import NinjaLogs
from opkit.upstream.rebuild.record import RebuildRecord
from opkit.upstream.rebuild.sources import CheckoutFiles, is_cmake


class BuildState:
    """Times are the file system's, in nanoseconds, and 0 stands for never."""

    def __init__(self, folder: BuildFolder) -> None:
        self.folder = folder
        self.sources = CheckoutFiles(folder)
        self.record = RebuildRecord.read(folder)
        self.graph = NinjaGraph.read(folder.path)
        self.logs = NinjaLogs.read(folder.path)
        self.wheel: Path | None = folder.wheel()
        self.configured = modified(folder.manifest)
        # The wheel is packed last, so it dates a whole build, whoever ran it.
        self.built = max(modified(self.wheel), self.record.ninja_succeeded)

    def absolute(self, path: str) -> str:
        return f"{self.folder.root}/{path}"

    def relative(self, file: str) -> str | None:
        """Return a file's path in the checkout, or None for a file of the system or the build."""
        top = f"{self.folder.root}/"
        if file.startswith(top) and not file.startswith(f"{self.folder.path}/"):
            return file.removeprefix(top)
        return None

    @cached_property
    def used(self) -> frozenset[str]:
        """The files that ninja watches, headers among them."""
        included: set[int] = set()
        for edge in self.graph.needed:
            included.update(self.logs.includes.get(edge.outputs[0], ()))
        return self.graph.read_by_ninja | {self.logs.files[each] for each in included}

    @cached_property
    def cmake_texts(self) -> list[str]:
        """The checkout's CMake files that this build reads."""
        files = filter(self.relative, self.graph.read_by_cmake)
        return [text_of(file) for file in files if is_cmake(file)]
