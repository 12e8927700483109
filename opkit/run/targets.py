"""The targets, what each can do, and the checker's handle on one that is running."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from opkit.build.agreement import RegisteredKernel
from opkit.build.builder import Build
from opkit.build.toolchain import Profile
from opkit.errors import BuildError, OpkitError
from opkit.run import sessions
from opkit.run.calls import Outcome, Request
from opkit.run.crash import explain_death
from opkit.run.fork_server import Flavour
from opkit.run.worker import Worker, WorkerDiedError
from opkit.spec.folder import OpFolder
from opkit.spec.grammar import did_you_mean

_MODULES = ("paddle", "opkit.run.sessions", "opkit.run.function", "opkit.run.graphs")
_QUIET = "GLOG_minloglevel", "2"
"""Paddle's own warnings would be shown as something that the op printed."""


def flavour_for(build: Build | None) -> Flavour:
    if build is None or build.profile is not Profile.SANITIZE:
        return Flavour(_MODULES, (_QUIET,))
    # A sanitizer aborts, and the kit's own handler then finds the source line.
    options = "abort_on_error=1:symbolize=0"
    environment = {
        "LD_PRELOAD": ":".join(build.toolchain.compiler.sanitizer_preloads),
        "ASAN_OPTIONS": f"{options}:detect_leaks=0:detect_odr_violation=0:alloc_dealloc_mismatch=0",
        "UBSAN_OPTIONS": options,
    }
    return Flavour(_MODULES, (_QUIET, *environment.items()))


class Ability(enum.Flag):
    GUARDS = enum.auto()
    """Buffers lie against inaccessible pages."""
    INFER_META = enum.auto()
    """It tells what InferMeta said."""
    SECOND_ORDER = enum.auto()
    STRIDES = enum.auto()
    STATIC_GRAPH = enum.auto()


@dataclass(frozen=True)
class Target:
    name: str
    open_session: Callable[[OpFolder, Build | None], sessions.Session]
    abilities: Ability
    needs_kernels: bool = False
    needs_bridge: bool = False


TARGETS = {
    target.name: target
    for target in (
        Target(
            "cpu",
            sessions.open_direct,
            Ability.GUARDS | Ability.INFER_META | Ability.SECOND_ORDER,
            needs_kernels=True,
        ),
        Target(
            "paddle",
            sessions.open_paddle,
            Ability.STRIDES | Ability.STATIC_GRAPH,
            needs_bridge=True,
        ),
    )
}
SAME_AS = Target("same_as", sessions.open_same_as, Ability(0))
"""The built-in that an op is compared with. It is run like a target, and is not checked."""


def choose_targets(folder: OpFolder, names: Sequence[str], *, quick: bool) -> list[Target]:
    possible = [t for t in TARGETS.values() if folder.spec.has_kernels or not t.needs_kernels]
    for name in names:
        if name not in TARGETS:
            raise OpkitError(f"There is no target {name!r}. {did_you_mean(name, TARGETS)}")
        if TARGETS[name] not in possible:
            raise OpkitError(
                f"The target {name} runs kernels, and {folder.path} has none. Choose paddle."
            )
    return [TARGETS[name] for name in dict.fromkeys(names)] or possible[: 1 if quick else None]


class Runner:
    """One target with one build loaded. It outlives its workers."""

    def __init__(
        self, target: Target, folder: OpFolder, build: Build | None, timeout: float
    ) -> None:
        self.target = target
        self._build = build
        self._patience_after_hang = min(timeout, max(1.0, timeout / 10))
        self._worker = Worker(
            flavour_for(build), partial(target.open_session, folder, build), timeout=timeout
        )

    def start(self) -> list[RegisteredKernel]:
        """Load the build and say what it registered. Raises `BuildError` if it does not load."""
        try:
            return self._worker.call(sessions.Session.registered)
        except WorkerDiedError as death:
            crash = explain_death(death, self._build)
            message = f"Loading the op failed: {crash.cause}\n{crash.place}\n{crash.printed}"
            raise BuildError(message.strip()) from None

    def run(self, request: Request) -> Outcome:
        try:
            outcome = self._worker.call(sessions.Session.answer, request)
        except WorkerDiedError as death:
            if death.timeout:
                # One hang is proof enough. Those after it are not waited for as long.
                self._worker.timeout = self._patience_after_hang
            return explain_death(death, self._build)
        return replace(outcome, printed=self._worker.printed.strip())

    def close(self) -> None:
        self._worker.close()
