"""What a target's worker holds, and how it answers a request.

The checker imports this to name its functions, so Paddle is imported only inside them.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

from opkit.base.errors import OpkitError, UnsupportedError
from opkit.base.messages import Message, lines, message_of
from opkit.base.results import Unavailable
from opkit.run.bulk import ArraySample, Bulk
from opkit.run.calls import DeviceMemoryError, GradientQuery, KernelFaultError, Raised, Request, Run
from opkit.run.limits import why_too_large
from opkit.run.loadable import Binaries, OpUnderTest
from opkit.run.tensors import Args, present, tensors_of
from opkit.run.worker.abi import Library, load_library
from opkit.run.worker.direct import DirectRun, require_kernel
from opkit.run.worker.user_code import describe, is_accident, is_slip, line_at_fault
from opkit.spec.dtypes import Array
from opkit.spec.registered import RegisteredKernel

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Session:
    run: Callable[[Request], Run]
    library: Library | None = None

    def answer(self, request: Request) -> Run | Raised:
        def run() -> Run:
            answer = self.run(request)
            for result in present([*answer.outputs, *answer.gradients.values()]):
                if why := why_too_large(result.size):
                    raise KernelFaultError(
                        Message("a result is too large to check: it has {why}", why=why)
                    )
            return answer

        answer = _answering(run)
        if isinstance(answer, Raised) and self.library:
            return replace(answer, throw_site=self.library.last_throw_site())
        return answer

    def answer_in_brief(self, request: Request) -> Run | Raised:
        """Run a request for a caller that wants none of its results."""
        return _answering(lambda: replace(self.run(request), outputs=(), gradients={}))

    def sample(self, bulk: Bulk) -> list[ArraySample | None] | Raised:
        def run(request: Request) -> Run:
            answer = self.run(request)
            for hazard in answer.hazards:
                raise KernelFaultError(hazard.text)
            return answer

        def backward(args: Args, query: GradientQuery) -> list[Array | None]:
            gradients = run(Request(args, query)).gradients
            return [gradients.get(ref) for ref in query.wrt]

        return _answering(lambda: bulk.samples(lambda args: run(Request(args)).outputs, backward))

    def registered(self) -> list[RegisteredKernel]:
        return self.library.kernels if self.library else []


def _answering(action: Callable[[], Answer]) -> Answer | Raised:
    try:
        return action()
    except OpkitError:
        raise
    except KernelFaultError as error:
        is_full = isinstance(error, DeviceMemoryError)
        return Raised(message_of(error), is_refusal=False, is_out_of_device_memory=is_full)
    except Exception as error:  # noqa: BLE001 - what the op raises is the answer
        if not is_slip(error):
            is_unmeant = isinstance(error, LookupError | ArithmeticError) and is_accident(error)
            return Raised(describe(error), is_accident=is_unmeant)
        line = line_at_fault(error)
        place = Message("at {place}", place=line) if line else ""
        return Raised(lines(describe(error), place), is_refusal=False, is_slip=True)


def _load(binaries: Binaries) -> Library:
    if binaries.imports_paddle:
        import paddle  # noqa: F401 - sets up its libraries
    library = load_library(binaries)
    library.report_crashes()
    return library


def open_direct(op: OpUnderTest, binaries: Binaries | None) -> Session:
    """Open a session that calls InferMeta and the kernels itself."""
    assert binaries
    library = _load(binaries)

    def run(request: Request) -> Run:
        return DirectRun(
            library, op.spec, request, binaries.host_inputs, binaries.imports_paddle
        ).answer()

    return Session(run, library)


def open_paddle(op: OpUnderTest, binaries: Binaries | None) -> Session:
    """Open a session that calls the op's Python function in Paddle's graphs."""
    from opkit.run.worker.function_loader import load_function
    from opkit.run.worker.graphs import GraphRun

    library = _load(binaries) if binaries else None
    variant = cache(lambda in_place: load_function(op, binaries, in_place=in_place))
    variant(False)
    if op.spec.forward.inplace:
        # If op.yaml is wrong to promise this variant, no case is worth running. If the variant is
        # only unsupported, its check is skipped when it comes up.
        with suppress(UnsupportedError):
            variant(True)
    order = dict.fromkeys(arg.name for arg in op.implementation.parameters(op.spec))

    def run(request: Request) -> Run:
        if library and (query := request.backward):
            for entry in op.spec.entries[1 : 2 if query.second is None else 3]:
                require_kernel(library, entry)
        function = variant(request.is_in_place)
        if request.backward and op.spec.forward.works_only_in_place:
            function = partial(_on_copies, function)
        return GraphRun(function, replace(request, args=order | request.args)).answer()

    return Session(run, library)


def _on_copies(function: Callable[..., Any], *values: Any) -> Any:
    """Call an op that overwrites its inputs, and leave those to be differentiated against."""
    import paddle

    def copied(value: Any) -> Any:
        return value.clone() if isinstance(value, paddle.Tensor | paddle.pir.Value) else value

    return function(*paddle.utils.map_structure(copied, list(values)))


def open_guarded_paddle(op: OpUnderTest, binaries: Binaries | None, *, quick: bool) -> Session:
    """Open a session on Paddle's graphs that first makes each plain run in guarded memory.

    The graphs take twice as long, and do the same whatever the values are. So if it is `quick`,
    they get only the first request of each form.
    """
    direct, graphs = open_direct(op, binaries), open_paddle(op, binaries)
    forms: set[Hashable] = set()

    def run(request: Request) -> Run:
        if request.mode not in ("dynamic", "inferred") or request.timed_runs:
            return graphs.run(request)
        guarded, form = direct.run(request), _form_of(request)
        # A repeat with the other poison and the other guard is only about memory.
        if request.mode == "inferred" or request.memory or (quick and form in forms):
            return guarded
        answer = graphs.run(request)
        forms.add(form)
        # Only the guarded run can tell that a gradient's function has written to its own inputs.
        return replace(answer, modified=guarded.modified)

    return Session(run, graphs.library)


def _form_of(request: Request) -> Hashable:
    """Return which tensors a request has, which of them are 0-d or empty, and what it asks for."""
    tensors = tensors_of(request.args).items()
    query = request.backward
    asked = (query.wrt, *query.used_outputs, query.second is None) if query else None
    return tuple((ref, each.ndim == 0, each.size == 0) for ref, each in tensors), asked


def open_public_api(op: OpUnderTest, binaries: Binaries | None) -> Session:
    """Open a session that calls Paddle's own API, with the op's kernels behind it if it has any."""
    from opkit.run.worker.graphs import GraphRun
    from opkit.run.worker.public_api import function_for, replace_kernels

    library = _load(binaries) if binaries else None
    if binaries and library:
        replace_kernels(op.spec, binaries, library)

    def run(request: Request) -> Run:
        assert request.call
        through = op.spec.name if binaries else None
        return GraphRun(function_for(request.call, list(request.args), through), request).answer()

    return Session(run, library)


def open_same_as(op: OpUnderTest, binaries: Binaries | None) -> Session:
    """Open a session that calls the built-in which the op is compared with."""
    from opkit.run.worker.function_loader import resolve_api
    from opkit.run.worker.graphs import GraphRun

    assert op.spec.same_as
    function = resolve_api(op, "same_as", op.spec.same_as)
    return Session(lambda request: GraphRun(function, request).answer())


def api_parameters(_: object, api: str) -> dict[str, Any] | Unavailable:
    from opkit.run.worker.public_api import parameters_of

    return parameters_of(api)
