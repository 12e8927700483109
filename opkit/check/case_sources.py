"""Where the cases of a check come from: the checklist, the user, or a file of config lines."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from opkit.base.errors import OpkitError
from opkit.base.messages import joined
from opkit.base.results import Result
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.checklist import Checklist, Recipe
from opkit.check.cases.given import as_sentence, complete_args, given_case
from opkit.check.cases.invalid import invalid_cases
from opkit.check.job import CheckJob
from opkit.check.search import outputs_outgrow, search_valid
from opkit.run.host.targets import Target, choose_targets
from opkit.run.limits import why_too_large

_DRAWS = 5


class CaseSource(ABC):
    """Cases are made one at a time, so that memory does not grow with their number."""

    def __init__(self, job: CheckJob) -> None:
        self.job = job
        self.dropped = 0
        """How many cases have been left out so far, by `prepare` or for their size."""

    @abstractmethod
    def cases(self) -> Iterator[Case]: ...

    def targets(self) -> list[Target]:
        """Return the targets that these cases run on."""
        job = self.job
        return choose_targets(job.op, job.paddle, job.options.targets, quick=job.options.quick)

    def summary_of(self, case: Case, results: Sequence[Result]) -> list[Result]:
        """Return any further results for a case, given those of the checks."""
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

    def cases(self) -> Iterator[Case]:
        spec, references = self.job.spec, self.job.references
        own = references.own_cases()  # First, so that a mistake in it is told at once.
        yield from filter(None, map(references.prepare_leniently, self._replayed))
        for dtype in spec.dtypes[:1] if self.job.options.quick else spec.dtypes:
            yield from self._of_dtype(dtype)
        for args in own:
            yield given_case(spec, args)

    def _of_dtype(self, dtype: str) -> Iterator[Case]:
        spec, options, references = self.job.spec, self.job.options, self.job.references
        checklist = Checklist(spec, dtype, options.seed, options.scale)
        first_valid, outgrows = None, False
        for recipe in checklist.quick() if options.quick else checklist.full():
            if (outgrows and recipe.kind is CaseKind.LARGE) or why_too_large(recipe.size):
                self.dropped += 1
                continue
            for case in self._drawn(checklist, recipe):
                if case.kind is CaseKind.MEDIUM:
                    outgrows = outputs_outgrow(references, case)
                if first_valid is None and not references.expect(case).refusals:
                    first_valid = case
                yield case
        if first_valid:
            invalid = itertools.chain.from_iterable(invalid_cases(spec, first_valid))
            yield from filter(None, map(references.prepare_leniently, invalid))

    def _drawn(self, checklist: Checklist, recipe: Recipe) -> list[Case]:
        """Return a valid case. A refused one on the way is run too, as the op must refuse it."""
        search = search_valid(self.job.references, (checklist.draw(recipe) for _ in range(_DRAWS)))
        self.dropped += search.dropped
        return [case for case in (search.first_refused, search.found) if case]
