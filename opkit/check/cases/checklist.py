"""The cases that every op is put through, made from op.yaml alone."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.check.cases import values
from opkit.check.cases.attributes import Attributes, list_lengths
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.layouts import Layout, Layouts
from opkit.check.cases.recipe import Recipe
from opkit.check.cases.values import ValuePattern
from opkit.run.host.targets import Ability
from opkit.run.limits import why_too_large
from opkit.run.tensors import TensorRef
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec
from opkit.spec.shapes import MAX_RANK

MEDIUM = 300
LARGE = 10_000
VERY_LARGE = 70_000
"""Above 2^16, where a product of two sizes overflows 32 bits and a grid's y dimension ends."""
GRID_FILLING = 1_100_000
"""Above 2^20, which is what 1,024 blocks of 1,024 threads cover, or 4,096 of 256."""

_RANDOM_CASES = 12
_TILES = (32, 64, 128, 256, 512, 1024, 2048)
_EVERY_TILE_EDGE = (*(tile + step for tile in _TILES for step in (-1, 0, 1)), 96, 768)
_SOME_TILE_EDGES = (33, 64, 255, 1024)
_MOST_AT_A_TILE_EDGE = 2**15
_MOST_WITH_A_LONG_DIMENSION = 2**19
_PROMISED_RANK = 5
"""Many of Paddle's ops stop at the six dimensions of their Eigen code, and some add one."""


class Checklist:
    """The recipes for one dtype. To add a kind of case, yield its recipes from `full`."""

    def __init__(self, spec: OpSpec, dtype: str, seed: int, scale: float = 1.0) -> None:
        self._spec = spec
        self._dtype = DTYPES[dtype]
        self._scale = scale
        # What depends on sizes alone is tried in full with one dtype, and in part with the others.
        self._is_first_dtype = dtype == spec.dtypes[0]
        self._rng = np.random.default_rng([seed, self._dtype.code])
        self._counts = {arg.name: _usual_count(spec, arg) for arg in spec.forward.inputs}
        self._layouts = Layouts(spec, self._counts)
        if why := why_too_large(self._lowest_rank().size):
            raise OpkitError(
                Message("op.yaml: cases: a small input has {size}. Give smaller shapes.", size=why)
            )

    def quick(self) -> Iterator[Recipe]:
        yield from self._small()
        yield from list(self._empty())[:3]
        yield from list(self._broadcast())[:1]
        yield self._medium(next(self._layouts.grown(MEDIUM)))
        if self._spec.forward.inputs:
            yield from (each for each in self._values_in_all_inputs() if each.pattern.is_quick)
            yield from (each for each in self._value_pairs() if each.pattern.is_quick)
        yield from self._presence()
        # An op with no tensor input has only its attributes to vary, so none is passed over.
        step = 3 if self._spec.forward.inputs else 1
        yield from list(self._attribute_choices(self._layouts))[::step][:12]
        yield from self._random(2)

    def full(self) -> Iterator[Recipe]:
        yield from self._small()
        if self._spec.forward.inputs:
            for recipe in self._empty():
                yield from self._along_each_axis(recipe)
            yield from self._broadcast()
            yield from self._presence()
            yield from self._same_inputs()
            yield from self._mixed_dtypes()
            yield from self._values_in_all_inputs()
            yield self._few_with_zeros()
            yield from self._value_pairs()
            yield from self._values_in_one_input()
            yield from self._high_ranks()
            yield from self._tile_edges()
            yield from self._large()
        yield from self._attribute_choices(self._layouts)
        if self._spec.forward.attributes and (absent := self._optional_inputs):
            layouts = Layouts(self._spec, self._counts | dict.fromkeys(absent, 0))
            yield from self._attribute_choices(layouts)
        yield from self._random(round(_RANDOM_CASES * self._scale))

    def sized(self, elements: int) -> Iterator[Recipe]:
        """Yield recipes with a tensor of this size if the shapes allow, in each proportion."""
        for layout in self._layouts.grown(elements):
            yield Recipe(CaseKind.LARGE, Message("sized"), self._layouts, layout)

    def draw(self, recipe: Recipe) -> Case:
        return recipe.draw(self._dtype, self._rng)

    @property
    def _optional_inputs(self) -> tuple[str, ...]:
        forward = self._spec.forward
        return tuple(arg.name for arg in forward.inputs if arg.name in forward.optional)

    def _small(self) -> Iterator[Recipe]:
        layouts = self._layouts
        for group in ((2, 3), (5,), (2, 3, 4), (3, 2, 1, 2)):
            yield Recipe(CaseKind.SMALL, Message("small"), layouts, layouts.small(group))
        if self._spec.forward.inputs:
            yield self._lowest_rank()
            yield Recipe(
                CaseKind.SPECIAL_SHAPE, Message("all ones"), layouts, layouts.uniform(1, 3)
            )
            yield Recipe(CaseKind.SPECIAL_SHAPE, Message("square"), layouts, layouts.uniform(3, 2))

    def _lowest_rank(self) -> Recipe:
        layouts = self._layouts
        return Recipe(CaseKind.LOWEST_RANK, Message("lowest rank"), layouts, layouts.small(()))

    def _empty(self) -> Iterator[Recipe]:
        for layout in self._layouts.empties():
            yield Recipe(CaseKind.EMPTY, Message("empty"), self._layouts, layout)

    def _broadcast(self) -> Iterator[Recipe]:
        for layout in self._layouts.broadcasts():
            yield Recipe(CaseKind.BROADCAST, Message("broadcast"), self._layouts, layout)

    def _medium(self, layout: Layout) -> Recipe:
        return Recipe(CaseKind.MEDIUM, Message("medium"), self._layouts, layout)

    def _high_ranks(self) -> Iterator[Recipe]:
        for rank in range(_PROMISED_RANK, MAX_RANK + 1) if self._is_first_dtype else (6,):
            if layout := self._layouts.of_rank(rank):
                title = Message("rank {rank}", rank=rank)
                recipe = Recipe(CaseKind.HIGH_RANK, title, self._layouts, layout)
                recipe = replace(recipe, is_optional=rank > _PROMISED_RANK, is_structural=False)
                yield from self._along_each_axis(recipe) if rank == _PROMISED_RANK else [recipe]

    def _tile_edges(self) -> Iterator[Recipe]:
        seen = []
        for size in _EVERY_TILE_EDGE if self._is_first_dtype else _SOME_TILE_EDGES:
            for layout in self._layouts.with_size(size):
                title = Message("size {size}", size=size)
                recipe = Recipe(
                    CaseKind.TILE_EDGE, title, self._layouts, layout, is_structural=False
                )
                # Rules and fixed sizes may make two layouts the same.
                if recipe.size <= _MOST_AT_A_TILE_EDGE and recipe.shapes not in seen:
                    seen.append(recipe.shapes)
                    yield self._along_longest_axis(recipe)

    def _large(self) -> Iterator[Recipe]:
        """Yield each proportion at growing sizes. A smaller case shows whether a larger can run."""
        layouts, count = self._layouts, round(LARGE * self._scale)
        goes_on = self._is_first_dtype and self._scale >= 1
        long = list(layouts.long(VERY_LARGE))
        steps = list(
            zip(*map(layouts.grown, (MEDIUM, count, VERY_LARGE, GRID_FILLING)), strict=True)
        )
        for index, (medium, layout, very_large, grid_filling) in enumerate(steps):
            yield replace(self._medium(medium), is_structural=index == 0)
            large = self._large_of(layout)
            yield large
            if index > 0:
                # A long sum of one sign is where a narrow accumulator gives itself away.
                yield replace(large, title=Message("large positive"), pattern=values.POSITIVE)
                # It is one dimension, and not the tensor, that has to be beyond a grid's y.
                if self._large_of(long[index - 1]).size <= _MOST_WITH_A_LONG_DIMENSION:
                    very_large = long[index - 1]
            if goes_on and self._large_of(very_large).size >= VERY_LARGE:
                yield self._very_large(very_large)
                yield replace(self._very_large(grid_filling), needs=Ability.LAUNCHES)
        with_rows = zip(*map(layouts.long, (MEDIUM, count // 2, VERY_LARGE)), strict=True)
        for medium, layout, very_large in list(with_rows)[len(steps) - 1 :]:
            if goes_on and self._large_of(very_large).size <= _MOST_WITH_A_LONG_DIMENSION:
                yield replace(self._medium(medium), is_structural=False)
                yield self._along_last_axis(self._large_of(layout))
                yield self._along_last_axis(self._very_large(very_large))

    def _large_of(self, layout: Layout) -> Recipe:
        return Recipe(CaseKind.LARGE, Message("large"), self._layouts, layout, is_structural=False)

    def _very_large(self, layout: Layout) -> Recipe:
        kind, title = CaseKind.VERY_LARGE, Message("very large")
        return replace(self._large_of(layout), kind=kind, title=title, is_optional=True)

    def _along_last_axis(self, recipe: Recipe) -> Recipe:
        for arg in self._spec.forward.attributes:
            if self._spec.domain(arg.name).axis_of and not arg.type.is_list:
                return replace(recipe, fixed={arg.name: -1})
        return recipe

    def _same_inputs(self) -> Iterator[Recipe]:
        layouts = self._layouts
        recipe = Recipe(
            CaseKind.SAME_INPUTS, Message("same inputs"), layouts, layouts.uniform(3, 2)
        )

        def demands(ref: TensorRef) -> object:
            domain = self._spec.domain(ref.name)
            return recipe.shapes[ref], domain.dtype, domain.range, domain.choices

        pairs = itertools.combinations(recipe.shapes, 2)
        for pair in [(a, b) for a, b in pairs if demands(a) == demands(b)][:3]:
            yield replace(recipe, same=pair, is_structural=False)

    def _mixed_dtypes(self) -> Iterator[Recipe]:
        """Yield an input of the next dtype in op.yaml among others of this one, and the reverse."""
        spec, own = self._spec, self._dtype.name
        layout = self._layouts.small()
        refs = [ref for ref in self._layouts.shapes(layout)[0] if not spec.domain(ref.name).dtype]
        others = spec.dtypes[spec.dtypes.index(own) + 1 :][:1] if own in spec.dtypes else ()
        if len(refs) < 2 or not others:
            return
        recipe = Recipe(CaseKind.MIXED_DTYPES, Message("mixed dtypes"), self._layouts, layout)
        recipe = replace(recipe, is_optional=True, is_structural=False, needs=Ability.PROMOTION)
        yield replace(recipe, dtypes={refs[0]: others[0]})
        yield replace(recipe, dtypes=dict.fromkeys(refs[1:], others[0]))

    def _attributes_for(self, recipe: Recipe) -> Attributes:
        return recipe.plain_attributes(self._dtype, self._rng)

    def _along_longest_axis(self, recipe: Recipe) -> Recipe:
        for arg in self._spec.forward.attributes:
            shape = recipe.shapes.get(TensorRef(self._spec.domain(arg.name).axis_of or ""), ())
            # Half of them keep a random axis, for a tile may also lie across the axis.
            if len(shape) > 1 and not arg.type.is_list and self._rng.random() < 0.5:
                return replace(recipe, fixed={arg.name: shape.index(max(shape))})
        return recipe

    def _along_each_axis(self, recipe: Recipe) -> Iterator[Recipe]:
        attributes = self._attributes_for(recipe)
        if not attributes.axis_names:
            yield recipe
            return
        name = attributes.axis_names[0]
        for axis in attributes.choices[name]:
            # A negative axis would only name one of these dimensions again.
            if axis is None or np.all(np.array(axis) >= 0):
                yield replace(recipe, fixed={name: axis})

    def _attribute_choices(self, layouts: Layouts) -> Iterator[Recipe]:
        recipe = Recipe(
            CaseKind.ATTRIBUTES, Message("attributes"), layouts, layouts.small((2, 3, 4))
        )
        for index, fixed in enumerate(self._attributes_for(recipe).every_choice()):
            yield replace(recipe, fixed=fixed, is_structural=index < 4)

    def _presence(self) -> Iterator[Recipe]:
        """Yield each optional input absent, then all of them, then each list at several lengths."""

        def recipe(title: str, counts: dict[str, int], absent: tuple[str, ...] = ()) -> Recipe:
            layouts = Layouts(self._spec, self._counts | counts)
            return Recipe(CaseKind.PRESENCE, title, layouts, layouts.small(), absent=absent)

        forward, optional = self._spec.forward, self._optional_inputs
        for name in optional:
            yield recipe(Message("no {input}", input=name), {name: 0}, (name,))
        if len(optional) > 1:
            yield recipe(Message("no optional input"), dict.fromkeys(optional, 0), optional)
        for arg in forward.inputs:
            if arg.type.is_list:
                lengths = list_lengths(self._spec, arg.name)
                for length in dict.fromkeys([*lengths[:3], *lengths[-1:]]):
                    yield recipe(Message("list of {length}", length=length), {arg.name: length})

    def _value_patterns(self) -> list[ValuePattern]:
        patterns = list(values.FOR_ALL_DTYPES)
        if self._dtype.is_floating:
            patterns += values.FOR_FLOATS
        if any(self._spec.domain(arg.name).range for arg in self._spec.forward.inputs):
            patterns += values.FOR_RANGES
        return patterns

    def _with_values(self, pattern: ValuePattern, layout: Layout) -> Recipe:
        kind = CaseKind.SPECIAL_VALUES
        return Recipe(kind, pattern.title, self._layouts, layout, pattern, is_structural=False)

    def _values_in_all_inputs(self) -> Iterator[Recipe]:
        for pattern in self._value_patterns():
            yield self._with_values(pattern, self._layouts.small((3, 4)))

    def _few_with_zeros(self) -> Recipe:
        recipe = self._with_values(values.SOME_ZEROS, self._layouts.uniform(2, 1))
        return replace(recipe, title=Message("few with zeros"))

    def _value_pairs(self) -> Iterator[Recipe]:
        for pattern in values.FLOAT_PAIRS if self._dtype.is_floating else values.INTEGER_PAIRS:
            yield self._with_values(pattern, next(self._layouts.grown(values.PAIR_COUNT)))

    def _values_in_one_input(self) -> Iterator[Recipe]:
        """With the other inputs ordinary, nothing else can explain away what one input does."""
        inputs = self._spec.forward.inputs
        if len(inputs) < 2:
            return
        for arg in inputs:
            for recipe in self._values_in_all_inputs():
                if recipe.pattern.is_tried_alone:
                    title = Message("{values} in {input}", values=recipe.title, input=arg.name)
                    yield replace(recipe, title=title, only_tensor=arg.name)

    def _random(self, count: int) -> Iterator[Recipe]:
        patterns, rng = self._value_patterns(), self._rng
        for _ in range(count):
            counts = dict(self._counts)
            for arg in self._spec.forward.inputs:
                if arg.name in self._spec.forward.optional and rng.random() < 0.4:
                    counts[arg.name] = 0
            layouts = Layouts(self._spec, counts)
            pattern = (
                patterns[rng.integers(len(patterns))] if rng.random() < 0.4 else values.ORDINARY
            )
            layout = layouts.random(rng)
            yield Recipe(
                CaseKind.RANDOM, Message("random"), layouts, layout, pattern, is_structural=False
            )


def _usual_count(spec: OpSpec, arg: Arg) -> int:
    """Return how many tensors an input has by default. For a list, that is as near 2 as may be."""
    if not arg.type.is_list:
        return 1
    return min(list_lengths(spec, arg.name), key=lambda length: abs(length - 2))
