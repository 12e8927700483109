"""What comparing a file comes to."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from opkit.base.results import Result, Status

ComparisonKind = Literal[
    "same",
    "different",
    "throws",
    "assertion fails",
    "crashes",
    "does not compile",
    "compares nothing",
    "skipped",
]
STATUS: dict[ComparisonKind, Status] = {"same": "pass", "crashes": "crash", "skipped": "skip"}
"""Any other is a failure."""

BOTH = "both"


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
    """One case side by side, or something that concerns the whole file."""

    case: str
    kind: ComparisonKind
    detail: str = ""
    target: str = BOTH
    """The side that throws, crashes or does not compile."""
    paddle: str = ""
    torch: str = ""
    compared: int = 0
    missing: tuple[str, ...] = ()
    site: CallSite = CallSite()
    timed_out: bool = False

    @property
    def shown_kind(self) -> str:
        """A timeout has the kind of a crash, and is not shown as one."""
        return "times out" if self.timed_out else self.kind

    @property
    def status(self) -> Status:
        return STATUS.get(self.kind, "fail")

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "crash")

    @property
    def needs_newer_paddle(self) -> bool:
        """Whether it compiles against torch and not against this Paddle."""
        return self.kind in ("does not compile", "skipped") and self.target == "paddle"


@dataclass(frozen=True)
class ComparedFile:
    name: str
    path: str
    rows: tuple[ComparedCase, ...]

    @property
    def compared(self) -> int:
        return sum(row.compared for row in self.rows)

    @property
    def needs_newer_paddle(self) -> bool:
        return any(row.needs_newer_paddle for row in self.rows)

    @property
    def status(self) -> Status:
        if any(row.is_failure for row in self.rows):
            return "fail"
        return "pass" if any(row.status == "pass" for row in self.rows) else "skip"

    @property
    def groups(self) -> list[list[ComparedCase]]:
        """Rows that would be told in the same words, less their labels. Failures come first."""
        groups: dict[object, list[ComparedCase]] = {}
        for row in self.rows:
            words = row.detail.partition("\n")[0] if row.missing else row.detail
            groups.setdefault((row.kind, words), []).append(row)
        return sorted(groups.values(), key=lambda rows: not rows[0].is_failure)

    @property
    def results(self) -> list[Result]:
        return [
            Result(
                self.name,
                row.target,
                "build" if row.kind == "does not compile" else "compat",
                row.case,
                row.status,
                row.detail,
                compared=row.compared,
                timed_out=row.timed_out,
            )
            for row in self.rows
        ]


def tally(rows: Iterable[ComparedCase]) -> str:
    counts = Counter(row.shown_kind for row in rows)
    kinds = (*get_args(ComparisonKind), "times out")
    return ", ".join(f"{kind} {counts[kind]}" for kind in kinds if counts[kind])
