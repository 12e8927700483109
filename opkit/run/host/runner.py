"""The checker's handle on a target that is running."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from opkit.base.errors import BuildError, OpkitError, UnsupportedError
from opkit.base.messages import Message, lines
from opkit.build.builder import Build
from opkit.build.load_errors import explain_load_failure
from opkit.build.nvcc import Cuda, find_cuda_tool
from opkit.build.paddle_install import PaddleInstall
from opkit.build.phi_toolchain import Profile
from opkit.run.calls import Crash, Hazard, Outcome, Raised, Request, Run
from opkit.run.host.crash import explain_death, places_of
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.loading import binaries_of
from opkit.run.host.server_configs import WORKER_MODULES, server_for_paddle
from opkit.run.host.targets import Target
from opkit.run.loadable import LoadError, OpUnderTest
from opkit.run.worker.sessions import Session
from opkit.spec.registered import RegisteredKernel

Answer = TypeVar("Answer")


def _server_for_build(paddle: PaddleInstall, build: Build | None) -> ServerConfig:
    config = server_for_paddle(paddle)
    if build and not build.imports_paddle:
        config = replace(config, modules=WORKER_MODULES)
    if build is None or build.platform.profile is not Profile.SANITIZE:
        return config
    if isinstance(build.platform, Cuda):
        return _under_compute_sanitizer(config)
    # A sanitizer aborts, and the kit's own handler then finds the source line.
    options = "abort_on_error=1:symbolize=0"
    environment = {
        "LD_PRELOAD": ":".join(build.toolchain.compiler.sanitizer_preloads),
        "ASAN_OPTIONS": f"{options}:detect_leaks=0:detect_odr_violation=0:alloc_dealloc_mismatch=0",
        "UBSAN_OPTIONS": options,
    }
    return replace(config, environment=(*config.environment, *environment.items()))


def _under_compute_sanitizer(config: ServerConfig) -> ServerConfig:
    program = find_cuda_tool("compute-sanitizer")
    if program is None:
        raise OpkitError(
            Message(
                "compute-sanitizer was not found, and sanitizing on cuda needs it. Install it "
                "with the CUDA toolkit, or set CUDA_HOME."
            )
        )
    # It ends the context at the first bad access, which the worker then reports. The server
    # itself never calls CUDA, so there is no first call to wait for.
    options = ["--target-processes=all", "--launch-timeout=0", "--report-api-errors=no"]
    options += ["--padding=256", "--show-backtrace=device"]
    environment = (*config.environment, ("OPKIT_NO_MARGINS", "1"))
    return replace(config, environment=environment, launcher=(program, *options))


class Runner:
    """One target with one build loaded. It outlives its workers."""

    def __init__(
        self,
        target: Target,
        op: OpUnderTest,
        paddle: PaddleInstall,
        build: Build | None,
        *,
        timeout: float,
        probes: Path | None = None,
    ) -> None:
        self.target = target
        self.build = build
        self._timeout_after_hang = min(timeout, max(1.0, timeout / 10))
        open_session = partial(target.open_session, op, binaries_of(build, probes))
        self._worker = Worker(_server_for_build(paddle, build), open_session, timeout=timeout)
        self.longer_timeout = self._worker.longer_timeout

    def start(self) -> list[RegisteredKernel]:
        """Load the op, and return the kernels that its library registered.

        Raises `BuildError` if it does not load, or if its kernels are not those of op.yaml.
        """
        answer = self.ask(Session.registered)
        if isinstance(answer, Raised):
            answer = Crash(answer.message)
        if isinstance(answer, Crash):
            failed = Message("Loading the op failed: {cause}", cause=answer.cause)
            raise BuildError(lines(failed, answer.place, answer.printed))
        if self.build:
            self.build.require_registered(answer)
        return answer

    def run(self, request: Request) -> Outcome:
        """Raises `UnsupportedError` if the op turns out to need what the target lacks."""
        outcome = self.ask(partial(Session.answer, request=request))
        return outcome if isinstance(outcome, Crash) else self._with_printed(outcome)

    def run_each(self, requests: Sequence[Request]) -> list[Outcome]:
        """Run requests in one round trip, and return the outcomes up to the first crash.

        A worker that runs many in a row is three times as fast as one that waits for each. The
        list also ends before a request that the target cannot run, for which `run` would raise.
        """
        return self._each(Session.answer, requests)

    def repeat_each(self, requests: Sequence[Request]) -> list[Crash]:
        """Run requests for their effects alone, and return the crashes. It stops at a hang."""
        crashes: list[Crash] = []
        while requests and not any(crash.is_hang for crash in crashes):
            outcomes = self._each(Session.answer_in_brief, requests)
            crashes += [outcome for outcome in outcomes if isinstance(outcome, Crash)]
            requests = requests[max(1, len(outcomes)) :]
        return crashes

    def _each(
        self, question: Callable[[Session, Request], Run | Raised], requests: Sequence[Request]
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []
        try:
            with self._explaining_load_errors():
                self._worker.send(question, [(request,) for request in requests])
            for _ in requests:
                outcomes.append(self._with_printed(self._worker.receive()))
        except WorkerDiedError as death:
            outcomes.append(self._outcome_of(death))
        except UnsupportedError:
            pass
        return outcomes

    def _with_printed(self, answer: Run | Raised) -> Run | Raised:
        printed = self._worker.printed.strip()
        return replace(answer, printed=printed) if printed else answer

    def note_hang(self) -> None:
        """One hang is proof enough. Those after it are not waited for as long."""
        self._worker.timeout = self._timeout_after_hang

    @property
    def server(self) -> ServerConfig:
        return self._worker.config

    def places_of(self, hazard: Hazard) -> list[str]:
        return places_of(hazard, self.build) if self.build else []

    def close(self) -> None:
        self._worker.close()

    def ask(self, question: Callable[[Session], Answer]) -> Answer | Crash | Raised:
        try:
            with self._explaining_load_errors():
                return self._worker.call(question)
        except WorkerDiedError as death:
            return self._outcome_of(death)

    @contextmanager
    def _explaining_load_errors(self) -> Iterator[None]:
        try:
            yield
        except LoadError as error:
            assert self.build
            raise explain_load_failure(self.build, error.loader_said) from None

    def _outcome_of(self, death: WorkerDiedError) -> Crash | Raised:
        if death.timeout:
            self.note_hang()
        return explain_death(death, self.build)
