"""The result for a test, or for a file, that does not compile on one side or on both."""

import enum
from collections.abc import Sequence

from opkit.base.messages import Message, listed, template
from opkit.compat.builder import BuildFault
from opkit.compat.missing import MissingApi
from opkit.compat.results import ComparedCase, ComparisonKind, SideAtFault, side_at_fault

_MOST_APIS = 6
_MOST_ERRORS = 3


class Extent(enum.Enum):
    """How much does not compile."""

    TEST = enum.auto()
    WHOLE_FILE = enum.auto()
    PART_OF_FILE = enum.auto()


_WITH_APIS: dict[tuple[Extent, SideAtFault], str] = {
    (Extent.TEST, "paddle"): template("needs a newer Paddle: this one lacks {apis}"),
    (Extent.TEST, "torch"): template("does not compile on torch, for want of {apis}"),
    (Extent.TEST, "both"): template("does not compile on either side, for want of {apis}"),
    (Extent.WHOLE_FILE, "paddle"): template("the file needs a newer Paddle: this one lacks {apis}"),
    (Extent.WHOLE_FILE, "torch"): template(
        "the file does not compile on torch, for want of {apis}"
    ),
    (Extent.WHOLE_FILE, "both"): template(
        "the file does not compile on either side, for want of {apis}"
    ),
    (Extent.PART_OF_FILE, "paddle"): template(
        "part of the file needs a newer Paddle: this one lacks {apis}"
    ),
    (Extent.PART_OF_FILE, "torch"): template(
        "part of the file does not compile on torch, for want of {apis}"
    ),
    (Extent.PART_OF_FILE, "both"): template(
        "part of the file does not compile on either side, for want of {apis}"
    ),
}
_WITHOUT_APIS: dict[tuple[Extent, SideAtFault], Message] = {
    (Extent.TEST, "paddle"): Message(
        "needs a newer Paddle: it compiles against torch, and not against this one"
    ),
    (Extent.TEST, "torch"): Message("does not compile on torch"),
    (Extent.TEST, "both"): Message("does not compile on either side"),
    (Extent.WHOLE_FILE, "paddle"): Message(
        "the file needs a newer Paddle: it compiles against torch, and not against this one"
    ),
    (Extent.WHOLE_FILE, "torch"): Message("the file does not compile on torch"),
    (Extent.WHOLE_FILE, "both"): Message("the file does not compile on either side"),
    (Extent.PART_OF_FILE, "paddle"): Message(
        "part of the file needs a newer Paddle: it compiles against torch, and not against this one"
    ),
    (Extent.PART_OF_FILE, "torch"): Message("part of the file does not compile on torch"),
    (Extent.PART_OF_FILE, "both"): Message("part of the file does not compile on either side"),
}


def uncompiled_case(
    label: str, extent: Extent, paddle: Sequence[BuildFault], torch: Sequence[BuildFault]
) -> ComparedCase:
    """Return the case for these faults. If both sides have some, torch's are the ones shown."""
    target, faults = side_at_fault(paddle, torch), torch or paddle
    missing = tuple(dict.fromkeys(fault.missing for fault in faults if fault.missing))
    if missing:
        summary = Message(_WITH_APIS[extent, target], apis=_first_apis(missing))
    else:
        summary = _WITHOUT_APIS[extent, target]
    errors = list(dict.fromkeys(fault.message for fault in faults))[:_MOST_ERRORS]
    kind = ComparisonKind.DOES_NOT_COMPILE
    return ComparedCase(label, kind, (summary, *errors), target, missing=missing)


def _first_apis(missing: Sequence[MissingApi]) -> Message:
    shown = [api.description for api in missing[:_MOST_APIS]]
    if len(missing) > _MOST_APIS:
        shown.append("...")
    return listed(shown)
