"""Where the cases of a check come from: the checklist, the user, or a file of config lines."""

import itertools
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

from opkit.base.errors import OpkitError
from opkit.base.messages import joined
from opkit.base.results import Result, Verdict
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import MEDIUM, Checklist
from opkit.check.cases.given import as_sentence, complete_args, given_case
from opkit.check.cases.invalid import invalid_cases, outside_cases
from opkit.check.cases.recipe import Recipe
from opkit.check.cases.values import BOUNDARIES
from opkit.check.job import CheckJob
from opkit.check.oracle.references import References
from opkit.check.results import LineOutcome
from opkit.check.search import Fate, Search, outputs_outgrow, search_valid
from opkit.check.variations import OffDefaults, sentinel_cases
from opkit.run.host.targets import Ability, Target, choose_targets
from opkit.run.limits import why_too_large
from opkit.spec.folder import VERIFY

_PAUSE_SECONDS = 0.5
"""How long a busy machine may hold up a reference that is not slow."""
_DRAWS = 5


class CaseSource(ABC):
    """Cases are made one at a time, so that memory does not grow with their number."""

    def __init__(self, job: CheckJob) -> None:
        self.job = job
        self.dropped = 0
        """How many cases have been left out so far, by `prepare` or for their size."""
        self.was_too_slow_for_grid = False
        """Whether a case that fills a GPU's grid was left out, as the references are too slow."""
        self.fates = Counter[Fate]()
        """What became of each case that op.yaml promises, if the cases are generated."""
        self.lines: dict[str, LineOutcome] = {}
        """How each config line has ended so far, if the cases are such lines."""

    @abstractmethod
    def cases(self) -> Iterator[Case]: ...

    def targets(self) -> list[Target]:
        """Return the targets that these cases run on."""
        job = self.job
        return choose_targets(job.op, job.paddle, job.options.targets, quick=job.options.quick)

    def summary_of(self, case: Case, verdicts: Sequence[tuple[str, Verdict]]) -> list[Result]:
        """Return any further results for a case, given the name and verdict of each check."""
        return []

    def skipped(self) -> list[Result]:
        """Return a result for each thing that was asked for and gave no case."""
        return []


class GivenCases(CaseSource):
    """The cases in the option `cases`."""

    def cases(self) -> Iterator[Case]:
        spec = self.job.spec
        for given in self.job.options.cases or ():
            try:
                args = complete_args(spec, given, spec.dtypes[0])
            except ValueError as error:
                raise OpkitError(joined(": ", ["cases", as_sentence(error)])) from None
            yield given_case(spec, args)


class GeneratedCases(CaseSource):
    """Earlier failures, then the checklist for each dtype, then `cases()` of reference.py."""

    def __init__(self, job: CheckJob, replayed: Sequence[Case]) -> None:
        super().__init__(job)
        self._replayed = replayed
        # An op that trusts its callers may do anything at all with an invalid input.
        self._tries_invalid = not job.spec.waives("refusal")
        self._abilities = Ability(0)
        for target in self.targets():
            self._abilities |= target.abilities

    def cases(self) -> Iterator[Case]:
        spec, references = self.job.spec, self.job.references
        own = references.own_cases()  # First, so that a mistake in it is told at once.
        replayed = filter(None, map(references.prepare_leniently, self._replayed))
        yield from filter(self._is_to_run, replayed)
        for dtype in spec.dtypes[:1] if self.job.options.quick else spec.dtypes:
            yield from filter(self._is_to_run, self._of_dtype(dtype))
        for args in own:
            self.fates[Fate.KEPT] += 1
            yield given_case(spec, args)

    def _is_to_run(self, case: Case) -> bool:
        if case.needs and case.needs not in self._abilities:
            return False
        if case.validity == "optional":
            return not self.job.references.expect(case).is_refused
        if self._tries_invalid:
            return True
        return case.validity != "invalid" and not self.job.references.expect(case).is_refused

    def _of_dtype(self, dtype: str) -> Iterator[Case]:
        spec, options, references = self.job.spec, self.job.options, self.job.references
        checklist = Checklist(spec, dtype, options.seed, options.scale)
        first_valid, growth = None, _Growth(references, options.timeout)
        off_defaults = OffDefaults(spec, references)
        for recipe in checklist.quick() if options.quick else checklist.full():
            if recipe.needs and recipe.needs not in self._abilities:
                continue
            if not growth.allows(recipe):
                self.dropped += 1
                if recipe.needs is Ability.LAUNCHES and not why_too_large(recipe.size):
                    self.was_too_slow_for_grid = True
                continue
            started = references.clock()
            cases = self._drawn(checklist, recipe)
            for case in cases[-1:]:
                growth.note(case, references.clock() - started)
            for case in cases:
                is_valid = case.validity == "valid" and not references.expect(case).refusals
                yield case
                if not is_valid:
                    continue
                if first_valid is None or (recipe.pattern is BOUNDARIES and not options.quick):
                    yield from off_defaults.one_at_a_time(case, is_quick=options.quick)
                first_valid = first_valid or case
                if case.kind is CaseKind.ATTRIBUTES and not options.quick:
                    yield from off_defaults.all_at_once(case)
                    yield from sentinel_cases(spec, references, case)
        if first_valid and self._tries_invalid:
            yield from self._invalid(first_valid)

    def _invalid(self, valid: Case) -> Iterator[Case]:
        spec = self.job.spec
        args = spec.forward.inputs if self.job.options.quick else spec.call_args
        for cases in itertools.chain(invalid_cases(spec, valid), outside_cases(spec, valid, args)):
            yield from filter(None, map(self.job.references.prepare_leniently, cases))

    def _drawn(self, checklist: Checklist, recipe: Recipe) -> list[Case]:
        """Return a valid case. A refused one on the way is run too, as the op must refuse it."""
        references = self.job.references
        draws = 1 if recipe.kind is CaseKind.VERY_LARGE else _DRAWS
        # Nobody has narrowed the cases of an op that is not strict, and its outputs may be vast.
        may_outgrow = recipe.size > MEDIUM and not self.job.spec.strict
        try:
            search = search_valid(references, (checklist.draw(recipe) for _ in range(draws)))
        except OpkitError:
            if not (recipe.is_optional or may_outgrow):
                raise
            self.dropped += 1  # reference.py need not cope with what op.yaml does not promise.
            return []
        self.dropped += search.dropped
        if may_outgrow and search.found and outputs_outgrow(references, search.found):
            self.dropped += 1
            return []
        # There are so many tile edges that they would hide the loss of all other cases.
        if not recipe.is_optional and recipe.kind is not CaseKind.TILE_EDGE:
            self.fates[_fate_of(search, references)] += 1
        return [case for case in (search.first_refused, search.found) if case]


def _fate_of(search: Search, references: References) -> Fate:
    if search.found is None:
        return Fate.REFUSED if search.first_refused else Fate.DROPPED_BY_PREPARE
    if references.expect(search.found).opinions or references.has(VERIFY):
        return Fate.KEPT
    return Fate.ABSTAINED


class _Growth:
    """Tells from the smaller cases whether the references can cope with a larger one."""

    def __init__(self, references: References, timeout: float) -> None:
        self._references = references
        # Gradients take dozens of further calls, and a reference may be quadratic.
        self._most_seconds = timeout / 5
        self._outgrows = False
        self._seconds_per_element = math.inf

    def note(self, case: Case, seconds: float) -> None:
        if case.kind is CaseKind.MEDIUM or (case.kind is CaseKind.TILE_EDGE and case.size < MEDIUM):
            self._outgrows = outputs_outgrow(self._references, case)
        if case.kind is CaseKind.MEDIUM:
            self._seconds_per_element = math.inf
        elif case.kind is CaseKind.LARGE:
            self._seconds_per_element = seconds / max(1, case.size)
        elif case.kind is CaseKind.VERY_LARGE:
            # The next case is 16 times as large, so a pause of a busy machine would rule it out.
            self._seconds_per_element = max(0.0, seconds - _PAUSE_SECONDS) / max(1, case.size)

    def allows(self, recipe: Recipe) -> bool:
        if why_too_large(recipe.size):
            return False
        if recipe.kind is CaseKind.VERY_LARGE:
            return self._seconds_per_element * recipe.size < self._most_seconds
        is_large = recipe.kind is CaseKind.LARGE or (
            recipe.kind is CaseKind.TILE_EDGE and recipe.size > MEDIUM
        )
        return not (is_large and self._outgrows)
