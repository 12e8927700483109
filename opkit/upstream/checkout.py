"""A Paddle source tree, and where things lie in it."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import read_source
from opkit.base.messages import Message, sentences
from opkit.base.process import ProgramError, run_program
from opkit.source.registrations import registers
from opkit.source.spans import Span
from opkit.spec.grammar import did_you_mean
from opkit.spec.sources import Backend

KERNELS = "paddle/phi/kernels"
INFER_META = "paddle/phi/infermeta"

_YAML_FOLDERS = ("paddle/phi/ops/yaml", "paddle/phi/api/yaml")
_YAML_FILES = """
    ops backward inconsistent/dygraph_ops inconsistent/dygraph_backward legacy_ops legacy_backward
    fused_ops fused_backward inconsistent/static_ops inconsistent/static_backward
"""
"""Where an op is in several, the dynamic graph's entry is the one that counts."""
_KERNEL_FOLDERS: dict[Backend, tuple[str, ...]] = {
    "CPU": ("cpu", ".", "legacy/cpu", "legacy", "fusion/cpu"),
    "GPU": ("gpu", "kps", "legacy/gpu", "legacy/kps", "fusion/gpu"),
}
_LONGEST_SUGGESTION = 200
_ENTRY = re.compile(r"^- *(op|backward_op) *: *(\w+).*(?:\n(?:[ \t].*|#.*|\r?$))*", re.MULTILINE)


@dataclass(frozen=True)
class YamlEntry:
    name: str
    path: str
    text: str
    """The entry as it stands in the file, from its dash on."""

    @property
    def mapping(self) -> str:
        """Its keys, with the indentation of a top-level mapping."""
        first, _, rest = self.text.partition("\n")
        keys = [line for line in rest.splitlines() if not line.startswith("#")]
        return first.lstrip("- ").rstrip() + "\n" + textwrap.dedent("\n".join(keys))


@dataclass(frozen=True)
class Checkout:
    root: Path

    @classmethod
    def open(cls, path: Path) -> "Checkout":
        checkout = cls(path.resolve())
        if not (checkout.root / KERNELS).is_dir() or not any(checkout._yaml_files()):
            raise OpkitError(
                Message(
                    "{root} is no Paddle checkout: it needs {kernels}/ and {yaml}/ops.yaml. "
                    "Name the top folder of one.",
                    root=checkout.root,
                    kernels=KERNELS,
                    yaml=_YAML_FOLDERS[0],
                )
            )
        return checkout

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def read(self, path: str) -> str:
        return read_source(self.root / path)

    def paths(self, folder: str, pattern: str) -> list[str]:
        found = sorted((self.root / folder).glob(pattern))
        return [path.relative_to(self.root).as_posix() for path in found]

    @cached_property
    def revision(self) -> str:
        """The commit and its date, if git can tell."""
        commit = ""
        if (self.root / ".git").exists():
            command = ["git", "-C", str(self.root), "log", "-1", "--format=%h of %cs"]
            with suppress(ProgramError):
                commit = run_program(command, timeout=60).output.strip()
        return commit or Message("an unknown revision")

    @property
    def ops_yaml(self) -> str:
        return next(self._yaml_files())

    def find_entry(self, name: str, *, backward: bool = False) -> YamlEntry | None:
        return self._entries["backward_op" if backward else "op"].get(name)

    def entry(self, name: str, *, backward: bool = False) -> YamlEntry:
        entries = self._entries["backward_op" if backward else "op"]
        if name not in entries:
            problem = Message(
                "{root} has no dense op called {name} in its YAML files.", root=self.root, name=name
            )
            advice = Message("Use the name that follows `- op :` in ops.yaml.")
            raise OpkitError(sentences(problem, suggestion_or(advice, name, entries)))
        return entries[name]

    def registering(self, kernel: str, backend: Backend) -> list[str]:
        """Return the files that register a kernel."""
        return [
            path
            for folder in _KERNEL_FOLDERS[backend]
            for path in self.paths(f"{KERNELS}/{folder}", "*.cu" if backend == "GPU" else "*.cc")
            if registers(path, self.read(path), kernel, backend)
        ]

    def _yaml_files(self) -> Iterator[str]:
        paths = (f"{each}/{name}.yaml" for each in _YAML_FOLDERS for name in _YAML_FILES.split())
        return filter(self.has, paths)

    @cached_property
    def _entries(self) -> dict[str, dict[str, YamlEntry]]:
        found: dict[str, dict[str, YamlEntry]] = {"op": {}, "backward_op": {}}
        for path in self._yaml_files():
            text = self.read(path)
            for key, name, span in find_entries(text):
                found[key].setdefault(name, YamlEntry(name, path, text[slice(*span)]))
        return found


def suggestion_or(advice: Message, name: str, known: Iterable[str]) -> Message:
    """Return the nearest of the known names, or all of them, or if they are too many the advice."""
    suggestion = did_you_mean(name, known)
    return suggestion if len(suggestion) < _LONGEST_SUGGESTION else advice


def backward_file(ops_yaml: str) -> str:
    return ops_yaml.removesuffix("ops.yaml") + "backward.yaml"


def find_entries(text: str) -> Iterator[tuple[str, str, Span]]:
    """Yield the first key, the name and the span of each entry in one of the ops' YAML files."""
    for match in _ENTRY.finditer(text):
        # The blank lines and comments at its end belong to what follows.
        entry = re.sub(r"(?:\r?\n(?:#.*|[ \t\r]*))*\Z", "", match[0])
        yield match[1], match[2], (match.start(), match.start() + len(entry))
