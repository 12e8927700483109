"""What torch calls the parameters of its function of the same name, asked in a worker."""

import importlib
import importlib.util
import inspect
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

from opkit.base.errors import OpkitError
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError

_SYNONYMS = {
    "x": ("input", "tensors", "A"),
    "axis": ("dim", "dims"),
    "axes": ("dims", "dim"),
    "keepdims": ("keepdim",),
    "shape": ("size",),
    "label": ("target",),
    "epsilon": ("eps",),
}
_NOT_BY_POSITION = {"dtype", "layout", "device", "pin_memory", "generator", "inplace", "dim"}


@dataclass(frozen=True)
class TorchFunction:
    name: str
    overloads: tuple[tuple[str, ...], ...]
    """The names of each one's parameters. A `*` stands before those that are keywords only."""
    has_out: bool
    is_method: bool

    def closest(self, ours: Sequence[str]) -> tuple[str, ...]:
        return max(self.overloads, key=lambda each: len(pair(ours, each)), default=())


def pair(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """By name, by a usual synonym, and then by position for as long as the two lists agree."""
    pairs = {name: name for name in ours if name in theirs}
    for name in ours:
        for other in _SYNONYMS.get(name, ()):
            if other in theirs and other not in pairs.values():
                pairs.setdefault(name, other)
    for name, other in zip(ours, theirs, strict=False):
        if other != "*" and other not in (*pairs.values(), *_NOT_BY_POSITION):
            pairs.setdefault(name, other)
        if pairs.get(name) != other:
            break
    return {name: pairs[name] for name in ours if name in pairs}


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


@cache
def torch_function(api: str) -> TorchFunction | None:
    """For a dotted name in Paddle."""
    with closing(Worker(ServerConfig(("torch",)), dict[str, str], timeout=60)) as worker:
        try:
            return worker.call(_describe, api)
        except WorkerDiedError as error:
            raise OpkitError(
                f"torch could not be asked about {api}: {error}. Reinstall it."
            ) from None


def _describe(_: object, api: str) -> TorchFunction | None:
    torch: Any = importlib.import_module("torch")
    path = api.replace("paddle.tensor.", "paddle.").split(".")[1:]
    function: Any = reduce(lambda owner, name: getattr(owner, name, None), path, torch)
    is_method = hasattr(torch.Tensor, path[-1]) and "nn" not in path
    name = ".".join(["torch", *path])
    if function is None and is_method:
        function, name = getattr(torch.Tensor, path[-1]), f"torch.Tensor.{path[-1]}"
    if not inspect.isroutine(function):
        return None
    overloads = _declared(function) or _schemas(getattr(torch.ops.aten, function.__name__, None))
    has_out = any("out" in each for each in overloads) or _documents_out(torch, function)
    listed = tuple(tuple(name for name in each if name != "out") for each in overloads)
    return TorchFunction(name, listed, has_out, is_method)


def _documents_out(torch: Any, function: Any) -> bool:
    """A schema may have an `out` that Python cannot reach, so docstrings and stubs decide."""
    stubs = Path(torch.__file__).parent / "_C" / "_VariableFunctions.pyi"
    is_stubbed = stubs.is_file() and getattr(torch, function.__name__, None) is function
    declared = rf"^def {function.__name__}\([^)]*\bout:"
    if is_stubbed and re.search(declared, stubs.read_text(encoding="utf-8"), re.MULTILINE):
        return True
    return bool(re.search(r"\bout=None\b", function.__doc__ or ""))


def _declared(function: Any) -> list[list[str]]:
    if not inspect.isfunction(function):
        return []
    parameters = inspect.signature(function).parameters.values()
    plain = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    keywords = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    return [[*plain, "*", *keywords]] if plain else []


def _schemas(packet: Any) -> list[list[str]]:
    found = []
    for overload in packet.overloads() if packet is not None else ():
        schema = getattr(packet, overload)._schema
        # TorchScript's arithmetic on plain numbers shares these names.
        if "Tensor" in str(schema).partition("(")[2] and not any(
            a.is_out for a in schema.arguments
        ):
            names = {a: "input" if a.name == "self" else a.name for a in schema.arguments}
            plain = [name for a, name in names.items() if not a.kwarg_only]
            found.append([*plain, "*", *(name for a, name in names.items() if a.kwarg_only)])
    return found
