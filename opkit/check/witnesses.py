"""What a gradient is held against: torch's autograd, and finite differences.

Differences are taken of a reference if one gives the op's outputs. If none does, as for a random
op, they are taken of the op itself in float64.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from opkit.check import answers, numerics
from opkit.check.answers import split_cotangents, with_cotangents
from opkit.check.case import Case
from opkit.check.numerics import Differences, Point, Slope
from opkit.check.reference_module import TORCH, Weights
from opkit.check.references import References
from opkit.files import digest
from opkit.run.calls import Args, Request, Run, tensors_of
from opkit.run.runner import Runner
from opkit.spec.dtypes import DTYPES, Array

_ALL_POINTS = 12
_ALL_POINTS_WITHOUT_TORCH = 64


class Witnesses:
    def __init__(
        self,
        references: References,
        case: Case,
        weights: Weights,
        sources: Sequence[str],
        op: tuple[Runner, int] | None = None,
    ) -> None:
        """`sources` agree with the op's outputs. `op` is its runner and seed."""
        self._references = references
        self._case = case
        self._weights = weights
        self._sources = sources
        self._op = op
        arrays = [*weights.cotangents, *(weights.second or {}).values()]
        self._key = weights.wrt, digest(*(b"" if a is None else a.tobytes() for a in arrays))
        joined = case.args if weights.second is None else with_cotangents(case.args, weights)
        self.inputs = {
            label: array
            for label, array in tensors_of(joined).items()
            if label in weights.wrt or label not in case.tensors
        }

    @cached_property
    def autograd(self) -> list[dict[str, Array]]:
        """At the case's dtype, then in float64."""
        if TORCH not in self._sources:
            return []
        case, references = self._case, self._references
        return references.remembered(
            case,
            ("autograd", self._key),
            lambda: references.ask(answers.autograd, case.args, case.dtype, self._weights),
        )

    @property
    def _source(self) -> str | None:
        if self._weights.second is not None:
            return TORCH if self.autograd else None
        return self._sources[0] if self._sources else None

    def sample(self) -> list[Point]:
        """Every element of a small input. Of a larger one its ends, its zeros and a few others."""
        rng = np.random.default_rng(0)
        most, few = (_ALL_POINTS, 2) if self.autograd else (_ALL_POINTS_WITHOUT_TORCH, 12)
        points = []
        for label, array in self.inputs.items():
            indices = list(range(array.size))
            if array.size > most:
                zeros = np.flatnonzero(array == 0)[:few].tolist()
                indices = [0, array.size - 1, *zeros, *rng.integers(array.size, size=few).tolist()]
            points += [(label, index) for index in dict.fromkeys(indices)]
        return points[:: 1 + len(points) // 200]

    def slopes(self, points: Sequence[Point]) -> dict[Point, Slope]:
        case, references, source = self._case, self._references, self._source
        if source is None:
            return {point: self._own_differences.slope(point) for point in points}
        known: dict[Point, Slope] = references.remembered(case, (source, self._key), dict)
        if new := [point for point in points if point not in known]:
            found = references.ask(
                answers.slopes, source, case.args, case.dtype, self._weights, new
            )
            known.update(zip(new, found, strict=True))
        return {point: known[point] for point in points}

    def hides_kink(self, point: Point) -> bool:
        case, source = self._case, self._source
        if source is None:
            return self._own_differences.hides_kink(point, DTYPES[case.dtype].eps)
        return self._references.ask(
            answers.hides_kink, source, case.args, case.dtype, self._weights, point
        )

    @cached_property
    def wobble(self) -> dict[str, Array]:
        case, weights = self._case, self._weights
        if self.autograd:
            found = self._references.ask(answers.gradient_wobble, case.args, case.dtype, weights)
            return dict(zip(self.autograd[0], found, strict=False))

        joined = with_cotangents(case.args, weights)
        gradients = partial(self._own_gradients, weights, list(self.inputs))
        found = numerics.wobble(gradients, joined, answers.wobble_step(case.dtype))
        return dict(zip(self.inputs, found, strict=False))

    def own_outputs(self, args: Args) -> Sequence[Array] | None:
        run = self._run_op(args, None)
        return run.outputs if run else None

    def _own_gradients(
        self, weights: Weights, labels: Sequence[str], joined: Args
    ) -> Sequence[Array] | None:
        if (run := self._run_op(*split_cotangents(joined, weights))) is None:
            return None
        tensors = tensors_of(joined)
        found = [run.gradients.get(label) for label in labels]
        pairs = zip(labels, found, strict=True)
        return [np.zeros_like(tensors[label]) if each is None else each for label, each in pairs]

    @cached_property
    def _own_differences(self) -> Differences:
        args, weights = self._case.args, self._weights
        if weights.second is None:
            return Differences(self.own_outputs, args, weights.cotangents)
        first = partial(self._own_gradients, replace(weights, second=None), weights.wrt)
        return Differences(first, with_cotangents(args, weights), list(weights.second.values()))

    def _run_op(self, args: Args, weights: Weights | None) -> Run | None:
        assert self._op
        runner, seed = self._op
        request = Request(
            args, seed=seed, call=self._case.call, **(vars(weights) if weights else {})
        )
        outcome = runner.run(request)
        return outcome if isinstance(outcome, Run) else None
