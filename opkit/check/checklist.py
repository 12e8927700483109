"""The cases that every op is put through, made from op.yaml alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from opkit.check import values
from opkit.check.attributes import Attributes, list_lengths
from opkit.check.case import Case
from opkit.check.layouts import Layout, Layouts
from opkit.errors import OpkitError
from opkit.run.calls import Args, name_of
from opkit.run.limits import why_too_large
from opkit.spec.dtypes import DTYPES
from opkit.spec.op_spec import OpSpec

LARGE = 10_000
_MEDIUM = 300
_RANDOM_CASES = 12
_QUICK_FLAVOURS = ("positive", "some zeros", "boundaries", "near 100", "special pairs")


@dataclass(frozen=True)
class Recipe:
    """A case with its random parts left open, so that it can be drawn again if it is refused."""

    title: str
    layouts: Layouts
    layout: Layout
    flavour: values.Flavour = values.ORDINARY
    fixed: Args = field(default_factory=dict)
    """Attributes."""
    is_structural: bool = True
    only_tensor: str | None = None
    """If given, the other tensors get ordinary values."""

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.layouts.shapes(self.layout)[0].values()))


class Checklist:
    def __init__(self, spec: OpSpec, dtype: str, seed: int, scale: float = 1.0) -> None:
        self._spec = spec
        self._dtype = DTYPES[dtype]
        self._scale = scale
        self._rng = np.random.default_rng([seed, self._dtype.code])
        self._counts = {
            arg.name: min(list_lengths(spec, arg.name), key=lambda n: abs(n - 2))
            if arg.type.is_list
            else 1
            for arg in spec.forward.inputs
        }
        self._layouts = Layouts(spec, self._counts)
        if why := why_too_large(Recipe("", self._layouts, self._layouts.small(())).size):
            raise OpkitError(f"op.yaml: cases: a small input has {why}. Give smaller shapes.")

    def quick(self) -> Iterator[Recipe]:
        layouts = self._layouts
        yield from self._small()
        yield from (Recipe("empty", layouts, each) for each in list(layouts.empties())[:3])
        yield from (Recipe("broadcast", layouts, each) for each in list(layouts.broadcasts())[:1])
        yield Recipe("medium", layouts, next(layouts.grown(_MEDIUM)))
        yield from (r for r in self._flavours() if r.title in _QUICK_FLAVOURS)
        yield from self._presence()
        yield from list(self._attribute_choices())[:: 3 if self._spec.forward.inputs else 1][:12]
        yield from self._random(2)

    def full(self) -> Iterator[Recipe]:
        layouts = self._layouts
        yield from self._small()
        if self._spec.forward.inputs:
            for layout in layouts.empties():
                yield from self._along_each_axis(Recipe("empty", layouts, layout))
            yield from (Recipe("broadcast", layouts, each) for each in layouts.broadcasts())
            yield from self._presence()
            yield from self._flavours()
            yield from self._large()
        yield from self._attribute_choices()
        yield from self._random(round(_RANDOM_CASES * self._scale))

    def sized(self, elements: int) -> Iterator[Recipe]:
        """With a tensor of at least so many elements if the shapes allow, in each proportion."""
        return (Recipe("sized", self._layouts, each) for each in self._layouts.grown(elements))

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
        for position, (label, shape) in enumerate(shapes.items()):
            name = name_of(label)
            domain = spec.domain(name)
            dtype = DTYPES[domain.dtype] if domain.dtype else self._dtype
            canvas = values.Canvas(
                rng, int(np.prod(shape)), dtype, domain.range, position, thresholds
            )
            flavour = recipe.flavour if recipe.only_tensor in (None, name) else values.ORDINARY
            array = values.paint(flavour, canvas).reshape(shape)
            args[name] = array if label == name else [*(args[name] or []), array]
        return Case(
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
            yield Recipe("small", layouts, layouts.small(group))
        if self._spec.forward.inputs:
            yield Recipe("lowest rank", layouts, layouts.small(()))
            yield Recipe("all ones", layouts, layouts.uniform(1, 3))
            yield Recipe("square", layouts, layouts.uniform(3, 2))

    def _large(self) -> Iterator[Recipe]:
        """Each follows a medium case of its proportions, which shows how the outputs grow."""
        layouts, positive = self._layouts, values.FOR_ALL_DTYPES["positive"]
        pairs = zip(layouts.grown(_MEDIUM), layouts.grown(round(LARGE * self._scale)), strict=True)
        for index, (medium, large) in enumerate(pairs):
            yield Recipe("medium", layouts, medium, is_structural=index == 0)
            yield Recipe("large", layouts, large, is_structural=False)
            if index:
                # A long sum of one sign is where a narrow accumulator gives itself away.
                yield Recipe("large positive", layouts, large, positive, is_structural=False)

    def _attributes_for(self, layout: Layout) -> Attributes:
        return Attributes(self._spec, self._dtype.name, self._layouts.shapes(layout)[0], self._rng)

    def _along_each_axis(self, recipe: Recipe) -> Iterator[Recipe]:
        attributes = self._attributes_for(recipe.layout)
        if not attributes.axis_names:
            yield recipe
            return
        name = attributes.axis_names[0]
        for axis in attributes.choices[name]:
            if np.all(np.array(0 if axis is None else axis) >= 0):
                yield replace(recipe, fixed={name: axis})

    def _attribute_choices(self) -> Iterator[Recipe]:
        layout = self._layouts.small((2, 3, 4))
        for index, fixed in enumerate(self._attributes_for(layout).every_choice()):
            yield Recipe("attributes", self._layouts, layout, fixed=fixed, is_structural=index < 4)

    def _presence(self) -> Iterator[Recipe]:
        """Each optional input absent, then all of them, and each list at each length."""
        optional = [
            arg.name for arg in self._spec.forward.inputs if arg.name in self._spec.forward.optional
        ]
        variants = [(f"no {name}", {name: 0}) for name in optional]
        if len(optional) > 1:
            variants.append(("no optional input", dict.fromkeys(optional, 0)))
        for arg in self._spec.forward.inputs:
            lengths = list_lengths(self._spec, arg.name) if arg.type.is_list else range(0)
            variants += [
                (f"list of {n}", {arg.name: n})
                for n in dict.fromkeys([*lengths[:3], *lengths[-1:]])
            ]
        for title, counts in variants:
            layouts = Layouts(self._spec, self._counts | counts)
            yield Recipe(title, layouts, layouts.small())

    def _flavour_table(self) -> dict[str, values.Flavour]:
        has_range = any(self._spec.domain(arg.name).range for arg in self._spec.forward.inputs)
        return (
            values.FOR_ALL_DTYPES
            | (values.FOR_FLOATS if self._dtype.is_floating else {})
            | (values.FOR_RANGES if has_range else {})
        )

    def _flavours(self) -> Iterator[Recipe]:
        inputs, layouts = self._spec.forward.inputs, self._layouts
        if not inputs:
            return

        def recipe(
            title: str, layout: Layout, flavour: values.Flavour, only: str | None = None
        ) -> Recipe:
            return Recipe(title, layouts, layout, flavour, is_structural=False, only_tensor=only)

        table = self._flavour_table()
        yield from (recipe(title, layouts.small((3, 4)), each) for title, each in table.items())
        yield recipe("few with zeros", layouts.uniform(2, 1), table["some zeros"])
        pairs = values.FLOAT_PAIRS if self._dtype.is_floating else values.INTEGER_PAIRS
        for title, flavour in pairs.items():
            yield recipe(title, next(layouts.grown(values.PAIR_COUNT)), flavour)
        # With the others ordinary, nothing else can explain away what one input does.
        for arg in inputs if len(inputs) > 1 else ():
            for title in ("some zeros", "near 100", "some NaN", "both infinities"):
                if title in table:
                    yield recipe(
                        f"{title} in {arg.name}", layouts.small((3, 4)), table[title], arg.name
                    )

    def _random(self, count: int) -> Iterator[Recipe]:
        flavours = [*self._flavour_table().values()]
        for _ in range(count):
            counts = dict(self._counts)
            for arg in self._spec.forward.inputs:
                if arg.name in self._spec.forward.optional and self._rng.random() < 0.4:
                    counts[arg.name] = 0
            layouts = Layouts(self._spec, counts)
            is_special = self._rng.random() < 0.4
            flavour = flavours[self._rng.integers(len(flavours))] if is_special else values.ORDINARY
            yield Recipe("random", layouts, layouts.random(self._rng), flavour, is_structural=False)
