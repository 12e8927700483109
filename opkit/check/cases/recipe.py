"""A case with its random parts left open, and the drawing of those parts."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from opkit.check.cases import values
from opkit.check.cases.attributes import Attributes, depends_on_sizes
from opkit.check.cases.case import Case, CaseKind, Validity
from opkit.check.cases.constraints import Shape, broken_by
from opkit.check.cases.layouts import Layout, Layouts
from opkit.check.cases.values import ValuePattern
from opkit.run.host.targets import Ability
from opkit.run.tensors import Args, TensorRef
from opkit.spec.dtypes import DTYPES, Array, DType


@dataclass(frozen=True)
class Recipe:
    """It can be drawn again if the references refuse what was drawn."""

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
    is_optional: bool = False
    """Whether it asks more than op.yaml promises. `Validity` says what follows from that."""
    needs: Ability | None = None
    same: tuple[TensorRef, TensorRef] | None = None
    """The second of these tensors is a copy of the first."""
    dtypes: dict[TensorRef, str] = field(default_factory=dict)
    """The tensors that have another dtype than the one under check."""

    @cached_property
    def shapes(self) -> dict[TensorRef, Shape]:
        """The shapes, before the attributes have had any say in them."""
        return self.layouts.shapes(self.layout)[0]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def plain_attributes(self, dtype: DType, rng: np.random.Generator) -> Attributes:
        """Return the choices of the attributes that depend on no size."""
        constraints = self.layouts.constraints(self.layout)
        spec = constraints.spec
        plain = [a for a in spec.call_args if not a.is_tensor and not depends_on_sizes(spec, a)]
        return Attributes(plain, constraints, dtype.name, self.shapes, rng)

    def draw(self, dtype: DType, rng: np.random.Generator) -> Case:
        """Draw a case, in the four steps that spec/expressions.py lists."""
        plain = self.plain_attributes(dtype, rng)
        attributes = plain.sample(self.fixed)

        shapes, axes = self.layouts.shapes(self.layout, attributes)
        constraints = self.layouts.constraints(self.layout, attributes)
        spec = constraints.spec

        others = [a for a in spec.call_args if not a.is_tensor and a.name not in attributes]
        attributes |= Attributes(others, constraints, dtype.name, shapes, rng).sample()

        args: Args = {
            arg.name: [] if arg.type.is_list and arg.name not in spec.forward.optional else None
            for arg in spec.call_args
        }
        args |= attributes
        for ref, array in self._tensors(shapes, attributes, dtype, rng).items():
            args[ref.name] = array if ref.index is None else [*(args[ref.name] or []), array]

        validity: Validity = "valid"
        if any(depends_on_sizes(spec, arg) for arg in spec.call_args) and broken_by(spec, args):
            validity = "invalid"  # The sizes leave no valid value, as for an index into nothing.
        elif self.is_optional:
            validity = "optional"
        elif plain.is_doubtful(attributes):
            validity = "doubtful"
        # Mixed dtypes are checked as the one that they promote to.
        used = [dtype, *(DTYPES[name] for name in self.dtypes.values())]
        widest = max(
            used, key=lambda each: (each.is_complex, each.is_floating, each.numpy.itemsize)
        )
        return Case(
            self.kind,
            self.title,
            widest.name,
            args,
            validity,
            axes,
            seed=int(rng.integers(2**31)),
            is_structural=self.is_structural,
            needs=self.needs,
        )

    def _tensors(
        self,
        shapes: dict[TensorRef, Shape],
        attributes: Args,
        dtype: DType,
        rng: np.random.Generator,
    ) -> dict[TensorRef, Array]:
        constraints, tensors = self.layouts.constraints(self.layout, attributes), {}
        for position, (ref, shape) in enumerate(shapes.items()):
            own = constraints.spec.domain(ref.name).dtype or self.dtypes.get(ref, dtype.name)
            pattern = self.pattern if self.only_tensor in (None, ref.name) else values.ORDINARY
            tensors[ref] = values.fill_input(
                pattern, constraints, ref.name, shape, DTYPES[own], rng, position=position
            )
        if self.same and shapes[self.same[0]] == shapes[self.same[1]]:
            tensors[self.same[1]] = tensors[self.same[0]].copy()
        return tensors
