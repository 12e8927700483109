"""Cases that op.yaml does not describe, and that only the references can show to be valid."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import widened
from opkit.check.cases.case import Case, CaseKind, OffDefault
from opkit.check.cases.constraints import Constraints
from opkit.check.oracle.answers import Expected
from opkit.check.oracle.references import References
from opkit.run.tensors import TensorRef, with_tensors
from opkit.spec.domain import NUMERIC_KINDS
from opkit.spec.dtypes import Array
from opkit.spec.folder import VERIFY
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_OTHER_FLOATS = (2.5, 0.5, -1.5, 0.0)
"""One on each side of 1, where a formula such as max(x, alpha * x) turns over, then the edges."""
_FAR = 1000


def only_has_default(spec: OpSpec, arg: Arg) -> bool:
    """Return whether an attribute is a number, or numbers, of which op.yaml gives one value."""
    domain = spec.domain(arg.name)
    is_described = domain.choices or domain.range or domain.length or domain.axis_of
    is_number = arg.type.kind in NUMERIC_KINDS and not arg.is_tensor
    return is_number and arg.default is not None and not is_described


def off_default_cases(
    spec: OpSpec, references: References, base: Case, most: int | None = None
) -> Iterator[Case]:
    """Yield `base` with each such attribute at other values, as far as the references accept."""
    for arg in spec.call_args:
        if not only_has_default(spec, arg):
            continue
        title = Message("another {attribute}", attribute=arg.name)
        source = replace(base, kind=CaseKind.OFF_DEFAULT, title=title, validity="optional")
        accepted: list[Case] = []
        for value in _other_values(arg):
            args = (base.unprepared or base.args) | {arg.name: value}
            changed = replace(source, args=args, unprepared=None, is_structural=not accepted)
            case = references.prepare_leniently(changed)
            if (
                case
                and case.args[arg.name] != base.args[arg.name]
                and _accept(references, base, case)
            ):
                accepted.append(case)
            is_used = any(not _same_answers(references, base, each) for each in accepted)
            if is_used and most and len(accepted) >= most:
                break
        has_outputs = bool(references.expect(base).opinions)
        is_ignored = has_outputs and all(_same_answers(references, base, c) for c in accepted)
        for case in accepted[-most:] if most else accepted:
            yield replace(case, off_default=OffDefault(arg.name, is_ignored))


def _other_values(arg: Arg) -> list[Any]:
    default = arg.default_value
    if not arg.type.is_list:
        candidates: list[Any] = list(_other_numbers(default, arg.type.kind))
    elif default:
        # The two ends move in turn, so that a height that is taken for a width shows.
        first, last = (_other_numbers(default[end], arg.type.kind)[0] for end in (0, -1))
        candidates = [[first, *default[1:]], [*default[:-1], last]]
    else:
        candidates = [[1], [0]]
    values = []
    for candidate in candidates:
        with suppress(ValueError):  # A step beyond INT_MAX does not fit an int.
            if (value := arg.type.coerce(candidate)) != default and value not in values:
                values.append(value)
    return values


def _other_numbers(default: Any, kind: str) -> Sequence[Any]:
    if kind == "int":
        return default + 1, default - 1, 3, 0, -1
    return [number for number in _OTHER_FLOATS if number != default]


def _accept(references: References, base: Case, case: Case) -> bool:
    """Return whether the references take a case, and make no more NaN of it than of `base`."""
    expected = references.expect(case)
    if expected.refusals or expected.abstentions:
        return False
    if not expected.opinions:
        return references.has(VERIFY)
    return _share_not_finite(expected) <= _share_not_finite(references.expect(base))


def _share_not_finite(expected: Expected) -> float:
    arrays = [array for opinion in expected.opinions for array in opinion.narrow]
    count = sum(int((~np.isfinite(widened(array))).sum()) for array in arrays)
    return count / max(1, sum(array.size for array in arrays))


def _same_answers(references: References, one: Case, other: Case) -> bool:
    ours, theirs = (
        [array for opinion in references.expect(case).opinions for array in opinion.narrow]
        for case in (one, other)
    )
    return len(ours) == len(theirs) and all(
        np.array_equal(a, b, equal_nan=True) for a, b in zip(ours, theirs, strict=True)
    )


def sentinel_cases(spec: OpSpec, references: References, base: Case) -> Iterator[Case]:
    """Yield `base` with every other element of an index equal to an int attribute.

    A value outside the index's `range` counts only if it is a sentinel to the references. That is
    so if their outputs stay the same when the attribute and those elements move far away together,
    as they do for `ignore_index`. NumPy also takes an index of -1, but would not take that move.
    """
    constraints = Constraints.of(spec, base.args)
    indices = {
        ref: array
        for ref, array in base.tensors.items()
        if spec.domain(ref.name).dtype and array.dtype.kind == "i" and array.size > 1
    }
    for arg in spec.forward.attributes:
        value = base.args.get(arg.name)
        if arg.type.kind != "int" or not isinstance(value, int) or spec.domain(arg.name).axis_of:
            continue
        for ref, array in indices.items():
            if abs(value) + _FAR > np.iinfo(array.dtype).max:
                continue
            case = _holding(base, ref, array, arg.name, value)
            if not references.expect(case).opinions or references.expect(case).refusals:
                continue
            # What `prepare` made of an index may be all that is valid, as for a permutation.
            is_allowed = not base.unprepared and constraints.allows(ref.name, case.tensors[ref])
            moved = _holding(base, ref, array, arg.name, -abs(value) - _FAR)
            if is_allowed or _same_answers(references, case, moved):
                yield case


def _holding(base: Case, ref: TensorRef, array: Array, attribute: str, value: int) -> Case:
    changed = array.copy()
    changed.flat[::2] = value
    return replace(
        base,
        kind=CaseKind.SENTINEL,
        title=Message("{attribute} in {input}", attribute=attribute, input=ref.title),
        args=with_tensors(base.args, {ref: changed}) | {attribute: value},
        validity="optional",
        axes={} if base.unprepared else base.axes,
        unprepared=None,
        is_structural=False,
    )
