"""Slots in Python modules: a definition, an import, and an item of a list such as `__all__`."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from opkit.base.errors import OpkitError
from opkit.source.spans import Span
from opkit.upstream.slots import Mention, Slot, without_line
from opkit.upstream.tree import Tree

Import = ast.Import | ast.ImportFrom

_TRAILING_COMMENTS = re.compile(r"(?: *#.*)?(?:\n+ +#.*)*")


class Module:
    """A parsed file that gives the offsets of its nodes."""

    def __init__(self, text: str, path: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # Of bad escapes in docstrings.
                self.body = ast.parse(text).body
        except (SyntaxError, ValueError) as error:
            raise OpkitError(f"{path} is not valid Python: {error}. Mend it.") from None
        self.text = text
        self._lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def span(self, node: ast.stmt | ast.expr | ast.alias) -> Span:
        """With its decorators."""
        assert node.end_lineno and node.end_col_offset is not None
        end = self._offset(node.end_lineno, node.end_col_offset)
        if decorators := getattr(node, "decorator_list", None):
            return self.text.rfind("@", 0, self.span(decorators[0])[0]), end
        return self._offset(node.lineno, node.col_offset), end

    def extent(self, node: ast.stmt) -> Span:
        """Of a statement at the top level, with the comments above it and at its end."""
        start, end = self.span(node)
        while start and self.text.startswith("#", above := self.text.rfind("\n", 0, start - 1) + 1):
            start = above
        trailing = _TRAILING_COMMENTS.match(self.text, end)
        return start, trailing.end() if trailing else end

    def source(self, node: ast.stmt) -> str:
        return self.text[slice(*self.extent(node))]

    def imports(self, *, for_typing: bool = False) -> list[Import]:
        """Those of the module itself, or else those under `if TYPE_CHECKING`."""
        body = [each for block in self.typing_blocks for each in block.body]
        return [each for each in (body if for_typing else self.body) if isinstance(each, Import)]

    @property
    def typing_blocks(self) -> list[ast.If]:
        blocks = [each for each in self.body if isinstance(each, ast.If)]
        return [each for each in blocks if ast.unparse(each.test).endswith("TYPE_CHECKING")]

    def line_after(self, node: ast.stmt) -> int:
        assert node.end_lineno
        return min(self._starts[node.end_lineno], len(self.text))

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes."""
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())


parse = lru_cache(maxsize=8)(Module)


def names_defined(node: ast.stmt) -> list[str]:
    """By a function, a class or an assignment."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            nodes = [each for target in targets for each in ast.walk(target)]
            return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return []


def defaults_of(function: ast.FunctionDef) -> dict[ast.arg, ast.expr | None]:
    """For each named parameter, in order."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    return dict(zip([*positional, *args.kwonlyargs], defaults, strict=True))


@dataclass(frozen=True)
class PyDefinition(Slot):
    """At the top level, with the overloads that lead up to it."""

    ahead_of: str = field(default="", compare=False)
    """Without one, it goes last, though ahead of `if __name__ == '__main__'`."""

    def find(self, text: str) -> Span | None:
        if self.name not in text:
            return None
        module, found = parse(text, self.path), list[ast.stmt]()
        for node in module.body:
            if self.name in names_defined(node):
                found.append(node)
            elif found:
                break
        return (module.extent(found[0])[0], module.extent(found[-1])[1]) if found else None

    def inserted(self, text: str, content: str) -> str:
        following = self.ahead_of and PyDefinition(self.path, self.ahead_of).find(text)
        main = re.search(r"^if __name__ ==", text, re.MULTILINE)
        at = following[0] if following else main.start() if main else len(text)
        parts = text[:at].rstrip("\n"), content, text[at:].rstrip("\n")
        return "\n\n\n".join(filter(None, parts)) + "\n"


@dataclass(frozen=True)
class PyImport(Mention):
    """`from module import name`, or with no module `import name`. A name may have an `as`."""

    module: str = ""
    """With its leading dots."""
    for_typing: bool = False
    is_reexport: bool = False

    def find(self, text: str) -> Span | None:
        module = parse(text, self.path)
        aliases = (alias for node in self._statements(module) for alias in node.names)
        return next((module.span(each) for each in aliases if ast.unparse(each) == self.name), None)

    def inserted(self, text: str, content: str) -> str:
        module = parse(text, self.path)
        for node in self._statements(module) if self.module else ():
            if node.names[0].name != "*":
                later = [each for each in node.names if each.name.lower() > content.lower()]
                text = _with_item(text, module.span((later or node.names[-1:])[0]), content, later)
                first = module.span(node)[0]
                line, rest = text[first:].split("\n", 1)
                mark = "" if "noqa" in line or self._is_exported(text) else self._mark
                return f"{text[:first]}{line}{mark}\n{rest}"
        line = f"from {self.module} import {content}" if self.module else f"import {content}"
        return self._with_statement(module, line + self._mark * (not self._is_exported(text)))

    def removed(self, text: str, span: Span) -> str:
        module = parse(text, self.path)
        for node in self._statements(module):
            if [ast.unparse(each) for each in node.names] == [self.name]:
                return without_line(text, module.span(node))
        return _without_item(text, span)

    def is_needed(self, tree: Tree) -> bool:
        bound = self.name.split()[-1].partition(".")[0]
        body = parse(tree.after(self.path) or "", self.path).body
        nodes = (node for statement in body for node in ast.walk(statement))
        is_used = any(isinstance(node, ast.Name) and node.id == bound for node in nodes)
        return is_used or self.module == "__future__"

    @property
    def _mark(self) -> str:
        return "  # noqa: F401" * self.is_reexport

    def _is_exported(self, text: str) -> bool:
        return ListItem(self.path, self.name, "__all__").find(text) is not None

    def _statements(self, module: Module) -> Iterator[Import]:
        for node in module.imports(for_typing=self.for_typing):
            if module_of(node) == self.module:
                yield node

    def _with_statement(self, module: Module, line: str) -> str:
        """After its like. Sorting is left to upstream's linter."""
        text, imports = module.text, module.imports(for_typing=self.for_typing)
        if self.for_typing and imports:
            at, line = module.line_after(imports[-1]), f"    {line}"
            return f"{text[:at]}{line}\n{text[at:]}"
        if self.for_typing:
            text = self._with_statement_at_top(module, f"\nif TYPE_CHECKING:\n    {line}")
            flag = PyImport(self.path, "TYPE_CHECKING", "typing")
            return text if flag.find(text) else flag.inserted(text, flag.name)
        return self._with_statement_at_top(module, line)

    def _with_statement_at_top(self, module: Module, line: str) -> str:
        has_docstring = any(isinstance(each, ast.Expr) for each in module.body[:1])
        leading = module.body[: int(has_docstring)]
        for node in module.body[len(leading) :] if self.module != "__future__" else ():
            if not isinstance(node, Import):
                break
            leading.append(node)
        text = module.text
        comments = re.match(r"(?:#.*\n|\n)*", text)
        at = module.line_after(leading[-1]) if leading else comments.end() if comments else 0
        return f"{text[:at]}{line}\n{text[at:]}"


@dataclass(frozen=True)
class ListItem(Mention):
    """A string in a list or a set at the top level. It goes last, as upstream's are unsorted."""

    variable: str

    def find(self, text: str) -> Span | None:
        module = parse(text, self.path)
        listed = self._list(module)
        for item in listed.elts if listed else ():
            if isinstance(item, ast.Constant) and item.value == self.name:
                start, end = module.span(item)
                return start + 1, end - 1
        return None

    def inserted(self, text: str, content: str) -> str:
        module = parse(text, self.path)
        if (listed := self._list(module)) is None:
            raise OpkitError(f"{self.path} has no list {self.variable} to add {content} to.")
        if not listed.elts:
            at = module.span(listed)[0] + 1
            return f"{text[:at]}{content!r}{text[at:]}"
        last = module.span(listed.elts[-1])
        quote = '"' if text[last[0]] == '"' else "'"
        return _with_item(text, last, f"{quote}{content}{quote}", ahead=False)

    def removed(self, text: str, span: Span) -> str:
        return _without_item(text, (span[0] - 1, span[1] + 1))

    def _list(self, module: Module) -> ast.List | ast.Set | None:
        for node in module.body:
            if self.variable in names_defined(node):
                value = getattr(node, "value", None)
                value = value.args[0] if isinstance(value, ast.Call) and value.args else value
                return value if isinstance(value, ast.List | ast.Set) else None
        return None


def module_of(node: Import) -> str:
    return "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""


def _with_item(text: str, neighbour: Span, item: str, ahead: object) -> str:
    """On a line of its own if the neighbour is."""
    start, end = neighbour
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    rest = re.match(r",[ \t]*(?:#.*)?\n", text[end:])
    if ahead:
        return f"{text[:start]}{item},{' ' if indent.strip() else chr(10) + indent}{text[start:]}"
    if indent.strip() or not rest:
        return f"{text[:end]}, {item}{text[end:]}"
    return f"{text[: end + rest.end()]}{indent}{item},\n{text[end + rest.end() :]}"


def _without_item(text: str, span: Span) -> str:
    head, tail = text[: span[0]], text[span[1] :]
    if re.match(r",?[ \t]*\n", tail) and not head.rpartition("\n")[2].strip():
        return without_line(text, span)
    return head + tail[1:].lstrip(" ") if tail.startswith(",") else head.rstrip(", ") + tail
