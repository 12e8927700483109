"""The one door from an export to the references: small cases, with what is expected of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opkit.base.messages import Message
from opkit.check import replay
from opkit.check.cases.case import Case
from opkit.check.examples.expected import LARGEST, Sample, Sampler
from opkit.check.examples.inputs import ShortCases
from opkit.check.examples.op_test import OpTestCase, OpTestChooser
from opkit.check.oracle.references import References
from opkit.spec.folder import OpFolder

_REFERENCE_SECONDS = 120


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

    def failures(self) -> list[Case]:
        """Return the cases that checks of the folder have shrunk. The oldest is first."""
        recalled = reversed(replay.recall(self._folder))
        named = [replace(case, title=Message("regression")) for case in recalled]
        return list(filter(None, map(self._references.prepare_leniently, named)))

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
