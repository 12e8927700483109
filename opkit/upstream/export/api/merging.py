"""Merging a module that stands alone into one of upstream's, and making its function public."""

import ast
import builtins
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.python import (
    Import,
    Imported,
    Module,
    imported_by,
    names_defined,
    names_read,
    nodes_in,
    parse,
)
from opkit.spec.folder import API
from opkit.spec.sources import SPEC
from opkit.upstream.export.api.module_text import ApiText
from opkit.upstream.export.conflicts import Conflict, clash
from opkit.upstream.export.subject import Subject
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import Piece, Slot
from opkit.upstream.sunk import API_INFO, DOCS, DOCS_DECORATOR, SunkApi
from opkit.upstream.tree import Tree

_TENSOR = "python/paddle/tensor"
_BUILTINS = frozenset(vars(builtins))


@dataclass
class Merger:
    """Works out the pieces that a merge writes, and gathers what stands in their way."""

    tree: Tree
    ours: Collection[Slot]
    """What earlier exports of this op wrote."""
    problems: list[Conflict] = field(default_factory=list)

    def api_pieces(self, api: ApiText) -> Iterator[Piece]:
        """Yield the API's function, or else its entry and stub, and all that makes it public."""
        subject, tree = api.subject, self.tree
        path, name = f"{_TENSOR}/{subject.module}.py", subject.name
        source = parse(api.module(), str(subject.folder.path / API))
        names = [subject.dotted]
        if subject.is_method:
            names.append(f"paddle.Tensor.{name}")
        args = [arg.name for arg in subject.spec.forward.args]
        sunk = SunkApi(name, names, path, args, subject.spec.api.aliases)
        if sunk.entry_slot.read(tree) and sunk.entry_slot not in self.ours:
            yield from self.merged(source, path, without=name)  # `opkit sink` has moved it since.
        elif _is_best_sunk(subject, tree):
            yield from self.merged(source, path, without=name)
            yield from self.merged(parse(api.stub(), DOCS), DOCS)
            yield Piece(sunk.entry_slot, sunk.entry)
            yield Piece.of(sunk.import_slot)
        else:
            yield from self.merged(source, path)
        for each in (name, f"{name}_"):
            if each in source.defined_names:
                yield from self._made_public(subject, each)

    def merged(self, source: Module, path: str, without: str = "") -> Iterator[Piece]:
        """Yield the definitions of `source` for the file `path`, and the imports that they need.

        The definition called `without` is left out. If only private helpers remain, they are too.
        """
        nodes = [node for node in _definitions(source) if without not in names_defined(node)]
        names = [name for node in nodes for name in names_defined(node)]
        if without and all(name.startswith("_") for name in names):
            return
        target = parse(self.tree.read(path), path)
        read, read_at_run_time = names_read(nodes), _read_at_run_time(nodes)
        for each in imported_by(source):
            if each.module == "__future__":
                if read - read_at_run_time or each.bound in read:
                    yield from self._import(target, replace(each, for_typing=False))
            elif each.bound in read:
                for_typing = each.bound not in read_at_run_time
                yield from self._import(target, replace(each, for_typing=for_typing))
        texts: dict[str, list[str]] = {}  # The overloads of a function are one piece.
        for node in nodes:
            texts.setdefault(names_defined(node)[0], []).append(source.source(node))
        self._check_builtins_hidden_from_us(source, nodes, target)
        self._check_builtins_hidden_by_us(texts.keys(), target)
        # The last goes in first, so that each can be put ahead of the one that follows it.
        following = ""
        for name in reversed(texts):
            slot = PyDefinition(path, name, ahead_of=following)
            if name in _imports_by_name(target) and not self._is_ours(path, name):
                self.problems.append(clash(slot.title))
            yield Piece(slot, "\n\n\n".join(texts[name]))
            following = name

    def _check_builtins_hidden_from_us(
        self, source: Module, nodes: Sequence[ast.stmt], target: Module
    ) -> None:
        """Object to a use of Python's `sum`, say, in a module where that is Paddle's function."""
        own = {name for node in nodes for name in names_defined(node)}
        own |= _imports_by_name(source).keys() | _local_names(nodes)
        for name in sorted((names_read(nodes) - own) & _BUILTINS & _bound_names(target)):
            self.problems.append(
                Message(
                    "{name} means Paddle's own function in {path}. Import builtins in {file}, and "
                    "write builtins.{name}.",
                    name=name,
                    path=target.path,
                    file=API,
                )
            )

    def _check_builtins_hidden_by_us(self, names: Collection[str], target: Module) -> None:
        """Object to a new function called `sum`, say, in a module that uses Python's."""
        theirs = [
            node
            for node in target.body
            if not any(self._is_ours(target.path, name) for name in names_defined(node))
        ]
        for name in sorted((set(names) - target.defined_names) & _BUILTINS & names_read(theirs)):
            self.problems.append(
                Message(
                    "{path} uses Python's own {name}, which this one would hide. Rename it, or "
                    "choose another `api: module` in {file}.",
                    path=target.path,
                    name=name,
                    file=SPEC,
                )
            )

    def _import(self, target: Module, wanted: Imported) -> Iterator[Piece]:
        """Yield the import unless the target has the name. Object if it means another thing."""
        slot = PyImport.of(target.path, wanted)
        if slot in self.ours or wanted.bound not in _bound_names(target):
            yield Piece.of(slot)
            return
        found = _imports_by_name(target).get(wanted.bound)
        # Paddle offers one thing under many paths, and a module need not import what it defines.
        is_same = wanted.package == "paddle" and wanted.bound in target.defined_names
        if found and (found.package, found.original_name) == (wanted.package, wanted.original_name):
            is_same = True
        if found and not found.module and not wanted.is_renamed and not is_same:
            yield Piece.of(slot)  # It is another part of one package, as os.path is of os.
        elif not is_same or (found and found.for_typing and not wanted.for_typing):
            self.problems.append(
                Message(
                    "{name} means something else in {path}, or is there for typing alone. Do "
                    "without `{statement}`, or import it under another name.",
                    name=wanted.bound,
                    path=target.path,
                    statement=wanted,
                )
            )

    def _made_public(self, subject: Subject, name: str) -> Iterator[Piece]:
        """Yield what offers a function in paddle.tensor, in its public package and as a method."""
        package = f"python/{subject.package.replace('.', '/')}"
        home = f"{package}.py" if self.tree.has(f"{package}.py") else f"{package}/__init__.py"
        if subject.is_method:
            yield Piece.of(ListItem(f"{_TENSOR}/__init__.py", name, "tensor_method_func"))
        yield self._reexport(f"{_TENSOR}/__init__.py", name, f".{subject.module}")
        yield Piece.of(ListItem(home, name, "__all__"))
        yield self._reexport(home, name, f".tensor.{subject.module}")

    def _reexport(self, path: str, name: str, module: str) -> Piece:
        slot = PyImport(path, name, module, is_reexport=True)
        is_taken = name in _bound_names(parse(self.tree.read(path), path))
        if is_taken and not self._is_ours(path, name) and slot.read(self.tree) is None:
            self.problems.append(clash(slot.title))
        return Piece.of(slot)

    def _is_ours(self, path: str, name: str) -> bool:
        return any((slot.path, slot.name) == (path, name) for slot in self.ours)


def _is_best_sunk(subject: Subject, tree: Tree) -> bool:
    """Return whether to parse the API in C++, as upstream wants for aliases and `out`."""
    spec = subject.spec
    is_plain = subject.own_api is None and spec.call_args == spec.forward.args
    can_sink = tree.has(API_INFO) and f"@{DOCS_DECORATOR}" in (tree.after(DOCS) or "")
    return is_plain and can_sink and (spec.api.out or any(spec.api.aliases.values()))


def _definitions(source: Module) -> Iterator[ast.stmt]:
    """Yield the statements to copy. Raises `OpkitError` for one whose effect would be lost."""
    for node in source.body:
        if names := names_defined(node):
            if names != ["__all__"]:
                yield node
            continue
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_main = isinstance(node, ast.If) and "__name__" in names_read([node.test])
        if not (
            is_docstring or is_main or isinstance(node, Import) or node in source.typing_blocks
        ):
            raise OpkitError(
                Message(
                    "{file}:{line}: this would not travel with the functions into upstream's "
                    "module. Keep to imports and definitions there.",
                    file=API,
                    line=node.lineno,
                )
            )


def _imports_by_name(module: Module) -> dict[str, Imported]:
    return {each.bound: each for each in imported_by(module)}


def _bound_names(module: Module) -> set[str]:
    """Return the names that a module defines or imports."""
    return module.defined_names.union(_imports_by_name(module))


def _read_at_run_time(nodes: Sequence[ast.stmt]) -> set[str]:
    """Return the names outside annotations, since upstream's modules do not evaluate those."""
    everything = list(nodes_in(nodes))
    hints = [getattr(each, key, None) for each in everything for key in ("annotation", "returns")]
    in_hints = set(nodes_in(filter(None, hints)))
    return {each.id for each in everything if isinstance(each, ast.Name) and each not in in_hints}


def _local_names(nodes: Sequence[ast.stmt]) -> set[str]:
    """Return the names of all parameters, and of all variables that are assigned."""
    names = set()
    for each in nodes_in(nodes):
        if isinstance(each, ast.arg):
            names.add(each.arg)
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            names.add(each.id)
    return names
