"""Getting an op's Python function, in a process that has imported Paddle."""

import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import paddle

from opkit.base.errors import OpkitError, UnsupportedError
from opkit.base.messages import Message
from opkit.run.loadable import Binaries, OpUnderTest
from opkit.run.worker.abi import load_library
from opkit.run.worker.array_bridge import ArrayBridge
from opkit.run.worker.autograd import Autograd
from opkit.run.worker.bridge import Bridge
from opkit.run.worker.function import entry_function
from opkit.run.worker.invocation import resolve_dotted
from opkit.run.worker.user_code import import_file
from opkit.spec.implementation import PaddleFunction
from opkit.spec.sources import SourceFile


def load_function(op: OpUnderTest, binaries: Binaries | None, *, in_place: bool) -> PaddleFunction:
    """Return the op's function, or the variant of it that writes over its inputs."""
    spec = op.spec
    if in_place and not spec.forward.inplace:
        raise OpkitError(
            Message(
                "{file} gives {op} no `inplace`. Add (x -> out).",
                file=op.sources.spec_file,
                op=spec.name,
            )
        )
    name = spec.forward.in_place_name if in_place else spec.name
    return op.implementation.load(spec, Loader(op, binaries, in_place), name)


@dataclass(frozen=True)
class Loader:
    """The `FunctionLoader` that an `Implementation` is given."""

    op: OpUnderTest
    binaries: Binaries | None
    in_place: bool = False
    omits_frozen: bool = False
    """As in `Bridge`."""

    def installed(self, dotted: str, suffix: str) -> PaddleFunction:
        plain = resolve_api(self.op, "builtin", dotted)
        if not suffix:
            return plain
        try:
            return resolve_api(self.op, "builtin", dotted + suffix)
        except OpkitError:
            raise OpkitError(
                Message(
                    "{file}: forward.inplace: {api} has no in-place variant, for there is no "
                    "{variant}. Remove `inplace`.",
                    file=self.op.sources.spec_file,
                    api=dotted,
                    variant=dotted + suffix,
                )
            ) from None

    def of_entries(self) -> dict[str, PaddleFunction]:
        spec, origin = self.op.spec, str(self.op.sources.location)
        bridge: Bridge | ArrayBridge | None = None
        if self.binaries:
            origin += f", source {self.binaries.source_digest}"
            library, path = load_library(self.binaries), self.binaries.bridge
            if any(kernel.backend == "GPU" for kernel in library.kernels) and spec.is_custom:
                bridge = ArrayBridge(spec, self.binaries)
            else:
                bridge = Bridge(spec, library, path, omits_frozen=self.omits_frozen)
        autograd, names = Autograd(spec, bridge), {spec.name}
        if spec.forward.inplace:
            names.add(spec.forward.in_place_name)
        return {name: entry_function(autograd, name, origin) for name in names}

    def of_file(
        self, api: SourceFile, name: str, own_ops: Mapping[str, PaddleFunction]
    ) -> PaddleFunction:
        module = import_file(api)
        if own_ops:
            vars(module)["_C_ops"] = _CoreOps(own_ops)
        function = getattr(module, name, None)
        if not callable(function):
            # An API need not have an in-place variant, although its op has one.
            error = UnsupportedError if self.in_place else OpkitError
            raise error(
                Message("{file} has no function {name}. Define it there.", file=api.path, name=name)
            )
        return function  # type: ignore[no-any-return]


def resolve_api(op: OpUnderTest, key: str, dotted: str) -> PaddleFunction:
    """Return the installed function that a key of op.yaml names."""
    reason: str = Message("it is not a function")
    try:
        function = resolve_dotted(dotted)
    except (ImportError, AttributeError) as error:
        function, reason = None, str(error)
    if not callable(function):
        raise OpkitError(
            Message(
                "{file}: {key}: {dotted} cannot be used: {reason}. Give the dotted name of an "
                "installed function, such as paddle.trace.",
                file=op.sources.spec_file,
                key=key,
                dotted=dotted,
                reason=reason,
            )
        )
    return function  # type: ignore[no-any-return]


class _CoreOps(types.ModuleType):
    """`paddle._C_ops` as one api.py sees it: with the kit's build in it."""

    def __init__(self, functions: Mapping[str, PaddleFunction]) -> None:
        super().__init__("_C_ops")
        vars(self).update(functions)

    def __getattr__(self, name: str) -> Any:
        return getattr(paddle._C_ops, name)
