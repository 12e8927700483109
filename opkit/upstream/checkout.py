"""A Paddle source tree, and where things lie in it."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import CPP_SUFFIXES, read_source
from opkit.base.messages import Message, sentences
from opkit.base.process import ProgramError, run_program
from opkit.source.registrations import registers
from opkit.source.spans import Span
from opkit.spec.grammar import did_you_mean
from opkit.spec.sources import Backend
from opkit.upstream.unfinished import undo_unfinished

KERNELS = "paddle/phi/kernels"
INFER_META = "paddle/phi/infermeta"

_YAML_FOLDERS = ("paddle/phi/ops/yaml", "paddle/phi/api/yaml")
_YAML_FILES = """
    ops backward inconsistent/dygraph_ops inconsistent/dygraph_backward legacy_ops legacy_backward
    fused_ops fused_backward inconsistent/static_ops inconsistent/static_backward
"""
"""Where an op is in several, the dynamic graph's entry is the one that counts."""
_NEVER_BUILT = {"xpu", "onednn", "custom", "sparse", "selected_rows", "strings", "jit"}
_OTHER_FOLDERS: dict[Backend, set[str]] = {
    "CPU": {*_NEVER_BUILT, "gpu", "gpudnn", "kps", "primitive", "cutlass"},
    "GPU": {*_NEVER_BUILT, "cpu"},
}
"""The folders under kernels/ that hold nothing for a backend's dense kernels."""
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
        undo_unfinished(checkout.root)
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

    def ops_called_by(self, function: str) -> list[str]:
        """Return the ops that Python functions of this name call."""
        body = re.compile(rf"^def {re.escape(function)}\(.*?(?=^(?:def|class) |\Z)", re.M | re.S)
        texts = map(self.read, self.paths("python/paddle", "**/*.py"))
        bodies = [each for text in texts if function in text for each in body.findall(text)]
        called = [name for each in bodies for name in re.findall(r"_C_ops\.(\w+)\(", each)]
        return [name for name in dict.fromkeys(called) if self.find_entry(name)]

    def registering(self, kernel: str, backend: Backend) -> list[str]:
        """Return the files that register a kernel. On the GPU, those for cuDNN come last."""
        texts = self.kernel_texts(backend)
        found = [path for path, text in texts.items() if registers(path, text, kernel, backend)]
        # Beside a dense kernel, one under stride/ is only a shortcut for views.
        found = [path for path in found if "/stride/" not in path] or found
        if backend == "GPU":
            found += [p for p, text in texts.items() if registers(p, text, kernel, "GPUDNN")]
        return list(dict.fromkeys(found))

    def kernel_texts(self, backend: Backend) -> dict[str, str]:
        """Return the sources and the headers under kernels/ that a backend may compile."""
        suffixes = (".h", ".cc") if backend == "CPU" else (".h", ".cuh", ".cu")
        return {
            path: text
            for path, text in self._kernel_texts.items()
            if path.endswith(suffixes) and _OTHER_FOLDERS[backend].isdisjoint(path.split("/"))
        }

    @cached_property
    def _kernel_texts(self) -> dict[str, str]:
        paths = [path for path in self.paths(KERNELS, "**/*.*") if path.endswith(CPP_SUFFIXES)]
        return {p: self.read(p) for p in paths if _NEVER_BUILT.isdisjoint(p.split("/"))}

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


def yaml_folder(ops_yaml: str) -> str:
    """Return the folder that holds all the ops' YAML files, given the path of one."""
    return ops_yaml.partition("/yaml/")[0] + "/yaml"


def backward_file(ops_yaml: str) -> str:
    return ops_yaml.removesuffix("ops.yaml") + "backward.yaml"


def find_entries(text: str) -> Iterator[tuple[str, str, Span]]:
    """Yield the first key, the name and the span of each entry in one of the ops' YAML files."""
    for match in _ENTRY.finditer(text):
        # The blank lines and comments at its end belong to what follows.
        entry = re.sub(r"(?:\r?\n(?:#.*|[ \t\r]*))*\Z", "", match[0])
        yield match[1], match[2], (match.start(), match.start() + len(entry))
