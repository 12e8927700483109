"""The targets, what each can do, and which of them a check runs on."""

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, message_of, sentences
from opkit.base.results import Unavailable
from opkit.build.driver import find_gpu
from opkit.build.emulator import Emulator
from opkit.build.nvcc import Cuda, require_nvcc_for
from opkit.build.paddle_install import PaddleInstall
from opkit.build.phi_toolchain import Extra
from opkit.build.platform import Platform
from opkit.run.loadable import Binaries, OpUnderTest
from opkit.run.worker import sessions
from opkit.spec.grammar import did_you_mean


class Ability(enum.Flag):
    GUARDS = enum.auto()
    """Going past the end of a buffer shows."""
    INFER_META = enum.auto()
    """It tells what InferMeta said."""
    ALIASES = enum.auto()
    """It can lay a gradient over the memory of an input."""
    STRIDES = enum.auto()
    """It can pass views that are not contiguous."""
    STATIC_GRAPH = enum.auto()
    """It can run the op in a static graph."""
    KEYWORDS = enum.auto()
    """It calls the op's Python function, and can name its arguments."""
    IN_PLACE = enum.auto()
    """It has the variant of the op that writes over its inputs."""
    PROMOTION = enum.auto()
    """It goes through the op's Python function, where inputs of two dtypes are promoted."""
    LAUNCHES = enum.auto()
    """It looks for an error after each launch."""
    THREADS = enum.auto()
    """It sees what each GPU thread does, and chooses their order."""
    HUGE = enum.auto()
    """It gets through 2^31 elements in minutes."""
    DEVICE_TIME = enum.auto()
    """Its times are those of a real GPU."""


_DIRECT = Ability.GUARDS | Ability.INFER_META | Ability.IN_PLACE | Ability.ALIASES


def _needs_kernels(op: OpUnderTest, paddle: PaddleInstall) -> Unavailable | None:
    if op.spec.compiled_entries:
        return None
    return Unavailable(
        Message(
            "it runs kernels, and {folder} has none. Choose paddle.", folder=op.sources.location
        )
    )


def _needs_cpu_kernel(op: OpUnderTest, paddle: PaddleInstall) -> Unavailable | None:
    if op.spec.is_custom and not op.is_for_gpu_alone:
        return Unavailable(Message("a custom op runs through Paddle. Choose paddle."))
    return _needs_kernels(op, paddle) or _why_not_on_cpu(op)


def _why_not_on_cpu(op: OpUnderTest) -> Unavailable | None:
    if not op.is_for_gpu_alone:
        return None
    return Unavailable(Message("{op} has no CPU kernel. Choose emulated.", op=op.spec.name))


def _needs_paddle(op: OpUnderTest, paddle: PaddleInstall) -> Unavailable | None:
    if paddle.is_importable:
        return _why_not_on_cpu(op)
    return Unavailable(
        Message(
            "it imports Paddle, and OPKIT_PADDLE_DIR names {folder}, which is not the installed "
            "one. Unset that.",
            folder=paddle.root,
        )
    )


def _needs_gpu_kernels(op: OpUnderTest, paddle: PaddleInstall) -> Unavailable | None:
    if op.sources.has_gpu_kernels or op.spec.setup.gpu_only:
        return None
    return _needs_kernels(op, paddle) or Unavailable(
        Message(
            "it runs .cu files, and {folder} has none. Add them: opkit edit DIR --gpu",
            folder=op.sources.location,
        )
    )


def _needs_gpu(op: OpUnderTest, paddle: PaddleInstall) -> Unavailable | None:
    if unavailable := _needs_gpu_kernels(op, paddle):
        return unavailable
    try:
        gpu = find_gpu()
    except OpkitError as error:
        return Unavailable(Message("{cause}. Choose emulated, which needs no GPU.", cause=error))
    try:
        require_nvcc_for(gpu)
    except OpkitError as error:
        return Unavailable(message_of(error))
    return None


@dataclass(frozen=True)
class Target:
    """One way of running an op. A check asks for an ability, and never for a target's name."""

    name: str
    open_session: Callable[[OpUnderTest, Binaries | None], sessions.Session]
    """Called in the worker."""
    abilities: Ability
    why_not: Callable[[OpUnderTest, PaddleInstall], Unavailable | None]
    """Says why this op or this machine does not allow the target, if it does not."""
    platform: type[Platform] = Platform
    extras: tuple[Extra, ...] = ()


CPU = Target("cpu", sessions.open_direct, _DIRECT | Ability.HUGE, _needs_cpu_kernel)
PADDLE = Target(
    "paddle",
    sessions.open_paddle,
    Ability.IN_PLACE
    | Ability.STRIDES
    | Ability.STATIC_GRAPH
    | Ability.KEYWORDS
    | Ability.PROMOTION,
    _needs_paddle,
    extras=("bridge",),
)
EMULATED = Target(
    "emulated",
    sessions.open_direct,
    _DIRECT | Ability.LAUNCHES | Ability.THREADS,
    _needs_gpu_kernels,
    Emulator,
)
CUDA = Target(
    "cuda",
    sessions.open_direct,
    _DIRECT | Ability.LAUNCHES | Ability.HUGE | Ability.DEVICE_TIME,
    _needs_gpu,
    Cuda,
)
TARGETS = {target.name: target for target in (CPU, PADDLE, EMULATED, CUDA)}
"""The fastest comes first."""

PUBLIC_API = Target(
    "paddle", sessions.open_public_api, Ability(0), _needs_paddle, extras=("replace",)
)
"""For config lines, each of which names the API to call."""

SAME_AS = Target("same_as", sessions.open_same_as, Ability(0), _needs_paddle)
"""The built-in that an op is compared with. It is run like a target, and is not checked."""


def _paddle_for_custom(quick: bool) -> Target:
    """A custom op has no `cpu` target, so `paddle` does that one's work too."""
    return replace(
        PADDLE,
        open_session=partial(sessions.open_guarded_paddle, quick=quick),
        abilities=(PADDLE.abilities | Ability.GUARDS | Ability.INFER_META) & ~Ability.PROMOTION,
    )


def choose_targets(
    op: OpUnderTest, paddle: PaddleInstall, names: Sequence[str], *, quick: bool
) -> list[Target]:
    """Return the named targets. By default they are all that can run, or the fastest if `quick`."""
    targets = TARGETS | {PADDLE.name: _paddle_for_custom(quick)} if op.spec.is_custom else TARGETS
    if not names:
        possible = (each for each in targets.values() if not each.why_not(op, paddle))
        chosen = list(itertools.islice(possible, 1 if quick else None))
        # If there is none, the user is told what stands in the way of the one that takes any op.
        return chosen or choose_targets(op, paddle, [PADDLE.name], quick=quick)
    for name in names:
        if name not in TARGETS:
            unknown = Message("There is no target {name!r}.", name=name)
            raise OpkitError(sentences(unknown, did_you_mean(name, TARGETS)))
        if unavailable := TARGETS[name].why_not(op, paddle):
            raise OpkitError(
                Message(
                    "The target {name} cannot run: {reason}", name=name, reason=unavailable.reason
                )
            )
    return [targets[name] for name in dict.fromkeys(names)]
