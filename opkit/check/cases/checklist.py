"""The cases that every op is put through, made from op.yaml alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.check.cases import values
from opkit.check.cases.attributes import Attributes, list_lengths
from opkit.check.cases.case import Case, CaseKind
from opkit.check.cases.layouts import Layout, Layouts, Shape
from opkit.check.cases.values import ValuePattern
from opkit.run.limits import why_too_large
from opkit.run.tensors import Args, TensorRef
from opkit.spec.dtypes import DTYPES
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec

LARGE = 10_000
MEDIUM = 300
"""The number of elements in the largest input of a large case, and of a medium one."""
_RANDOM_CASES = 12


@dataclass(frozen=True)
class Recipe:
    """A case with its random parts left open, so that it can be drawn again if it is refused."""

    kind: CaseKind
    title: str
    layouts: Layouts
    layout: Layout
    pattern: ValuePattern = values.ORDINARY
    only_tensor: str | None = None
    """If given, only this input gets the pattern, and the others get ordinary values."""
    fixed: Args = field(default_factory=dict)
    """The attributes that are not drawn."""
    absent: tuple[str, ...] = ()
    """The optional inputs that are left out on purpose."""
    is_structural: bool = True

    @property
    def shapes(self) -> dict[TensorRef, Shape]:
        return self.layouts.shapes(self.layout)[0]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))


class Checklist:
    """The recipes for one dtype. To add a kind of case, yield its recipes from `full`."""

    def __init__(self, spec: OpSpec, dtype: str, seed: int, scale: float = 1.0) -> None:
        self._spec = spec
        self._dtype = DTYPES[dtype]
        self._scale = scale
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
        yield from list(self._attribute_choices())[::step][:12]
        yield from self._random(2)

    def full(self) -> Iterator[Recipe]:
        yield from self._small()
        if self._spec.forward.inputs:
            for recipe in self._empty():
                yield from self._along_each_axis(recipe)
            yield from self._broadcast()
            yield from self._presence()
            yield from self._values_in_all_inputs()
            yield self._few_with_zeros()
            yield from self._value_pairs()
            yield from self._values_in_one_input()
            yield from self._large()
        yield from self._attribute_choices()
        yield from self._random(round(_RANDOM_CASES * self._scale))

    def sized(self, elements: int) -> Iterator[Recipe]:
        """Yield recipes with a tensor of this size if the shapes allow, in each proportion."""
        for layout in self._layouts.grown(elements):
            yield Recipe(CaseKind.LARGE, Message("sized"), self._layouts, layout)

    def draw(self, recipe: Recipe) -> Case:
        spec, rng = self._spec, self._rng
        shapes, axes = recipe.layouts.shapes(recipe.layout)
        attributes = Attributes(spec, self._dtype.name, shapes, rng)
        chosen = attributes.sample(recipe.fixed)
        thresholds = tuple(v for v in chosen.values() if isinstance(v, float) and np.isfinite(v))
        args: Args = {
            arg.name: [] if arg.type.is_list and arg.name not in spec.forward.optional else None
            for arg in spec.call_args
        }
        for position, (ref, shape) in enumerate(shapes.items()):
            domain = spec.domain(ref.name)
            dtype = DTYPES[domain.dtype] if domain.dtype else self._dtype
            fill = values.TensorFill(
                rng, math.prod(shape), dtype, domain.range, position, thresholds
            )
            pattern = recipe.pattern if recipe.only_tensor in (None, ref.name) else values.ORDINARY
            array = values.fill_with(pattern, fill).reshape(shape)
            args[ref.name] = array if ref.index is None else [*(args[ref.name] or []), array]
        return Case(
            recipe.kind,
            recipe.title,
            self._dtype.name,
            args | chosen,
            "doubtful" if attributes.is_doubtful(chosen) else "valid",
            axes,
            seed=int(rng.integers(2**31)),
            is_structural=recipe.is_structural,
        )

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

    def _large(self) -> Iterator[Recipe]:
        """Yield each large case after a medium one of its proportions."""
        layouts = self._layouts
        pairs = zip(layouts.grown(MEDIUM), layouts.grown(round(LARGE * self._scale)), strict=True)
        for index, (medium, layout) in enumerate(pairs):
            yield replace(self._medium(medium), is_structural=index == 0)
            large = Recipe(CaseKind.LARGE, Message("large"), layouts, layout, is_structural=False)
            yield large
            if index > 0:
                # A long sum of one sign is where a narrow accumulator gives itself away.
                yield replace(large, title=Message("large positive"), pattern=values.POSITIVE)

    def _attributes_for(self, layout: Layout) -> Attributes:
        return Attributes(self._spec, self._dtype.name, self._layouts.shapes(layout)[0], self._rng)

    def _along_each_axis(self, recipe: Recipe) -> Iterator[Recipe]:
        attributes = self._attributes_for(recipe.layout)
        if not attributes.axis_names:
            yield recipe
            return
        name = attributes.axis_names[0]
        for axis in attributes.choices[name]:
            # A negative axis would only name one of these dimensions again.
            if axis is None or np.all(np.array(axis) >= 0):
                yield replace(recipe, fixed={name: axis})

    def _attribute_choices(self) -> Iterator[Recipe]:
        layout = self._layouts.small((2, 3, 4))
        recipe = Recipe(CaseKind.ATTRIBUTES, Message("attributes"), self._layouts, layout)
        for index, fixed in enumerate(self._attributes_for(layout).every_choice()):
            yield replace(recipe, fixed=fixed, is_structural=index < 4)

    def _presence(self) -> Iterator[Recipe]:
        """Yield each optional input absent, then all of them, then each list at several lengths."""

        def recipe(title: str, counts: dict[str, int], absent: tuple[str, ...] = ()) -> Recipe:
            layouts = Layouts(self._spec, self._counts | counts)
            return Recipe(CaseKind.PRESENCE, title, layouts, layouts.small(), absent=absent)

        forward = self._spec.forward
        optional = tuple(arg.name for arg in forward.inputs if arg.name in forward.optional)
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
