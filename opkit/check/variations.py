"""Cases that op.yaml does not describe, and that only the references can show to be valid."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from opkit.base.messages import Message, listed
from opkit.check.arrays import widened
from opkit.check.cases.attributes import takes_whole_numbers
from opkit.check.cases.case import Case, CaseKind, OffDefault
from opkit.check.cases.constraints import Constraints
from opkit.check.oracle.answers import Expected
from opkit.check.oracle.references import References
from opkit.run.tensors import Args, TensorRef, with_tensors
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


class OffDefaults:
    """Moves such attributes to other values, as far as the references accept them."""

    def __init__(self, spec: OpSpec, references: References) -> None:
        self._references = references
        self._args = [arg for arg in spec.call_args if only_has_default(spec, arg)]
        self._used: dict[str, list[Any]] = {}
        """The accepted values of each attribute that the references have been seen to use."""

    def one_at_a_time(self, base: Case, *, is_quick: bool = False) -> Iterator[Case]:
        """Yield `base` with each attribute at each other value or, if `is_quick`, at one."""
        references = self._references
        for arg in self._args:
            accepted: list[Case] = []
            is_used = False
            for value in _other_values(arg, base.dtype):
                if case := self._moved(base, {arg.name: value}):
                    accepted.append(case)
                    is_used = is_used or not _same_answers(references, base, case)
                if is_used and is_quick:
                    break
            if is_used:
                self._used[arg.name] = [case.args[arg.name] for case in accepted]
            is_ignored = bool(references.expect(base).opinions) and not is_used
            moved = OffDefault(arg.name, is_ignored and arg.name not in self._used)
            for index, case in enumerate(accepted[-1:] if is_quick else accepted):
                yield replace(case, off_default=moved, is_structural=index == 0)

    def all_at_once(self, base: Case) -> Iterator[Case]:
        """Yield `base` with all of them moved, each to another value than its neighbour's.

        `(x + bias) * scale` is `x * scale + bias` for as long as one of the two has its default.
        """
        if not self._used:
            return
        # If one assignment is refused, as a minimum above a maximum is, the opposite one is tried.
        for shift in (0, 1):
            values = {
                name: choices[(index + shift) % len(choices)]
                for index, (name, choices) in enumerate(self._used.items())
            }
            if case := self._moved(base, values):
                yield replace(case, off_default=OffDefault(next(iter(values))), is_structural=False)
                return

    def _moved(self, base: Case, values: Args) -> Case | None:
        """Return `base` with these attributes, unless `prepare` or the references reject that."""
        changed = replace(
            base,
            kind=CaseKind.OFF_DEFAULT,
            title=Message("another {attributes}", attributes=listed(values)),
            args=(base.unprepared or base.args) | values,
            validity="optional",
            unprepared=None,
        )
        case = self._references.prepare_leniently(changed)
        if case is None or all(case.args[name] == base.args[name] for name in values):
            return None
        return case if _accept(self._references, base, case) else None


def _other_values(arg: Arg, dtype: str) -> list[Any]:
    default = arg.default_value

    def others(number: Any) -> Sequence[Any]:
        if takes_whole_numbers(arg, dtype):
            whole = int(number.real) if np.isfinite(number) else 0
            return whole + 1, whole - 1, 3, 0, -1
        return [each for each in _OTHER_FLOATS if each != number]

    if not arg.type.is_list:
        candidates = list(others(default))
    elif default:
        # The two ends move in turn, so that a height that is taken for a width shows.
        first, last = others(default[0])[0], others(default[-1])[0]
        candidates = [[first, *default[1:]], [*default[:-1], last]]
    else:
        candidates = [[1], [0]]
    values = []
    for candidate in candidates:
        with suppress(ValueError):  # A step beyond INT_MAX does not fit an int.
            if (value := arg.type.coerce(candidate)) != default and value not in values:
                values.append(value)
    return values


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
