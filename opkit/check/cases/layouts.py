"""Shapes for an op's inputs that fit the patterns in `cases`."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from opkit.check.cases.case import Axes
from opkit.check.cases.constraints import Constraints, Shape, place_of_axis
from opkit.run.tensors import Args, TensorRef
from opkit.spec.expressions import Names, value_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.shapes import MAX_RANK, Dim

_SHARED = (Dim("shared shape", variadic=True),)
_SMALL_SIZES = (3, 4, 2, 5)
_LARGEST_SQUARE = 129
"""Tiles of two dimensions are no larger than 128, and an op may cost the product of its sizes."""


@dataclass(frozen=True)
class Layout:
    """A size for every name in the patterns."""

    groups: dict[str, Shape]
    singles: dict[str, int]
    broadcast: dict[TensorRef, tuple[int, frozenset[int]]] = field(default_factory=dict)
    """By tensor: how many leading dimensions it lacks, and which of its others are 1."""


class Layouts:
    """Makes layouts, for one choice of which optional inputs are there and how long lists are."""

    def __init__(self, spec: OpSpec, counts: dict[str, int]) -> None:
        self._spec = spec
        self._patterns: dict[TensorRef, tuple[Dim, ...]] = {}
        for arg in spec.forward.inputs:
            shape = spec.domain(arg.name).shape
            for index in range(counts[arg.name]):
                ref = TensorRef(arg.name, index if arg.type.is_list else None)
                self._patterns[ref] = tuple(
                    _named(dim, f"_{len(self._patterns)}_{at}")
                    for at, dim in enumerate(_SHARED if shape is None else shape)
                )
        own = [part for pattern in self._patterns.values() for dim in pattern for part in dim.parts]
        # An absent input's names may still be needed by arithmetic in another's pattern.
        declared = [dim for domain in spec.cases.values() for dim in domain.dims]
        dims = own + [dim for dim in declared if not dim.is_anonymous]
        self._groups = list(dict.fromkeys(dim.text for dim in dims if dim.variadic))
        self._singles = list(dict.fromkeys(d.text for d in dims if d.is_free and not d.variadic))
        self._ruled = [dim for dim in dims if dim.rules]
        self._with_axis = {dim.text for dim in dims if dim.along}
        # A name that arithmetic depends on cannot be sliced without leaving the pattern.
        self._tied = {name for dim in own if not dim.is_free for name in dim.names}
        # Until the attributes are drawn, each number counts as 1 and each axis as the last.
        self._stand_ins: Args = {}
        for arg in spec.forward.attributes:
            number = -1 if spec.domain(arg.name).axis_of else 1
            self._stand_ins[arg.name] = [number] * MAX_RANK if arg.type.is_list else number

    def constraints(self, layout: Layout, attributes: Args | None = None) -> Constraints:
        """Return the sizes of a layout, changed as far as the rules in the patterns demand."""
        names: Args = self._stand_ins | (attributes or {}) | layout.singles
        for name, group in layout.groups.items():
            names[name] = [3] if name in self._with_axis and not group else list(group)
        constraints = Constraints(self._spec, names)
        # A rule may name a size that has rules itself. Each pass settles one more link of that.
        for _, dim in itertools.product(range(len(self._ruled)), self._ruled):
            if dim.variadic:
                names[dim.text] = [constraints.fitted(dim, size) for size in names[dim.text]]
            else:
                names[dim.text] = constraints.fitted(dim, names[dim.text])
        return constraints

    def shapes(
        self, layout: Layout, attributes: Args | None = None
    ) -> tuple[dict[TensorRef, Shape], Axes]:
        names, shapes, axes = self.constraints(layout, attributes).names, {}, {}
        for ref, pattern in self._patterns.items():
            lacking, ones = layout.broadcast.get(ref, (0, frozenset()))
            dims: list[tuple[str | None, int]] = []
            turn = itertools.count()
            for dim in pattern:
                each = _named_sizes(dim, names)
                if dim.broadcasts:
                    each = [(name, 1 if next(turn) in ones else size) for name, size in each]
                    each = each[lacking if dim.variadic else 0 :]
                dims += each
            shapes[ref] = tuple(size for _, size in dims)
            axes[ref] = tuple(None if name in self._tied else name for name, _ in dims)
        return shapes, axes

    def small(self, group: Shape = (2, 3)) -> Layout:
        """Return a layout whose names have different sizes, so that mixing them up shows."""
        return Layout(
            {name: group[index:] + group[:index] for index, name in enumerate(self._groups)},
            dict(zip(self._singles, itertools.cycle(_SMALL_SIZES), strict=False)),
        )

    def uniform(self, size: int, rank: int) -> Layout:
        return Layout(
            dict.fromkeys(self._groups, (size,) * rank), dict.fromkeys(self._singles, size)
        )

    def empties(self) -> Iterator[Layout]:
        """Yield layouts in which each dimension is 0 in turn."""
        for name in self._singles:
            layout = self.small((2,))
            yield replace(layout, singles=layout.singles | {name: 0})
        for name in self._groups:
            for group in ((2, 0), (0,), (0, 3), (2, 0, 3)):
                layout = self.small((2, 3, 4)[: len(group)])
                yield replace(layout, groups=layout.groups | {name: group})

    def grown(self, elements: int) -> Iterator[Layout]:
        """Yield layouts with a tensor of this size: with all dimensions longer, then each alone."""
        yield self._grow(self.small((2, 3)), elements, self._groups + self._singles)
        for name in self._groups + self._singles:
            yield self._grow(self.small((3,)), elements, [name])

    def of_rank(self, rank: int) -> Layout | None:
        """Return a layout whose highest rank is this, or None if the patterns fix a lower one."""
        fixed = max(map(len, self.shapes(self.small((1,)))[0].values()), default=0) - 1
        if not self._groups or rank <= fixed:
            return None
        # Neighbouring sizes differ, and the last is not 1, so a dimension that is missed shows.
        layout = self.small((2, 1, 2, 1, 2, 1, 2, 3, 2)[fixed - rank :])
        return layout if max(map(len, self.shapes(layout)[0].values())) == rank else None

    def with_size(self, size: int) -> Iterator[Layout]:
        """Yield layouts in which each name has exactly this size in turn, and then all do."""
        base = self.small((3,))
        for name in self._groups:
            for group in ((size,), (3, size)):
                yield replace(base, groups=base.groups | {name: group})
        for name in self._singles:
            yield replace(base, singles=base.singles | {name: size})
        if size > _LARGEST_SQUARE:
            return
        if len(self._singles) > 1:
            yield replace(self.uniform(size, 0), groups=base.groups)
        elif self._groups:
            yield self.uniform(size, 1 if self._singles else 2)

    def long(self, size: int) -> Iterator[Layout]:
        """Yield layouts in which one dimension has this size and all others are as small as 2.

        They come in the order of `grown`, and then come those with the rows of each group.
        """
        base = self.uniform(2, 1)
        for name in self._groups:
            yield replace(base, groups=base.groups | {name: (size,)})
        for name in self._singles:
            yield replace(base, singles=base.singles | {name: size})
        for name in self._groups:
            yield replace(base, groups=base.groups | {name: (size, 2)})

    def _grow(self, layout: Layout, elements: int, names: list[str]) -> Layout:
        def longer(size: int) -> int:
            return size + 2 * (size // 32) + (1 if size < 16 else 2)

        for _ in range(400):
            largest = max(map(math.prod, self.shapes(layout)[0].values()), default=elements)
            # An op may well cost the product of all its sizes, as an outer product does.
            fitted = self.constraints(layout).names
            sizes = [fitted[name] for name in self._singles]
            sizes += [math.prod(fitted[name]) for name in self._groups]
            if largest >= elements or (len(names) > 1 and math.prod(sizes) > 200 * elements):
                break
            layout = Layout(
                {k: tuple(map(longer, v)) if k in names else v for k, v in layout.groups.items()},
                {k: longer(v) if k in names else v for k, v in layout.singles.items()},
            )
        return layout

    def broadcasts(self) -> Iterator[Layout]:
        refs = [k for k, pattern in self._patterns.items() if any(d.broadcasts for d in pattern)]
        if not refs:
            return
        for group in ((3, 4), (2, 3, 4), (0, 3)):
            both_ways = {k: (0, frozenset(range(i % 2, 9, 2))) for i, k in enumerate(refs)}
            yield replace(self.small(group), broadcast=both_ways)
        for ref in refs:
            for lacking, ones in ((1, ()), (2, ()), (0, range(9))):
                yield replace(self.small((2, 3)), broadcast={ref: (lacking, frozenset(ones))})

    def random(self, rng: np.random.Generator) -> Layout:
        def size() -> int:
            return int(
                rng.choice(
                    (0, 1, 2, 3, 4, 5, 7, 17), p=(0.03, 0.15, 0.2, 0.2, 0.15, 0.1, 0.1, 0.07)
                )
            )

        most = 4 if len(self._singles) < 2 else 2
        rank = int(rng.integers(0, most + 1))
        return Layout(
            {name: tuple(size() for _ in range(rank)) for name in self._groups},
            {name: size() for name in self._singles},
            {
                ref: (
                    int(rng.random() < 0.2),
                    frozenset(np.flatnonzero(rng.random(9) < 0.3).tolist()),
                )
                for ref in self._patterns
            },
        )


def _named(dim: Dim, name: str) -> Dim:
    """Return a dimension with a name of its own in each place where it has none."""
    if dim.along:
        dim = replace(dim, along=(dim.along[0], _named(dim.along[1], f"{name}_along")))
    return replace(dim, text=name) if dim.is_anonymous else dim


def _named_sizes(dim: Dim, names: Names) -> list[tuple[str | None, int]]:
    """Return the dimensions that one word of a pattern stands for. A computed one has no name."""
    if dim.variadic:
        group: list[tuple[str | None, int]]
        group = [(f"{dim.text}.{at}", size) for at, size in enumerate(names[dim.text])]
        if dim.along:
            # Sizes are planned with the axis as the last, so an axis of None must count as that.
            axis = names[dim.along[0]]
            if (at := place_of_axis(-1 if axis is None else axis, len(group))) is not None:
                group[at : at + 1] = _named_sizes(dim.along[1], names)
        return group
    if dim.is_free:
        return [(dim.text, names[dim.text])]
    with suppress(ValueError):  # As for n // k when k is 0. The references then decide.
        return [(None, max(0, int(value_of(dim.text, names))))]
    return [(None, 0)]
