"""Describing a function from its name, by trying calls of it beside calls of torch.

1. The parameters come from the type hints, and valid calls from the docstring's examples.
2. `formulas` pairs the parameters with those of torch's functions of that name, and `samples`
   looks for one call on which the two agree. Without one, there is no description.
3. `sizes` and `patterns` change that call's shapes, to learn which others are valid.
4. `attributes` changes the rest, and `abilities` tries the dtypes and the gradients.

After step 2, only a refusal narrows the description. A wrong value or a crash never does, or the
description would hide just what the check is there to find. What differs on purpose is written in
adapters.yaml.
"""

from collections.abc import Sequence
from dataclasses import replace

from opkit.base.messages import Message, listed
from opkit.infer import abilities
from opkit.infer.attributes import with_attributes
from opkit.infer.description import Description
from opkit.infer.formulas import Reference
from opkit.infer.patterns import with_patterns
from opkit.infer.probing import Prober
from opkit.infer.samples import find_sample
from opkit.infer.signatures import Signature
from opkit.infer.sizes import SizeSearch, with_value_ranges
from opkit.run.tensors import Args


def describe(
    prober: Prober,
    name: str,
    signature: Signature,
    examples: Sequence[Args],
    references: Sequence[Reference],
) -> Description:
    """Raises `UndescribedError`."""
    description = find_sample(prober, name, signature, examples, references)
    search = SizeSearch(prober, with_value_ranges(prober, description))
    search.run()
    description = with_patterns(prober, search.description, search.sizes)
    description = _adapted(with_attributes(prober, description))
    description = abilities.with_output_count(prober, description)
    description = abilities.with_dtypes(prober, description)
    if prober.has_paddle:
        description = abilities.with_gradients(prober, description)
    return description


def _adapted(description: Description) -> Description:
    """Put the adapter's `cases` in. A key that gives the values replaces all others that do."""
    values = dict.fromkeys(("range", "choices", "axis_of", "length"))
    cases = {
        name: values | domain if domain.keys() & values else domain
        for name, domain in description.reference.adapter.cases.items()
        if name in description.sample
    }
    return description.with_cases(cases)


def without_fixed_defaults(description: Description, *, only_last: bool) -> Description:
    """Leave out the attributes that stay at their defaults, and that the reference does not use."""
    kept, reference = list(description.signature), description.reference
    for each in reversed(description.signature):
        is_idle = each.name in description.fixed and each.name not in reference.passed
        is_idle = is_idle and not reference.adapter.mentions(each.name)
        if is_idle and description.sample[each.name] == each.default:
            kept.remove(each)
            reference = reference.without_conditions_on(each.name)
        elif only_last:
            break
    sample = {each.name: description.sample[each.name] for each in kept}
    return replace(description, signature=tuple(kept), sample=sample, reference=reference)


def assumptions_of(description: Description, unpassed: Sequence[str] = ()) -> tuple[str, ...]:
    """Return what the reader must know of a description. `unpassed` are parameters it lacks."""
    reference = description.reference
    found = [Message("The reference is {call}.", call=reference.formula)]
    if reference.adapter.convention:
        found.append(Message("A convention: {text}", text=Message(reference.adapter.convention)))
    if fixed := list(dict.fromkeys([*description.fixed, *unpassed])):
        found.append(Message("Tried at one value alone: {names}.", names=listed(fixed)))
    return (*found, *description.assumptions)
