"""Which dtypes an API takes, which inputs have a gradient, and whether it can work in place."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message, listed
from opkit.infer.description import Description
from opkit.infer.probing import Probe, Prober
from opkit.run.calls import GradientQuery, Request
from opkit.run.host.handle import WorkerDiedError
from opkit.run.tensors import TensorRef, tensors_of
from opkit.spec.dtypes import DTYPES, dtype_of

_DTYPES = ("float32", "float64", "float16", "complex64", "int64", "bool")
"""Any other goes through the same code as one of these, and would only add to the time."""


def with_dtypes(prober: Prober, description: Description) -> Description:
    """Add each dtype that both take. An integer must lead to outputs of the same dtypes too."""
    if not description.tensors and "DataType" not in description.types.values():
        return description
    kept, unlike = list(description.dtypes), []
    for dtype in _DTYPES:
        if dtype in (*kept, *description.reference.adapter.without_dtypes):
            continue
        # The reference of a half type runs in float32, so torch need not have it.
        probes = list(prober.probe_drawn(description, dtype))
        valid = [probe for probe in probes if probe.is_valid]
        if not valid or 2 * len(valid) < len(probes):
            continue
        if DTYPES[dtype].is_floating or all(map(_has_same_dtypes, valid)):
            kept.append(dtype)
        else:
            unlike.append(dtype)
    description = replace(description, dtypes=tuple(kept))
    if not unlike:
        return description
    return description.assuming(
        Message(
            "Left out, since torch gives outputs of another dtype for them: {dtypes}.",
            dtypes=listed(unlike),
        )
    )


def _has_same_dtypes(probe: Probe) -> bool:
    return all(a.dtype == b.dtype for a, b in zip(probe.outputs, probe.expected, strict=False))


def with_output_count(prober: Prober, description: Description) -> Description:
    """Make the outputs a list, unless their number is the same in every case."""
    probes = [prober.probe(description), *prober.probe_drawn(description)]
    counts = {len(probe.expected) for probe in probes if probe.is_valid}
    return replace(description, output="Tensor[](out)") if len(counts) > 1 else description


def with_gradients(prober: Prober, description: Description) -> Description:
    """Leave an input undifferentiated if Paddle gives it no gradient."""
    probe = prober.probe(description)
    cotangents = tuple(np.ones_like(e) if dtype_of(e).is_floating else None for e in probe.outputs)
    if not probe.args or all(each is None for each in cotangents):
        return description
    args = probe.args
    floating = [ref for ref, array in tensors_of(args).items() if dtype_of(array).is_floating]

    def with_gradient(wrt: list[TensorRef]) -> set[str]:
        try:
            run = prober.run(Request(args, GradientQuery(cotangents, tuple(wrt))))
        except WorkerDiedError:
            return {ref.name for ref in wrt}  # The check is to report it.
        return {k.name for k, v in run.gradients.items() if v is not None} if run else set()

    found = with_gradient(floating) or {n for ref in floating for n in with_gradient([ref])}
    without = [name for name in dict.fromkeys(ref.name for ref in floating) if name not in found]
    if not without:
        return description
    return description.with_cases({name: {"grad": False} for name in without}).assuming(
        Message("Paddle gives no gradient to {inputs}, so none is checked.", inputs=listed(without))
    )


def with_in_place_variant(prober: Prober, description: Description) -> Description:
    """Add the variant that ends in an underscore. A crash or a wrong result is for the check."""
    probe = prober.probe(description)
    written = list(tensors_of(probe.args or {}))
    if probe.args and description.output == "Tensor(out)":
        with suppress(WorkerDiedError):
            if run := prober.run(Request(probe.args, mode="inplace")):
                written = [*run.modified, *written]
            else:
                written = []
        if written and written[0].index is None:
            return replace(description, inplace=f"({written[0].name} -> out)")
    return description.assuming(
        Message("Its in-place variant is not checked, since it does not take the same call.")
    )
