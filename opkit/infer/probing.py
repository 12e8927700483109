"""Trying one call on torch and on Paddle, each in a worker that may die of it."""

import enum
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.build.paddle_install import PaddleInstall
from opkit.check.arrays import widened
from opkit.check.cases.case import CaseKind
from opkit.check.cases.layouts import Layouts
from opkit.check.cases.recipe import Recipe
from opkit.infer import in_paddle, in_torch
from opkit.infer.description import Description
from opkit.infer.in_torch import NoAnswer
from opkit.infer.torch_names import has_torch
from opkit.run.calls import Request, Run
from opkit.run.host.fork_server import ServerConfig
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.server_configs import server_for_paddle, server_for_reference
from opkit.run.tensors import Args
from opkit.run.worker.sessions import Session
from opkit.spec.dtypes import DTYPES, Array
from opkit.spec.problems import SpecError

_SECONDS = 10
_SECONDS_AFTER_HANG = 0.5
_GROUPS = ((), (5,), (2, 3), (3, 2, 4))
_DRAWS = 2
_ODD_SIZE = 7


class ProbeResult(enum.Enum):
    """How a probe ends. Of several, a later one says more about why none agreed."""

    NO_SUCH_CALL = enum.auto()
    TORCH_REFUSES = enum.auto()
    TORCH_IS_RANDOM = enum.auto()
    PADDLE_REFUSES = enum.auto()
    PADDLE_CRASHES = enum.auto()
    DIFFER = enum.auto()
    AGREE = enum.auto()


_WITHOUT_ANSWER = {
    NoAnswer.REFUSED: ProbeResult.TORCH_REFUSES,
    NoAnswer.NO_SUCH_CALL: ProbeResult.NO_SUCH_CALL,
    NoAnswer.RANDOM: ProbeResult.TORCH_IS_RANDOM,
}


@dataclass(frozen=True)
class Probe:
    result: ProbeResult
    expected: Sequence[Array] = ()
    outputs: Sequence[Array] = ()
    args: Args | None = None
    """They are as `prepare` has made them."""

    @property
    def agrees(self) -> bool:
        return self.result is ProbeResult.AGREE

    @property
    def is_valid(self) -> bool:
        """Whether neither refuses. A crash or a wrong value must not narrow what is checked."""
        return self.result in (ProbeResult.AGREE, ProbeResult.DIFFER, ProbeResult.PADDLE_CRASHES)


def torch_server() -> ServerConfig:
    """Return the server that a check's references will use too. Raises `OpkitError`."""
    if not has_torch():
        raise OpkitError(
            Message(
                "An API's reference is torch's, and torch is not installed. Run: pip install torch"
            )
        )
    return server_for_reference(b"import torch")


def torch_worker() -> Worker[None]:
    return Worker(torch_server(), in_torch.set_up, timeout=_SECONDS)


class Prober:
    """Given no function of Paddle's, it takes all that torch answers for agreed."""

    def __init__(self, paddle: PaddleInstall, function: str | None) -> None:
        self._torch = torch_worker()
        self._paddle = None
        if function:
            open_function = partial(in_paddle.open_function, function)
            self._paddle = Worker(server_for_paddle(paddle), open_function, timeout=_SECONDS)

    @property
    def has_paddle(self) -> bool:
        return self._paddle is not None

    def close(self) -> None:
        self._torch.close()
        if self._paddle:
            self._paddle.close()

    def probe(self, description: Description, changes: Args | None = None) -> Probe:
        """Try the sample with these changes. Paddle is given only what torch takes."""
        args = description.sample | (changes or {})
        try:
            answer = self._torch.call(in_torch.answer, description.reference_text, args)
        except WorkerDiedError:
            answer = NoAnswer.REFUSED
        if isinstance(answer, NoAnswer):
            return Probe(_WITHOUT_ANSWER[answer])
        args, expected = answer
        if self._paddle is None:
            return Probe(ProbeResult.AGREE, expected, expected, args)
        try:
            run = self._paddle.call(Session.answer, Request(args))
        except WorkerDiedError as death:
            if death.timeout:
                self._paddle.timeout = _SECONDS_AFTER_HANG
            return Probe(ProbeResult.PADDLE_CRASHES, expected, args=args)
        if not isinstance(run, Run):
            return Probe(ProbeResult.PADDLE_REFUSES, expected, args=args)
        result = ProbeResult.AGREE if are_alike(run.outputs, expected) else ProbeResult.DIFFER
        return Probe(result, expected, run.outputs, args)

    def run(self, request: Request) -> Run | None:
        """Return what Paddle gives, or None if it refuses. Raises `WorkerDiedError`."""
        assert self._paddle
        outcome = self._paddle.call(Session.answer, request)
        return outcome if isinstance(outcome, Run) else None

    def probe_drawn(
        self, description: Description, dtype: str = "", *, broadcasts: bool = False
    ) -> Iterator[Probe]:
        """Try a few ordinary cases, drawn from the description as a check would draw them."""
        try:
            spec = description.spec("paddle.probed")
        except SpecError:
            yield Probe(ProbeResult.NO_SUCH_CALL)
            return
        counts = {arg.name: 2 if arg.type.is_list else 1 for arg in spec.forward.inputs}
        layouts, rng = Layouts(spec, counts), np.random.default_rng(0)
        usual = [layouts.small(group) for group in _GROUPS]
        if not dtype:
            # With one size at a time unlike all others, no two go together by chance.
            usual += layouts.with_size(_ODD_SIZE)
        for layout in layouts.broadcasts() if broadcasts else usual:
            recipe = Recipe(CaseKind.SMALL, "", layouts, layout)
            for _ in range(1 if broadcasts else _DRAWS):
                case = recipe.draw(DTYPES[dtype or spec.dtypes[0]], rng)
                if case.validity == "valid" and all(each.size for each in case.tensors.values()):
                    yield self.probe(description, case.args)

    def holds(self, description: Description, *, broadcasts: bool = False) -> bool:
        """Return whether both frameworks take all the cases that are drawn from a description."""
        count = 0
        for probe in self.probe_drawn(description, broadcasts=broadcasts):
            if not probe.is_valid:
                return False
            count += 1
        return count > 0


def are_alike(outputs: Sequence[Array], expected: Sequence[Array]) -> bool:
    """Return whether two functions seem to be the same one. Judging the digits is the check's."""
    if [each.shape for each in outputs] != [each.shape for each in expected]:
        return False
    with suppress(TypeError, KeyError), np.errstate(all="ignore"):
        return all(
            np.allclose(widened(got), widened(wanted), rtol=1e-3, atol=1e-4, equal_nan=True)
            for got, wanted in zip(outputs, expected, strict=True)
        )
    return False
