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
    """Dotted, as paddle.log2 and paddle.Tensor.log2."""
    module: str
    """The path of the file that imports it."""
    args: Sequence[str]
    """The op's, as ops.yaml names them."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By those names."""
    pre_process: str = ""
    """A call, as LogsumexpPreProcess(x, axis, reduce_all)."""
    mapper: str = ""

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
        lines = [f"- op : {self.op}", f"  name : [{', '.join(self.names)}]"]
        if self.mapper:  # It parses every argument, and so knows the aliases itself.
            return "\n".join([*lines, "  args_mapper :", f"    func : {self.mapper}"])
        aliases = {name: list(others) for name, others in self.aliases.items() if others}
        usual = {name: [DEFAULT_ALIASES[name]] for name in self.args if name in DEFAULT_ALIASES}
        has_usual = bool(usual) and usual.keys() <= aliases.keys()
        own = {k: v for k, v in aliases.items() if not has_usual or usual.get(k) != v}
        lines += ["  args_alias :"]
        lines += [f"    {name} : [{', '.join(others)}]" for name, others in own.items()]
        if own != aliases or not aliases:  # Upstream's generator stops where there is no mapping.
            lines += [f"    use_default_mapping : {bool(aliases)}"]
        lines += ["  pre_process :", f"    func : {self.pre_process}"] * bool(self.pre_process)
        return "\n".join(lines)
