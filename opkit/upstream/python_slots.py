"""Slots in Python modules: a definition, an import, and an item of a list such as `__all__`.

An export's ledger stores the names of these classes and of their fields.
"""

from dataclasses import dataclass, field, replace

from opkit.source import python_edits
from opkit.source.python import Imported, names_read, parse
from opkit.source.spans import Span
from opkit.upstream.slots import Mention, Slot
from opkit.upstream.tree import Tree


@dataclass(frozen=True)
class PyDefinition(Slot):
    """A definition at the top level, with the overloads that lead up to it."""

    ahead_of: str = field(default="", compare=False)
    """The definition that a new one is put before. If there is no such one, it goes last."""

    def find(self, text: str) -> Span | None:
        if self.name not in text:  # This spares parsing a large module.
            return None
        return parse(text, self.path).find_definition(self.name)

    def inserted(self, text: str, content: str) -> str:
        following = PyDefinition(self.path, self.ahead_of).find(text) if self.ahead_of else None
        return python_edits.add_definition(text, content, ahead_of=following)


@dataclass(frozen=True)
class PyImport(Mention):
    """`from module import name`, or with no module `import name`. A name may have an `as`."""

    module: str = ""
    """With its leading dots."""
    for_typing: bool = False
    is_reexport: bool = False
    """Whether the file imports the name only for others to import it from there."""

    @classmethod
    def of(cls, path: str, imported: Imported) -> "PyImport":
        return cls(path, imported.name, imported.module, imported.for_typing)

    @property
    def _imported(self) -> Imported:
        return Imported(self.module, self.name, self.for_typing)

    def find(self, text: str) -> Span | None:
        return parse(text, self.path).find_import(self._imported)

    def inserted(self, text: str, content: str) -> str:
        module = parse(text, self.path)
        is_unused = self.is_reexport and module.find_string("__all__", self.name) is None
        imported = replace(self._imported, name=content)
        return python_edits.add_import(module, imported, is_unused=is_unused)

    def removed(self, text: str, span: Span) -> str:
        return python_edits.remove_import(parse(text, self.path), self._imported)

    def is_needed(self, tree: Tree) -> bool:
        module = parse(tree.after(self.path) or "", self.path)
        return self._imported.bound in names_read(module.body) or self.module == "__future__"


@dataclass(frozen=True)
class ListItem(Mention):
    """A string in a list or a set at the top level. It goes last, as upstream's are unsorted."""

    variable: str

    def find(self, text: str) -> Span | None:
        """Return the span of the string without its quotes."""
        quoted = parse(text, self.path).find_string(self.variable, self.name)
        return (quoted[0] + 1, quoted[1] - 1) if quoted else None

    def inserted(self, text: str, content: str) -> str:
        return python_edits.append_string(parse(text, self.path), self.variable, content)

    def removed(self, text: str, span: Span) -> str:
        return python_edits.remove_item(text, (span[0] - 1, span[1] + 1))
