"""Which values each attribute takes, and which optional tensors can be given.

A value is left out only if one of the frameworks refuses it, or if nothing shows that torch's
parameter means the same. One at which two parameters of the same name give other results stays in,
for the check to report.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opkit.infer.description import Description, is_tensor, type_for
from opkit.infer.probing import Probe, Prober, ProbeResult, are_alike
from opkit.infer.samples import ordinary, reshaped
from opkit.infer.signatures import ApiParameter, Kind
from opkit.run.tensors import Args, items_of

_INTEGERS = (-2, -1, 0, 1, 2, 3)
_FLOATS = (0.25, 2.0)
_SMALL = re.compile(r"eps|epsilon|[ar]?tol|rcond")
"""Such an attribute is meant to be small, and two frameworks need not agree if it is not."""
_MOST_WORDS = 24
_OTHER_RANKS = ((5,), (3, 4, 5))


def with_attributes(prober: Prober, description: Description) -> Description:
    description = _with_defaults_for_unpassed(prober, description)
    for each in description.signature:
        name, value = each.name, description.sample[each.name]
        if name in description.reference.adapter.cases and not is_tensor(value):
            description = _as_adapted(description, each)
        elif description.types[name] == "DataType":
            continue
        elif is_tensor(value):
            description = _maybe_absent(prober, description, each)
        elif value is None and each.kinds <= {"tensor", "none"} and each.takes_tensor:
            description = _maybe_given(prober, description, each) or _fixed(description, each)
        else:
            description = _varied(prober, description, each) or _fixed(description, each)
    return description


def _with_defaults_for_unpassed(prober: Prober, description: Description) -> Description:
    """If torch is not given an attribute, an example's value for it has agreed only by chance."""
    reference = description.reference
    for each in description.signature:
        is_idle = not (each.is_required or reference.can_pass(each.name))
        default = {each.name: each.default}
        if (
            is_idle
            and description.types[each.name] not in ("Tensor", "Tensor[]", "DataType")
            and prober.probe(description, default).agrees
        ):
            types = description.types | {each.name: type_for(each.default) or "str"}
            changed = description.with_cases(
                {each.name: {"range": None, "choices": [each.default]}}
            )
            description = replace(changed, sample=changed.sample | default, types=types)
    return description


def _as_adapted(description: Description, parameter: ApiParameter) -> Description:
    name, reference = parameter.name, description.reference
    domain = reference.adapter.cases[name]
    if not reference.can_pass(name) or domain.get("choices") == [None]:
        return _fixed(description, parameter)
    values = [*domain.get("choices", ()), description.sample[name]]
    own = next((type_for(each) for each in values if each is not None), None) or "int64_t"
    is_numeric_text = own == "str" and "str" not in parameter.kinds
    types = description.types if is_numeric_text else description.types | {name: own}
    return replace(description, reference=reference.passing(name), types=types)


def _fixed(description: Description, parameter: ApiParameter) -> Description:
    """Keep an attribute at the sample's value. At any other, an unused one is not judged."""
    name, reference = parameter.name, description.reference
    value = description.sample[name]
    if description.cases[name] != {"choices": [value]}:
        return description  # It follows a size.
    if value is None and "dtype" in parameter.kinds:
        description = replace(description, types=description.types | {name: "str"})
    if name not in reference.passed:
        reference = reference.abstaining(_differs_from(name, value))
    return replace(description, reference=reference, fixed=(*description.fixed, name))


def _differs_from(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"not {name}" if value else name
    return f"{name} is not None" if value is None else f"{name} != {value!r}".replace("'", '"')


def _maybe_absent(prober: Prober, description: Description, parameter: ApiParameter) -> Description:
    if parameter.default is None and prober.probe(description, {parameter.name: None}).is_valid:
        return replace(description, optional=(*description.optional, parameter.name))
    return description


def _maybe_given(
    prober: Prober, description: Description, parameter: ApiParameter
) -> Description | None:
    """Try an optional tensor with an attribute's shape, with each size alone, and as the first."""
    name = parameter.name
    if not description.reference.can_pass(name) or not description.tensors:
        return None
    first = description.tensors[0]
    pattern = description.cases.get(first, {}).get("shape")
    sizes = [
        word
        for tensor in description.tensors
        for word in description.cases.get(tensor, {}).get("shape", "").split()
        if not word.startswith("*")
    ]
    given = replace(
        description,
        reference=description.reference.passing(name),
        sample=description.sample | {name: ordinary((1,), description.dtypes[0])},
        types=description.types | {name: "Tensor"},
    )
    named_shapes = [
        " ".join(choice)
        for domain in description.cases.values()
        for choice in domain.get("choices", ())
        if choice and isinstance(choice, list) and all(isinstance(each, str) for each in choice)
    ]
    for shape in dict.fromkeys([*named_shapes, *sizes[::-1], pattern]):
        candidate = given.with_cases({name: {"choices": None, "shape": shape}})
        probes = list(prober.probe_drawn(candidate))
        if probes and all(probe.agrees for probe in probes):
            assert probes[-1].args
            optional = (*description.optional, name)
            return replace(candidate, sample=probes[-1].args, optional=optional)
    return None


def _varied(
    prober: Prober, description: Description, parameter: ApiParameter
) -> Description | None:
    name, reference = parameter.name, description.reference
    value, domain = description.sample[name], description.cases[name]
    if not reference.can_pass(name) or "dtype" in parameter.kinds:
        return None
    passing = replace(description, reference=reference.passing(name))
    if "axis_of" in domain:
        return _with_none(prober, _with_several_axes(prober, passing, parameter), parameter)
    if domain != {"choices": [value]} or (parameter.is_axis and value is not None):
        return None
    is_guessed = reference.call is not None and name in reference.call.guessed
    for candidates in _candidates(parameter, value):
        probes = [(each, prober.probe(passing, {name: each})) for each in candidates]
        taken = [each for each, probe in probes if probe.is_valid]
        if is_guessed and not _means_the_same([probe for _, probe in probes if probe.is_valid]):
            continue
        taken = _without_stray_negatives(taken, value)
        if not any(each != value for each in taken):
            continue
        type_name = type_for(taken[-1]) or "str"
        varied = replace(passing, types=passing.types | {name: type_name})
        varied = _with_any_count(varied, [probe for _, probe in probes])
        varied = varied.with_cases({name: _domain_of(parameter, taken, type_name)})
        if value is None:
            varied = replace(varied, sample=varied.sample | {name: taken[-1]})
        varied = _with_none(prober, varied, parameter)
        if value is not None:
            return varied
        if None in varied.cases[name]["choices"]:
            return replace(varied, sample=description.sample)
    return None


def _means_the_same(probes: list[Probe]) -> bool:
    """Return whether both frameworks follow an attribute alike. Ignoring it alike shows nothing."""
    has_effect = any(not are_alike(probe.expected, probes[0].expected) for probe in probes)
    return has_effect and all(probe.agrees for probe in probes)


def _without_stray_negatives(taken: list[Any], value: Any) -> list[Any]:
    """If some whole numbers are refused, a negative one that is not has only slipped through."""
    are_whole = all(type(each) is int for each in taken)
    if not are_whole or set(_INTEGERS) <= set(taken) or (isinstance(value, int) and value < 0):
        return taken
    return [each for each in taken if each >= 0]


def _candidates(parameter: ApiParameter, value: Any) -> Iterator[list[Any]]:
    """Yield lists of values to try. Each list has one type, for an attribute in op.yaml has."""
    own: dict[type, Kind] = {bool: "bool", int: "int", float: "float", str: "str", list: "ints"}
    kinds = [own[type(value)]] if value is not None else []
    kinds = kinds or [kind for kind in own.values() if kind in parameter.kinds]
    if kinds == ["int"] and "float" in parameter.kinds:
        kinds.insert(0, "float")
    given = [each for each in (parameter.default, value) if type(each) is type(value)]
    given = [each for each in given if each is not None]
    for kind in kinds:
        if kind == "bool":
            others: list[Any] = [False, True]
        elif kind == "int":
            yield sorted({*given, *_INTEGERS})
            continue
        elif kind == "float":
            given = [float(each) for each in given]
            others = [0.125] if _SMALL.fullmatch(parameter.name) else list(_FLOATS)
        elif kind == "str":
            others = list(parameter.words[:_MOST_WORDS])
        else:
            lengths = [len(value)] if value else [1, 2, 3]
            others = [
                [1 + (start + at) % 3 for at in range(n)] for n in lengths for start in (0, 1)
            ]
            others += [value[::-1], value[1:] + value[:1]] if value else []
        values = [*given, *others]
        yield [each for index, each in enumerate(values) if each not in values[:index]]


def _domain_of(parameter: ApiParameter, taken: list[Any], type_name: str) -> dict[str, Any]:
    if "none" in parameter.kinds:
        return {"choices": taken}
    if type_name == "bool" and len(taken) == 2:
        return {"choices": None}
    if type_name == "int64_t" and taken == list(range(taken[0], taken[-1] + 1)):
        return {"choices": None, "range": [taken[0], taken[-1]]}
    return {"choices": taken}


def _with_any_count(description: Description, probes: list[Probe]) -> Description:
    """Make the outputs a list, if their number depends on an attribute."""
    counts = {len(probe.expected) for probe in probes if probe.is_valid}
    return replace(description, output="Tensor[](out)") if len(counts) > 1 else description


def _with_several_axes(
    prober: Prober, description: Description, parameter: ApiParameter
) -> Description:
    name = parameter.name
    if "ints" not in parameter.kinds:
        return description
    several = replace(
        description.with_cases({name: {"length": None}}),
        types=description.types | {name: "IntArray"},
        sample=description.sample | {name: items_of(description.sample[name])},
    )
    return several if prober.holds(several) else description


def _with_none(prober: Prober, description: Description, parameter: ApiParameter) -> Description:
    """Add None to an attribute's choices, with what the reference must do to mean the same."""
    name, reference = parameter.name, description.reference
    if "none" not in parameter.kinds:
        return description
    choices = [*description.cases[name].get("choices", ()), None]
    with_none = description.with_cases({name: {"choices": choices}})
    flips: list[Args] = [
        {other: not value}
        for other, value in description.sample.items()
        if isinstance(value, bool) and other in reference.passed and other != name
    ]
    for statement in _meanings_of_none(description, parameter):
        meanings = {**reference.in_place_of_none, name: statement}
        changed = replace(reference, in_place_of_none=meanings) if statement else reference
        candidate = replace(with_none, reference=changed)
        if not prober.probe(candidate, {name: None}).agrees:
            continue
        if not statement:
            return candidate
        if _differs_at_another_rank(prober, candidate, name):
            continue
        for flip in flips:
            if not prober.probe(candidate, flip | {name: None}).agrees:
                (other,) = flip
                unlike = _differs_from(other, description.sample[other])
                changed = changed.abstaining(f"({name} is None and {unlike})")
        return replace(with_none, reference=changed)
    return replace(description, reference=reference.abstaining(f"{name} is None"))


def _differs_at_another_rank(prober: Prober, description: Description, name: str) -> bool:
    """A guess at what None means, such as the last axis, may hold at the sample's rank alone."""
    others = (reshaped(description.sample, shape) | {name: None} for shape in _OTHER_RANKS)
    return any(prober.probe(description, each).result is ProbeResult.DIFFER for each in others)


def _meanings_of_none(description: Description, parameter: ApiParameter) -> Iterator[str]:
    name, call = parameter.name, description.reference.call
    yield ""
    if call:
        for theirs in call.theirs:
            if theirs.name == call.pairs[name] and not theirs.is_required:
                yield f"{name} = {theirs.default!r}"
    if parameter.is_axis and description.tensors:
        first = description.tensors[0]
        yield f"{name} = list(range({first}.ndim))"
        yield f"{first}, {name} = {first}.flatten(), 0"
        yield f"{name} = -1"
        yield f"{name} = 0"
