"""The rows of PaddleCppAPITest's checklist for a test's inputs."""

from dataclasses import dataclass

from opkit.base.messages import Message, template

WAIVER = "Not applicable"
"""A comment `// Not applicable: ROW, ROW. Why.` excuses a file from rows."""


@dataclass(frozen=True)
class ChecklistItem:
    name: str
    """The name by which a waiver in a test file refers to the row."""
    facts: tuple[str, ...]
    """What native/observer.cc logs of an input. Any one of these facts covers the row."""
    is_mandatory: bool = False

    @property
    def title(self) -> Message:
        return Message(self.name)


SCALAR = ChecklistItem(template("0-d tensor"), ("scalar",), is_mandatory=True)
SMALL = ChecklistItem(template("small shape"), ("small",), is_mandatory=True)
LARGE = ChecklistItem(template("large shape"), ("large",), is_mandatory=True)
EMPTY = ChecklistItem(template("size of 0"), ("empty",))
ONES = ChecklistItem(template("all sizes 1"), ("ones",))
STRIDED = ChecklistItem(template("non-contiguous tensor"), ("strided",))
FLOAT32 = ChecklistItem(template("float32"), ("Float",), is_mandatory=True)
FLOAT64 = ChecklistItem(template("float64"), ("Double",), is_mandatory=True)
INT32 = ChecklistItem(template("int32"), ("Int",), is_mandatory=True)
INT64 = ChecklistItem(template("int64"), ("Long",), is_mandatory=True)
BOOL = ChecklistItem(template("bool"), ("Bool",))
NARROW = ChecklistItem(template("narrow integers"), ("Char", "Byte", "Short"))
POSITIVE = ChecklistItem(template("positive values"), ("positive",), is_mandatory=True)
NEGATIVE = ChecklistItem(template("negative values"), ("negative",), is_mandatory=True)
ZERO = ChecklistItem(template("zeros"), ("zero",), is_mandatory=True)
NONFINITE = ChecklistItem(template("NaN or infinity"), ("nonfinite",))
EXTREME = ChecklistItem(template("extreme values"), ("extreme",))
SIGNED_ZERO = ChecklistItem(template("negative zero"), ("negative_zero",))

ITEMS = (
    *(SCALAR, SMALL, LARGE, EMPTY, ONES, STRIDED),
    *(FLOAT32, FLOAT64, INT32, INT64, BOOL, NARROW),
    *(POSITIVE, NEGATIVE, ZERO, NONFINITE, EXTREME, SIGNED_ZERO),
)
