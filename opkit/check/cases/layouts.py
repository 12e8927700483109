"""Shapes for an op's inputs that fit the patterns in `cases`."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from opkit.check.cases.case import Axes
from opkit.run.tensors import TensorRef
from opkit.spec.literals import evaluate
from opkit.spec.op_spec import OpSpec
from opkit.spec.shapes import Dim

Shape = tuple[int, ...]

_SHARED = (Dim("shared shape", variadic=True),)
_SMALL_SIZES = (3, 4, 2, 5)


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
        self._patterns: dict[TensorRef, tuple[Dim, ...]] = {}
        for arg in spec.forward.inputs:
            shape = spec.domain(arg.name).shape
            for index in range(counts[arg.name]):
                ref = TensorRef(arg.name, index if arg.type.is_list else None)
                self._patterns[ref] = tuple(
                    replace(dim, text=f"_{len(self._patterns)}_{at}") if dim.is_anonymous else dim
                    for at, dim in enumerate(_SHARED if shape is None else shape)
                )
        # An absent input's names may still be needed by arithmetic in another's pattern.
        declared = [dim for domain in spec.cases.values() for dim in domain.shape or ()]
        dims = [dim for pattern in self._patterns.values() for dim in pattern]
        dims += [dim for dim in declared if not dim.is_anonymous]
        self._groups = list(dict.fromkeys(dim.text for dim in dims if dim.variadic))
        self._singles = list(dict.fromkeys(d.text for d in dims if d.is_free and not d.variadic))

    def shapes(self, layout: Layout) -> tuple[dict[TensorRef, Shape], Axes]:
        shapes, axes = {}, {}
        for ref, pattern in self._patterns.items():
            lacking, ones = layout.broadcast.get(ref, (0, frozenset()))
            sizes: list[int] = []
            names: list[str | None] = []
            turn = itertools.count()
            for dim in pattern:
                each: list[tuple[str | None, int]]
                if dim.variadic:
                    each = [(f"{dim.text}.{i}", n) for i, n in enumerate(layout.groups[dim.text])]
                elif dim.is_free:
                    each = [(dim.text, layout.singles[dim.text])]
                else:
                    each = [(None, max(0, evaluate(dim.text, layout.singles)))]
                if dim.broadcasts:
                    each = [(name, 1 if next(turn) in ones else size) for name, size in each]
                    each = each[lacking if dim.variadic else 0 :]
                names += [name for name, _ in each]
                sizes += [size for _, size in each]
            shapes[ref], axes[ref] = tuple(sizes), tuple(names)
        # A name that arithmetic depends on cannot be sliced without leaving the pattern.
        dims = [dim for pattern in self._patterns.values() for dim in pattern]
        tied = {name for dim in dims if not dim.is_free and not dim.variadic for name in dim.names}
        return shapes, {k: tuple(None if n in tied else n for n in v) for k, v in axes.items()}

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

    def _grow(self, layout: Layout, elements: int, names: list[str]) -> Layout:
        def longer(size: int) -> int:
            return size + 2 * (size // 32) + (1 if size < 16 else 2)

        for _ in range(400):
            largest = max(map(math.prod, self.shapes(layout)[0].values()), default=elements)
            # An op may well cost the product of all its sizes, as an outer product does.
            sizes = [*layout.singles.values(), *map(math.prod, layout.groups.values())]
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
