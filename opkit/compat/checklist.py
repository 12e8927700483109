"""The rows of PaddleCppAPITest's checklist for a test's inputs."""

from dataclasses import dataclass

WAIVER = "Not applicable"
"""A comment `// Not applicable: ROW, ROW. Why.` excuses a file from rows."""


@dataclass(frozen=True)
class Item:
    name: str
    facts: tuple[str, ...]
    """Any one of these, as native/observer.cc logs them, covers it."""
    is_mandatory: bool = False


SCALAR = Item("0-d tensor", ("scalar",), True)
SMALL = Item("small shape", ("small",), True)
LARGE = Item("large shape", ("large",), True)
EMPTY = Item("size of 0", ("empty",))
ONES = Item("all sizes 1", ("ones",))
STRIDED = Item("non-contiguous tensor", ("strided",))
FLOAT32 = Item("float32", ("Float",), True)
FLOAT64 = Item("float64", ("Double",), True)
INT32 = Item("int32", ("Int",), True)
INT64 = Item("int64", ("Long",), True)
BOOL = Item("bool", ("Bool",))
NARROW = Item("narrow integers", ("Char", "Byte", "Short"))
POSITIVE = Item("positive values", ("positive",), True)
NEGATIVE = Item("negative values", ("negative",), True)
ZERO = Item("zeros", ("zero",), True)
NONFINITE = Item("NaN or infinity", ("nonfinite",))
EXTREME = Item("extreme values", ("extreme",))
SIGNED_ZERO = Item("negative zero", ("negative_zero",))

ITEMS = (
    *(SCALAR, SMALL, LARGE, EMPTY, ONES, STRIDED),
    *(FLOAT32, FLOAT64, INT32, INT64, BOOL, NARROW),
    *(POSITIVE, NEGATIVE, ZERO, NONFINITE, EXTREME, SIGNED_ZERO),
)
