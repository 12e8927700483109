"""Valid cases whose numbers are short enough to print in a test or a docstring."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opkit.check.case import Case
from opkit.check.checklist import Checklist, Recipe
from opkit.check.numerics import widened
from opkit.check.references import References
from opkit.run.calls import Args, name_of, with_tensors
from opkit.spec.dtypes import dtype_of
from opkit.spec.op_spec import OpSpec

_DRAWS = 6
_MOST_IN_AN_EXAMPLE = 16


class Drawing:
    """The seed is fixed, so that a second export writes the same."""

    def __init__(self, spec: OpSpec, references: References, dtype: str) -> None:
        self.checklist = Checklist(spec, dtype, seed=0)
        self._spec = spec
        self._references = references

    def titled(self, title: str) -> Iterator[Case]:
        """For those rows of the checklist that can be made valid."""
        recipes = (each for each in self.checklist.full() if each.title == title)
        return filter(None, map(self.valid, recipes))

    def with_other_attributes(self, usual: Case, most: int) -> list[Case]:
        def attributes(case: Case) -> str:
            return str({a.name: case.args[a.name] for a in self._spec.call_args if not a.is_tensor})

        drawn = filter(None, (self.ordinary(usual=False) for _ in range(2 * most)))
        others = {attributes(case): replace(case, title="attributes") for case in drawn}
        return [case for key, case in others.items() if key != attributes(usual)][:most]

    def ordinary(self, decimals: int = 2, *, usual: bool = True) -> Case | None:
        """If it is to be `usual`, it has the default attributes where it can."""
        small = next(self.checklist.full())
        found = [
            self.valid(replace(small, layout=small.layouts.small(group)), decimals, usual=usual)
            for group in ((2, 3), (3,), ())
        ]
        cases = [case for case in found if case]
        fitting = (case for case in cases if case.size <= _MOST_IN_AN_EXAMPLE)
        return next(fitting, None) or min(cases, key=lambda case: case.size, default=None)

    def valid(self, recipe: Recipe, decimals: int = 2, *, usual: bool = False) -> Case | None:
        for draw in range(_DRAWS):
            fixed = self._defaults() if usual and draw < _DRAWS // 2 else {}
            drawn = self.checklist.draw(replace(recipe, fixed=fixed | recipe.fixed))
            if case := self.accepted(self.rounded(drawn, decimals)):
                return case
        return None

    def accepted(self, case: Case) -> Case | None:
        """Prepared, if no reference then refuses it and it is beyond doubt."""
        prepared = self._references.prepare(case) if case.validity == "valid" else None
        expected = prepared and self._references.expect(prepared)
        if not expected or expected.refusals:
            return None
        is_answered = expected.opinions or "verify" in self._references.functions
        # An output of no elements would compare nothing.
        is_idle = case.title != "empty" and any(
            not any(output.size for output in each.narrow) for each in expected.opinions
        )
        return prepared if is_answered and not is_idle else None

    def rounded(self, case: Case, decimals: int) -> Case:
        arrays = {}
        for label, array in case.tensors.items():
            if dtype_of(array).is_floating:
                short = np.round(widened(array), decimals) + 0.0  # No zero keeps a sign.
                fits = self._is_in_range(name_of(label), short.real, short.imag)
                arrays[label] = np.asarray(short).astype(array.dtype) if fits else array
        # A quarter is the same in float32, which is what a legacy op makes of a Scalar.
        numbers = {
            name: round(value * 4) / 4
            for name, value in case.args.items()
            if isinstance(value, float) and self._spec.domain(name).choices is None
            if np.isfinite(value) and value != self._defaults().get(name)
            if self._is_in_range(name, round(value * 4) / 4)
        }
        return replace(case, args=with_tensors(case.args, arrays) | numbers)

    def _is_in_range(self, name: str, value: Any, imaginary: Any = 0) -> bool:
        low, high = self._spec.domain(name).range or (-np.inf, np.inf)
        parts = [np.asarray(value), *[np.asarray(imaginary)] * bool(np.any(imaginary))]
        return all(((low <= part) & (part <= high)).all() for part in parts)

    def _defaults(self) -> Args:
        """Those that `cases` allows. The dtype under check is not overruled."""
        found = {}
        for arg in self._spec.call_args:
            if arg.default is not None and arg.type.kind != "dtype":
                domain, value = self._spec.domain(arg.name), arg.default_value
                choices = [arg.type.coerce(c) for c in domain.choices or () if c is not None]
                is_in_range = not domain.range or self._is_in_range(arg.name, value)
                if is_in_range and (not choices or value in choices):
                    found[arg.name] = value
        return found
