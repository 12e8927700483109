"""Finding a custom op in a project, with the sources and headers that it needs from there."""

import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import CPP_SUFFIXES, is_present, read_source, text_or_nothing
from opkit.base.messages import Message, lines, sentences
from opkit.build.absent_libraries import NOT_EMULATED, VENDOR_LIBRARIES
from opkit.build.custom_sources import HOST_SUFFIXES, UNIT_SUFFIXES, resolve_include
from opkit.build.paddle_install import PaddleInstall
from opkit.build.supplied_headers import is_cudas, unsupplied_headers
from opkit.source.conditions import branches_of, without_other_hardware, words_in_conditions
from opkit.source.custom_ops import ENTRY_SUFFIXES, find_custom_registrations
from opkit.source.includes import find_includes
from opkit.source.reach import Block, blocks_of, reached_blocks
from opkit.spec.grammar import did_you_mean

_PASSED_OVER = {"third_party", "build", "node_modules", "site-packages"}
_FOLDERS_UP = 4
"""How far above the named place a header or a setup.py may lie."""


class Project:
    """The folder or the file that the user named, and what lies near it."""

    def __init__(self, place: Path) -> None:
        if not is_present(place):
            raise OpkitError(Message("{path} does not exist.", path=place))
        self.place = place.resolve()
        self.folder = self.place if self.place.is_dir() else self.place.parent
        self.text = cache(read_source)

    @cached_property
    def files(self) -> list[Path]:
        found = []
        for folder, subfolders, names in os.walk(self.folder):
            subfolders[:] = [n for n in subfolders if n not in _PASSED_OVER and n[0] != "."]
            found += [Path(folder, name) for name in names if name.endswith(CPP_SUFFIXES)]
        return sorted(file for file in found if file.is_file())

    @cached_property
    def registering_files(self) -> dict[str, list[Path]]:
        """The files that have a PD_BUILD_OP, by the name of each op."""
        found: dict[str, list[Path]] = {}
        for file in self.files if self.place.is_dir() else [self.place]:
            for each in find_custom_registrations(text_or_nothing(file)):
                if each.order == 0 and file not in found.setdefault(each.op, []):
                    found[each.op].append(file)
        return found

    def registering(self, op: str) -> Path:
        files = self.registering_files.get(op, [])
        if len(files) > 1:
            heading = Message("Several files register {op}. Give one of them to --from:", op=op)
            raise OpkitError(lines(heading, *(f"  {file}" for file in files)))
        if files:
            return files[0]
        if not self.registering_files:
            raise OpkitError(
                Message(
                    "{path} is no Paddle checkout, and has no PD_BUILD_OP. Name the top folder of "
                    "a checkout, or a folder or a file with custom ops.",
                    path=self.place,
                )
            )
        problem = Message("{path} has no PD_BUILD_OP({op}).", path=self.place, op=op)
        raise OpkitError(sentences(problem, did_you_mean(op, self.registering_files)))

    def folders_above(self, file: Path) -> list[Path]:
        """Return the folders that hold a file, nearest first, as far as the project may reach."""
        folders = []
        for folder in file.parents:
            folders.append(folder)
            beyond = [each for each in folders if not each.is_relative_to(self.folder)]
            if (folder / ".git").exists() or len(beyond) >= _FOLDERS_UP:
                break
        return folders

    def header(self, name: str, including: Path) -> Path | None:
        """Return the file that an include means. The project's own -I flags are not known."""
        above = self.folders_above(including)
        for folder in [*above, *(each / "include" for each in above)]:
            if (folder / name).is_file():
                return Path(os.path.normpath(folder / name))
        found = resolve_include([*map(str, self.files)], str(including), name)
        return Path(found[0]) if found else None


def _distance(origin: Path, other: Path) -> tuple[int, int]:
    steps = Path(os.path.relpath(other.parent, origin.parent)).parts
    return steps.count(".."), len(steps)


class TakenFiles:
    """An op is followed from its registration to each header and each function that it uses."""

    def __init__(
        self, project: Project, op: str, paddle: PaddleInstall, *, helpers: Sequence[str], gpu: bool
    ) -> None:
        self._project = project
        self._paddle = paddle
        self._entries = [op + suffix for suffix in ENTRY_SUFFIXES]
        self._main = project.registering(op)
        self._suffixes = UNIT_SUFFIXES if gpu else HOST_SUFFIXES
        self._foreign: dict[str, None] = {}
        """The included headers that are not the project's."""
        self.paths: list[Path] = []
        self._take(self._main)
        for helper in helpers:
            found = project.header(helper, self._main)
            if found is None:
                raise OpkitError(
                    Message("{folder} has no file {name}.", folder=project.folder, name=helper)
                )
            self._take(found)
        searched: set[str] = set()
        while names := self._only_declared() - searched:
            searched |= names
            for name in sorted(names):
                self._take_definition(name)

    @property
    def root(self) -> Path:
        return Path(os.path.commonpath([path.parent for path in self.paths]))

    @property
    def uses_cuda(self) -> bool:
        """Whether even a build for the CPU would include a header of CUDA's."""
        includes = [each for text in self._texts.values() for each in find_includes(text)]
        return any(is_cudas(each.header) for each in includes if not each.is_for_gpus)

    @property
    def absent_headers(self) -> list[str]:
        return unsupplied_headers(list(self._foreign), self._paddle)

    @property
    def defines(self) -> list[str]:
        """The macros of the project's setup.py that the op tests, or needs for a definition."""
        scripts = [
            script
            for folder in self._project.folders_above(self._main)
            for pattern in ("setup*.py", "CMakeLists.txt")
            for script in sorted(folder.glob(pattern))
        ]
        flags = re.findall(r"-D(\w+)(=[\w.]+)?", "\n".join(map(text_or_nothing, scripts)))
        reached = [block for block in self._reached() if block.names or block.kernels]
        guards = {block: self._guards_of(block) for block in reached}
        unguarded = {name for block in reached if not guards[block] for name in block.names}
        needed = {
            macro
            for block in reached
            if block.names.isdisjoint(unguarded)
            for macro in guards[block]
        }
        texts = self._texts
        for block in reached:
            needed |= words_in_conditions(texts[block.file][slice(*block.span)])
        needed = {macro for macro in needed if not macro.startswith("PADDLE_WITH_")}
        return list({name: name + value for name, value in flags if name in needed}.values())

    def _guards_of(self, block: Block) -> list[str]:
        return [
            branch.macros[0]
            for branch in branches_of(self._texts[block.file])
            if branch.needs_one and branch.macros
            if branch.span[0] <= block.span[0] < branch.span[1]
        ]

    @property
    def _texts(self) -> dict[str, str]:
        return {str(path): _for_cuda(self._project.text(path)) for path in self.paths}

    def _reached(self) -> list[Block]:
        return reached_blocks(self._texts, self._entries)

    def _only_declared(self) -> set[str]:
        """Return the functions and the classes that the op uses, and that may be defined apart."""
        reached = self._reached()
        defined = {name for block in reached if block.has_body for name in block.names}
        declared = {n for b in reached if not b.has_body and "(" in b.code for n in b.names}
        classes = {
            name
            for block in reached
            if re.match(r"class|struct", block.code) and re.search(r"\)[\s\w]*;", block.code)
            for name in block.names
        }
        macros = {name for block in reached if block.code.startswith("#") for name in block.names}
        return (declared - defined - macros) | classes

    def _take_definition(self, name: str) -> None:
        candidates = [
            file
            for file in self._project.files
            if file.name.endswith(self._suffixes) and name in self._project.text(file)
            for block in blocks_of(str(file), _for_cuda(self._project.text(file)))
            if name in block.names and block.has_body
            if not re.match(r"(?:template\s*<.*?>\s*)?(?:static|class|struct)\b", block.code, re.S)
        ]
        if candidates and not set(candidates) & set(self.paths):
            # Of several, the one that is named like the registering file is its other half.
            self._take(
                min(candidates, key=lambda f: (_distance(self._main, f), f.stem != self._main.stem))
            )

    def _take(self, file: Path) -> None:
        if file in self.paths:
            return
        self.paths.append(file)
        for include in find_includes(_for_cuda(self._project.text(file))):
            name = include.header
            # A project's copy of a library that the kit has, or cannot run, stays where it is.
            libraries = (*VENDOR_LIBRARIES, *NOT_EMULATED)
            is_library = any(re.fullmatch(each.header, name) for each in libraries)
            is_supplied = is_cudas(name) or name.startswith("glog/")
            is_supplied |= (self._paddle.include / name).is_file()
            found = None if is_library or is_supplied else self._project.header(name, file)
            if found and not include.is_quoted and not unsupplied_headers([name], self._paddle):
                continue  # <string.h> is the compiler's, whatever the project's utils/ may hold.
            if found:
                self._take(found)
            else:
                self._foreign[name] = None


_for_cuda = cache(without_other_hardware)
