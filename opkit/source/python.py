"""Reading Python source: its definitions and imports, and where each one stands in the text.

The standard library's `ast` does the parsing. It forgets comments and layout, so a file is never
printed back from its tree. A `Module` gives the span of each node instead, and `python_edits` and
`python_parameters` splice new text in at those spans. All other text stays byte for byte.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.spans import Span

Import = ast.Import | ast.ImportFrom

NEWLINE = re.compile(r"\r\n?|\n")
"""What Python takes for the end of a line. Unlike `str.splitlines`, it passes over a form feed."""

_TRAILING_COMMENTS = re.compile(r"(?: *#.*)?(?:\n+ +#.*)*")


@dataclass(frozen=True)
class Imported:
    """One of the names that an import statement brings in."""

    module: str
    """What follows `from`, with its leading dots. It is empty for a plain `import`."""
    name: str
    """What follows `import`, with its `as` if it has one."""
    for_typing: bool = False
    """Whether the statement is under `if TYPE_CHECKING`."""

    @property
    def original_name(self) -> str:
        return self.name.partition(" as ")[0]

    @property
    def is_renamed(self) -> bool:
        return self.name != self.original_name

    @property
    def bound(self) -> str:
        """The variable that the import sets: `np` for `numpy as np`, and `os` for `os.path`."""
        return self.name.rpartition(" as ")[2].partition(".")[0]

    @property
    def package(self) -> str:
        """The top package. Upstream's relative imports all stay within paddle."""
        return (self.module or self.original_name).partition(".")[0] or "paddle"

    def __str__(self) -> str:
        return f"from {self.module} import {self.name}" if self.module else f"import {self.name}"


class Module:
    """A parsed file, which knows where in the text each of its nodes stands."""

    def __init__(self, text: str, path: str) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Docstrings may have bad escapes.
                self.body = ast.parse(text).body
        except (SyntaxError, ValueError) as error:
            raise OpkitError(
                Message("{path} is not valid Python: {error}. Mend it.", path=path, error=error)
            ) from None
        self.text = text
        self.path = path
        self._line_starts = [0, *(found.end() for found in NEWLINE.finditer(text)), len(text)]

    def span(self, node: ast.stmt | ast.expr | ast.alias) -> Span:
        """Return the span of a node, with its decorators."""
        assert node.end_lineno and node.end_col_offset is not None
        end = self._offset(node.end_lineno, node.end_col_offset)
        if decorators := getattr(node, "decorator_list", None):
            return self.text.rfind("@", 0, self.span(decorators[0])[0]), end
        return self._offset(node.lineno, node.col_offset), end

    def span_with_comments(self, node: ast.stmt) -> Span:
        """Return the span of a top-level statement, with the comments above it and at its end."""
        start, end = self.span(node)
        while start:
            line_above = self.text.rfind("\n", 0, start - 1) + 1
            if not self.text.startswith("#", line_above):
                break
            start = line_above
        trailing = _TRAILING_COMMENTS.match(self.text, end)
        return start, trailing.end() if trailing else end

    def source(self, node: ast.stmt) -> str:
        """Return the text of a top-level statement, with its comments."""
        return self.text[slice(*self.span_with_comments(node))]

    def line_after(self, node: ast.stmt) -> int:
        """Return the offset of the line that follows a statement."""
        assert node.end_lineno
        return self._line_starts[node.end_lineno]

    @property
    def defined_names(self) -> set[str]:
        """The names of the top-level functions, classes and variables."""
        return {name for node in self.body for name in names_defined(node)}

    def find_definition(self, name: str) -> Span | None:
        """Return the span of a top-level definition, with the overloads that lead up to it."""
        found: list[ast.stmt] = []
        for node in self.body:
            if name in names_defined(node):
                found.append(node)
            elif found:
                break
        if not found:
            return None
        return self.span_with_comments(found[0])[0], self.span_with_comments(found[-1])[1]

    @property
    def typing_blocks(self) -> list[ast.If]:
        """The top-level `if TYPE_CHECKING` statements."""
        blocks = [each for each in self.body if isinstance(each, ast.If)]
        return [each for each in blocks if ast.unparse(each.test).endswith("TYPE_CHECKING")]

    def imports(self, *, for_typing: bool = False) -> list[Import]:
        """Return the top-level import statements, or else those under `if TYPE_CHECKING`."""
        body = self.body
        if for_typing:
            body = [each for block in self.typing_blocks for each in block.body]
        return [each for each in body if isinstance(each, Import)]

    def imports_like(self, imported: Imported) -> list[Import]:
        """Return the statements that import from the same module, and in the same block."""
        statements = self.imports(for_typing=imported.for_typing)
        return [each for each in statements if module_of(each) == imported.module]

    def find_import(self, imported: Imported) -> Span | None:
        """Return the span of a name within its import statement."""
        for node in self.imports_like(imported):
            for alias in node.names:
                if ast.unparse(alias) == imported.name:
                    return self.span(alias)
        return None

    def find_list(self, variable: str) -> ast.List | ast.Set | None:
        """Return the list or set that a top-level variable is given, also as in `set([...])`."""
        for node in self.body:
            if variable in names_defined(node):
                value = getattr(node, "value", None)
                if isinstance(value, ast.Call) and value.args:
                    value = value.args[0]
                return value if isinstance(value, ast.List | ast.Set) else None
        return None

    def find_string(self, variable: str, string: str) -> Span | None:
        """Return the span of a string in a top-level list or set, with its quotes."""
        items = self.find_list(variable)
        if items is None:
            return None
        for item in items.elts:
            if isinstance(item, ast.Constant) and item.value == string:
                return self.span(item)
        return None

    def _offset(self, line: int, column: int) -> int:
        start, end = self._line_starts[line - 1 : line + 1]
        # `ast` counts columns in bytes of UTF-8.
        return start + len(self.text[start:end].encode()[:column].decode())


@lru_cache(maxsize=8)
def parse(text: str, path: str) -> Module:
    """Return the parsed text. Its nodes are shared with other callers, so do not change them."""
    return Module(text, path)


def module_of(node: Import) -> str:
    """Return what follows `from`, with its leading dots. A plain `import` gives ""."""
    if isinstance(node, ast.Import):
        return ""
    return "." * node.level + (node.module or "")


def names_imported(node: Import, *, for_typing: bool = False) -> list[Imported]:
    return [Imported(module_of(node), ast.unparse(alias), for_typing) for alias in node.names]


def imported_by(module: Module) -> Iterator[Imported]:
    """Yield what a module imports at the top level, and then what it imports for typing."""
    for for_typing in (False, True):
        for node in module.imports(for_typing=for_typing):
            yield from names_imported(node, for_typing=for_typing)


def names_defined(node: ast.stmt) -> list[str]:
    """Return the names that a function, a class or an assignment defines."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [
                each.id
                for each in nodes_in(targets)
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
            ]
    return []


def names_read(nodes: Iterable[ast.AST]) -> set[str]:
    """Return every variable that the nodes mention, at any depth. Assigned ones count too."""
    return {each.id for each in nodes_in(nodes) if isinstance(each, ast.Name)}


def nodes_in(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes, and all that is inside them."""
    for node in nodes:
        yield from ast.walk(node)


def defaults_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[ast.arg, ast.expr | None]:
    """Return the default of each parameter, in order. `*args` and `**kwargs` are left out."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    required = [None] * (len(positional) - len(args.defaults))
    defaults = [*required, *args.defaults, *args.kw_defaults]
    return dict(zip([*positional, *args.kwonlyargs], defaults, strict=True))
