"""The one door from an export to the references: small cases, with what is expected of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from opkit.base.messages import Message
from opkit.check import replay
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.given import given_case
from opkit.check.examples.expected import LARGEST, Sample, Sampler
from opkit.check.examples.for_fixes import FixCases
from opkit.check.examples.inputs import ShortCases
from opkit.check.examples.op_test import OpTestCase, OpTestChooser
from opkit.check.oracle.references import References
from opkit.spec.folder import OpFolder
from opkit.spec.op_spec import OpSpec

_REFERENCE_SECONDS = 120


def as_regressions(failures: Iterable[Case]) -> list[Case]:
    """Return each distinct input once, under the name that its test gets."""
    distinct: dict[str, Case] = {}
    for case in failures:
        distinct.setdefault(case.in_full(), case)
    title = Message("regression")
    return [replace(case, kind=CaseKind.SHRUNK, title=title) for case in distinct.values()]


class ExampleSource:
    """It holds a worker that runs the folder's reference.py, until it is closed."""

    def __init__(self, folder: OpFolder) -> None:
        self._folder = folder
        self._spec = folder.spec
        self._references = References(folder.spec, folder.reference(), _REFERENCE_SECONDS)

    def has(self, function: str) -> bool:
        """Return whether reference.py defines this function."""
        return self._references.has(function)

    def for_docstring(self, dtype: str) -> Case | None:
        return ShortCases(self._spec, self._references, dtype).ordinary(decimals=1)

    def remembered_failures(self) -> list[Case]:
        """Return the cases that checks of the folder have shrunk. The oldest is first."""
        recalled = reversed(replay.recall(self._folder))
        return as_regressions(filter(None, map(self._references.prepare_leniently, recalled)))

    def for_fix(
        self, dtypes: Sequence[str], failures: Sequence[Case], old: OpSpec | None
    ) -> Iterator[Case]:
        """Yield the cases of a fix's test. `old` is the op as it was before the fix."""
        cases = FixCases(self._spec, self._references)
        yield from failures
        yield from filter(None, map(cases.with_other_values, failures))
        yield from (given_case(self._spec, args) for args in self._references.own_cases())
        new_dtypes = [dtype for dtype in dtypes[1:] if old and dtype not in old.dtypes]
        yield from filter(None, map(cases.ordinary, [dtypes[0], *new_dtypes]))
        for arg in self._spec.call_args:
            if old and not arg.is_tensor and not old.forward.arg(arg.name):
                yield from filter(None, [cases.where_it_matters(arg, dtypes[0])])

    def usual(self, dtypes: Sequence[str]) -> Iterator[Case]:
        return Sampler(self._spec, self._references, dtypes).usual()

    def samples(self, dtypes: Sequence[str], cases: Sequence[Case]) -> list[Sample]:
        """Return the cases of these dtypes that have an answer and are small enough to write."""
        writable = [case for case in cases if case.size <= LARGEST and case.dtype in dtypes]
        return list(Sampler(self._spec, self._references, dtypes).samples(writable))

    def for_op_test(self, dtypes: Sequence[str]) -> list[OpTestCase]:
        return OpTestChooser(self._spec, self._references, dtypes).choose()

    def close(self) -> None:
        self._references.close()
