"""Choosing which gradients to ask for in a case, and the cotangents to start from."""

from collections.abc import Sequence

import numpy as np

from opkit.check.cases.case import Case
from opkit.run.calls import GradientQuery
from opkit.run.tensors import TensorRef
from opkit.spec.dtypes import Array, dtype_of
from opkit.spec.op_spec import OpSpec


def random_like(array: Array, *seed: int) -> Array:
    """Return values of either sign and never near 0, so that no term of a gradient is lost."""
    rng = np.random.default_rng(seed)

    def part() -> Array:
        return np.asarray(rng.uniform(0.5, 1.5, array.shape) * rng.choice((-1, 1), array.shape))

    values = part() + 1j * part() if dtype_of(array).is_complex else part()
    return np.asarray(values).astype(array.dtype)


def output_tensors(spec: OpSpec, case: Case, count: int) -> list[TensorRef]:
    """Return which outputs of op.yaml `count` arrays are, or none if that cannot be told."""
    forward = spec.forward
    try:
        counts = spec.output_counts(forward, case.args)
    except ValueError:
        return []
    refs = [
        TensorRef(output.name, index if output.is_list else None)
        for output in forward.visible_outputs
        for index in range(counts[output.name])
    ]
    # If there are fewer arrays than that, the optional outputs that come last are absent.
    for ref in refs[::-1]:
        if ref.name in forward.optional and len(refs) > count:
            refs.remove(ref)
    return refs if len(refs) == count else []


def differentiable_inputs(spec: OpSpec, case: Case) -> tuple[TensorRef, ...]:
    names = set(spec.differentiable) - case.constants
    tensors = case.tensors.items()
    return tuple(ref for ref, array in tensors if ref.name in names and dtype_of(array).is_floating)


def gradient_query(
    spec: OpSpec, case: Case, outputs: Sequence[Array], seed: int
) -> GradientQuery | None:
    """Return a query for every gradient of a case, or None if it has none."""
    wrt = differentiable_inputs(spec, case)
    is_used = [dtype_of(output).is_floating for output in outputs]
    if (names := spec.kind.outputs_with_gradient(spec)) is not None:
        refs = output_tensors(spec, case, len(outputs))
        is_used = [used and ref.name in names for used, ref in zip(is_used, refs, strict=False)]
    if not wrt or not any(is_used):
        return None
    cotangents: list[Array | None] = []
    for index, output in enumerate(outputs):
        if not is_used[index]:
            cotangents.append(None)
        elif case.has_unit_cotangents:
            cotangents.append(np.ones_like(output))
        else:
            cotangents.append(random_like(output, seed, index))
    return GradientQuery(tuple(cotangents), wrt)


def with_zeros(query: GradientQuery) -> GradientQuery:
    """Return the query with every other element of each cotangent 0, as after a relu or a mask."""

    def thinned(array: Array) -> Array:
        copy = array.copy()
        copy.flat[::2] = 0
        return copy

    return query.converted(thinned)
