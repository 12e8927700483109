"""Getting the evidence that a gradient is judged by: torch's autograd, and finite differences.

Differences are taken of a reference if one gives the op's outputs. If none does, as for a random
op, they are taken of the op itself in float64.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from opkit.check.arrays import digest_of_arrays
from opkit.check.cases.case import Case
from opkit.check.oracle import answers
from opkit.check.oracle.finite_differences import Element, FiniteDifferences, Slope
from opkit.check.oracle.references import References
from opkit.check.oracle.sensitivity import rounding_step, sensitivity
from opkit.run.calls import GradientQuery, Run
from opkit.run.tensors import (
    Args,
    GradientRef,
    ResultRef,
    TensorRef,
    split_cotangents,
    tensors_of,
    with_cotangents,
)
from opkit.spec.dtypes import DTYPES, Array
from opkit.spec.folder import TORCH

_MOST_SAMPLED = 200
_FEW = 128
_VERY_MANY = 2**16


class OpEvidence(Protocol):
    """What can be learnt by running the op under test again. `CaseRun` gives it."""

    def probe(self, args: Args, query: GradientQuery | None) -> Run | None:
        """Run the op on other arguments. Return None if it raises or crashes."""

    def sum_lengths(self, result: ResultRef, query: GradientQuery | None) -> Array | int: ...


class GradientOracle:
    """The `GradientEvidence` for one case and one query."""

    def __init__(
        self,
        references: References,
        case: Case,
        query: GradientQuery,
        sources: Sequence[str],
        op: OpEvidence | None = None,
        *,
        is_quick: bool = False,
    ) -> None:
        """`sources` are the references that give the op's outputs. To judge an op, give `op`."""
        self._references = references
        self._case = case
        self._query = query
        self._sources = sources
        self._op = op
        self._is_quick = is_quick
        self._key = query.wrt, digest_of_arrays(query.arrays)
        self.inputs = {ref: array for ref, array in case.tensors.items() if ref in query.wrt}
        if query.second is not None:
            self.inputs |= tensors_of(with_cotangents({}, query.cotangents))

    @cached_property
    def autograd(self) -> list[dict[TensorRef, Array]]:
        if TORCH not in self._sources:
            return []
        case, references = self._case, self._references
        return references.remembered(
            case,
            (answers.autograd, self._key),
            lambda: references.recall(answers.autograd, case.args, case.dtype, self._query),
        )

    def sample(self) -> list[Element]:
        """Return every element of a small input. Of a larger one its ends, zeros and others."""
        # Beside torch the sample can lead only to a note, which is not worth much time.
        is_dear = self._is_quick or self._query.second is not None or self._case.size > _FEW
        if self.autograd and is_dear:
            return []
        is_very_large = self._case.size > _VERY_MANY
        rng = np.random.default_rng(0)
        # Without torch these are all the elements that are judged, so there are more.
        small, few = (12, 2) if self.autograd or is_very_large else (64, 12)
        elements = []
        for ref, array in self.inputs.items():
            indices = list(range(array.size))
            if array.size > small:
                zeros = np.flatnonzero(array == 0)[:few].tolist()
                indices = [0, array.size - 1, *zeros, *rng.integers(array.size, size=few).tolist()]
            elements += [(ref, index) for index in dict.fromkeys(indices)]
        return elements[:: 1 + len(elements) // _MOST_SAMPLED]

    def slopes(self, elements: Sequence[Element]) -> dict[Element, Slope]:
        case, references, source = self._case, self._references, self._source
        if source is None:
            return {element: self._own_differences.slope(element) for element in elements}
        key = answers.slopes, source, self._key
        known: dict[Element, Slope] = references.remembered(case, key, dict)
        if new := [element for element in elements if element not in known]:
            found = references.recall(
                answers.slopes, source, case.args, case.dtype, self._query, new
            )
            known.update(zip(new, found, strict=True))
        return {element: known[element] for element in elements}

    def hides_kink(self, element: Element) -> bool:
        case, source = self._case, self._source
        if source is None:
            return self._own_differences.hides_kink(element, DTYPES[case.dtype].eps)
        return self._references.recall(
            answers.hides_kink, source, case.args, case.dtype, self._query, element
        )

    def sensitivity(self, ref: TensorRef) -> Array | float:
        return self._sensitivities.get(ref, 0.0)

    def sum_lengths(self, ref: TensorRef) -> Array | int:
        assert self._op
        return self._op.sum_lengths(GradientRef(ref), self._query)

    def own_outputs(self, args: Args) -> Sequence[Array] | None:
        assert self._op
        run = self._op.probe(args, None)
        return run.outputs if run else None

    @property
    def _source(self) -> str | None:
        """The reference that differences are taken of. Second order needs one with a gradient."""
        if self._query.second is not None:
            return TORCH if self.autograd else None
        return self._sources[0] if self._sources else None

    @cached_property
    def _sensitivities(self) -> dict[TensorRef, Array]:
        case, query = self._case, self._query
        if self.autograd:
            found = self._references.recall(
                answers.gradient_sensitivity, case.args, case.dtype, query
            )
            return dict(zip(self.autograd[0], found, strict=False))
        gradients = partial(self._own_gradients, query, list(self.inputs))
        args = with_cotangents(case.args, query.arrays)
        found = sensitivity(gradients, args, rounding_step(case.dtype))
        return dict(zip(self.inputs, found, strict=False))

    def _own_gradients(
        self, query: GradientQuery, refs: Sequence[TensorRef], args_and_cotangents: Args
    ) -> Sequence[Array] | None:
        assert self._op
        args, cotangents = split_cotangents(args_and_cotangents)
        run = self._op.probe(args, query.with_arrays(cotangents))
        if run is None:
            return None
        tensors = tensors_of(args_and_cotangents)
        found = {ref: run.gradients.get(ref) for ref in refs}
        return [
            np.zeros_like(tensors[ref]) if each is None else each for ref, each in found.items()
        ]

    @cached_property
    def _own_differences(self) -> FiniteDifferences:
        args, query = self._case.args, self._query
        if query.second is None:
            return FiniteDifferences(self.own_outputs, args, query.cotangents)
        first_order = partial(self._own_gradients, replace(query, second=None), query.wrt)
        args = with_cotangents(args, query.cotangents)
        return FiniteDifferences(first_order, args, list(query.second.values()))
