"""A config line's call of one of Paddle's public APIs, with an adopted op's kernels behind it."""

import ctypes
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import paddle

from opkit.base.errors import OpkitError, UnsupportedError
from opkit.base.messages import Message
from opkit.base.results import Unavailable
from opkit.run.calls import ApiCall, Given
from opkit.run.loadable import Binaries
from opkit.run.worker.abi import Library
from opkit.spec.op_spec import OpSpec


def replace_kernels(spec: OpSpec, binaries: Binaries, library: Library) -> None:
    """Put the op's kernels in the place of Paddle's, for the rest of this process's life."""
    native = ctypes.CDLL(str(binaries.replace))
    native.opkit_replace.restype = ctypes.c_bool
    for kernel in spec.kernel_entries:
        if not native.opkit_replace(library.number, kernel.encode()):
            raise OpkitError(
                Message(
                    "Paddle {version} has no kernel {kernel} with the folder's parameters, so "
                    "its API cannot call the folder's. Either the signature was edited, or the "
                    "checkout is older or newer than the wheel. Check it without configs.",
                    version=paddle.__version__,
                    kernel=kernel,
                )
            )
    # Paddle then counts the ops that it runs, of whatever precision.
    paddle.set_flags({"FLAGS_low_precision_op_list": 3})


def function_for(call: ApiCall, names: list[str], through: str | None) -> Callable[..., Any]:
    """Return the call as a function of the op's arguments. It must reach the op `through`."""

    def function(*values: Any) -> Any:
        def filled(value: Any) -> Any:
            return values[names.index(value.name)] if isinstance(value, Given) else value

        paddle.base.core.clear_low_precision_op_list()
        keywords = {name: filled(value) for name, value in call.keywords.items()}
        returned = pkgutil.resolve_name(call.api)(*map(filled, call.positional), **keywords)
        if through and through not in paddle.base.core.get_low_precision_op_list():
            raise UnsupportedError(
                Message(
                    "{api} does not run the kernel of {through} for this input",
                    api=call.api,
                    through=through,
                )
            )
        return returned

    return function


def parameters_of(api: str) -> dict[str, Any] | Unavailable:
    """Return an API's parameters with their defaults. There are none if it has no signature."""
    try:
        function = pkgutil.resolve_name(api)
    except (ImportError, AttributeError):
        return Unavailable(
            Message("Paddle {version} has no {api}", version=paddle.__version__, api=api)
        )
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
