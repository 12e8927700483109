"""The rows of PaddleCppAPITest's checklist for a test's inputs."""

from dataclasses import dataclass

WAIVER = "Not applicable"
"""A comment `// Not applicable: ROW, ROW. Why.` excuses a file from rows."""


@dataclass(frozen=True)
class ChecklistItem:
    name: str
    facts: tuple[str, ...]
    """Any one of these, as native/observer.cc logs them, covers it."""
    is_mandatory: bool = False


SCALAR = ChecklistItem("0-d tensor", ("scalar",), True)
SMALL = ChecklistItem("small shape", ("small",), True)
LARGE = ChecklistItem("large shape", ("large",), True)
EMPTY = ChecklistItem("size of 0", ("empty",))
ONES = ChecklistItem("all sizes 1", ("ones",))
STRIDED = ChecklistItem("non-contiguous tensor", ("strided",))
FLOAT32 = ChecklistItem("float32", ("Float",), True)
FLOAT64 = ChecklistItem("float64", ("Double",), True)
INT32 = ChecklistItem("int32", ("Int",), True)
INT64 = ChecklistItem("int64", ("Long",), True)
BOOL = ChecklistItem("bool", ("Bool",))
NARROW = ChecklistItem("narrow integers", ("Char", "Byte", "Short"))
POSITIVE = ChecklistItem("positive values", ("positive",), True)
NEGATIVE = ChecklistItem("negative values", ("negative",), True)
ZERO = ChecklistItem("zeros", ("zero",), True)
NONFINITE = ChecklistItem("NaN or infinity", ("nonfinite",))
EXTREME = ChecklistItem("extreme values", ("extreme",))
SIGNED_ZERO = ChecklistItem("negative zero", ("negative_zero",))

ITEMS = (
    *(SCALAR, SMALL, LARGE, EMPTY, ONES, STRIDED),
    *(FLOAT32, FLOAT64, INT32, INT64, BOOL, NARROW),
    *(POSITIVE, NEGATIVE, ZERO, NONFINITE, EXTREME, SIGNED_ZERO),
)
