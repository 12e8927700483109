"""The Python function behind an op folder: its kernels, its api.py, or an installed API."""

import inspect
import pkgutil
import types
from collections.abc import Callable
from typing import Any

import paddle

from opkit.build.agreement import check_registered
from opkit.build.builder import Build
from opkit.errors import BuildError, OpkitError
from opkit.run.abi import load_library
from opkit.run.bridge import Bridge
from opkit.run.user_code import import_file
from opkit.spec.folder import API, SPEC, OpFolder
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

Function = Callable[..., Any]


def load_function(folder: OpFolder, build: Build | None) -> Function:
    spec = folder.spec
    if spec.builtin:
        return resolve_api(folder, "builtin", spec.builtin)
    kernels = _kernel_function(spec, build) if build else None
    if not (folder.path / API).is_file():
        assert kernels
        return kernels
    module = import_file(folder.path / API)
    if kernels:
        vars(module)["_C_ops"] = _CoreOps(spec.name, kernels)
    function = getattr(module, spec.name, None)
    if not callable(function):
        raise OpkitError(f"{folder.path / API} has no function {spec.name}. Define it there.")
    return function  # type: ignore[no-any-return]


def resolve_api(folder: OpFolder, key: str, dotted: str) -> Function:
    try:
        function = pkgutil.resolve_name(dotted)
    except (ImportError, AttributeError) as error:
        function, reason = None, str(error)
    else:
        reason = "it is not a function"
    if not callable(function):
        raise OpkitError(
            f"{folder.path / SPEC}: {key}: {dotted} cannot be used: {reason}. "
            "Give the dotted name of an installed function, such as paddle.trace."
        )
    return function  # type: ignore[no-any-return]


class _CoreOps(types.ModuleType):
    """`paddle._C_ops` as one api.py sees it: with the kit's build in it."""

    def __init__(self, name: str, function: Function) -> None:
        super().__init__("_C_ops")
        setattr(self, name, function)

    def __getattr__(self, name: str) -> Any:
        return getattr(paddle._C_ops, name)


def _kernel_function(spec: OpSpec, build: Build) -> Function:
    library = load_library(build.toolchain.runtime, build.library)
    if problems := check_registered(build.sources, library.kernels, "CPU"):
        raise BuildError("\n".join(problems))
    bridge = Bridge(spec, library, build.toolchain.bridge)
    signature = _signature(spec)

    def function(*positional: Any, **keywords: Any) -> Any:
        try:
            bound = signature.bind(*positional, **keywords)
        except TypeError as error:
            raise TypeError(f"{spec.name}{signature}: {error}") from None
        bound.apply_defaults()
        return bridge.call(
            {
                arg.name: _checked(spec, arg, bound.arguments[arg.python_name])
                for arg in spec.forward.args
            }
        )

    function.__name__ = function.__qualname__ = spec.name
    function.__doc__ = (
        f"{spec.name} from {build.sources.folder.path}, source {build.source_digest}."
    )
    function.__signature__ = signature  # type: ignore[attr-defined]
    return paddle.jit.not_to_static(function)  # type: ignore[no-any-return]


def _signature(spec: OpSpec) -> inspect.Signature:
    parameters: list[inspect.Parameter] = []
    rest_have_defaults = True
    for arg in reversed(spec.forward.args):
        may_be_none = arg.name in spec.forward.optional or arg.type.kind == "place"
        rest_have_defaults &= may_be_none or arg.default is not None
        default = arg.default_value if arg.default is not None else None
        parameters.append(
            inspect.Parameter(
                arg.python_name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=default if rest_have_defaults else inspect.Parameter.empty,
            )
        )
    return inspect.Signature(parameters[::-1])


def _checked(spec: OpSpec, arg: Arg, value: Any) -> Any:
    if value is None and (arg.name in spec.forward.optional or not arg.is_tensor):
        return None
    if not arg.is_tensor:
        try:
            return arg.type.coerce(value)
        except ValueError as error:
            raise TypeError(f"{spec.name}: {arg.type_name} {arg.name}: {error}") from None
    is_list = isinstance(value, list | tuple)
    tensors = value if is_list else [value]
    if is_list != arg.type.is_list or not all(
        isinstance(tensor, paddle.Tensor | paddle.pir.Value) for tensor in tensors
    ):
        wanted = "a list of Paddle tensors" if arg.type.is_list else "a Paddle tensor"
        raise TypeError(f"{spec.name}: {arg.name} must be {wanted}, not {type(value).__name__}")
    if paddle.in_dynamic_mode() and not all(tensor.place.is_cpu_place() for tensor in tensors):
        raise ValueError(f"{spec.name}: {arg.name} must be on the CPU. Call .cpu() on it")
    return value
