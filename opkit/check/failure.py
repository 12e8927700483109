"""A check's verdict when it fails, with all that later steps need to know of it."""

import enum
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from opkit.base.results import Status, Verdict
from opkit.check.error_map import ErrorMap
from opkit.run.calls import Stage
from opkit.run.tensors import ResultRef


class Symptom(enum.Enum):
    """How a failure shows."""

    CRASH = enum.auto()
    HANG = enum.auto()
    RAISED = enum.auto()
    NOT_REFUSED = enum.auto()
    REJECTED_BY_VERIFY = enum.auto()
    WRONG_COUNT = enum.auto()
    WRONG_SHAPE = enum.auto()
    WRONG_DTYPE = enum.auto()
    UNLIKE_INFER_META = enum.auto()
    WRONG_VALUES = enum.auto()
    """Values are wrong, and no special input accounts for it, as one does for the next five."""
    LOST_NAN = enum.auto()
    WRONG_FOR_INFINITY = enum.auto()
    WRONG_FOR_EMPTY = enum.auto()
    OVERFLOW = enum.auto()
    NOT_FINITE = enum.auto()
    UNLIKE_OTHER_RUN = enum.auto()
    NO_GRADIENT = enum.auto()
    UNWRITTEN = enum.auto()
    MADE_FROM_LEFTOVERS = enum.auto()
    MODIFIED_INPUT = enum.auto()
    NOT_STORED = enum.auto()
    GPU_HAZARD = enum.auto()


@dataclass(frozen=True)
class WrongValues:
    """What the wrong elements of a result are like."""

    are_close: bool
    """They are right in their first three digits."""
    are_finite: bool
    are_infinite: bool
    are_nan: bool
    expect_nan: bool
    """Whether the reference gives NaN for any of them."""
    least_expected: float
    """The least magnitude that the reference gives for them, or 0 if any of those is not finite."""


@dataclass(frozen=True, kw_only=True)
class Failure(Verdict):
    """Its `detail` is for the reader. Grouping, shrinking and blaming use the other fields."""

    status: Status = "fail"
    detail: str = field(kw_only=False)
    symptom: Symptom = field(kw_only=False)
    variant: Hashable = None
    """Tells apart failures of one symptom with different causes, as two crashes do by place."""
    cause: str = ""
    """The likely cause."""
    stage: Stage = Stage.FORWARD
    result: ResultRef | None = None
    """The output or gradient that is wrong."""
    errors: ErrorMap | None = None
    wrong_values: WrongValues | None = None
    has_place: bool = False
    """Whether the detail gives the line of the op's source at which it happened."""
    op_said: str = ""
    """What the op itself raised or printed."""
    throw_site: tuple[int, ...] = ()
    """If the op threw, the frames that led there, as offsets into its library."""
    frozen: tuple[str, ...] = ()
    """The inputs that wanted no gradient."""
    may_be_convention: bool = False
    """Whether two frameworks can differ so with neither at fault, as in which inputs they take."""

    def as_difference(self, reason: str) -> "Failure":
        """Return it as something that fails nothing. conventions.py says when that is right."""
        return replace(self, status="skip", cause=reason, timed_out=False)

    @property
    def signature(self) -> Hashable:
        """Failures of one check with equal signatures are taken to have one cause."""
        return self.status, self.symptom, self.variant


def with_cause(verdict: Verdict, cause: str) -> Verdict:
    """Return a failure with this likely cause, and any other verdict as it is."""
    return replace(verdict, cause=cause) if isinstance(verdict, Failure) else verdict
