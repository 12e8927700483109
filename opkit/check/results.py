"""The outcome of checking an op: its results, findings and coverage."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from opkit.base.messages import Message
from opkit.base.results import Result, Status
from opkit.check.cases.case import Case
from opkit.check.error_map import ErrorMap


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
    is_consequence: bool = False
    """Whether it is only what the fault of another finding leads to."""


@dataclass(frozen=True)
class CoverageRow:
    """One row of the checklist."""

    name: str
    cases: int
    """How many cases of this kind were judged."""
    why_not: str = ""
    applies: bool = True
    """Whether this op could have such a case at all. If not, the views leave the row out."""


@dataclass(frozen=True)
class Coverage:
    rows: tuple[CoverageRow, ...] = ()
    cases: int = 0
    refused: int = 0
    """How many of them the references refused."""
    dropped: int = 0
    """How many more were left out, by `prepare` or for their size."""


@dataclass(frozen=True)
class LineRemark:
    """Something that is said of one line of the op's C++."""

    file: str
    line: int
    text: str
    place: str
    """The file and the line as they are shown, with the notebook cell that wrote them."""
    code: str


@dataclass(frozen=True)
class SourceCoverage:
    """How much of the op's C++ the cases reached, and what upstream's build would say of it."""

    lines: int = 0
    lines_reached: int = 0
    branches: int = 0
    branches_taken: int = 0
    unreached: tuple[LineRemark, ...] = ()
    untaken: tuple[LineRemark, ...] = ()
    """The conditions that were reached, and always came out the same."""
    warnings: tuple[LineRemark, ...] = ()
    unreached_edits: tuple[LineRemark, ...] = ()
    """Of an adopted op, the edited lines that never ran, whether they were compiled or not."""
    why_not: str = ""
    """Why some or all of the source was not measured."""
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The files that were measured."""


class LineOutcome(enum.Enum):
    """How a config line ends. A report lists the lines in this order."""

    CRASHED = Message("crashed")
    FAILED = Message("failed")
    COMPARED = Message("compared and right")
    REFUSED = Message("refused")
    """The op raised an error, and was right to or allowed to. No value was compared."""
    SKIPPED = Message("skipped")


@dataclass(frozen=True)
class Timing:
    target: str
    stage: str
    """Either "forward" or "backward"."""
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
    stood_in: tuple[str, ...] = ()
    """The functions that the GPU kernels call, and that run on the host in a GPU's place."""
    timings: tuple[Timing, ...] = ()
    errors: tuple[str, ...] = ()
    """Why a target that was asked for by name could not run this op."""
    caveats: tuple[str, ...] = ()
    """Why a pass proves less than it seems to."""
    source_coverage: SourceCoverage | None = None
    failing_cases: tuple[Case, ...] = ()
    """The smallest input of each finding, for a later check to try first."""
    differences: tuple[Finding, ...] = ()
    """Where an op that is not `strict` differs in what may be a convention. `cause` says why."""
    assumptions: tuple[str, ...] = ()
    """For an API that was checked by its name, what was worked out of it."""
    lines: Mapping[str, LineOutcome] = field(default_factory=dict)
    """How each config line ended, by the name that its results have for their case."""

    @property
    def compared(self) -> int:
        return sum(result.compared for result in self.results)

    @property
    def passed(self) -> bool:
        is_faultless = not self.errors and not any(result.is_failure for result in self.results)
        return self.compared > 0 and is_faultless
