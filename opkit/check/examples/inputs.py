"""Valid cases whose numbers are short enough to print in a test or a docstring."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from opkit.base.messages import Message
from opkit.check.arrays import widened
from opkit.check.cases.attributes import depends_on_sizes
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import Checklist
from opkit.check.cases.constraints import Constraints
from opkit.check.cases.recipe import Recipe
from opkit.check.oracle.references import References
from opkit.check.search import search_valid
from opkit.run.tensors import Args, with_tensors
from opkit.spec.dtypes import dtype_of
from opkit.spec.folder import VERIFY
from opkit.spec.op_spec import OpSpec

_DRAWS = 6
_MOST_IN_AN_EXAMPLE = 16


class ShortCases:
    """Draws them for one dtype. The seed is fixed, so that a second export writes the same."""

    def __init__(self, spec: OpSpec, references: References, dtype: str) -> None:
        self.checklist = Checklist(spec, dtype, seed=0)
        self._spec = spec
        self._references = references

    def of_kind(self, kind: CaseKind, *, absent: tuple[str, ...] = ()) -> Iterator[Case]:
        """Yield the checklist's cases of one kind, as far as they can be made valid."""
        recipes = (r for r in self.checklist.full() if r.kind is kind and r.absent == absent)
        return filter(None, map(self.valid, recipes))

    def with_other_attributes(self, usual: Case, most: int) -> list[Case]:
        def attributes(case: Case) -> str:
            return str({a.name: case.args[a.name] for a in self._spec.call_args if not a.is_tensor})

        drawn = filter(None, (self.ordinary(usual=False) for _ in range(2 * most)))
        others = {attributes(case): case for case in drawn}
        others.pop(attributes(usual), None)
        title = Message("attributes")
        return [replace(c, kind=CaseKind.ATTRIBUTES, title=title) for c in others.values()][:most]

    def ordinary(self, decimals: int = 2, *, usual: bool = True) -> Case | None:
        """Return a small case. A `usual` one has the default attributes where it can."""
        small = next(self.checklist.full())
        found = [
            self.valid(replace(small, layout=small.layouts.small(group)), decimals, usual=usual)
            for group in ((2, 3), (3,), ())
        ]
        cases = [case for case in found if case]
        fitting = (case for case in cases if case.size <= _MOST_IN_AN_EXAMPLE)
        return next(fitting, None) or min(cases, key=lambda case: case.size, default=None)

    def valid(self, recipe: Recipe, decimals: int = 2, *, usual: bool = False) -> Case | None:
        def candidates() -> Iterator[Case]:
            for draw in range(_DRAWS):
                fixed = self._defaults() if usual and draw < _DRAWS // 2 else {}
                drawn = self.checklist.draw(replace(recipe, fixed=fixed | recipe.fixed))
                yield self.rounded(drawn, decimals)

        return self.first_accepted(candidates())

    def first_accepted(self, candidates: Iterable[Case]) -> Case | None:
        """Return the first candidate that is valid beyond doubt, as `prepare` makes it."""
        undoubted = (case for case in candidates if case.validity == "valid")
        return search_valid(self._references, undoubted, self._is_worth_testing).found

    def _is_worth_testing(self, case: Case) -> bool:
        expected = self._references.expect(case)
        if expected.refusals or not (expected.opinions or self._references.has(VERIFY)):
            return False
        # Outputs of no elements would compare nothing, unless that is what the case is about.
        has_elements = all(any(each.size for each in o.narrow) for o in expected.opinions)
        return has_elements or case.kind is CaseKind.EMPTY

    def rounded(self, case: Case, decimals: int) -> Case:
        arrays, constraints = {}, Constraints.of(self._spec, case.args)
        for ref, array in case.tensors.items():
            if dtype_of(array).is_floating:
                short = np.round(widened(array), decimals) + 0.0  # No zero keeps a sign.
                fits = constraints.allows(ref.name, np.asarray(short))
                arrays[ref] = np.asarray(short).astype(array.dtype) if fits else array
        # A quarter is the same in float32, which is what a legacy op makes of a Scalar.
        numbers = {
            name: round(value * 4) / 4
            for name, value in case.args.items()
            if isinstance(value, float) and self._spec.domain(name).choices is None
            if np.isfinite(value) and value != self._defaults().get(name)
            if constraints.allows(name, round(value * 4) / 4)
        }
        return replace(case, args=with_tensors(case.args, arrays) | numbers)

    def _defaults(self) -> Args:
        """Return the defaults that `cases` allows. The dtype under check is not overruled."""
        spec, constraints = self._spec, Constraints(self._spec, {})
        return {
            arg.name: arg.default_value
            for arg in spec.call_args
            if arg.default is not None and arg.type.kind != "dtype"
            if not depends_on_sizes(spec, arg) and constraints.allows(arg.name, arg.default_value)
        }
