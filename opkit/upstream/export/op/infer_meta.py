"""Sharing out the folder's infermeta.cc among upstream's large files."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.emit.signatures import infer_meta_signature
from opkit.source.cpp import (
    Definition,
    Function,
    code_of,
    find_definitions,
    find_functions,
    first_line_outside_definitions,
    same_type,
    with_comment,
)
from opkit.source.includes import find_includes, quoted_headers
from opkit.source.overloads import overloads_in
from opkit.spec import folder
from opkit.spec.entry import Entry, ForwardEntry
from opkit.upstream import infer_meta as lifting
from opkit.upstream.checkout import INFER_META, Checkout
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition, Include
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import Piece
from opkit.upstream.tree import Tree

_BY_ARITY = ("nullary", "unary", "binary", "ternary", "multiary")
_HEADERS_OF_TYPES = {
    "Scalar": "paddle/phi/common/scalar.h",
    "IntArray": "paddle/phi/common/int_array.h",
}
"""Some of upstream's headers have had no use for these types, and do not include them."""


@dataclass(frozen=True)
class InferMetaSource:
    """The folder's infermeta.cc, and the pieces that it adds to a checkout or changes there."""

    subject: Subject
    text: str
    checkout: Checkout
    tree: Tree

    @cached_property
    def _definitions(self) -> dict[str, Definition]:
        return lifting.by_key(find_definitions(self.text))

    @cached_property
    def homes(self) -> dict[str, str]:
        """The file for each of the folder's functions that an entry names."""
        origin = self.subject.origin
        adopted = {name: each.path for name, each in origin.definitions.items()} if origin else {}
        return {
            entry.infer_meta.func: adopted.get(entry.infer_meta.func) or _file_for(entry)
            for entry in reversed(self.subject.spec.entries)
            if entry.infer_meta and entry.infer_meta.func in self._definitions
        }

    def takes_config(self, name: str) -> bool:
        return any("MetaConfig" in each.type for each in self._function(name).parameters)

    def took_config(self, name: str) -> bool:
        """Return whether a function is upstream's own, and had a MetaConfig there already."""
        adopted = self.subject.origin.definitions.get(name) if self.subject.origin else None
        text = (self.tree.original(adopted.path) or "") if adopted else ""
        return any("MetaConfig" in each.types[-1] for each in overloads_in(text, name))

    def commented(self, names: Collection[str]) -> list[str]:
        """Return those of these definitions that have a comment above them."""
        spans = {key: each.span for key, each in self._definitions.items() if key in names}
        return [key for key, span in spans.items() if with_comment(self.text, span) != span]

    def pieces(self) -> Iterator[Piece]:
        self._refuse_what_would_be_lost()
        for name, path in reversed(self.homes.items()):
            yield from self._declared(name, path)
            yield from self._defined(name, path)
        for path in dict.fromkeys(self.homes.values()):
            yield from (Piece.of(Include(path, header)) for header in self._includes(path))

    def _refuse_what_would_be_lost(self) -> None:
        if line := first_line_outside_definitions(self.text):
            raise OpkitError(
                Message(
                    "{file}:{line}: this would not travel with the functions into upstream's "
                    "shared file. Keep to includes and definitions there, and move the rest "
                    "inside a function.",
                    file=self.subject.folder.path / folder.INFER_META,
                    line=line,
                )
            )

    def _function(self, name: str) -> Function:
        return next(f for f in find_functions(self.text) if f.name == name and f.body_span)

    def _declared(self, name: str, path: str) -> Iterator[Piece]:
        """Yield a function's declaration, and the includes that its parameters need."""
        slot, function = CppDeclaration(path.removesuffix(".cc") + ".h", name), self._function(name)
        origin = self.subject.origin
        if origin and name in origin.definitions:
            present = slot.read(self.tree)
            if present is None:
                return
            declared = find_functions(present)[0]
            if _have_same_types(declared, function):
                yield Piece(slot, present)
                return
            prefix, defaults = present.partition("void")[0], _defaults_of(declared)
        else:
            is_exported = "PADDLE_API void" in self.tree.read(slot.path)
            prefix, defaults = "PADDLE_API " if is_exported else "", {}
        parameters = _declared_parameters(function, defaults)
        yield Piece(slot, f"{prefix}void {name}({parameters});")
        types = " ".join(each.type for each in function.parameters)
        reached = self._reached_from(slot.path)
        for word, header in _HEADERS_OF_TYPES.items():
            if re.search(rf"\b{word}\b", types) and header not in reached:
                yield Piece.of(Include(slot.path, f'"{header}"'))

    def _defined(self, name: str, path: str) -> Iterator[Piece]:
        """Yield a function and its helpers.

        The last comes first, so that each helper can go in ahead of what follows it in the folder.
        """
        origin, following = self.subject.origin, ""
        used = lifting.with_helpers(self.text, {name})
        for key, each in [pair for pair in reversed(self._definitions.items()) if pair[1] in used]:
            if origin and key in origin.definitions:
                slot = CppDefinition(origin.definitions[key].path, key, has_comment=False)
                yield Piece(slot, self.text[slice(*each.span)])
            elif key == name:
                yield Piece(CppDefinition(path, key), self._without_defaults(each))
            elif key not in self.homes:
                content = self.text[slice(*with_comment(self.text, each.span))]
                inner = _inner_namespaces(each, self.text)
                yield Piece(
                    CppDefinition(path, key, inner=inner, ahead_of=following or name), content
                )
            if following or each.name == name:
                following = each.name

    def _without_defaults(self, definition: Definition) -> str:
        """Return a definition without its parameters' defaults, which go into the declaration."""
        function = self._function(definition.name)
        start, end = with_comment(self.text, definition.span)
        opening, closing = function.parameters_span
        listed = self.text[opening:closing]
        if "=" in code_of(listed):
            bare = [each.partition("=")[0] for each in function.parameter_texts]
            listed = f"({', '.join(bare)})"
        return self.text[start:opening] + listed + self.text[closing:end]

    def _includes(self, path: str) -> list[str]:
        """Return the headers that one of upstream's files has to gain, with their delimiters."""
        wanted = [each.written for each in find_includes(self.text)]
        if self.subject.origin:
            lifted = lifting.lift(self.checkout, self.subject.origin.definitions)
            had = lifting.assemble(self.checkout, lifted) if lifted else ""
            wanted = [header for header in wanted if header not in had]
        own = [name for name, home in self.homes.items() if home == path]
        called = {each.name for each in lifting.with_helpers(self.text, set(own))}
        others = {home for name, home in self.homes.items() if name in called and home != path}
        wanted += [f'"{home.removesuffix(".cc")}.h"' for home in sorted(others)]
        reached = self._reached_from(path)
        reached |= {each.slot.name.strip('"') for n in own for each in self._declared(n, path)}
        return [header for header in wanted if header.strip('"') not in reached]

    def _reached_from(self, path: str) -> set[str]:
        return set(lifting.reachable(self.checkout, quoted_headers(self.tree.read(path))))


def _have_same_types(left: Function, right: Function) -> bool:
    if len(left.parameters) != len(right.parameters):
        return False
    pairs = zip(left.parameters, right.parameters, strict=True)
    return all(same_type(a.type, b.type) for a, b in pairs)


def _defaults_of(function: Function) -> dict[str, str]:
    """Return the default of each named parameter that has one."""
    defaults = {}
    for parameter, written in zip(function.parameters, function.parameter_texts, strict=True):
        if parameter.name and (default := written.partition("=")[2].strip()):
            defaults[parameter.name] = default
    return defaults


def _declared_parameters(function: Function, upstream_defaults: dict[str, str]) -> str:
    """Return the parameter list for a header, where a MetaConfig always has a default."""
    parameters = []
    for each, written in zip(function.parameters, function.parameter_texts, strict=True):
        default = written.partition("=")[2].strip() or upstream_defaults.get(each.name)
        if not default and "MetaConfig" in each.type:
            default = "MetaConfig()"
        parameters.append(f"{each} = {default}" if default else str(each))
    return ", ".join(parameters)


def _file_for(entry: Entry) -> str:
    """Return the file for a new function. Upstream sorts them by their number of input tensors."""
    if not isinstance(entry, ForwardEntry):
        return f"{INFER_META}/backward.cc"
    types = [each.type for each in infer_meta_signature(entry).parameters]
    inputs = [each for each in types if each.startswith("const") and "MetaTensor" in each]
    has_list = any("vector" in each for each in inputs)
    return f"{INFER_META}/{_BY_ARITY[-1 if has_list else min(len(inputs), 4)]}.cc"


def _inner_namespaces(helper: Definition, text: str) -> tuple[str, ...]:
    """Return the namespaces to open around a helper, within `phi`.

    It may be needed in two files, so each gets a copy that the linker does not see.
    """
    inner = [part for name in helper.namespaces for part in name.split("::")]
    inner = inner[1:] if inner[:1] == ["phi"] else inner
    is_local = text.startswith(("static", "inline", "template", "const", "#"), helper.span[0])
    return tuple(inner) if is_local or "" in inner else (*inner, "")
