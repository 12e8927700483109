"""Finding one call on which an API and some call of torch agree. All else is found from there."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.infer.adapters import Adapter
from opkit.infer.description import Description, UndescribedError, is_tensor, type_for
from opkit.infer.formulas import Reference
from opkit.infer.probing import Probe, Prober, ProbeResult
from opkit.infer.signatures import ApiParameter, Kind, Signature
from opkit.run.tensors import Args, items_of, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of

_ELEMENTWISE = ((3, 4), (5,), (3, 4, 5))
_OTHER_SHAPES = ((3, 4), (3, 3), (5,), (3, 3, 3), (3, 4, 5), (3, 4, 5, 6), (3, 4, 5, 6, 7))
_MOST_ELEMENTS = 200_000
_MOST_EXAMPLES = 8
_GUESSES: dict[Kind, Any] = {"bool": False, "int": 2, "float": 0.5, "ints": [2], "dtype": "float32"}


def ordinary(shape: Sequence[int], dtype: Any, low: float = -3, high: float = 3) -> Array:
    """Return values in a range. They differ from call to call only if the arguments do."""
    rng = np.random.default_rng([len(shape), *shape])
    if np.dtype(dtype).kind in "iu":
        return np.asarray(rng.integers(1, 9, shape), dtype)
    if np.dtype(dtype).kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.uniform(max(low, -3), min(high, 3), shape), dtype)


def find_sample(
    prober: Prober,
    name: str,
    signature: Signature,
    examples: Sequence[Args],
    references: Sequence[Reference],
) -> Description:
    """Return a description that has only its sample. Raises `UndescribedError`."""
    nearest = Probe(ProbeResult.NO_SUCH_CALL), references[0]
    for sample, is_elementwise in _samples(signature, examples, references[0].adapter.example):
        for reference in references:
            absent = [name for name, value in sample.items() if value is None]
            has_tensors = any(map(is_tensor, sample.values()))
            unused = [*absent, "dtype"] if has_tensors else absent
            description = _described(name, signature, reference.leaving_out(*unused), sample)
            for candidate, probe in _tried(prober, description):
                if probe.agrees and (not is_elementwise or _is_elementwise(prober, candidate)):
                    return _with_outputs(candidate, probe)
                if not probe.agrees and probe.result.value > nearest[0].result.value:
                    nearest = probe, candidate.reference
    has_compared = nearest[0].result is ProbeResult.DIFFER
    raise UndescribedError(_why_none(*nearest), has_compared=has_compared)


def guessed_description(name: str, signature: Signature) -> Description:
    """Return what the hints alone say of the required parameters."""
    required = tuple(itertools.takewhile(lambda each: each.is_required, signature))
    sample = {each.name: _guess(each) for each in required}
    return _described(name, required, Reference(Adapter()), sample)


def _samples(
    signature: Signature, examples: Sequence[Args], chosen: Args
) -> Iterator[tuple[Args, bool]]:
    """Yield calls to try, each with whether it counts only if any one shape will do for all."""
    usable = [each for each in examples if _is_usable(each)]
    usable = sorted(usable, key=_generality, reverse=True)[:_MOST_EXAMPLES]
    starts = [*usable, {each.name: _guess(each) for each in signature}]
    chosen = {k: _made(v) if isinstance(v, dict) else v for k, v in chosen.items()}
    with_last_axes = [_with_last_axes(signature, each) for each in starts]
    given = [each | chosen for each in (*filter(None, with_last_axes), *starts)]
    typed = [each for sample in given for each in _with_dtypes(sample)]
    for sample in typed:
        yield reshaped(sample, _ELEMENTWISE[0]), True
    for sample in typed:
        yield sample, False
    for shape, sample in itertools.product(_OTHER_SHAPES, [*typed[:2], *typed[-2:]]):
        yield reshaped(sample, shape), False


def _made(tensor: dict[str, Any]) -> Array:
    """Return the tensor that an adapter's example describes. Any size allows an index of 1."""
    dtype = tensor.get("dtype", "float32")
    if dtype.startswith("int"):
        return np.ones(tensor["shape"], dtype)
    return ordinary(tensor["shape"], dtype, 0.05, 0.95)


def _is_usable(example: Args) -> bool:
    if not all(map(type_for, example.values())):
        return False
    arrays = tensors_of(example).values()
    return all(0 < each.size <= _MOST_ELEMENTS and each.dtype.name in DTYPES for each in arrays)


def _generality(example: Args) -> tuple[int, ...]:
    """A size of 1 hides which other sizes it goes with, and a higher rank shows more of them."""
    arrays = tensors_of(example).values()
    ranks = [sum(size > 1 for size in each.shape) for each in arrays]
    return len({ref.name for ref in tensors_of(example)}), min(ranks, default=0), sum(ranks)


def _guess(parameter: ApiParameter) -> Any:
    if not parameter.is_required:
        return parameter.default
    if parameter.is_axis:
        return -1 if "int" in parameter.kinds else [-1]
    for kind, value in _GUESSES.items():
        if kind in parameter.kinds and (kind != "float" or "tensor" not in parameter.kinds):
            return value
    if parameter.words:
        return parameter.words[0]
    array = ordinary(_ELEMENTWISE[0], "float32")
    return [array, array] if "tensors" in parameter.kinds else array


def _with_last_axes(signature: Signature, sample: Args) -> Args | None:
    """Return the sample with axes that count from the end, which hold at any rank, or None."""
    axes = [each for each in signature if each.is_axis]
    last: Args = {}
    for place, each in enumerate(axes, start=-len(axes)):
        value = sample[each.name]
        if isinstance(value, list) or (value is None and "int" not in each.kinds):
            last[each.name] = list(range(-len(value or [0]), 0))
        else:
            last[each.name] = place
    return sample | last if last else None


def _with_dtypes(sample: Args) -> Iterator[Args]:
    """Yield the sample with float32 for its data and int64 for its indices, then less so."""
    arrays = tensors_of(sample)
    if not arrays:
        yield sample | ({"dtype": "float32"} if "dtype" in sample else {})
        yield sample | ({"dtype": "int64"} if "dtype" in sample else {})
        return
    kinds = [array.dtype.kind for array in arrays.values()]
    integers = {k: v.astype("int64") for k, v in arrays.items() if v.dtype.kind in "iu"}
    floats = {k: v.astype("float32") for k, v in arrays.items() if v.dtype.kind == "f"}
    ways = [integers | floats, floats]
    if "c" in kinds:
        ways.insert(0, {k: v.real.astype("float32") for k, v in arrays.items()})
    elif not floats:
        as_floats = {ref: array.astype("float32") for ref, array in arrays.items()}
        first = next(iter(arrays)).name
        ways[:0] = [
            as_floats,
            as_floats | {k: v for k, v in arrays.items() if v.dtype.kind == "b"},
            integers | {k: v for k, v in as_floats.items() if k.name == first},
        ]
    ways.append({ref: array.astype("complex64") for ref, array in floats.items()})
    seen = []
    for way in ways:
        if (dtypes := [each.dtype for each in (arrays | way).values()]) not in seen:
            seen.append(dtypes)
            yield with_tensors(sample, way)


def reshaped(sample: Args, shape: Sequence[int]) -> Args:
    """Return the sample with all its tensors of one shape. Integers keep their least value."""
    tensors = {}
    for index, (ref, array) in enumerate(tensors_of(sample).items()):
        if array.dtype.kind in "iu" and index:
            tensors[ref] = np.full(shape, array.min(), array.dtype)
        else:
            low, high = (0.05, 0.95) if index % 2 or (abs(array) <= 1).all() else (0.1, 3)
            tensors[ref] = np.roll(ordinary(shape, array.dtype, low, high), index)
    return with_tensors(sample, tensors)


def _is_elementwise(prober: Prober, description: Description) -> bool:
    others = (reshaped(description.sample, shape) for shape in _ELEMENTWISE[1:])
    return all(prober.probe(description, each).agrees for each in others)


def _described(name: str, signature: Signature, reference: Reference, sample: Args) -> Description:
    arrays = list(tensors_of(sample).values())
    dtypes = [each.dtype.name for each in arrays if dtype_of(each).is_floating]
    dtypes += [each.dtype.name for each in arrays] + [sample.get("dtype") or "float32"]
    types = {name: type_for(value) or "str" for name, value in sample.items()}
    cases: dict[str, dict[str, Any]] = {}
    for key, value in sample.items():
        if key == "dtype" and not arrays:
            types[key] = "DataType"
        elif not is_tensor(value):
            cases[key] = {"choices": [value]}
        elif (own := items_of(value)[0].dtype.name) != dtypes[0]:
            cases[key] = {"dtype": own}
    return Description(name, signature, reference, sample, (dtypes[0],), types, cases)


def _tried(prober: Prober, description: Description) -> Iterator[tuple[Description, Probe]]:
    """Try a reference as it is, without the pairs that were guessed, and with fewer outputs."""
    reference = description.reference
    ways = [reference]
    if reference.call and reference.call.guessed & reference.passed:
        ways.append(reference.leaving_out(*reference.call.guessed))
    for way in ways:
        probe = prober.probe(candidate := replace(description, reference=way))
        yield candidate, probe
        count = len(probe.outputs)
        if 0 < count < len(probe.expected):
            for selection in [f"[:{count}]"] if count > 1 else ["[0]", "[1]"]:
                candidate = replace(description, reference=replace(way, selection=selection))
                yield candidate, prober.probe(candidate)


def _with_outputs(description: Description, probe: Probe) -> Description:
    count = len(probe.outputs)
    names = [f"out{index}" for index in range(count)] if count > 1 else ["out"]
    pairs = zip(names, probe.outputs, strict=False)
    return replace(
        description,
        output=", ".join(f"Tensor({name})" for name in names),
        integer_outputs=tuple(name for name, array in pairs if array.dtype.kind in "iub"),
    )


def _why_none(probe: Probe, reference: Reference) -> Message:
    if probe.result is ProbeResult.DIFFER:
        return Message(
            "it differs from {call} on every example, so either the two do not mean the same, or "
            "one is always wrong",
            call=reference.formula,
        )
    if probe.result is ProbeResult.TORCH_IS_RANDOM:
        return Message("its outputs are random")
    if probe.result is ProbeResult.PADDLE_CRASHES:
        return Message("it crashes on its own example")
    if probe.result is ProbeResult.PADDLE_REFUSES:
        return Message("it refuses every example that {call} takes", call=reference.formula)
    return Message("{call} takes none of its examples", call=reference.formula)
