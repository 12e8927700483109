"""The checker's handle on a target that is running."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from opkit.build.agreement import RegisteredKernel
from opkit.build.builder import Build
from opkit.build.nvcc import Cuda, find_cuda_tool
from opkit.build.toolchain import Profile
from opkit.errors import BuildError, OpkitError
from opkit.run.calls import Crash, Hazard, Outcome, Raised, Request
from opkit.run.crash import explain_death, places_of
from opkit.run.fork_server import Flavour
from opkit.run.sessions import Session
from opkit.run.targets import Target
from opkit.run.worker import Worker, WorkerDiedError
from opkit.spec.folder import OpFolder

Answer = TypeVar("Answer")

_QUIET = "GLOG_minloglevel", "2"
"""Paddle's own warnings would be shown as something that the op printed."""
_WITHOUT_PADDLE = Flavour(("opkit.run.sessions",), (_QUIET,))
WITH_PADDLE = Flavour(
    ("paddle", "opkit.run.sessions", "opkit.run.function", "opkit.run.graphs"), (_QUIET,)
)


def _flavour_for(build: Build | None) -> Flavour:
    flavour = WITH_PADDLE if build is None or build.imports_paddle else _WITHOUT_PADDLE
    if build is None or build.platform.profile is not Profile.SANITIZE:
        return flavour
    if isinstance(build.platform, Cuda):
        return _under_compute_sanitizer(flavour)
    # A sanitizer aborts, and the kit's own handler then finds the source line.
    options = "abort_on_error=1:symbolize=0"
    environment = {
        "LD_PRELOAD": ":".join(build.toolchain.compiler.sanitizer_preloads),
        "ASAN_OPTIONS": f"{options}:detect_leaks=0:detect_odr_violation=0:alloc_dealloc_mismatch=0",
        "UBSAN_OPTIONS": options,
    }
    return replace(flavour, environment=(*flavour.environment, *environment.items()))


def _under_compute_sanitizer(flavour: Flavour) -> Flavour:
    program = find_cuda_tool("compute-sanitizer")
    if program is None:
        raise OpkitError(
            "compute-sanitizer was not found, and sanitizing on cuda needs it. Install it with "
            "the CUDA toolkit, or set CUDA_HOME."
        )
    # It ends the context at the first bad access, which the worker then reports. The server
    # itself never calls CUDA, so there is no first call to wait for.
    options = ["--target-processes=all", "--launch-timeout=0", "--report-api-errors=no"]
    options += ["--padding=256", "--show-backtrace=device"]
    environment = (*flavour.environment, ("OPKIT_NO_MARGINS", "1"))
    return replace(flavour, environment=environment, launcher=(program, *options))


class Runner:
    """One target with one build loaded. It outlives its workers."""

    def __init__(
        self, target: Target, folder: OpFolder, build: Build | None, timeout: float
    ) -> None:
        self.target = target
        self.build = build
        self._patience_after_hang = min(timeout, max(1.0, timeout / 10))
        self._worker = Worker(
            _flavour_for(build), partial(target.open_session, folder, build), timeout=timeout
        )
        self.patience = self._worker.patience

    def start(self) -> list[RegisteredKernel]:
        """Load the build and say what it registered. Raises `BuildError` if it does not load."""
        answer = self.ask(Session.registered)
        if isinstance(answer, Raised):
            answer = Crash(answer.message)
        if isinstance(answer, Crash):
            message = f"Loading the op failed: {answer.cause}\n{answer.place}\n{answer.printed}"
            raise BuildError(message.strip())
        return answer

    def run(self, request: Request) -> Outcome:
        """Raises `UnsupportedError` if the op turns out to need what the target lacks."""
        outcome = self.ask(partial(Session.answer, request=request))
        if isinstance(outcome, Crash):
            return outcome
        return replace(outcome, printed=self._worker.printed.strip())

    def places_of(self, hazard: Hazard) -> list[str]:
        return places_of(hazard, self.build) if self.build else []

    def close(self) -> None:
        self._worker.close()

    def ask(self, question: Callable[[Session], Answer]) -> Answer | Crash | Raised:
        try:
            return self._worker.call(question)
        except WorkerDiedError as death:
            if death.timeout:
                # One hang is proof enough. Those after it are not waited for as long.
                self._worker.timeout = self._patience_after_hang
            return explain_death(death, self.build)
