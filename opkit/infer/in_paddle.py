"""What is asked of Paddle, in a worker. The first parameter of each question is the worker's."""

import importlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from opkit.base.messages import Message, sentences
from opkit.base.results import Unavailable
from opkit.infer.docstrings import Call, recording, run_examples
from opkit.infer.signatures import Signature, signature_of
from opkit.run.worker.invocation import call_paddle_op, resolve_dotted
from opkit.run.worker.sessions import Session
from opkit.spec.grammar import did_you_mean

_MODULES = """
paddle paddle.nn.functional paddle.linalg paddle.fft paddle.signal paddle.special paddle.compat
paddle.compat.nn.functional paddle.geometric paddle.vision.ops paddle.audio.functional
paddle.incubate paddle.incubate.nn.functional
""".split()  # noqa: SIM905
"""Those whose functions work on dense tensors in one process."""
CORE_OPS = "paddle._C_ops"


@dataclass(frozen=True)
class InstalledApi:
    name: str
    aliases: tuple[str, ...]
    """All the names of this function, with `name` first."""
    signature: Signature
    returns_tensors: bool
    """It is true unless a hint says otherwise."""
    has_in_place_variant: bool


def public_names(_: object) -> list[list[str]]:
    """Return the names of each public function. An in-place variant goes with the plain one."""
    functions = _public_functions().values()
    return [
        names for names in functions if not (names[0].endswith("_") and _resolved(names[0][:-1]))
    ]


@cache
def _public_functions() -> dict[Callable[..., Any], list[str]]:
    names: dict[Callable[..., Any], list[str]] = {}
    for module_name in _MODULES:
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError:
            continue  # An older Paddle lacks some.
        for name in sorted(set(module.__all__)):
            if inspect.isroutine(function := getattr(module, name, None)):
                names.setdefault(_documented(function), []).append(f"{module.__name__}.{name}")
    return {
        function: sorted(own, key=partial(_oddness, function)) for function, own in names.items()
    }


def _oddness(function: Callable[..., Any], name: str) -> tuple[bool, bool]:
    """Put a function's own name before its aliases, as `divide` before `div`."""
    module, _, short = name.rpartition(".")
    return short != function.__name__.lstrip("_"), not module.startswith("paddle.nn")


def _documented(function: Callable[..., Any]) -> Callable[..., Any]:
    """An API that is written in C++ may have its signature only under its name in `paddle`."""
    import paddle

    if inspect.isbuiltin(function):
        return getattr(paddle, function.__name__, function)
    return function


def _resolved(name: str) -> Callable[..., Any] | None:
    with suppress(ImportError, AttributeError, ValueError):
        function = resolve_dotted(name)
        return _documented(function) if callable(function) else None
    return None


def look_up(_: object, name: str) -> InstalledApi | Unavailable:
    function = _resolved(name)
    if function is None:
        known = [each for names in _public_functions().values() for each in names]
        short = name.rpartition(".")[2]
        namesakes = [each for each in known if each.endswith(f".{short}")]
        hint = did_you_mean(namesakes[0] if namesakes else name, known)
        absent = Message("There is no installed function {api}.", api=name)
        return Unavailable(sentences(absent, hint if len(hint) < 100 else ""))
    if name.startswith("paddle.Tensor.") and not signature_of(function):
        function = _resolved(name.replace(".Tensor", "")) or function
    returns = getattr(function, "__annotations__", {}).get("return", "Tensor")
    return InstalledApi(
        name,
        tuple(dict.fromkeys([name, *_public_functions().get(function, ())])),
        signature_of(function),
        returns_tensors=not inspect.isclass(function)
        and bool(re.search("Tensor|RetType|Result", str(returns))),
        has_in_place_variant=_resolved(f"{name}_") is not None,
    )


def namesake_of(_: object, op: str) -> InstalledApi | None:
    """Return the public function that has the name of an op, if there is one."""
    for names in _public_functions().values():
        for name in names:
            if name.endswith(f".{op}") and isinstance(api := look_up(_, name), InstalledApi):
                return api
    return None


def example_calls(_: object, name: str, op: str = "") -> tuple[list[Call], list[Call]]:
    """Return the calls that an API's examples make of it, and of the op in `_C_ops` if given.

    An example may change Paddle's settings, so the worker is of no use afterwards.
    """
    import paddle

    paddle.seed(0)
    calls_of_op: list[Call] = []
    if op and hasattr(paddle._C_ops, op):
        setattr(paddle._C_ops, op, recording(getattr(paddle._C_ops, op), calls_of_op))
    function = _resolved(name)
    assert function
    names = {each.rpartition(".")[2] for each in (name, *_public_functions().get(function, ()))}
    return run_examples(inspect.getdoc(function) or "", names, {"paddle": paddle}), calls_of_op


def open_function(name: str) -> Session:
    from opkit.run.worker.graphs import GraphRun

    module, _, short = name.rpartition(".")

    def call_op(op: str, *values: Any) -> Any:
        return call_paddle_op(op, list(values))

    def function(suffix: str) -> Any:
        if module == CORE_OPS:
            return partial(call_op, short + suffix)
        return resolve_dotted(name + suffix)

    return Session(
        lambda request: GraphRun(function("_" if request.is_in_place else ""), request).answer()
    )
