"""The kinds of op: where the code under test comes from, and what follows from that.

Other packages ask for what they need, such as `spec.compiled_entries` or `implementation.load`. So
a new kind of op is a new class here, listed in `_KINDS`. Only code that reads, writes or calls an
op's C++ asks `spec.is_custom`, since a custom op's has another form than a PHI kernel's.

What op.yaml alone decides is a class method or a class variable, for it is needed before any
other file is read. An instance adds the op's sources.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from opkit.spec.entry import Entry
from opkit.spec.grammar import Arg
from opkit.spec.sources import OpSources, SourceFile

if TYPE_CHECKING:
    from opkit.spec.op_spec import OpSpec

PaddleFunction = Callable[..., Any]


class FunctionLoader(Protocol):
    """The ways in which a process that has imported Paddle can get an op's Python function."""

    def installed(self, dotted: str, suffix: str) -> PaddleFunction:
        """Return the installed API of this name, with `suffix` for its in-place variant."""

    def of_entries(self) -> Mapping[str, PaddleFunction]:
        """Return what `_C_ops` would gain from a build of Paddle with the op's entries in it."""

    def of_file(
        self, api: SourceFile, name: str, own_ops: Mapping[str, PaddleFunction]
    ) -> PaddleFunction:
        """Return a function of api.py, in which `_C_ops` also has `own_ops`."""


@dataclass(frozen=True)
class Implementation(ABC):
    """The code that is checked against the references."""

    sources: OpSources

    is_compiled: ClassVar[bool] = False
    """Whether the op has C++ that the kit builds."""
    runs_its_entries: ClassVar[bool] = False
    """Whether the entries in op.yaml say what runs. If not, they only describe a signature."""
    needs_api_file: ClassVar[bool] = False
    """Whether there is nothing to run without api.py."""
    has_infer_meta: ClassVar[bool] = True
    """Whether its outputs are inferred at each run, and not only as a static graph is built."""
    may_omit_gradients: ClassVar[bool] = True
    """Whether backward is told which gradients are wanted. If not, it always makes them all."""
    promotes_dtypes: ClassVar[bool] = True
    """Whether its Python function may take inputs of two dtypes, and convert them to one."""
    has_arguments_of_api: ClassVar[bool] = False
    """Whether the arguments in op.yaml are the first ones of a public API, in the same order."""

    @classmethod
    @abstractmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        """Return whether op.yaml is for this kind, given that no earlier one of `_KINDS` is."""

    @abstractmethod
    def load(self, spec: "OpSpec", loader: FunctionLoader, name: str) -> PaddleFunction:
        """Return the op's Python function. `name` is the op's, or that of its in-place variant."""

    @classmethod
    def inputs_with_gradient(cls, spec: "OpSpec") -> list[str]:
        """Return the inputs that may have a gradient."""
        return [arg.name for arg in spec.forward.inputs]

    @classmethod
    def outputs_with_gradient(cls, spec: "OpSpec") -> list[str] | None:
        """Return the outputs that backward starts from, or None if it is every floating one."""
        return None

    @property
    def is_in_paddle(self) -> bool:
        """Whether the installed Paddle has a public API for this op already."""
        return self.sources.is_adopted

    def parameters(self, spec: "OpSpec") -> tuple[Arg, ...]:
        """Return the arguments that the loaded function takes, in order."""
        return spec.call_args


class BuiltinApi(Implementation):
    """An API of the installed Paddle, which `builtin` in op.yaml names."""

    has_arguments_of_api = True

    @classmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        return spec.builtin is not None

    def load(self, spec: "OpSpec", loader: FunctionLoader, name: str) -> PaddleFunction:
        assert spec.builtin
        return loader.installed(spec.builtin, name.removeprefix(spec.name))

    @property
    def is_in_paddle(self) -> bool:
        return True


class InvokingOp(Implementation):
    """An op of ops.yaml whose entries only `invoke` other ops. An api.py may wrap it."""

    runs_its_entries = True

    @classmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        return bool(spec.forward.invoke)

    def load(self, spec: "OpSpec", loader: FunctionLoader, name: str) -> PaddleFunction:
        own_ops = loader.of_entries()
        if self.sources.api is None:
            return own_ops[name]
        return loader.of_file(self.sources.api, name, own_ops)

    @classmethod
    def inputs_with_gradient(cls, spec: "OpSpec") -> list[str]:
        return list(spec.derivatives[0].gradient_of.values()) if spec.derivatives else []

    @classmethod
    def outputs_with_gradient(cls, spec: "OpSpec") -> list[str] | None:
        if not spec.derivatives:
            return None
        first = spec.derivatives[0]
        return list(first.parent_names("output_grad")) if first.entry.is_runnable else []

    def parameters(self, spec: "OpSpec") -> tuple[Arg, ...]:
        # The function that is made of an entry takes a Place too, wherever op.yaml has it.
        return spec.forward.args if self.sources.api is None else spec.call_args


class PhiOp(InvokingOp):
    """An op of ops.yaml with PHI kernels and InferMeta functions. Some entries may `invoke`."""

    is_compiled = True

    @classmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        entries: list[Entry] = [spec.forward]
        if spec.forward.invoke:
            entries += spec.backward
        return any(entry.kernel or entry.infer_meta for entry in entries)


class CustomOp(InvokingOp):
    """C++ that includes paddle/extension.h, and registers the op with PD_BUILD_OP."""

    is_compiled = True
    has_infer_meta = False
    promotes_dtypes = False
    may_omit_gradients = False

    @classmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        return spec.is_custom


class ComposedApi(Implementation):
    """A function in api.py that is made of Paddle's existing ops."""

    needs_api_file = True

    @classmethod
    def is_described_by(cls, spec: "OpSpec") -> bool:
        return True

    def load(self, spec: "OpSpec", loader: FunctionLoader, name: str) -> PaddleFunction:
        assert self.sources.api
        return loader.of_file(self.sources.api, name, {})


_KINDS: tuple[type[Implementation], ...] = (BuiltinApi, CustomOp, PhiOp, InvokingOp, ComposedApi)


def kind_of(spec: "OpSpec") -> type[Implementation]:
    return next(kind for kind in _KINDS if kind.is_described_by(spec))
