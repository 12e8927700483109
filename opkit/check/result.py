"""What checking an op comes to."""

from dataclasses import dataclass, field
from typing import Literal

from opkit.check.error_map import ErrorMap

Status = Literal["pass", "fail", "crash", "skip"]


@dataclass(frozen=True)
class Verdict:
    """One check's answer for one case."""

    status: Status
    detail: str = ""
    compared: int = 0
    """How many values were held against a reference."""
    symptom: str = ""
    """Failures of one check with one symptom are taken to have one cause."""
    cause: str = ""
    notes: tuple[str, ...] = ()
    errors: ErrorMap | None = None
    timed_out: bool = False
    throw_site: tuple[int, ...] = ()
    """If the op threw, the frames that led there, as offsets into its library."""

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "crash")

    def as_result(self, op: str, target: str, check: str, case: str, *, dtype: str) -> "Result":
        judged = self.status, self.detail, dtype, self.compared, self.notes, self.timed_out
        return Result(op, target, check, case, *judged)


@dataclass(frozen=True)
class Result:
    op: str
    target: str
    check: str
    case: str
    status: Status
    detail: str = ""
    dtype: str = ""
    compared: int = 0
    notes: tuple[str, ...] = ()
    timed_out: bool = False
    """Whether the run was stopped for taking too long. Its `status` is then "crash"."""

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "crash")


@dataclass(frozen=True)
class Finding:
    """Failures that are alike, shown by the smallest input that was found for them."""

    op: str
    check: str
    status: Status
    detail: str
    targets: tuple[str, ...]
    dtypes: tuple[str, ...] = ()
    count: int = 1
    input: str = ""
    cause: str = ""
    reproduce: str = ""
    source: str = ""
    """The lines that make the wrong result, unless `detail` has a place of its own."""
    picture: ErrorMap | None = field(default=None, repr=False)
    timed_out: bool = False


@dataclass(frozen=True)
class Row:
    """One row of the checklist."""

    name: str
    cases: int
    """How many cases of this kind were judged."""
    why_not: str = ""
    applies: bool = True
    """Whether this op could have such a case at all. If not, the views leave the row out."""


@dataclass(frozen=True)
class Coverage:
    rows: tuple[Row, ...] = ()
    cases: int = 0
    refused: int = 0
    """By the references."""
    dropped: int = 0
    """By `prepare`, or for their size."""


@dataclass(frozen=True)
class Timing:
    target: str
    stage: str
    """Forward or backward."""
    case: str
    seconds: float
    torch_seconds: float | None
    why_not: str = ""
    """Why torch was not timed."""


@dataclass(frozen=True)
class CheckedOp:
    op: str
    folder: str
    results: tuple[Result, ...]
    findings: tuple[Finding, ...] = ()
    coverage: Coverage = Coverage()
    build: str = ""
    """The compiler and the source that ran."""
    seed: int = 0
    quick: bool = False
    seconds: float = 0.0
    from_wheel: tuple[str, ...] = ()
    """For an adopted op, the kernels and helpers that are not the folder's."""
    timings: tuple[Timing, ...] = ()
    errors: tuple[str, ...] = ()
    """Why a target that was asked for by name could not run this op."""

    @property
    def compared(self) -> int:
        return sum(result.compared for result in self.results)

    @property
    def passed(self) -> bool:
        is_faultless = not self.errors and not any(result.is_failure for result in self.results)
        return self.compared > 0 and is_faultless
