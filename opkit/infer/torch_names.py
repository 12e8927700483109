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
from opkit.base.messages import Message
from opkit.infer.signatures import Signature, overloads_of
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
"""A parameter of ours is never taken for one of these just because it stands in the same place."""


@dataclass(frozen=True)
class TorchFunction:
    name: str
    overloads: tuple[tuple[str, ...], ...]
    """The names of each one's parameters. A `*` stands before those that are keywords only."""
    has_out: bool
    is_method: bool

    def closest_overload(self, ours: Sequence[str]) -> tuple[str, ...]:
        """Return the overload that has a name for the most of our parameters."""
        return max(self.overloads, key=lambda each: len(pair_parameters(ours, each)), default=())


def pair_parameters(
    ours: Sequence[str], theirs: Sequence[str], *, by_position: bool = True
) -> dict[str, str]:
    """Return torch's name for each of our parameters that has one.

    They are paired by name, by a usual synonym, and then by position while the two lists agree.
    """
    pairs = {name: name for name in ours if name in theirs}
    for name in ours:
        for other in _SYNONYMS.get(name, ()):
            if other in theirs and other not in pairs.values():
                pairs.setdefault(name, other)
    for name, other in zip(ours, theirs if by_position else (), strict=False):
        if other != "*" and other not in (*pairs.values(), *_NOT_BY_POSITION):
            pairs.setdefault(name, other)
        if pairs.get(name) != other:
            break
    return {name: pairs[name] for name in ours if name in pairs}


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


@cache
def torch_function(api: str) -> TorchFunction | None:
    """Return torch's namesake of a dotted name in Paddle, or None if it has none."""
    with closing(Worker(ServerConfig(("torch",)), dict[str, str], timeout=60)) as worker:
        try:
            return worker.call(_describe, api)
        except WorkerDiedError as error:
            raise OpkitError(
                Message(
                    "torch could not be asked about {api}: {error}. Reinstall it.",
                    api=api,
                    error=error,
                )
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
    overloads = [_names_in(signature) for signature in overloads_of(function)]
    has_out = any("out" in each for each in overloads) or _documents_out(torch, function)
    listed = tuple(tuple(name for name in each if name != "out") for each in overloads)
    return TorchFunction(name, listed, has_out, is_method)


def _documents_out(torch: Any, function: Any) -> bool:
    """Return whether a stub or a docstring has `out`. That of a schema may be out of reach."""
    stubs = Path(torch.__file__).parent / "_C" / "_VariableFunctions.pyi"
    is_stubbed = stubs.is_file() and getattr(torch, function.__name__, None) is function
    declared = rf"^def {function.__name__}\([^)]*\bout:"
    if is_stubbed and re.search(declared, stubs.read_text(encoding="utf-8"), re.MULTILINE):
        return True
    return bool(re.search(r"\bout=None\b", function.__doc__ or ""))


def _names_in(signature: Signature) -> list[str]:
    plain = [each.name for each in signature if not each.is_keyword_only]
    return [*plain, "*", *(each.name for each in signature if each.is_keyword_only)]
