"""Listing the names that some C++ declares, and those that it uses."""

import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from opkit.source.cpp import code_of, parse, text_of, without_cuda_syntax


class NameKind(enum.Enum):
    MACRO = enum.auto()
    CLASS = enum.auto()
    """A class, a struct, a union or an enum."""
    ALIAS = enum.auto()
    FUNCTION = enum.auto()
    VARIABLE = enum.auto()
    """A variable, a field or an enumerator."""


@dataclass(frozen=True)
class DeclaredName:
    name: str
    kind: NameKind
    has_value: bool
    """Whether it is given a body or a value here, as opposed to being merely declared."""
    namespaces: tuple[str, ...]
    """The namespaces around it, outermost first."""
    classes: tuple[str, ...]
    """The classes that it is a member of, outermost first."""
    is_local: bool
    """Whether it belongs to the body of a function. One that is `extern` there does not."""

    @property
    def is_at_namespace_level(self) -> bool:
        return not self.classes and not self.is_local


@dataclass(frozen=True)
class _Scope:
    namespaces: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    is_local: bool = False

    def declares(self, name: str, kind: NameKind, *, has_value: bool) -> DeclaredName:
        return DeclaredName(name, kind, has_value, self.namespaces, self.classes, self.is_local)


_CLASSES = ("class_specifier", "struct_specifier", "union_specifier", "enum_specifier")
_DECLARATIONS = ("declaration", "field_declaration", "function_definition", "type_definition")
_NAMES = ("identifier", "field_identifier", "type_identifier")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)


@lru_cache(maxsize=512)
def declared_names(text: str) -> tuple[DeclaredName, ...]:
    """Return what a file declares at any depth, in every branch of every #if."""
    code = without_cuda_syntax(code_of(text))
    macros = [
        _Scope().declares(name, NameKind.MACRO, has_value=True) for name in _MACRO.findall(code)
    ]
    return (*macros, *_declared_under(parse(code)))


def _declared_under(root: Node) -> Iterator[DeclaredName]:
    # A long chain of `<<` or `else if` is deeper than Python's stack, so this does not recurse.
    pending = [(root, _Scope())]
    while pending:
        node, scope = pending.pop()
        yield from _declared_by(node, scope)
        inner = _scope_within(node, scope)
        pending += [(child, inner) for child in reversed(node.named_children)]


def _declared_by(node: Node, scope: _Scope) -> Iterator[DeclaredName]:
    has_body = node.child_by_field_name("body") is not None
    if node.type in _CLASSES and (name := _name_of(node)):
        yield scope.declares(name, NameKind.CLASS, has_value=has_body)
    elif node.type == "alias_declaration":
        yield scope.declares(_name_of(node), NameKind.ALIAS, has_value=True)
    elif node.type == "enumerator":
        yield scope.declares(_name_of(node), NameKind.VARIABLE, has_value=True)
    elif node.type in _DECLARATIONS and node.child_by_field_name("type"):
        if any(text_of(child) == "extern" for child in node.named_children[:2]):
            scope = _Scope(scope.namespaces)
        has_default = node.child_by_field_name("default_value") is not None
        for declarator in node.children_by_field_name("declarator"):
            *wrappers, last = _unwrapped(declarator)
            if last.type not in _NAMES:
                continue  # It is an operator, or a member that is defined outside its class.
            if node.type == "type_definition":
                kind = NameKind.ALIAS
            elif wrappers and wrappers[-1].type == "function_declarator":
                kind = NameKind.FUNCTION
            else:
                kind = NameKind.VARIABLE
            has_value = has_body or has_default or declarator.type == "init_declarator"
            yield scope.declares(text_of(last), kind, has_value=has_value or kind is NameKind.ALIAS)


def _scope_within(node: Node, scope: _Scope) -> _Scope:
    if node.type == "namespace_definition":
        name = node.child_by_field_name("name")
        return _Scope((*scope.namespaces, *(text_of(name) if name else "").split("::")))
    if node.type in _CLASSES:
        return _Scope(scope.namespaces, (*scope.classes, _name_of(node)), scope.is_local)
    if node.type == "compound_statement":
        return _Scope(scope.namespaces, scope.classes, is_local=True)
    return scope


def _name_of(node: Node) -> str:
    """Return a node's name without namespaces or template arguments, or "" if it has none."""
    name = node.child_by_field_name("name")
    return text_of(name).partition("<")[0].rpartition("::")[2].strip() if name else ""


def _unwrapped(declarator: Node) -> list[Node]:
    """Return a declarator and those within it, down to the name: `*f(int)`, `f(int)`, `f`."""
    chain = [declarator]
    while chain[-1].type.endswith("declarator") and chain[-1].named_children:
        outer = chain[-1]
        chain.append(outer.child_by_field_name("declarator") or outer.named_children[-1])
    return chain


def used_names(code: str) -> set[str]:
    """Return the words of some code, less those that follow `.` or `->` and so name a member."""
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", code))
