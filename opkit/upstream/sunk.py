"""What a checkout holds for an API that is parsed in C++, and has no function in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opkit.upstream.python_slots import PyDefinition, PyImport
from opkit.upstream.slots import YamlItem

API_INFO = "paddle/phi/ops/yaml/python_api_info.yaml"
DOCS = "python/paddle/_paddle_docs.py"
DOCS_DECORATOR = "add_doc_and_signature"
DEFAULT_ALIASES = {"x": "input", "y": "other", "axis": "dim", "keepdims": "keepdim"}
"""What `use_default_mapping` gives, by the name in ops.yaml."""


@dataclass(frozen=True)
class SunkApi:
    op: str
    names: Sequence[str]
    """The API's dotted names, such as paddle.log2 and paddle.Tensor.log2."""
    module: str
    """The path of the file that imports it."""
    args: Sequence[str]
    """The op's arguments, as ops.yaml names them."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The further keywords for each of those arguments."""
    pre_process: str = ""
    """A call of C++, such as LogsumexpPreProcess(x, axis, reduce_all)."""
    mapper: str = ""
    """The name of a C++ function that parses the call in place of the generated parser."""

    @property
    def name(self) -> str:
        return self.names[0].rpartition(".")[2]

    @property
    def entry_slot(self) -> YamlItem:
        return YamlItem(API_INFO, self.op)

    @property
    def docs_slot(self) -> PyDefinition:
        return PyDefinition(DOCS, self.name)

    @property
    def import_slot(self) -> PyImport:
        name = self.op if self.op == self.name else f"{self.op} as {self.name}"
        return PyImport(self.module, name, "paddle._C_ops", is_reexport=True)

    @property
    def entry(self) -> str:
        """The text of the API's entry in python_api_info.yaml."""
        lines = [f"- op : {self.op}", f"  name : [{', '.join(self.names)}]"]
        if self.mapper:  # It parses every argument, and so knows the aliases itself.
            return "\n".join([*lines, "  args_mapper :", f"    func : {self.mapper}"])
        lines += ["  args_alias :", *self._alias_lines()]
        if self.pre_process:
            lines += ["  pre_process :", f"    func : {self.pre_process}"]
        return "\n".join(lines)

    def _alias_lines(self) -> list[str]:
        """Return the aliases, by way of the default mapping where that gives no unwanted one."""
        aliases = {name: list(others) for name, others in self.aliases.items() if others}
        if not aliases:  # Upstream's generator stops where there is no mapping.
            return ["    use_default_mapping : False"]
        usual = {name: [DEFAULT_ALIASES[name]] for name in self.args if name in DEFAULT_ALIASES}
        covered = set()
        if usual.keys() <= aliases.keys():
            covered = {name for name in usual if aliases[name] == usual[name]}
        lines = [
            f"    {name} : [{', '.join(others)}]"
            for name, others in aliases.items()
            if name not in covered
        ]
        if covered:
            lines.append("    use_default_mapping : True")
        return lines
