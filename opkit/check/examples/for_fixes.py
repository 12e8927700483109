"""The cases that a fix's test has beside those that failed, so that a wrong fix cannot pass it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from opkit.base.messages import Message
from opkit.check.cases import values
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.constraints import Constraints
from opkit.check.examples.inputs import ShortCases
from opkit.check.oracle.references import References
from opkit.check.variations import OffDefaults
from opkit.run.tensors import with_tensors
from opkit.spec.dtypes import Array, dtype_of
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

_DRAWS = 6
_SHORT = 64
_MOST_RECIPES = 300
_LARGEST_RECIPE = 400


@dataclass(frozen=True)
class FixCases:
    spec: OpSpec
    references: References

    def ordinary(self, dtype: str) -> Case | None:
        """Return a small case, whose expected values are not all 0 if that can be."""
        short = self._short(dtype)
        cases = list(filter(None, (short.ordinary() for _ in range(_DRAWS))))
        if cases and cases[0].size > _SHORT:
            # Where some sizes have a minimum, the others are best kept at 1.
            small = next(short.checklist.full())
            least = short.valid(replace(small, layout=small.layouts.uniform(1, 2)), usual=True)
            cases = [*filter(None, [least]), *cases]
        case = next((each for each in cases if not self._is_all_zeros(each)), None)
        return next((replace(each, title=dtype) for each in [case, *cases] if each), None)

    def with_other_values(self, failure: Case) -> Case | None:
        """Return a failure's shapes and attributes with ordinary values, if it expects only zeros.

        Shrinking favours zeros, and a kernel that returns early with its output zeroed would pass.
        """
        if failure.validity != "valid" or not self._is_all_zeros(failure):
            return None
        short, rng = self._short(failure.dtype), np.random.default_rng(0)
        constraints = Constraints.of(self.spec, failure.args)
        for _ in range(_DRAWS):
            arrays = {
                ref: values.fill_input(
                    values.ORDINARY, constraints, ref.name, a.shape, dtype_of(a), rng, position=i
                )
                for i, (ref, a) in enumerate(failure.tensors.items())
            }
            drawn = replace(failure, args=with_tensors(failure.args, arrays), unprepared=None)
            case = short.first_accepted([short.rounded(drawn, 2)])
            if case and not self._is_all_zeros(case):
                return replace(case, kind=CaseKind.SMALL, title=Message("other values"))
        return None

    def where_it_matters(self, attribute: Arg, dtype: str) -> Case | None:
        """Return a case for which the references give another result than at the default."""
        usual = attribute.default_value if attribute.default is not None else None
        for case in self._small_cases(dtype):
            if usual is None:
                usual = case.args[attribute.name]
            plain = replace(case, args=case.args | {attribute.name: usual})
            own, others = self._outputs(case), self._outputs(plain)
            if own and others and not all(map(np.array_equal, own, others)):
                return replace(case, kind=CaseKind.ATTRIBUTES, title=attribute.name)
        return None

    def _small_cases(self, dtype: str) -> Iterator[Case]:
        short, off_defaults = self._short(dtype), OffDefaults(self.spec, self.references)
        recipes = [
            recipe
            for recipe in short.checklist.full()
            if recipe.pattern is values.ORDINARY and 0 < recipe.size <= _LARGEST_RECIPE
            if recipe.kind is not CaseKind.MIXED_DTYPES
        ]
        recipes.sort(key=lambda recipe: recipe.size)
        drawn = (recipe for recipe in recipes for _ in range(_DRAWS))
        for recipe in itertools.islice(drawn, _MOST_RECIPES):
            if case := short.valid(recipe):
                yield case
                for other in off_defaults.one_at_a_time(case, is_quick=False):
                    yield replace(other, validity="valid", off_default=None)

    def _short(self, dtype: str) -> ShortCases:
        return ShortCases(self.spec, self.references, dtype)

    def _outputs(self, case: Case) -> tuple[Array, ...]:
        expected = self.references.expect(case)
        return expected.opinions[0].narrow if expected.opinions and not expected.refusals else ()

    def _is_all_zeros(self, case: Case) -> bool:
        outputs = [array for array in self._outputs(case) if array.size]
        return bool(outputs) and not any(array.any() for array in outputs)
