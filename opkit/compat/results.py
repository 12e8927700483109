"""What a comparison comes to: for each file, its cases side by side."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from opkit.base.messages import lines
from opkit.base.results import Result, Status
from opkit.compat.frameworks import Side
from opkit.compat.missing import MissingApi

SideAtFault = Side | Literal["both"]


def side_at_fault(on_paddle: object, on_torch: object) -> SideAtFault:
    """Return the side whose trouble is not empty. At least one of the two must have some."""
    if on_paddle and on_torch:
        return "both"
    return "paddle" if on_paddle else "torch"


class ComparisonKind(enum.Enum):
    """How the two sides of a case compare. The values are the JSON report's `kind`."""

    SAME = "same"
    DIFFERENT = "different"
    THROWS = "throws"
    ASSERTION_FAILS = "assertion fails"
    CRASHES = "crashes"
    DOES_NOT_COMPILE = "does not compile"
    COMPARES_NOTHING = "compares nothing"
    SKIPPED = "skipped"


_STATUSES: dict[ComparisonKind, Status] = {
    ComparisonKind.SAME: "pass",
    ComparisonKind.CRASHES: "crash",
    ComparisonKind.SKIPPED: "skip",
}
"""Every other kind has the status "fail"."""


@dataclass(frozen=True)
class CallSite:
    """What the source shows of how a line of output came about."""

    place: str = ""
    """The file and line of the call or, if no call was found, of the label or the test."""
    call: str = ""
    inputs: tuple[str, ...] = ()
    """The statements that make the call's arguments."""


@dataclass(frozen=True)
class ComparedCase:
    """One line of output side by side, or something that concerns the whole file."""

    label: str
    """The first word of the line. It is empty for what concerns the whole file."""
    kind: ComparisonKind
    reasons: tuple[str, ...] = ()
    """The lines that explain the kind. The first is the main one."""
    target: SideAtFault = "both"
    """The side that throws, crashes or does not compile."""
    paddle: str = ""
    """An excerpt of the line that the test wrote on Paddle."""
    torch: str = ""
    """An excerpt of the line that the test wrote on torch."""
    compared: int = 0
    missing: tuple[MissingApi, ...] = ()
    site: CallSite = CallSite()
    timed_out: bool = False
    """Whether the test was stopped for taking too long. Its kind is then that of a crash."""

    @property
    def detail(self) -> str:
        return lines(*self.reasons)

    @property
    def status(self) -> Status:
        return _STATUSES.get(self.kind, "fail")

    @property
    def is_same(self) -> bool:
        return self.kind is ComparisonKind.SAME

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "crash")

    @property
    def needs_newer_paddle(self) -> bool:
        """Whether the case compiles against torch and not against this Paddle."""
        kinds = (ComparisonKind.DOES_NOT_COMPILE, ComparisonKind.SKIPPED)
        return self.kind in kinds and self.target == "paddle"


@dataclass(frozen=True)
class ComparedFile:
    name: str
    path: str
    cases: tuple[ComparedCase, ...]

    @property
    def compared(self) -> int:
        return sum(case.compared for case in self.cases)

    @property
    def needs_newer_paddle(self) -> bool:
        return any(case.needs_newer_paddle for case in self.cases)

    @property
    def status(self) -> Status:
        if any(case.is_failure for case in self.cases):
            return "fail"
        return "pass" if any(case.status == "pass" for case in self.cases) else "skip"

    @property
    def groups(self) -> list[list[ComparedCase]]:
        """The cases, with those that have the same explanation together. Failures come first."""
        groups: dict[object, list[ComparedCase]] = {}
        for case in self.cases:
            # Cases that lack the same APIs are alike, although their errors are at other lines.
            reasons = case.reasons[:1] if case.missing else case.reasons
            groups.setdefault((case.kind, reasons), []).append(case)
        return sorted(groups.values(), key=lambda cases: not cases[0].is_failure)

    @property
    def results(self) -> list[Result]:
        return [
            Result(
                self.name,
                case.target,
                "build" if case.kind is ComparisonKind.DOES_NOT_COMPILE else "compat",
                case.label,
                case.status,
                case.detail,
                compared=case.compared,
                timed_out=case.timed_out,
            )
            for case in self.cases
        ]


@dataclass(frozen=True)
class Comparison:
    """Everything that one run over several files found."""

    files: Sequence[ComparedFile]
    errors: Sequence[str]
    """Why other files could not be compared at all."""
    notes: Sequence[str]
    seconds: float

    @property
    def passed(self) -> bool:
        is_faultless = not self.errors and all(file.status != "fail" for file in self.files)
        return is_faultless and any(file.compared for file in self.files)
