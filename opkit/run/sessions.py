"""What a target's worker holds, and how it answers a request.

The checker imports this to name its functions, so Paddle is imported only inside them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from opkit.build.agreement import RegisteredKernel
from opkit.build.builder import Build
from opkit.errors import OpkitError
from opkit.run.abi import Library, load_library
from opkit.run.bulk import Bulk, Sample
from opkit.run.calls import Args, KernelFaultError, Raised, Request, Run, present
from opkit.run.direct import DirectRun
from opkit.run.limits import why_too_large
from opkit.run.user_code import describe
from opkit.spec.dtypes import Array
from opkit.spec.folder import API, OpFolder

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
                    raise KernelFaultError(f"a result is too large to check: it has {why}")
            return answer

        return _answering(run)

    def sample(self, bulk: Bulk) -> list[Sample | None] | Raised:
        def run(request: Request) -> Run:
            answer = self.run(request)
            for hazard in answer.hazards:
                raise KernelFaultError(hazard.text)
            return answer

        def backward(args: Args, cotangents: tuple[Array | None, ...]) -> list[Array | None]:
            return list(map(run(Request(args, cotangents, bulk.wrt)).gradients.get, bulk.wrt))

        return _answering(lambda: bulk.samples(lambda args: run(Request(args)).outputs, backward))

    def registered(self) -> list[RegisteredKernel]:
        return self.library.kernels if self.library else []


def _answering(action: Callable[[], Answer]) -> Answer | Raised:
    try:
        return action()
    except OpkitError:
        raise
    except KernelFaultError as error:
        return Raised(str(error), is_refusal=False)
    except Exception as error:  # noqa: BLE001 - what the op raises is the answer
        return Raised(describe(error))


def _load(build: Build) -> Library:
    if build.imports_paddle:
        import paddle  # noqa: F401 - sets up its libraries
    library = load_library(build)
    library.report_crashes()
    return library


def open_direct(folder: OpFolder, build: Build | None) -> Session:
    assert build
    library = _load(build)
    on_gpu = build.sources.registrations("GPU") if build.platform.backend == "GPU" else []
    host_inputs = {registered.kernel: registered.host_inputs for _, registered in on_gpu}
    return Session(
        lambda request: DirectRun(
            library, folder.spec, request, host_inputs, build.imports_paddle
        ).answer(),
        library,
    )


def open_paddle(folder: OpFolder, build: Build | None) -> Session:
    from opkit.run.function import load_function
    from opkit.run.graphs import GraphRun

    library = _load(build) if build else None
    variant = cache(lambda in_place: load_function(folder, build, in_place=in_place))
    variant(False)
    if folder.spec.builtin and folder.spec.forward.inplace:
        variant(True)  # If there is none, op.yaml is at fault, and no case is worth running.
    # The kit's own function takes a Place too, wherever op.yaml has it.
    is_own = folder.spec.is_defined_here and not (folder.path / API).is_file()
    order = dict.fromkeys(arg.name for arg in folder.spec.forward.args if is_own)

    def run(request: Request) -> Run:
        function = variant(request.mode == "inplace")
        return GraphRun(function, replace(request, args=order | request.args)).answer()

    return Session(run, library)


def open_public_api(folder: OpFolder, build: Build | None) -> Session:
    from opkit.run.graphs import GraphRun
    from opkit.run.public_api import function_for, replace_kernels

    library = _load(build) if build else None
    if build and library:
        replace_kernels(build, library)

    def run(request: Request) -> Run:
        assert request.call
        through = folder.spec.name if build else None
        return GraphRun(function_for(request.call, list(request.args), through), request).answer()

    return Session(run, library)


def api_parameters(_: object, api: str) -> dict[str, Any] | str:
    from opkit.run.public_api import parameters_of

    return parameters_of(api)


def open_same_as(folder: OpFolder, build: Build | None) -> Session:
    from opkit.run.function import resolve_api
    from opkit.run.graphs import GraphRun

    assert folder.spec.same_as
    function = resolve_api(folder, "same_as", folder.spec.same_as)
    return Session(lambda request: GraphRun(function, request).answer())
