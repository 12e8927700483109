"""Cases with what the references expect of them, for a test that has neither the kit nor torch."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from opkit.check import answers, replay
from opkit.check.case import Case, dtype_under_check
from opkit.check.comparison import Tolerance, coarsest, is_close
from opkit.check.invalid import invalid_cases
from opkit.check.numerics import largest_finite, widened
from opkit.check.reference_module import VERIFY, ReferenceModule, Weights
from opkit.check.references import References
from opkit.check.trial import weights_for
from opkit.errors import OpkitError
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import OpFolder
from opkit.upstream.export.drawing import Drawing

LARGEST = 4096
"""In elements, of a case that is written out."""
_MOST_SLOPES = 512
_MOST_REFUSALS = 4
_FINEST = 1e-7
"""Finite differences know a gradient no better."""


@dataclass(frozen=True)
class Backward:
    cotangents: tuple[Array | None, ...]
    gradients: dict[str, Array]


@dataclass(frozen=True)
class Sample:
    """Where the references disagree or a gradient has a kink, an expected array is masked."""

    name: str
    case: Case
    kind: Literal["values", "verified", "refused", "either"]
    """With the last, the op may refuse or not, and must not crash."""
    outputs: tuple[Array, ...] = ()
    backwards: tuple[Backward, ...] = ()
    tolerance: float = 0.0


@dataclass(frozen=True)
class Sampler:
    folder: OpFolder
    references: References
    dtypes: Sequence[str]

    def failures(self) -> list[Case]:
        """Those that checks of this folder have shrunk. The oldest is first, and keeps its name."""
        recalled = [replace(case, title="regression") for case in replay.recall(self.folder)]
        return list(filter(None, map(self._offered, reversed(recalled))))

    def usual(self) -> Iterator[Case]:
        spec = self.folder.spec
        drawings = {dtype: Drawing(spec, self.references, dtype) for dtype in self.dtypes}
        ordinary = {dtype: drawing.ordinary() for dtype, drawing in drawings.items()}
        yield from (replace(case, title=dtype) for dtype, case in ordinary.items() if case)
        first = drawings[self.dtypes[0]]
        for case in first.titled("lowest rank"):
            is_scalar = any(array.ndim == 0 for array in case.tensors.values())
            yield replace(case, title="zero dim") if is_scalar else case
        yield from itertools.islice(first.titled("empty"), 2)
        yield from itertools.islice(first.titled("broadcast"), 1)
        for name in spec.forward.optional:
            yield from first.titled(f"no {name}")
        valid = ordinary[self.dtypes[0]]
        yield from first.with_other_attributes(valid, 2) if valid else ()
        invalid = filter(None, map(self._offered, invalid_cases(spec, valid))) if valid else ()
        refused = {case.title: case for case in invalid if self.references.expect(case).is_refused}
        yield from itertools.islice(refused.values(), _MOST_REFUSALS)
        for args in self.references.ask(ReferenceModule.cases):
            yield Case("given", dtype_under_check(spec, args), args)

    def samples(self, cases: Sequence[Case]) -> Iterator[Sample]:
        totals, seen = Counter(case.title for case in cases), Counter[str]()
        for case in cases:
            seen[case.title] += 1
            is_numbered = totals[case.title] > 1 or case.title == "regression"
            name = re.sub(r"\W+", "_", case.title) + f"_{seen[case.title]}" * is_numbered
            if sample := self._sample(name, case):
                yield sample

    def _offered(self, case: Case) -> Case | None:
        try:
            return self.references.prepare(case)
        except OpkitError:
            return case if case.validity == "invalid" else None

    def _sample(self, name: str, case: Case) -> Sample | None:
        spec, expected = self.folder.spec, self.references.expect(case)
        if expected.is_refused and case.validity != "doubtful":
            return Sample(name, case, "refused")
        if expected.refusals or case.validity != "valid":
            return Sample(name, case, "either")
        if VERIFY in self.references.functions:
            return Sample(name, case, "verified")
        if not expected.opinions or spec.random:
            return None
        narrow = expected.opinions[0].narrow
        if sum(array.size for array in narrow) > LARGEST:
            return None
        floating = [a for a in (*case.tensors.values(), *narrow) if dtype_of(a).is_floating]
        kind = coarsest(np.zeros(0, DTYPES[case.dtype].numpy), *floating)
        length = max([1, *(array.size for array in floating)])
        tolerance = Tolerance(kind, length)
        relative = 2 * float(tolerance.around(np.array(1.0)))
        outputs = tuple(self._agreed(case, index, tolerance) for index in range(len(narrow)))
        backwards = tuple(self._backwards(case, narrow))
        return Sample(name, case, "values", outputs, backwards, _rounded_up(max(relative, _FINEST)))

    def _agreed(self, case: Case, index: int, tolerance: Tolerance) -> Array:
        opinions = self.references.expect(case).opinions
        first = opinions[0].narrow[index]
        results = [each.narrow for each in opinions] + [each.wide or () for each in opinions]
        is_lost = np.zeros(first.shape, bool)
        for other in (each[index] for each in results if len(each) > index):
            if (
                other.shape == first.shape
                and dtype_of(other).is_floating == dtype_of(first).is_floating
            ):
                is_lost |= ~is_close(first, other, tolerance)
        if DTYPES[case.dtype].is_half and dtype_of(first).is_floating:
            is_lost |= np.isfinite(first) & (np.abs(first) > DTYPES[case.dtype].largest)
        return np.ma.array(first, mask=is_lost)

    def _backwards(self, case: Case, outputs: tuple[Array, ...]) -> Iterator[Backward]:
        """From all the outputs, then from each alone."""
        weights = weights_for(self.folder.spec, case, outputs, seed=0)
        if weights is None:
            return
        cotangents = tuple(None if each is None else _quarters(each) for each in weights.cotangents)
        used = [index for index, each in enumerate(cotangents) if each is not None]
        alone = [
            tuple(each if index == kept else None for index, each in enumerate(cotangents))
            for kept in (
                used[:2] if used[1:] and case.title in ("regression", self.dtypes[0]) else ()
            )
        ]
        for chosen in (cotangents, *alone):
            yield Backward(chosen, self._gradients(case, replace(weights, cotangents=chosen)))

    def _gradients(self, case: Case, weights: Weights) -> dict[str, Array]:
        """As in a check, finite differences decide where they are sound."""
        ask, source = self.references.ask, self.references.expect(case).opinions[0].source
        by_torch = ask(answers.autograd, case.args, case.dtype, weights)[-1:]
        is_finite = all(np.isfinite(widened(array)).all() for array in case.tensors.values())
        is_tame = (
            is_finite and largest_finite(*case.tensors.values()) < DTYPES[case.dtype].largest / 16
        )
        found: dict[str, Array] = {}
        for label in weights.wrt:
            array = case.tensors[label]
            values = widened(by_torch[0][label]) if by_torch else widened(array) * np.nan
            values = np.array(values if is_tame else values * np.nan)
            points = [(label, i) for i in range(min(array.size, _MOST_SLOPES) * is_tame)]
            slopes = ask(answers.slopes, source, case.args, case.dtype, weights, points)
            for index, slope in enumerate(slopes):
                value = slope.value if np.iscomplexobj(values) else slope.value.real
                if slope.kind == "kink":
                    values.flat[index] = np.nan
                elif slope.kind == "sound" and not abs(values.flat[index] - value) <= slope.error:
                    is_sharp = slope.error < _FINEST * max(1, abs(value))
                    values.flat[index] = value if is_sharp else np.nan
            is_known = np.isfinite(values)
            values = np.where(is_known, values, 0)
            narrow = values if array.dtype.itemsize > 4 else values.astype(np.float32)
            found[label] = np.ma.array(narrow, mask=~is_known)
        return found


def _quarters(array: Array) -> Array:
    return np.asarray(np.round(widened(array) * 4) / 4).astype(array.dtype)


def _rounded_up(number: float) -> float:
    return float(f"{math.ceil(number / (unit := 10 ** math.floor(math.log10(number)))) * unit:.1g}")
