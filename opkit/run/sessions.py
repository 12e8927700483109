"""What a target's worker holds, and how it answers a request.

The checker imports this to name its functions, so Paddle is imported only inside them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from opkit.build.agreement import RegisteredKernel
from opkit.build.builder import Build, why_undefined
from opkit.errors import UnsupportedError
from opkit.run.abi import Library, UndefinedSymbolError, load_library
from opkit.run.bulk import Bulk, Sample
from opkit.run.calls import Args, KernelFaultError, Raised, Request, Run
from opkit.run.direct import DirectRun
from opkit.run.user_code import describe
from opkit.spec.dtypes import Array
from opkit.spec.folder import API, OpFolder

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Session:
    run: Callable[[Request], Run]
    library: Library | None = None

    def answer(self, request: Request) -> Run | Raised:
        return _answering(lambda: self.run(request))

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
    except UnsupportedError:
        raise
    except KernelFaultError as error:
        return Raised(str(error), is_refusal=False)
    except Exception as error:  # noqa: BLE001 - what the op raises is the answer
        return Raised(describe(error))


def _load(build: Build) -> Library:
    if build.imports_paddle:
        import paddle  # noqa: F401 - sets up its libraries
    try:
        library = load_library(build.toolchain.runtime, build.library)
    except UndefinedSymbolError as error:
        if reason := why_undefined(build, error.symbol):
            raise UnsupportedError(reason) from None
        raise
    library.report_crashes()
    return library


def open_direct(folder: OpFolder, build: Build | None) -> Session:
    assert build
    library = _load(build)
    on_gpu = build.sources.registrations("GPU") if build.platform.backend == "GPU" else []
    host_inputs = {registered.kernel: registered.host_inputs for _, registered in on_gpu}
    return Session(
        lambda request: DirectRun(library, folder.spec, request, host_inputs).answer(), library
    )


def open_paddle(folder: OpFolder, build: Build | None) -> Session:
    from opkit.run.function import load_function

    library = _load(build) if build else None
    function = load_function(folder, build)
    if build and not (folder.path / API).is_file():
        # The kit's own function takes a Place too, wherever op.yaml has it.
        names = [arg.name for arg in folder.spec.forward.args]
        session = _open_graphs(function)
        return Session(
            lambda request: session.run(replace(request, args=dict.fromkeys(names) | request.args)),
            library,
        )
    return replace(_open_graphs(function), library=library)


def open_same_as(folder: OpFolder, build: Build | None) -> Session:
    from opkit.run.function import resolve_api

    assert folder.spec.same_as
    return _open_graphs(resolve_api(folder, "same_as", folder.spec.same_as))


def _open_graphs(function: Callable[..., Any]) -> Session:
    from opkit.run.graphs import GraphRun

    return Session(lambda request: GraphRun(function, request).answer())
