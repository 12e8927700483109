"""The targets, what each can do, and which of them a check runs on."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opkit.build.builder import Build
from opkit.build.driver import find_gpu
from opkit.build.emulator import Emulator
from opkit.build.nvcc import Cuda, find_nvcc
from opkit.build.platform import Platform
from opkit.build.toolchain import Extra
from opkit.build.wheel import find_wheel
from opkit.errors import OpkitError
from opkit.run import sessions
from opkit.spec.folder import OpFolder
from opkit.spec.grammar import did_you_mean


class Ability(enum.Flag):
    GUARDS = enum.auto()
    """Going past the end of a buffer shows."""
    INFER_META = enum.auto()
    """It tells what InferMeta said."""
    ALIASES = enum.auto()
    """It can lay a gradient over the memory of an input."""
    STRIDES = enum.auto()
    STATIC_GRAPH = enum.auto()
    KEYWORDS = enum.auto()
    """It calls the op's Python function, and can name its arguments."""
    IN_PLACE = enum.auto()
    """It has the variant of the op that writes over its inputs."""
    LAUNCHES = enum.auto()
    """It looks for an error after each launch."""
    THREADS = enum.auto()
    """It sees what each GPU thread does, and chooses their order."""
    HUGE = enum.auto()
    """It gets through 2^31 elements in minutes."""
    DEVICE_TIME = enum.auto()
    """Its times are those of a real GPU."""


_DIRECT = Ability.GUARDS | Ability.INFER_META | Ability.IN_PLACE | Ability.ALIASES


def _needs_kernels(folder: OpFolder) -> None:
    if not folder.spec.has_kernels:
        raise OpkitError(f"it runs kernels, and {folder.path} has none. Choose paddle.")


def _needs_paddle(folder: OpFolder) -> None:
    if not (wheel := find_wheel()).is_installed:
        raise OpkitError(
            f"it imports Paddle, and OPKIT_PADDLE_DIR names {wheel.root}, which is not the "
            "installed one. Unset that."
        )


def _needs_gpu_kernels(folder: OpFolder) -> None:
    _needs_kernels(folder)
    if not folder.has_gpu_kernels:
        raise OpkitError(
            f"it runs .cu files, and {folder.path} has none. Add them: opkit edit DIR --gpu"
        )


def _needs_gpu(folder: OpFolder) -> None:
    _needs_gpu_kernels(folder)
    try:
        find_gpu()
    except OpkitError as error:
        raise OpkitError(f"{error}. Choose emulated, which needs no GPU.") from None
    find_nvcc()


@dataclass(frozen=True)
class Target:
    name: str
    open_session: Callable[[OpFolder, Build | None], sessions.Session]
    abilities: Ability
    require: Callable[[OpFolder], None]
    """Raises `OpkitError` if the folder or the machine does not allow it."""
    platform: type[Platform] = Platform
    extras: tuple[Extra, ...] = ()

    def why_not(self, folder: OpFolder) -> str | None:
        try:
            self.require(folder)
        except OpkitError as error:
            return str(error)
        return None


CPU = Target("cpu", sessions.open_direct, _DIRECT | Ability.HUGE, _needs_kernels)
PADDLE = Target(
    "paddle",
    sessions.open_paddle,
    Ability.IN_PLACE | Ability.STRIDES | Ability.STATIC_GRAPH | Ability.KEYWORDS,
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

PUBLIC_API = Target(
    "paddle", sessions.open_public_api, Ability(0), _needs_paddle, extras=("replace",)
)
"""For config lines, each of which names the API to call."""

SAME_AS = Target("same_as", sessions.open_same_as, Ability(0), _needs_paddle)
"""The built-in that an op is compared with. It is run like a target, and is not checked."""


def choose_targets(folder: OpFolder, names: Sequence[str], *, quick: bool) -> list[Target]:
    find_wheel()
    for name in names:
        if name not in TARGETS:
            raise OpkitError(f"There is no target {name!r}. {did_you_mean(name, TARGETS)}")
        if reason := TARGETS[name].why_not(folder):
            raise OpkitError(f"The target {name} cannot run: {reason}")
    if names:
        return [TARGETS[name] for name in dict.fromkeys(names)]
    if quick or not folder.spec.has_kernels:
        return choose_targets(
            folder, [(CPU if folder.spec.has_kernels else PADDLE).name], quick=quick
        )
    return [target for target in TARGETS.values() if not target.why_not(folder)]
