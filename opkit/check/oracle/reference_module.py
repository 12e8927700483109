"""The user's reference.py, as it is called inside the reference worker."""

import inspect
import linecache
import math
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, listed, message_of, sentences
from opkit.check.cases.given import as_sentence, complete_args
from opkit.check.oracle.purity import GlobalGenerators, fingerprint_of, installations
from opkit.check.oracle.reference_errors import (
    AbstainedError,
    FaultyReferenceError,
    LibraryRefusedError,
    RefusedError,
)
from opkit.check.oracle.torch_calls import differentiate, to_torch
from opkit.run import limits
from opkit.run.calls import GradientQuery
from opkit.run.tensors import Args, TensorRef, present, spread, tensors_of, with_tensors
from opkit.run.worker.user_code import (
    SourceLine,
    describe,
    import_file,
    is_raised_by_user,
    line_at_fault,
)
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import NUMPY, PREPARE, TORCH, VERIFY
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import SourceFile

IMPORT = "import"
CALL_MARK = "opkit-calling "
"""The worker logs this and a function's name before each call, in case it does not survive it."""
_INSTALLATIONS = installations()
"""As they were when the fork server imported them."""
_REFUSALS = (ValueError, IndexError, ArithmeticError, RuntimeError)
_NO_MEMORY = "can't allocate memory"
_LIBRARY_FAILURE = re.compile(
    r"MKL|(?i:onednn|mkldnn|dnnl)|could not (?:create|construct|execute) a|INTERNAL ASSERT FAILED"
    r"|not implemented for '"
)
"""torch raises a RuntimeError also when it, or a library under it, cannot do what is valid."""


@dataclass(frozen=True)
class Rejection:
    """Why `verify` holds that the op's outputs are wrong."""

    reason: str
    line: SourceLine | None = None
    """The assertion that failed."""


class ReferenceModule:
    def __init__(self, spec: OpSpec, file: SourceFile) -> None:
        self._spec = spec
        self._path = file.path
        _log_call(IMPORT)
        self._generators = GlobalGenerators()
        self._module = import_file(file)
        self._fingerprint = fingerprint_of(file, _INSTALLATIONS)
        self.mishaps = 0
        """How often a call has lacked memory, or a library has failed. Next time it may not."""
        limits.limit_own_memory()
        # The cases are meant to overflow and to divide by zero.
        np.seterr(all="ignore")
        warnings.simplefilter("ignore")
        self.sources = [name for name in (NUMPY, TORCH) if self.has(name)]
        if not self.sources and not self.has(VERIFY):
            raise OpkitError(
                Message(
                    "{path} has no reference. Define numpy_reference({parameters}), "
                    "torch_reference or verify in it.",
                    path=self._path,
                    parameters=", ".join(arg.python_name for arg in spec.call_args),
                )
            )

    def has(self, name: str) -> bool:
        return callable(getattr(self._module, name, None))

    def is_repeatable_as(self, fingerprint: str) -> bool:
        """Return whether its answers so far are those that a store of this name is to hold.

        They are not if a helper was saved, or a library upgraded, just before it was imported.
        """
        return fingerprint == self._fingerprint and not self._generators.have_drawn()

    def outputs(self, source: str, args: Args) -> tuple[Array, ...]:
        """Return one reference's outputs. Raises `RefusedError` or `AbstainedError`."""
        convert = to_torch if source == TORCH else np.copy
        tensors = {ref: convert(array) for ref, array in tensors_of(args).items()}
        returned = self._visible(source, self._call(source, with_tensors(args, tensors)))
        size = sum(math.prod(getattr(item, "shape", ())) for item in returned)
        if why := limits.why_too_large(size):
            raise self._too_large(Message("{source} gives {size}", source=source, size=why), args)
        return tuple(self._to_numpy(source, item) for item in returned)

    def gradients(self, args: Args, query: GradientQuery) -> dict[TensorRef, Array]:
        """Return the gradients by torch's autograd. It abstains if that has no derivative."""
        tensors = {ref: to_torch(array) for ref, array in tensors_of(args).items()}
        wrt = {ref: tensors[ref].requires_grad_() for ref in query.wrt}
        outputs = self._visible(TORCH, self._call(TORCH, with_tensors(args, tensors)))
        cotangents = [None if array is None else to_torch(array) for array in query.cotangents]
        try:
            found = differentiate(outputs, cotangents, wrt, query.second)
        except AbstainedError as error:
            if _NO_MEMORY in str(error) or _LIBRARY_FAILURE.search(str(error)):
                self.mishaps += 1
            raise
        except (RecursionError, SystemExit) as error:
            # A custom autograd function runs the user's code here. A `FaultyReferenceError` would
            # be taken to mean that torch has no gradient.
            raise OpkitError(
                message_of(self._fault(Message("the gradient of torch_reference"), error, args))
            ) from None
        return {ref: self._to_numpy(TORCH, tensor) for ref, tensor in found.items()}

    def action(
        self, source: str, args: Args, query: GradientQuery | None, device: str = "cpu"
    ) -> Callable[[], object]:
        """Return what runs a reference, or torch's backward pass alone, so that it can be timed."""
        if not self.has(source):
            raise AbstainedError(Message("there is no {source}", source=source))
        _log_call(source)  # Only once, for these calls are timed.
        if source == NUMPY:
            return partial(self._call_unlogged, NUMPY, args)
        import torch

        if device == "cuda":
            limits.unlimit_own_memory()  # CUDA maps far more than it uses.
            if not torch.cuda.is_available():
                raise AbstainedError(Message("this build of torch has no CUDA"))
        tensors = {ref: to_torch(array).to(device) for ref, array in tensors_of(args).items()}
        wrt = [tensors[ref].requires_grad_() for ref in query.wrt] if query else []
        call = partial(self._call_unlogged, TORCH, with_tensors(args, tensors))

        def on_device() -> Any:
            with torch.device(device):
                return call()

        forward = call if device == "cpu" else on_device
        if query is None:
            return forward
        pairs = zip(self._visible(TORCH, forward()), query.cotangents, strict=True)
        used = [(output, to_torch(each).to(device)) for output, each in pairs if each is not None]
        outputs, cotangents = zip(*used, strict=True)
        return partial(
            torch.autograd.grad, outputs, wrt, cotangents, retain_graph=True, allow_unused=True
        )

    def verify(self, outputs: tuple[Array, ...], args: Args) -> Rejection | None:
        try:
            returned = self._call(VERIFY, args, outputs, passes=AssertionError)
        except AssertionError as error:
            line = line_at_fault(error, self._path.parent)
            if line is None:
                return Rejection(f"{self._path.name}: {describe(error)}")
            place = str(line).removeprefix(f"{self._path.parent}/")
            code = linecache.getline(str(line.file), line.number).strip()
            return Rejection(f"{place}: {describe(error)}\n    {code}", line)
        # `return np.allclose(...)` in place of an assertion must not pass whatever it gives.
        is_truth = isinstance(returned, bool) or "bool" in str(getattr(returned, "dtype", ""))
        if is_truth and not np.asarray(returned).all():
            return Rejection(Message("verify returned False"))
        return None

    def prepare(self, args: Args, dtype: str, seed: int) -> Args | None:
        copies = {ref: array.copy() for ref, array in tensors_of(args).items()}
        try:
            made = self._call(PREPARE, with_tensors(args, copies), np.random.default_rng(seed))
        except (RefusedError, AbstainedError) as error:
            raise FaultyReferenceError(
                Message(
                    "{path}: prepare raised {error}, given {shapes}. Return None to drop a "
                    "case that cannot be made valid.",
                    path=self._path,
                    error=error,
                    shapes=_shapes(args),
                )
            ) from None
        if made is None:
            return None
        prepared = self._complete(PREPARE, args | made if isinstance(made, dict) else made, dtype)
        # Arithmetic in prepare easily widens an array, which is not a wish to check another dtype.
        before, after = tensors_of(args), tensors_of(prepared)
        return with_tensors(
            prepared,
            {
                ref: array.astype(before[ref].dtype)
                for ref, array in after.items()
                if ref in before and np.can_cast(_kind(array), _kind(before[ref]), "same_kind")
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
            raise OpkitError(
                Message(
                    "{path}: {function}() gave a bad case: {problem} Mend it.",
                    path=self._path,
                    function=name,
                    problem=as_sentence(error),
                )
            ) from None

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
            if isinstance(error, MemoryError) or _NO_MEMORY in str(error):
                problem = Message(
                    "{function} needs more memory than {limit} GiB or what is free",
                    function=name,
                    limit=limits.REFERENCE_BYTES >> 30,
                )
                raise self._too_large(problem, args) from None
            if is_raised_by_user(error):
                raise RefusedError(describe(error)) from None
            if _LIBRARY_FAILURE.search(str(error)):
                self.mishaps += 1
                raise AbstainedError(describe(error)) from None
            raise LibraryRefusedError(describe(error)) from None
        except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever it is, the user is told
            # Some of torch's Python refuses an input with an assertion.
            is_assertion = isinstance(error, AssertionError) and not is_raised_by_user(error)
            if is_assertion and not self._spec.strict:
                raise LibraryRefusedError(describe(error)) from None
            raise self._fault(name, error, args) from None

    def _fault(self, name: str, error: BaseException, args: Args | None = None) -> OpkitError:
        line = line_at_fault(error, self._path.parent)
        place = line or self._path
        if isinstance(error, SystemExit):
            # A `FaultyReferenceError` is forgiven on an invalid input, and this never is.
            return OpkitError(
                Message(
                    "{place}: {name} ended its process, with sys.exit({code!r}). To refuse an "
                    "input, raise ValueError.",
                    place=place,
                    name=name,
                    code=error.code,
                )
            )
        if isinstance(error, RecursionError):
            return FaultyReferenceError(
                Message(
                    "{place}: {name} recurses without end, or too deeply for Python "
                    "(RecursionError). Mend its base case, or write it as a loop.",
                    place=place,
                    name=name,
                )
            )
        if args is None:
            remedy = Message("Mend that line.")
        elif line is None:
            remedy = Message(
                "It must take the op's arguments by name: {names}.", names=listed(args)
            )
        else:
            remedy = Message(
                "It was given {args}. Mend it, or raise ValueError to refuse that input.",
                args=_shapes(args),
            )
        cause = Message(
            "{place}: {function} raised {error}.", place=place, function=name, error=describe(error)
        )
        return FaultyReferenceError(sentences(cause, remedy))

    def _too_large(self, problem: Message, args: Args) -> OpkitError:
        self.mishaps += 1
        return FaultyReferenceError(
            Message(
                "{path}: {problem}. It was given {args}. Narrow `cases` in op.yaml.",
                path=self._path,
                problem=problem,
                args=_shapes(args),
            )
        )

    def _visible(self, source: str, returned: Any) -> list[Any]:
        """Return the outputs that a caller sees. A reference may return the others too."""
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
            Message(
                "{path}: {source} returned {count} values, and the outputs in op.yaml are: "
                "{names}. Return one array for each.",
                path=self._path,
                source=source,
                count=len(items),
                names=names,
            )
        )

    def _to_numpy(self, source: str, item: Any) -> Array:
        if hasattr(item, "resolve_conj"):
            # A gradient that torch knows to be 0 has no memory until it is cloned.
            item = item.detach().clone().resolve_conj().resolve_neg()
            item = (item.float() if "bfloat16" in str(item.dtype) else item).numpy()
        array = np.array(item, order="C")
        if array.dtype.name not in DTYPES:
            raise FaultyReferenceError(
                Message(
                    "{path}: {source} returned {item!r:.60}. Return an array of numbers.",
                    path=self._path,
                    source=source,
                    item=item,
                )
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
