"""What is asked of torch, in a worker. The first parameter of each question is the worker's."""

import enum
import inspect
import warnings
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from opkit.check.oracle.torch_calls import to_torch
from opkit.infer.docstrings import Call, run_examples
from opkit.infer.signatures import Signature, overloads_of
from opkit.run import limits
from opkit.run.tensors import Args, spread, tensors_of, with_tensors
from opkit.spec.dtypes import Array
from opkit.spec.folder import PREPARE, TORCH


class NoAnswer(enum.Enum):
    REFUSED = enum.auto()
    NO_SUCH_CALL = enum.auto()
    """The arguments fit no signature, or the reference abstains."""
    RANDOM = enum.auto()


def set_up() -> None:
    limits.limit_own_memory()
    warnings.simplefilter("ignore")


def _function(name: str) -> Any:
    import torch

    function = reduce(lambda owner, part: getattr(owner, part, None), name.split(".")[1:], torch)
    return function if name.startswith("torch.") and inspect.isroutine(function) else None


def signatures(_: object, names: Sequence[str]) -> dict[str, list[Signature]]:
    """Return the overloads of each of these functions that torch has."""
    return {name: overloads_of(function) for name in names if (function := _function(name))}


def example_calls(_: object, name: str) -> list[Call]:
    import torch

    torch.manual_seed(0)
    namespace = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    return run_examples(inspect.getdoc(_function(name)) or "", [name.rpartition(".")[2]], namespace)


@lru_cache(maxsize=8)
def _functions_in(reference: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(reference, namespace)
    return namespace


def answer(_: object, reference: str, args: Args) -> tuple[Args, list[Array]] | NoAnswer:
    """Return the arguments as the text of a reference.py prepares them, and its outputs."""
    import torch

    functions = _functions_in(reference)
    try:
        if PREPARE in functions:
            args = _prepared(args, functions[PREPARE](np.random.default_rng(0), **args))
        tensors = {ref: to_torch(array) for ref, array in tensors_of(args).items()}
        generator_before = torch.get_rng_state()
        outputs = spread(functions[TORCH](**with_tensors(args, tensors)))
        if not torch.get_rng_state().equal(generator_before):
            return NoAnswer.RANDOM
        return args, [_to_numpy(torch.as_tensor(each)) for each in outputs]
    except (TypeError, NameError, AttributeError, NotImplementedError):
        return NoAnswer.NO_SUCH_CALL
    except (RuntimeError, ValueError, LookupError, ArithmeticError, AssertionError, MemoryError):
        return NoAnswer.REFUSED


def _prepared(args: Args, made: Args | None) -> Args:
    if made is None:
        raise ValueError
    before, after = tensors_of(args), tensors_of(args | made)
    cast = {ref: np.asarray(array, before.get(ref, array).dtype) for ref, array in after.items()}
    return with_tensors(args | made, cast)


def _to_numpy(tensor: Any) -> Array:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return np.array((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy())
