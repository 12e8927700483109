"""One entry of Paddle's ops.yaml or backward.yaml.

This is grammar alone, so that every upstream entry parses. Whether the names in an entry fit
together is decided in `rules`.
"""

from dataclasses import dataclass
from typing import Annotated

from opkit.spec import grammar
from opkit.spec.grammar import Alias, Arg, KernelVariant, Output, Prototype, join
from opkit.spec.model import Model, from_text, printed_by

_joined = printed_by(join)

Name = Annotated[str, from_text(grammar.parse_name), printed_by(str)]
Names = Annotated[tuple[str, ...], from_text(grammar.parse_list), _joined]
Aliases = Annotated[tuple[Alias, ...], from_text(grammar.parse_aliases), _joined]
Params = tuple[str | bool | int | float, ...]
"""Names of arguments, or C++ literals."""


@dataclass(frozen=True, kw_only=True)
class InferMeta(Model):
    func: Name
    param: Params | None = None
    spmd_rule: str | None = None
    local_shape: str | None = None
    global_shape: str | None = None


@dataclass(frozen=True, kw_only=True)
class Kernel(Model):
    func: Annotated[tuple[KernelVariant, ...], from_text(grammar.parse_variants), _joined]
    param: Params | None = None
    data_type: str | None = None
    backend: str | None = None
    layout: str | None = None
    force_backend: str | None = None
    custom: bool = False
    """Whether PD_BUILD_OP registers it. This key is the kit's own."""

    @property
    def is_dense(self) -> bool:
        return any(variant.is_dense for variant in self.func)

    @property
    def name(self) -> str:
        """The name of the kernel that takes dense tensors."""
        return next((variant for variant in self.func if variant.is_dense), self.func[0]).name


@dataclass(frozen=True, kw_only=True)
class DataTransform(Model):
    skip_transform: Names = ()
    support_trans_dtype: Names = ()


@dataclass(frozen=True, kw_only=True)
class Entry(Model):
    args: Annotated[
        tuple[Arg, ...],
        from_text(grammar.parse_args),
        printed_by(lambda args: f"({join(args)})"),
    ]
    output: Annotated[tuple[Output, ...], from_text(grammar.parse_outputs), _joined]
    infer_meta: InferMeta | None = None
    kernel: Kernel | None = None
    invoke: str | None = None
    data_transform: DataTransform | None = None
    optional: Names = ()
    inplace: Aliases = ()
    view: Aliases = ()
    intermediate: Names = ()
    no_need_buffer: Names = ()
    composite: str | None = None
    backward: Name | None = None
    interfaces: Names = ()
    traits: Names = ()
    support_tensor: bool | str | tuple[str, ...] | None = None
    support_dygraph_mode: bool | None = None

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[Arg, ...]:
        return tuple(arg for arg in self.args if arg.is_tensor)

    @property
    def attributes(self) -> tuple[Arg, ...]:
        return tuple(arg for arg in self.args if not arg.is_tensor)

    @property
    def visible_outputs(self) -> tuple[Output, ...]:
        """The outputs that the API returns."""
        return tuple(output for output in self.output if output.name not in self.intermediate)

    @property
    def is_runnable(self) -> bool:
        """Whether the kit can run it. A `composite` alone is C++ that only Paddle's build has."""
        return bool(self.kernel or self.invoke)

    @property
    def is_custom(self) -> bool:
        return self.kernel is not None and self.kernel.custom

    @property
    def works_only_in_place(self) -> bool:
        return bool(self.inplace) and (self.name.endswith("_") or self.is_custom)

    @property
    def in_place_name(self) -> str:
        return self.name.removesuffix("_") + "_"

    def arg(self, name: object) -> Arg | None:
        return next((arg for arg in self.args if arg.name == name), None)

    def params_of(self, part: InferMeta | Kernel) -> Params:
        """Return what InferMeta or the kernel is called with, before the outputs."""
        return tuple(arg.name for arg in self.args) if part.param is None else part.param


@dataclass(frozen=True, kw_only=True)
class ForwardEntry(Entry):
    op: Name

    @property
    def name(self) -> str:
        return self.op

    def to_dict(self) -> dict[str, object]:
        return {"op": self.op, **super().to_dict()}


@dataclass(frozen=True, kw_only=True)
class BackwardEntry(Entry):
    backward_op: Name
    forward: Annotated[Prototype, from_text(grammar.parse_prototype), printed_by(str)]

    @property
    def name(self) -> str:
        return self.backward_op

    def to_dict(self) -> dict[str, object]:
        return {"backward_op": self.backward_op, "forward": None, **super().to_dict()}
