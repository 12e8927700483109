"""The user's reference.py, as it is called inside the reference worker."""

import inspect
import linecache
import math
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opkit.check.case import complete_args
from opkit.errors import OpkitError
from opkit.run import limits
from opkit.run.calls import Args, cotangent_label, present, spread, tensors_of, with_tensors
from opkit.run.user_code import describe, import_file, line_at_fault
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import REFERENCE, OpFolder

NUMPY, TORCH, VERIFY = "numpy_reference", "torch_reference", "verify"
IMPORT = "import"
CALL_MARK = "opkit-calling "
"""The worker logs this and a function's name before each call, in case it does not survive it."""
_REFUSALS = (ValueError, IndexError, ArithmeticError, RuntimeError)


class RefusedError(Exception):
    """A reference holds that the input is invalid."""


class AbstainedError(Exception):
    """A reference has nothing to say about the input."""


class FaultyReferenceError(OpkitError):
    """reference.py raised something that is neither of those."""


@dataclass(frozen=True)
class Weights:
    """Which derivative is wanted. The fields are those of a `Request`."""

    cotangents: tuple[Array | None, ...]
    wrt: tuple[str, ...]
    second: dict[str, Array] | None = None


class ReferenceModule:
    def __init__(self, folder: OpFolder) -> None:
        self._spec = folder.spec
        self._path = folder.path / REFERENCE
        parameters = ", ".join(arg.python_name for arg in self._spec.call_args)
        remedy = f"Define numpy_reference({parameters}), {TORCH} or {VERIFY} in it."
        if not self._path.is_file():
            raise OpkitError(f"{self._path} is missing. {remedy}")
        _log_call(IMPORT)
        self._module = import_file(self._path)
        limits.limit_own_memory()
        # The cases are meant to overflow and to divide by zero.
        np.seterr(all="ignore")
        warnings.simplefilter("ignore")
        self.sources = [name for name in (NUMPY, TORCH) if self.has(name)]
        if not self.sources and not self.has(VERIFY):
            raise OpkitError(f"{self._path} has no reference. {remedy}")

    def has(self, name: str) -> bool:
        return callable(getattr(self._module, name, None))

    def outputs(self, source: str, args: Args) -> tuple[Array, ...]:
        """Raises `RefusedError` or `AbstainedError`."""
        convert = _to_torch if source == TORCH else np.copy
        tensors = {label: convert(array) for label, array in tensors_of(args).items()}
        returned = self._visible(source, self._call(source, with_tensors(args, tensors)))
        size = sum(math.prod(getattr(item, "shape", ())) for item in returned)
        if why := limits.why_too_large(size):
            raise self._too_large(f"{source} gives {why}", args)
        return tuple(self._to_numpy(source, item) for item in returned)

    def gradients(self, args: Args, weights: Weights) -> dict[str, Array]:
        """By torch's autograd. Abstains if that has no derivative."""
        tensors = {label: _to_torch(array) for label, array in tensors_of(args).items()}
        wrt = {label: tensors[label].requires_grad_() for label in weights.wrt}
        outputs = self._visible(TORCH, self._call(TORCH, with_tensors(args, tensors)))
        cotangents = [None if array is None else _to_torch(array) for array in weights.cotangents]
        try:
            found = _derivatives(outputs, cotangents, wrt, weights.second)
        except (RecursionError, SystemExit) as error:
            # A custom autograd function runs the user's code here. A `FaultyReferenceError` would
            # be taken to mean that torch has no gradient.
            raise OpkitError(str(self._fault(f"the gradient of {TORCH}", error, args))) from None
        return {label: self._to_numpy(TORCH, tensor) for label, tensor in found.items()}

    def action(
        self, source: str, args: Args, weights: Weights | None, device: str = "cpu"
    ) -> Callable[[], object]:
        """What runs a reference, or torch's backward pass alone, with nothing left to convert."""
        if not self.has(source):
            raise AbstainedError(f"there is no {source}")
        _log_call(source)  # Only once, for these calls are timed.
        if source == NUMPY:
            return partial(self._call_unlogged, NUMPY, args)
        import torch

        if device == "cuda":
            limits.unlimit_own_memory()  # CUDA maps far more than it uses.
            if not torch.cuda.is_available():
                raise AbstainedError("this build of torch has no CUDA")
        tensors = {label: _to_torch(array).to(device) for label, array in tensors_of(args).items()}
        wrt = [tensors[label].requires_grad_() for label in (weights.wrt if weights else ())]
        call = partial(self._call_unlogged, TORCH, with_tensors(args, tensors))

        def on_device() -> Any:
            with torch.device(device):
                return call()

        forward = call if device == "cpu" else on_device
        if weights is None:
            return forward
        pairs = zip(self._visible(TORCH, forward()), weights.cotangents, strict=True)
        used = [(output, _to_torch(each).to(device)) for output, each in pairs if each is not None]
        outputs, cotangents = zip(*used, strict=True)
        return partial(
            torch.autograd.grad, outputs, wrt, cotangents, retain_graph=True, allow_unused=True
        )

    def verify(self, outputs: tuple[Array, ...], args: Args) -> str | None:
        """What is wrong with the outputs, if anything."""
        try:
            returned = self._call(VERIFY, args, outputs, passes=AssertionError)
        except AssertionError as error:
            line = line_at_fault(error, self._path.parent)
            if line is None:
                return f"{REFERENCE}: {describe(error)}"
            place = str(line).removeprefix(f"{self._path.parent}/")
            code = linecache.getline(str(line.file), line.number).strip()
            return f"{place}: {describe(error)}\n    {code}"
        # `return np.allclose(...)` in place of an assertion must not pass whatever it gives.
        is_false = isinstance(returned, bool | np.bool_) and not returned
        return f"{VERIFY} returned False" if is_false else None

    def prepare(self, args: Args, dtype: str, seed: int) -> Args | None:
        copies = {label: array.copy() for label, array in tensors_of(args).items()}
        try:
            made = self._call("prepare", with_tensors(args, copies), np.random.default_rng(seed))
        except (RefusedError, AbstainedError) as error:
            raise FaultyReferenceError(
                f"{self._path}: prepare raised {error}, given {_shapes(args)}. "
                "Return None to drop a case that cannot be made valid."
            ) from None
        if made is None:
            return None
        prepared = self._complete("prepare", args | made if isinstance(made, dict) else made, dtype)
        # Arithmetic in prepare easily widens an array, which is not a wish to check another dtype.
        before, after = tensors_of(args), tensors_of(prepared)
        return with_tensors(
            prepared,
            {
                label: array.astype(before[label].dtype)
                for label, array in after.items()
                if label in before and np.can_cast(_kind(array), _kind(before[label]), "same_kind")
            },
        )

    def cases(self) -> list[Args]:
        _log_call("cases")
        try:
            given = list(self._module.cases()) if self.has("cases") else []
        except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it is, the user is told
            raise self._fault("cases", error) from None
        return [self._complete("cases", each, self._spec.dtypes[0]) for each in given]

    def _complete(self, name: str, given: object, dtype: str) -> Args:
        try:
            return complete_args(self._spec, given, dtype)
        except ValueError as error:
            raise OpkitError(f"{self._path}: {name}() gave a bad case: {error}. Mend it.") from None

    def _call(
        self, name: str, args: Args, *leading: Any, passes: type[Exception] = FaultyReferenceError
    ) -> Any:
        _log_call(name)
        return self._call_unlogged(name, args, *leading, passes=passes)

    def _call_unlogged(
        self, name: str, args: Args, *leading: Any, passes: type[Exception] = FaultyReferenceError
    ) -> Any:
        function: Callable[..., Any] = getattr(self._module, name)
        keywords = dict(args)
        if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
            # As in `numpy_reference = np.tanh`. Such a function has its own names for tensors.
            leading += tuple(keywords.pop(a.name) for a in self._spec.call_args if a.is_tensor)
        else:
            for arg in self._spec.call_args:
                if (
                    arg.python_name != arg.name
                    and arg.python_name in inspect.signature(function).parameters
                ):
                    keywords[arg.python_name] = keywords.pop(arg.name)
        try:
            return function(*leading, **keywords)
        except (passes, OpkitError):
            raise
        except RecursionError as error:  # It is a RuntimeError, and no refusal.
            raise self._fault(name, error, args) from None
        except NotImplementedError as error:
            raise AbstainedError(describe(error)) from None
        except (MemoryError, *_REFUSALS) as error:
            # torch says it with a RuntimeError, which must not pass for a refusal.
            if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
                limit = f"{limits.REFERENCE_BYTES >> 30} GiB or what is free"
                raise self._too_large(f"{name} needs more memory than {limit}", args) from None
            raise RefusedError(describe(error)) from None
        except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it is, the user is told
            raise self._fault(name, error, args) from None

    def _fault(self, name: str, error: BaseException, args: Args | None = None) -> OpkitError:
        line = line_at_fault(error, self._path.parent)
        place = line or self._path
        if isinstance(error, SystemExit):
            # A `FaultyReferenceError` is forgiven on an invalid input, and this never is.
            return OpkitError(
                f"{place}: {name} ended its process, with sys.exit({error.code!r}). "
                "To refuse an input, raise ValueError."
            )
        if isinstance(error, RecursionError):
            return FaultyReferenceError(
                f"{place}: {name} recurses without end, or too deeply for Python (RecursionError). "
                "Mend its base case, or write it as a loop."
            )
        if args is None:
            remedy = "Mend that line."
        elif line is None:
            remedy = f"It must take the op's arguments by name: {', '.join(args)}."
        else:
            remedy = (
                f"It was given {_shapes(args)}. Mend it, or raise ValueError to refuse that input."
            )
        return FaultyReferenceError(f"{place}: {name} raised {describe(error)}. {remedy}")

    def _too_large(self, what: str, args: Args) -> OpkitError:
        return FaultyReferenceError(
            f"{self._path}: {what}. It was given {_shapes(args)}. Narrow `cases` in op.yaml."
        )

    def _visible(self, source: str, returned: Any) -> list[Any]:
        forward, items = self._spec.forward, spread(returned)
        if any(output.is_list for output in forward.output):
            is_whole = isinstance(returned, tuple) and len(returned) == len(forward.output) > 1
            pairs = zip(returned, forward.output, strict=True) if is_whole else ()
            shown = [item for item, output in pairs if output in forward.visible_outputs]
            return present(spread(shown)) if is_whole and forward.intermediate else present(items)
        required = [
            output for output in forward.visible_outputs if output.name not in forward.optional
        ]
        for outputs in (forward.output, forward.visible_outputs, required):
            if len(items) == len(outputs):
                return [
                    item
                    for item, output in zip(items, outputs, strict=True)
                    if output in required
                    or (output in forward.visible_outputs and item is not None)
                ]
        names = ", ".join(output.name for output in forward.visible_outputs)
        raise FaultyReferenceError(
            f"{self._path}: {source} returned {len(items)} values, and the outputs in op.yaml "
            f"are: {names}. Return one array for each."
        )

    def _to_numpy(self, source: str, item: Any) -> Array:
        if hasattr(item, "resolve_conj"):
            item = item.detach().resolve_conj().resolve_neg()
            item = (item.float() if "bfloat16" in str(item.dtype) else item).numpy()
        array = np.array(item, order="C")
        if array.dtype.name not in DTYPES:
            raise FaultyReferenceError(
                f"{self._path}: {source} returned {item!r:.60}. Return an array of numbers."
            )
        return array


def _log_call(name: str) -> None:
    os.write(2, f"{CALL_MARK}{name}\n".encode())


def _kind(array: Array) -> Any:
    return np.float32 if dtype_of(array).is_half else array.dtype


def _shapes(args: Args) -> str:
    return ", ".join(
        f"{name}: {value.dtype.name} {list(value.shape)}"
        if isinstance(value, np.ndarray)
        else f"{name}={value!r:.60}"
        for name, value in args.items()
    )


def _to_torch(array: Array) -> Any:
    try:
        import torch
    except ImportError:
        raise AbstainedError("torch is not installed") from None
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(array.copy())


def _derivatives(
    outputs: Sequence[Any],
    cotangents: Sequence[Any],
    wrt: dict[str, Any],
    second: dict[str, Array] | None,
) -> dict[str, Any]:
    if second is None:
        return _autograd(outputs, cotangents, wrt)
    more = {
        cotangent_label(i): c.requires_grad_() for i, c in enumerate(cotangents) if c is not None
    }
    first = _autograd(outputs, cotangents, wrt, keep_graph=True)
    weights = [_to_torch(second[label]) for label in first]
    return _autograd(list(first.values()), weights, wrt | more, allow_constant=True)


def _autograd(
    outputs: Sequence[Any],
    cotangents: Sequence[Any],
    wrt: dict[str, Any],
    *,
    keep_graph: bool = False,
    allow_constant: bool = False,
) -> dict[str, Any]:
    import torch

    try:
        # One number is differentiated: passing `grad_outputs` imports sympy, which takes a second.
        terms = [
            torch.real(output * cotangent.conj()).sum()
            for output, cotangent in zip(outputs, cotangents, strict=True)
            if cotangent is not None and getattr(output, "requires_grad", False)
        ]
        if not terms and allow_constant:
            return {label: torch.zeros_like(tensor) for label, tensor in wrt.items()}
        if not terms:
            raise AbstainedError("no output depends on an input through autograd")
        found = torch.autograd.grad(
            sum(terms), list(wrt.values()), create_graph=keep_graph, allow_unused=True
        )
    except RecursionError:
        raise
    except (RuntimeError, ValueError) as error:
        raise AbstainedError(describe(error)) from None
    return {
        label: torch.zeros_like(tensor) if gradient is None else gradient
        for (label, tensor), gradient in zip(wrt.items(), found, strict=True)
    }
