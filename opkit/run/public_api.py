"""A config line's call of one of Paddle's public APIs, with an adopted op's kernels behind it."""

import ctypes
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import paddle

from opkit.build.builder import Build
from opkit.emit.sources import kernel_entries
from opkit.errors import OpkitError, UnsupportedError
from opkit.run.abi import Library
from opkit.run.calls import ApiCall, Given


def replace_kernels(build: Build, library: Library) -> None:
    """For the rest of this process's life."""
    native = ctypes.CDLL(str(build.toolchain.library("replace")))
    native.opkit_replace.restype = ctypes.c_bool
    for kernel in kernel_entries(build.sources.folder.spec):
        if not native.opkit_replace(library.number, kernel.encode()):
            raise OpkitError(
                f"Paddle {build.toolchain.wheel.version} has no kernel {kernel} with the folder's "
                "parameters, so its API cannot call the folder's. Either the signature was edited, "
                "or the checkout is older or newer than the wheel. Check it without configs."
            )
    # Paddle then counts the ops that it runs, of whatever precision.
    paddle.set_flags({"FLAGS_low_precision_op_list": 3})


def function_for(call: ApiCall, names: list[str], through: str | None) -> Callable[..., Any]:
    """It takes the op's arguments by position. `through` is an op that the call must reach."""

    def function(*values: Any) -> Any:
        def filled(value: Any) -> Any:
            return values[names.index(value.name)] if isinstance(value, Given) else value

        paddle.base.core.clear_low_precision_op_list()
        keywords = {name: filled(value) for name, value in call.keywords.items()}
        returned = pkgutil.resolve_name(call.api)(*map(filled, call.positional), **keywords)
        if through and through not in paddle.base.core.get_low_precision_op_list():
            raise UnsupportedError(
                f"{call.api} does not run the kernel of {through} for this input"
            )
        return returned

    return function


def parameters_of(api: str) -> dict[str, Any] | str:
    """Their defaults by name, or why it cannot be called. Empty if it does not tell."""
    try:
        function = pkgutil.resolve_name(api)
    except (ImportError, AttributeError):
        return f"Paddle {paddle.__version__} has no {api}"
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    plain = (bool, int, float, str, list, tuple, type(None))
    return {
        each.name: each.default if isinstance(each.default, plain) else inspect.Parameter.empty
        for each in parameters
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
