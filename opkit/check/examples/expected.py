"""Cases with what the references expect of them, for a test that has neither the kit nor torch."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import widened
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.given import given_case
from opkit.check.cases.invalid import invalid_cases
from opkit.check.examples.inputs import ShortCases
from opkit.check.oracle.gradient_oracle import GradientOracle
from opkit.check.oracle.gradients import SETTLED_PRECISION, settled_gradient
from opkit.check.oracle.queries import gradient_query
from opkit.check.oracle.references import References
from opkit.check.oracle.tolerance import Tolerance, coarsest, is_close
from opkit.run.tensors import TensorRef
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import NUMPY, VERIFY
from opkit.spec.op_spec import OpSpec

LARGEST = 4096
"""The most elements that a case may have, if it is to be written out."""
_MOST_REFUSALS = 4


@dataclass(frozen=True)
class Backward:
    cotangents: tuple[Array | None, ...]
    gradients: dict[TensorRef, Array]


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
    is_as_numpy: bool = False
    """Whether numpy_reference gives the outputs, with no element in doubt."""


@dataclass(frozen=True)
class Sampler:
    """Chooses the cases of a test, and works out what is expected of each."""

    spec: OpSpec
    references: References
    dtypes: Sequence[str]

    def usual(self) -> Iterator[Case]:
        """Yield an ordinary case of each dtype, then a few of each kind that reviewers want."""
        spec = self.spec
        by_dtype = {dtype: ShortCases(spec, self.references, dtype) for dtype in self.dtypes}
        ordinary = {dtype: cases.ordinary() for dtype, cases in by_dtype.items()}
        yield from (replace(case, title=dtype) for dtype, case in ordinary.items() if case)
        first = by_dtype[self.dtypes[0]]
        for case in first.of_kind(CaseKind.LOWEST_RANK):
            is_scalar = any(array.ndim == 0 for array in case.tensors.values())
            yield replace(case, title=Message("zero dim")) if is_scalar else case
        yield from itertools.islice(first.of_kind(CaseKind.EMPTY), 2)
        yield from itertools.islice(first.of_kind(CaseKind.BROADCAST), 1)
        for name in spec.forward.optional:
            yield from first.of_kind(CaseKind.PRESENCE, absent=(name,))
        if valid := ordinary[self.dtypes[0]]:
            yield from first.with_other_attributes(valid, 2)
            yield from itertools.islice(self._refused(valid), _MOST_REFUSALS)
        for args in self.references.own_cases():
            yield given_case(spec, args)

    def samples(self, cases: Sequence[Case]) -> Iterator[Sample]:
        """Yield the cases that have an answer, each with an identifier for its test."""
        stems = [re.sub(r"\W+", "_", case.title) for case in cases]
        seen = Counter[str]()
        for stem, case in zip(stems, cases, strict=True):
            seen[stem] += 1
            # A regression is numbered even if it is alone, so that the next does not rename it.
            is_numbered = stems.count(stem) > 1 or case.kind is CaseKind.SHRUNK
            if sample := self._sample(f"{stem}_{seen[stem]}" if is_numbered else stem, case):
                yield sample

    def _refused(self, valid: Case) -> Iterator[Case]:
        """Yield one refused case for each way of being invalid."""
        if self.spec.waives("refusal"):
            return
        for cases in invalid_cases(self.spec, valid):
            prepared = filter(None, map(self.references.prepare_leniently, cases))
            yield from [case for case in prepared if self.references.expect(case).is_refused][-1:]

    def _sample(self, name: str, case: Case) -> Sample | None:
        spec, expected = self.spec, self.references.expect(case)
        if expected.is_refused and case.validity != "doubtful":
            return Sample(name, case, "refused")
        if expected.refusals or case.validity != "valid":
            return Sample(name, case, "either")
        if self.references.has(VERIFY):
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
        is_as_numpy = expected.opinions[0].source == NUMPY and not any(
            map(np.ma.is_masked, outputs)
        )
        allowed = _rounded_up(max(relative, SETTLED_PRECISION))
        return Sample(name, case, "values", outputs, backwards, allowed, is_as_numpy)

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
        """Yield the gradients from all outputs. For the main cases, also from two of them alone."""
        query = gradient_query(self.spec, case, outputs, seed=0)
        if query is None:
            return
        query = query.converted(_quarters)
        queries = [query]
        is_first = case.kind is CaseKind.SMALL and case.dtype == self.dtypes[0]
        if len(query.used_outputs) > 1 and (is_first or case.kind is CaseKind.SHRUNK):
            queries += [query.from_output(index) for index in query.used_outputs[:2]]
        sources = [opinion.source for opinion in self.references.expect(case).opinions]
        for each in queries:
            oracle = GradientOracle(self.references, case, each, sources)
            gradients = {ref: settled_gradient(case, oracle, ref) for ref in each.wrt}
            for ref, gradient in gradients.items():
                if case.tensors[ref].dtype.itemsize <= 4:
                    gradients[ref] = gradient.astype(np.float32)  # It needs no more digits.
            yield Backward(each.cotangents, gradients)


def _quarters(array: Array) -> Array:
    return np.asarray(np.round(widened(array) * 4) / 4).astype(array.dtype)


def _rounded_up(number: float) -> float:
    """Round a number up to one significant digit."""
    unit = 10 ** math.floor(math.log10(number))
    return float(f"{math.ceil(number / unit) * unit:.1g}")
