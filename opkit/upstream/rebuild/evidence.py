"""All that can be read about a checkout and its build, each part read at most once."""

from functools import cached_property
from pathlib import Path

from opkit.upstream.rebuild.folder import BuildFolder, modified, text_of
from opkit.upstream.rebuild.graph import Graph
from opkit.upstream.rebuild.history import History
from opkit.upstream.rebuild.record import Record
from opkit.upstream.rebuild.sources import Sources, is_cmake


class Evidence:
    def __init__(self, folder: BuildFolder) -> None:
        self.folder = folder
        self.sources = Sources(folder)
        self.record = Record.read(folder)
        self.graph = Graph.read(folder.path)
        self.history = History.read(folder.path)
        self.wheel: Path | None = folder.wheel()
        self.configured = modified(folder.manifest)
        # The wheel is packed last, so it dates a whole build, whoever ran it.
        self.built = max(modified(self.wheel), self.record.ninja_succeeded)

    def absolute(self, path: str) -> str:
        return f"{self.folder.root}/{path}"

    def relative(self, file: str) -> str | None:
        """From the top of the checkout. `None` for the system's files and the build's own."""
        top = f"{self.folder.root}/"
        if file.startswith(top) and not file.startswith(f"{self.folder.path}/"):
            return file.removeprefix(top)
        return None

    @cached_property
    def used(self) -> frozenset[str]:
        """The files that ninja watches, headers among them."""
        included: set[int] = set()
        for edge in self.graph.needed:
            included.update(self.history.includes.get(edge.outputs[0], ()))
        return self.graph.read_by_ninja | {self.history.files[each] for each in included}

    @cached_property
    def cmake_texts(self) -> list[str]:
        """The checkout's CMake files that this build reads."""
        files = filter(self.relative, self.graph.read_by_cmake)
        return [text_of(file) for file in files if is_cmake(file)]
