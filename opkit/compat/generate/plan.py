"""Choosing a test's cases: the checklist on one overload, and a few calls of each other."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opkit.base.errors import OpkitError
from opkit.compat.checklist import ChecklistItem
from opkit.compat.generate.calls import AtenCall, CallStyle, PlannedCase, TensorSpec
from opkit.compat.generate.candidates import (
    DEFINITE,
    FRACTIONS,
    MIXED,
    POSITIVE,
    SMALL_SHAPES,
    choices,
    main_parameter_of,
    shape_of,
)
from opkit.compat.generate.checklist_cases import checklist_cases
from opkit.compat.generate.given import converted
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.generate.search import ArgumentSearch, Attempt
from opkit.compat.generate.variants import argument_cases, error_cases, out_case
from opkit.compat.signatures import Overload, camel_case, is_variant

GROUPS = ("optional", "variants", "errors")
"""Cases that may be left out. `optional` are the checklist's rows that are not mandatory."""

_WRITABLE = ("Tensor", "Tensor[]", "bool", "int", "float", "Scalar", "ScalarType")
_PLAIN = TensorSpec((2, 3), "Float", MIXED)


@dataclass(frozen=True)
class CasePlan:
    cases: tuple[PlannedCase, ...]
    waived: tuple[ChecklistItem, ...]
    """Mandatory rows that no call can cover."""
    left_out: tuple[str, ...]
    """Overloads, each with the reason."""


class CasePlanner:
    def __init__(
        self, oracle: TorchOracle, overloads: Sequence[Overload], arguments: Mapping[str, object]
    ) -> None:
        overloads = [each for each in overloads if not each.is_generated] or overloads
        self._outs = [each for each in overloads if each.outs]
        self._working: list[tuple[ArgumentSearch, Attempt]] = []
        self._left_out: list[str] = []
        plain = (each for each in overloads if not each.outs)
        for overload in sorted(plain, key=lambda each: each.effect != "functional"):
            style: CallStyle = "function" if overload.is_function else "method"
            search = ArgumentSearch(oracle, overload, style, converted(overload, arguments))
            if reason := _why_unsupported(search):
                self._left_out.append(f"{overload.operator}: {reason}")
            elif base := _base(search, self._base_like(overload)):
                self._working.append((search.near(base), base))
            else:
                said = next(search.attempts(_starts(search)[0])).answer.refusal
                self._left_out.append(f"{overload.operator}: no call was found that works ({said})")
        if not self._working:
            raise OpkitError(
                f"No test of {overloads[0].function} can be written."
                + "".join(f"\n  {reason}" for reason in self._left_out)
                + "\nIts signature is"
                + "".join(f"\n  {each.schema}" for each in overloads if not each.outs)
                + "\nIf valid arguments are all that is lacking, give them with --arg NAME=VALUE."
            )

    def _base_like(self, overload: Overload) -> Attempt | None:
        """What worked for the overload of which this is the in-place variant."""
        count = len(overload.parameters)
        for search, base in self._working:
            if is_variant(search.overload, overload) and len(search.overload.parameters) == count:
                return base
        return None

    def plan(self, without: Collection[str], like: AtenCall | None = None) -> CasePlan:
        """The checklist is run on the overload and in the style of `like`, or else on the first."""
        main = like or self._working[0][1].call
        (search, base), *others = sorted(
            self._working, key=lambda w: w[0].overload != main.overload
        )
        search = replace(search, style=main.style)
        base = replace(base, call=replace(base.call, style=main.style))
        rows = list(checklist_cases(search, base))
        cases = [c for item, c in rows if c and (item.is_mandatory or "optional" not in without)]
        further = [
            replace(case, label=_prefix(each.overload, search.overload) + case.label)
            for group, cases_of in (("variants", self._variants), ("errors", _errors))
            if group not in without
            for each, found in ((search, base), *others)
            for case in cases_of(each, found)
        ]
        for case in further:
            if all(case.call != each.call for each in cases):
                cases.append(case)
        waived = tuple(item for item, case in rows if item.is_mandatory and not case)
        return CasePlan(tuple(_with_unique_labels(cases)), waived, tuple(self._left_out))

    def _variants(self, search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
        overload = search.overload
        yield PlannedCase("", base.call, base.answer)
        if overload.is_function and overload.is_method:
            other: CallStyle = "method" if search.style == "function" else "function"
            yield PlannedCase(other.title(), replace(base.call, style=other), base.answer)
        if overload.effect == "functional":
            yield from argument_cases(search, base)
            for variant in (each for each in self._outs if is_variant(each, overload)):
                yield from filter(None, [out_case(search, base, variant)])


def _errors(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    return error_cases(search, base) if search.overload.effect == "functional" else iter(())


def _why_unsupported(search: ArgumentSearch) -> str:
    overload = search.overload
    for each in overload.parameters:
        if each.name not in search.given and not choices(overload, each, _PLAIN):
            return f"there is no value to try for {each.type} {each.name}"
    if not overload.returns:
        return "it returns nothing"
    unwritable = [each for each in overload.returns if each not in _WRITABLE]
    return f"a {unwritable[0]} cannot be written" if unwritable else ""


def _starts(search: ArgumentSearch) -> list[TensorSpec]:
    main_parameter = main_parameter_of(search.overload)
    shapes = (
        [shape_of(search.given[main_parameter.name])]
        if main_parameter and main_parameter.name in search.given
        else []
    )
    return [replace(_PLAIN, shape=shape) for shape in shapes or SMALL_SHAPES]


def _base(search: ArgumentSearch, hint: Attempt | None) -> Attempt | None:
    """The plainest call that works. If it can be had, one with no NaN in its result."""
    starts = _starts(search)
    others = [
        replace(start, dtype=dtype, values=values)
        for dtype in ("Float", "Long", "Bool", "ComplexFloat", "Double")
        for values in (POSITIVE, FRACTIONS, DEFINITE)[: 3 if dtype == "Float" else 1]
        for start in starts
    ]
    found = (
        (hint and search.near(hint).first([hint.main_input], 1))
        or search.first(starts, 60)
        or search.first(others, 20)
        or search.first([replace(start, values=FRACTIONS) for start in starts], 500)
    )
    if not found:
        return None
    pools = [MIXED, POSITIVE, FRACTIONS]
    # What takes square matrices only is likely to be ill-conditioned on any but these.
    if found.main_input.shape == (3, 3) != starts[0].shape:
        pools.insert(0, DEFINITE)
    main_inputs = [replace(found.main_input, values=values) for values in pools]
    return search.near(found).first(main_inputs, 1, lambda answer: answer.is_finite) or found


def _prefix(overload: Overload, main: Overload) -> str:
    """For the labels of its cases."""
    if overload == main:
        return ""
    kind = "" if overload.effect == main.effect else overload.effect.title()
    is_same = kind and is_variant(overload, main)
    name = "" if is_same else camel_case(overload.operator.partition(".")[2]) or "Plain"
    return kind + name


def _with_unique_labels(cases: Sequence[PlannedCase]) -> Iterator[PlannedCase]:
    seen: Counter[str] = Counter()
    for case in cases:
        label = case.label or "Plain"
        seen[label] += 1
        yield replace(case, label=label if seen[label] == 1 else f"{label}{seen[label]}")
