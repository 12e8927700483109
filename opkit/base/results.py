"""The rows that every report is made of, whatever it is that was checked."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Status = Literal["pass", "fail", "crash", "skip"]

Progress = Callable[[str], None]
"""A function that is told which step of a long job has begun."""


def ignore_progress(step: str) -> None:
    """The `Progress` of a job that nobody watches."""


@dataclass(frozen=True)
class Result:
    """The answer of one check, for one case on one target."""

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
class Verdict:
    """The answer of one check, before it is told which op, target and case it was about."""

    status: Status
    detail: str = ""
    _: KW_ONLY
    compared: int = 0
    """How many values were compared with a reference's."""
    notes: tuple[str, ...] = ()
    timed_out: bool = False

    @property
    def is_failure(self) -> bool:
        return self.status in ("fail", "crash")

    def as_result(self, op: str, target: str, check: str, case: str, *, dtype: str = "") -> Result:
        return Result(
            op,
            target,
            check,
            case,
            self.status,
            self.detail,
            dtype=dtype,
            compared=self.compared,
            notes=self.notes,
            timed_out=self.timed_out,
        )


@dataclass(frozen=True)
class Suite:
    """Results that belong together, as those of one op or of one file."""

    name: str
    results: Sequence[Result]


@dataclass(frozen=True)
class Unavailable:
    """Stands in the place of something that cannot be had."""

    reason: str
