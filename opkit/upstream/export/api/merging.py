"""Merging a module that stands alone into one of upstream's, and making its function public."""

import ast
import builtins
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from opkit.base.errors import OpkitError
from opkit.source.python import (
    Import,
    Imported,
    Module,
    imported_by,
    names_defined,
    names_read,
    parse,
)
from opkit.spec.folder import API, SPEC
from opkit.upstream.export.api.module_text import ApiText
from opkit.upstream.export.conflicts import Conflict, clash
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import Piece, Slot
from opkit.upstream.sunk import API_INFO, DOCS, DOCS_DECORATOR, SunkApi
from opkit.upstream.tree import Tree

_TENSOR = "python/paddle/tensor"


@dataclass
class Merger:
    tree: Tree
    ours: Collection[Slot]
    """What earlier exports of this op wrote."""
    problems: list[Conflict] = field(default_factory=list)

    def api_pieces(self, api: ApiText) -> Iterator[Piece]:
        subject, tree = api.subject, self.tree
        path, name = f"{_TENSOR}/{subject.module}.py", subject.name
        source = parse(api.module(), str(subject.folder.path / API))
        defined = [each for node in source.body for each in names_defined(node)]
        public = [each for each in dict.fromkeys((name, f"{name}_")) if each in defined]
        names = [subject.dotted, *[f"paddle.Tensor.{name}"] * subject.is_method]
        args = [arg.name for arg in subject.spec.forward.args]
        sunk = SunkApi(name, names, path, args, subject.spec.api.aliases)
        if sunk.entry_slot.read(tree) and sunk.entry_slot not in self.ours:
            yield from self.merged(source, path, without=name)  # `opkit sink` has moved it since.
        elif _is_best_sunk(api, tree):
            yield from self.merged(source, path, without=name)
            yield from self.merged(parse(api.stub(), DOCS), DOCS)
            yield Piece(sunk.entry_slot, sunk.entry)
            yield Piece.of(sunk.import_slot)
        else:
            yield from self.merged(source, path)
        package = f"python/{subject.package.replace('.', '/')}"
        home = f"{package}.py" if tree.has(f"{package}.py") else f"{package}/__init__.py"
        for each in public:
            if subject.is_method:
                yield Piece.of(ListItem(f"{_TENSOR}/__init__.py", each, "tensor_method_func"))
            yield self._reexport(f"{_TENSOR}/__init__.py", each, f".{subject.module}")
            yield Piece.of(ListItem(home, each, "__all__"))
            yield self._reexport(home, each, f".tensor.{subject.module}")

    def merged(self, source: Module, path: str, without: str = "") -> Iterator[Piece]:
        """Its definitions, and those of its imports that they use and the file lacks."""
        nodes = [node for node in _definitions(source) if without not in names_defined(node)]
        if without and not any(name[0] != "_" for node in nodes for name in names_defined(node)):
            return
        target = parse(self.tree.read(path), path)
        there = {each.bound: each for each in imported_by(target)}
        defined = {name for node in target.body for name in names_defined(node)}
        read, at_run_time = names_read(nodes), _read_at_run_time(nodes)
        for each in imported_by(source):
            if each.bound in read or (each.module == "__future__" and read - at_run_time):
                yield from self._import(path, each, there, defined, each.bound not in at_run_time)
        own = {name for node in nodes for name in names_defined(node)}
        own |= {each.bound for each in imported_by(source)} | _local_names(nodes)
        for name in sorted((read - own) & vars(builtins).keys() & (defined | there.keys())):
            self.problems.append(
                f"{name} means Paddle's own function in {path}. Import builtins in {API}, and "
                f"write builtins.{name}."
            )
        blocks: dict[str, list[str]] = {}
        for node in nodes:
            blocks.setdefault(names_defined(node)[0], []).append(source.source(node))
        theirs = [
            n for n in target.body if not any(self._is_ours(path, e) for e in names_defined(n))
        ]
        for name in sorted((blocks.keys() - defined) & vars(builtins).keys() & names_read(theirs)):
            self.problems.append(
                f"{path} uses Python's own {name}, which this one would hide. Rename it, or choose "
                f"another `api: module` in {SPEC}."
            )
        following = ""
        for name, texts in reversed(blocks.items()):
            if name in there and not self._is_ours(path, name):
                self.problems.append(clash(f"{name} in {path}"))
            yield Piece(PyDefinition(path, name, ahead_of=following), "\n\n\n".join(texts))
            following = name

    def _import(
        self,
        path: str,
        wanted: Imported,
        there: dict[str, Imported],
        defined: set[str],
        for_typing: bool,
    ) -> Iterator[Piece]:
        for_typing &= wanted.module != "__future__"
        slot = PyImport(path, wanted.name, wanted.module, for_typing)
        found = there.get(wanted.bound)
        # Paddle offers one thing under many paths, and a module need not import what it defines.
        is_same = found and (found.package, found.original_name) == (
            wanted.package,
            wanted.original_name,
        )
        is_same = is_same or (wanted.bound in defined and wanted.package == "paddle")
        if slot in self.ours or (not found and wanted.bound not in defined):
            yield Piece.of(slot)
        elif found and not found.module and not wanted.is_renamed and not is_same:
            yield Piece.of(slot)  # Another part of one package.
        elif not is_same or (found and found.for_typing and not for_typing):
            self.problems.append(
                f"{wanted.bound} means something else in {path}, or is there for typing alone. Do "
                f"without `{wanted}`, or import it under another name."
            )

    def _reexport(self, path: str, name: str, module: str) -> Piece:
        target = parse(self.tree.read(path), path)
        bound = {each.bound for each in imported_by(target)}
        bound |= {each for node in target.body for each in names_defined(node)}
        slot = PyImport(path, name, module, is_reexport=True)
        if name in bound and not self._is_ours(path, name) and slot.read(self.tree) is None:
            self.problems.append(clash(f"{name} in {path}"))
        return Piece.of(slot)

    def _is_ours(self, path: str, name: str) -> bool:
        return any((slot.path, slot.name) == (path, name) for slot in self.ours)


def _is_best_sunk(api: ApiText, tree: Tree) -> bool:
    """Upstream would have aliases and `out` parsed in C++, where its checkout can do that."""
    spec = api.subject.spec
    is_plain = api.subject.own_api is None and spec.call_args == spec.forward.args
    can_sink = tree.has(API_INFO) and f"@{DOCS_DECORATOR}" in (tree.after(DOCS) or "")
    return is_plain and can_sink and (spec.api.out or any(spec.api.aliases.values()))


def _definitions(source: Module) -> Iterator[ast.stmt]:
    for node in source.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_main = isinstance(node, ast.If) and "__name__" in names_read([node.test])
        if names_defined(node):
            yield from [node] * (names_defined(node) != ["__all__"])
        elif not (
            is_docstring or is_main or isinstance(node, Import) or node in source.typing_blocks
        ):
            raise OpkitError(
                f"{API}:{node.lineno}: this would not travel with the functions into upstream's "
                "module. Keep to imports and definitions there."
            )


def _read_at_run_time(nodes: list[ast.stmt]) -> set[str]:
    """Everywhere but in annotations, which upstream's modules do not evaluate."""
    everything = [each for node in nodes for each in ast.walk(node)]
    hints = [getattr(each, key, None) for each in everything for key in ("annotation", "returns")]
    in_hints = {id(each) for hint in hints if hint for each in ast.walk(hint)}
    return {e.id for e in everything if isinstance(e, ast.Name) and id(e) not in in_hints}


def _local_names(nodes: list[ast.stmt]) -> set[str]:
    everything = [each for node in nodes for each in ast.walk(node)]
    stored = {e.id for e in everything if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)}
    return stored | {each.arg for each in everything if isinstance(each, ast.arg)}
