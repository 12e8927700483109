"""Choosing a test's cases: the checklist on one overload, and a few calls of each other."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, joined
from opkit.base.results import Unavailable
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
from opkit.compat.generate.given import converted, indented_lines
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.generate.search import ArgumentSearch, Attempt
from opkit.compat.generate.variants import argument_cases, error_cases, out_case
from opkit.compat.signatures import AtenOverload, camel_case, is_variant

GROUPS = ("optional", "variants", "errors")
"""Cases that may be left out. `optional` are the checklist's rows that are not mandatory."""

_WRITABLE = ("Tensor", "Tensor[]", "bool", "int", "float", "Scalar", "ScalarType")
_PLAIN = TensorSpec((2, 3), "Float", MIXED)
_OTHER_CONTENTS = (
    ("Float", POSITIVE),
    ("Float", FRACTIONS),
    ("Float", DEFINITE),
    ("Long", POSITIVE),
    ("Bool", POSITIVE),
    ("ComplexFloat", POSITIVE),
    ("Double", POSITIVE),
)
"""The dtypes and values to try for a function that refuses the plain tensor in every shape."""


@dataclass(frozen=True)
class CasePlan:
    cases: tuple[PlannedCase, ...]
    waived: tuple[ChecklistItem, ...]
    """Mandatory rows that no call can cover."""
    left_out: tuple[str, ...]
    """The overloads that have no case, each with the reason."""


class CasePlanner:
    """Finds a working call of each overload, its base call, and derives all cases from those."""

    def __init__(
        self,
        oracle: TorchOracle,
        overloads: Sequence[AtenOverload],
        arguments: Mapping[str, object],
    ) -> None:
        overloads = [each for each in overloads if not each.is_generated] or overloads
        self._outs = [each for each in overloads if each.outs]
        self._working: list[tuple[ArgumentSearch, Attempt]] = []
        self._left_out: list[str] = []
        plain = [each for each in overloads if not each.outs]
        for overload in sorted(plain, key=lambda each: each.effect != "functional"):
            style: CallStyle = "function" if overload.is_function else "method"
            search = ArgumentSearch(oracle, overload, style, converted(overload, arguments))
            base = _find_base_call(search, self._base_like(overload))
            if isinstance(base, Unavailable):
                self._left_out.append(joined(": ", [overload.operator, base.reason]))
            else:
                self._working.append((search.near(base), base))
        if not self._working:
            raise OpkitError(
                Message(
                    "No test of {function} can be written.{reasons}\nIts signature is{schemas}\n"
                    "If valid arguments are all that is lacking, give them with --arg NAME=VALUE.",
                    function=overloads[0].function,
                    reasons=indented_lines(self._left_out),
                    schemas=indented_lines(each.schema for each in plain),
                )
            )

    def _base_like(self, overload: AtenOverload) -> Attempt | None:
        """Return the base call of the overload of which this one is the in-place variant."""
        count = len(overload.parameters)
        for search, base in self._working:
            if is_variant(search.overload, overload) and len(search.overload.parameters) == count:
                return base
        return None

    def plan(self, without: Collection[str], like: AtenCall | None = None) -> CasePlan:
        """Return the cases, less the groups in `without`.

        The checklist is run on the overload of `like` and in its style, or else on the first.
        """
        main = like or self._working[0][1].call
        (search, base), *others = sorted(
            self._working, key=lambda working: working[0].overload != main.overload
        )
        search = replace(search, style=main.style)
        base = replace(base, call=replace(base.call, style=main.style))
        cases, waived = [], []
        for item, case in checklist_cases(search, base):
            if case and (item.is_mandatory or "optional" not in without):
                cases.append(case)
            elif item.is_mandatory:
                waived.append(item)
        for case in self._further_cases([(search, base), *others], without):
            if all(case.call != each.call for each in cases):
                cases.append(case)
        return CasePlan(tuple(_with_unique_labels(cases)), tuple(waived), tuple(self._left_out))

    def _further_cases(
        self, working: Sequence[tuple[ArgumentSearch, Attempt]], without: Collection[str]
    ) -> Iterator[PlannedCase]:
        """Yield the variants of every overload, and then their errors. The main one is first."""
        main = working[0][0].overload
        for group, cases_of in (("variants", self._variants), ("errors", _errors)):
            if group in without:
                continue
            for search, base in working:
                prefix = _label_prefix(search.overload, main)
                for case in cases_of(search, base):
                    yield replace(case, label=prefix + case.label)

    def _variants(self, search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
        overload = search.overload
        yield PlannedCase("", base.call, base.answer)
        if overload.is_function and overload.is_method:
            other: CallStyle = "method" if search.style == "function" else "function"
            yield PlannedCase(other.title(), replace(base.call, style=other), base.answer)
        if overload.effect == "functional":
            yield from argument_cases(search, base)
            for variant in self._outs:
                if is_variant(variant, overload) and (case := out_case(search, base, variant)):
                    yield case


def _errors(search: ArgumentSearch, base: Attempt) -> Iterator[PlannedCase]:
    if search.overload.effect == "functional":
        yield from error_cases(search, base)


def _why_unsupported(search: ArgumentSearch) -> Message | None:
    overload = search.overload
    for each in overload.parameters:
        if each.name not in search.given and not choices(overload, each, _PLAIN):
            return Message(
                "there is no value to try for {type} {name}", type=each.type, name=each.name
            )
    if not overload.returns:
        return Message("it returns nothing")
    for returned in overload.returns:
        if returned not in _WRITABLE:
            return Message("a {type} cannot be written", type=returned)
    return None


def _plain_inputs(search: ArgumentSearch) -> list[TensorSpec]:
    """Return the plain tensor in the shape that the user chose, or else in each small shape."""
    parameter = main_parameter_of(search.overload)
    if parameter and parameter.name in search.given:
        return [replace(_PLAIN, shape=shape_of(search.given[parameter.name]))]
    return [replace(_PLAIN, shape=shape) for shape in SMALL_SHAPES]


def _find_base_call(search: ArgumentSearch, hint: Attempt | None) -> Attempt | Unavailable:
    """Return the plainest call that works: if it can be had, one with a finite result."""
    if reason := _why_unsupported(search):
        return Unavailable(reason)
    plain = _plain_inputs(search)
    found = _first_working_call(search, plain, hint)
    if not found:
        refusal = next(search.attempts(plain[0])).answer.refusal
        reason = Message(
            "no call was found that works ({reason})", reason=refusal.reason if refusal else ""
        )
        return Unavailable(reason)
    pools = [MIXED, POSITIVE, FRACTIONS]
    # A function that takes square matrices only is likely to be ill-conditioned on any but these.
    if found.main_input.shape == (3, 3) and plain[0].shape != (3, 3):
        pools.insert(0, DEFINITE)
    main_inputs = [replace(found.main_input, values=values) for values in pools]
    return search.near(found).first(main_inputs, 1, lambda answer: answer.is_finite) or found


def _first_working_call(
    search: ArgumentSearch, plain: Sequence[TensorSpec], hint: Attempt | None
) -> Attempt | None:
    """Search in rounds, the cheap and likely ones first, and a long one last."""
    if hint and (found := search.near(hint).first([hint.main_input], trials=1)):
        return found
    others = [
        replace(each, dtype=dtype, values=values)
        for dtype, values in _OTHER_CONTENTS
        for each in plain
    ]
    return (
        search.first(plain, trials=60)
        or search.first(others, trials=20)
        or search.first([replace(each, values=FRACTIONS) for each in plain], trials=500)
    )


def _label_prefix(overload: AtenOverload, main: AtenOverload) -> str:
    """Return what sets the labels of an overload's cases apart from those of the main one."""
    if overload == main:
        return ""
    name = camel_case(overload.operator.partition(".")[2]) or "Plain"
    if overload.effect == main.effect:
        return name
    effect = overload.effect.title()
    return effect if is_variant(overload, main) else effect + name


def _with_unique_labels(cases: Sequence[PlannedCase]) -> Iterator[PlannedCase]:
    seen: Counter[str] = Counter()
    for case in cases:
        label = case.label or "Plain"
        seen[label] += 1
        yield replace(case, label=label if seen[label] == 1 else f"{label}{seen[label]}")
