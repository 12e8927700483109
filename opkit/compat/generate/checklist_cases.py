"""The cases for the checklist's shapes, dtypes and values, all made from one call that works."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from opkit.compat import checklist
from opkit.compat.checklist import ChecklistItem
from opkit.compat.generate.calls import (
    FLOATING,
    PlannedCase,
    Shape,
    TensorSpec,
    TorchAnswer,
    Values,
)
from opkit.compat.generate.candidates import DEFINITE, POSITIVE, SMALL_SHAPES, main_parameter_of
from opkit.compat.generate.search import ArgumentSearch, Attempt
from opkit.compat.signatures import OPTIONS

_TRIALS = 60

_Attempts = Iterator[tuple[str, ChecklistItem, Attempt | None]]
"""For each case, its label, its row of the checklist, and the call if there is one."""


@dataclass(frozen=True)
class _ShapeClass:
    label: str
    item: ChecklistItem
    shapes: tuple[Shape, ...]
    holds: Callable[[Shape], bool]


_SHAPES = (
    _ShapeClass(
        "SmallShape", checklist.SMALL, SMALL_SHAPES, lambda s: bool(s) and 0 < math.prod(s) <= 64
    ),
    _ShapeClass("ScalarTensor", checklist.SCALAR, ((),), lambda s: not s),
    _ShapeClass(
        "LargeShape",
        checklist.LARGE,
        ((100, 100), (10_000,), (4, 50, 50), (1, 4, 50, 50), (1, 10, 10, 10, 10), (5000, 3)),
        lambda s: math.prod(s) >= 10_000,
    ),
    _ShapeClass(
        "ZeroSize",
        checklist.EMPTY,
        ((2, 0), (0,), (0, 0), (0, 2, 3), (0, 2, 4, 4)),
        lambda s: 0 in s,
    ),
    _ShapeClass(
        "AllOneShape",
        checklist.ONES,
        ((1, 1, 1), (1,), (1, 1), (1, 1, 1, 1)),
        lambda s: set(s) == {1},
    ),
)
_DTYPES = (
    ("Float32", checklist.FLOAT32, "Float"),
    ("Float64", checklist.FLOAT64, "Double"),
    ("Int32", checklist.INT32, "Int"),
    ("Int64", checklist.INT64, "Long"),
    ("Bool", checklist.BOOL, "Bool"),
    ("Int8", checklist.NARROW, "Char"),
    ("UInt8", checklist.NARROW, "Byte"),
    ("Int16", checklist.NARROW, "Short"),
)
_VALUES: tuple[tuple[str, ChecklistItem, Values], ...] = (
    ("PositiveValues", checklist.POSITIVE, POSITIVE),
    ("NegativeValues", checklist.NEGATIVE, tuple(-each for each in POSITIVE)),
    ("ZeroValues", checklist.ZERO, (0.0,)),
    ("NanValues", checklist.NONFINITE, (math.nan, 1.5, -2.0)),
    ("InfValues", checklist.NONFINITE, (math.inf, -math.inf, 1.5)),
    ("ExtremeValues", checklist.EXTREME, (1e38, 1e-38, -1e-38)),
    ("SignedZeros", checklist.SIGNED_ZERO, (-0.0, 0.0)),
)


def checklist_cases(
    search: ArgumentSearch, base: Attempt
) -> Iterator[tuple[ChecklistItem, PlannedCase | None]]:
    """Yield each row with its case, or with None if the function cannot be given such an input."""
    for attempts in (_shapes, _dtypes, _values):
        for label, item, found in attempts(search, base):
            if found and found.answer.is_testable:
                yield item, PlannedCase(label, found.call, found.answer)
            else:
                yield item, None


def _shapes(search: ArgumentSearch, base: Attempt) -> _Attempts:
    main_parameter, main_input = main_parameter_of(search.overload), base.main_input
    for row in _SHAPES:
        shapes = sorted(row.shapes, key=lambda shape: len(shape) != len(main_input.shape))
        if row.holds(main_input.shape):
            shapes.insert(0, main_input.shape)
        main_inputs = [replace(main_input, shape=shape) for shape in shapes]
        main_inputs.append(replace(main_inputs[0], values=DEFINITE))
        found: Attempt | None
        if main_parameter:
            found = _working_or_first(search, main_inputs)
        else:
            # A function such as arange takes no shape, so it is its result that must have one.
            found = search.first(main_inputs, _TRIALS, _returns_such_shape(row))
        yield row.label, row.item, found
    if main_parameter and main_parameter.holds_tensors:
        shapes = [s for s in (main_input.shape, *SMALL_SHAPES) if sum(size > 1 for size in s) > 1]
        main_inputs = [replace(main_input, shape=each, is_transposed=True) for each in shapes]
        yield "NonContiguous", checklist.STRIDED, _working_or_first(search, main_inputs)


def _working_or_first(search: ArgumentSearch, main_inputs: list[TensorSpec]) -> Attempt:
    """Return a call that works. If none does, the case is whether Paddle refuses the first too."""
    return search.first(main_inputs, _TRIALS) or next(search.attempts(main_inputs[0]))


def _returns_such_shape(row: _ShapeClass) -> Callable[[TorchAnswer], bool]:
    return lambda answer: any(row.holds(each.shape) for each in answer.tensors)


def _dtypes(search: ArgumentSearch, base: Attempt) -> _Attempts:
    """Yield the base call in each dtype, working or not: a refused dtype is worth a case too."""
    is_typed = any(p.holds_tensors or p.type == OPTIONS for p in search.overload.parameters)
    for label, item, dtype in _DTYPES:
        attempts = search.attempts(replace(base.main_input, dtype=dtype))
        yield label, item, next(attempts) if is_typed else None


def _values(search: ArgumentSearch, base: Attempt) -> _Attempts:
    main_parameter, parameters = main_parameter_of(search.overload), search.overload.parameters
    scalars = [each.name for each in parameters if each.type == "Scalar" and each.name != "step"]
    for label, item, values in _VALUES:
        if not item.is_mandatory and base.main_input.dtype not in FLOATING:
            continue
        if main_parameter and main_parameter.holds_tensors:
            yield label, item, next(search.attempts(replace(base.main_input, values=values)))
        elif scalars:
            yield label, item, next(search.attempts(base.main_input, {scalars[-1]: values[0]}))
        else:
            yield label, item, None
