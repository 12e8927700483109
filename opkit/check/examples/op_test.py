"""Choosing inputs for upstream's OpTest.

OpTest holds a gradient to 1e-7 of its own central differences. A right gradient fails that near a
kink, or where it is small enough to be lost in rounding. So each input is first tried on the
reference, in the same way.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from opkit.check.arrays import widen_args
from opkit.check.cases.case import Case
from opkit.check.cases.constraints import Constraints
from opkit.check.cases.recipe import Recipe
from opkit.check.examples.inputs import ShortCases
from opkit.check.oracle.queries import gradient_query, output_tensors
from opkit.check.oracle.reference_errors import AbstainedError, RefusedError
from opkit.check.oracle.reference_module import ReferenceModule
from opkit.check.oracle.references import References
from opkit.run.tensors import Args, TensorRef, tensors_of, with_tensors
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import VERIFY
from opkit.spec.op_spec import OpSpec

FEWEST = 100
"""OpTest wants this many elements in each input whose gradient it checks."""
_MOST_CHECKED = 1200
_SPANS = ((-1.0, 1.0), (0.1, 1.0), (1.0, 2.0))
_STEP_AND_LIMIT = {"float64": (1e-5, 1e-7), "float32": (5e-3, 5e-3)}
_MARGIN = 0.3
_MORE_ATTRIBUTES = 3


@dataclass(frozen=True)
class Draw:
    """One tensor's random values, both as an array and as the code that makes it."""

    low: float
    high: float
    shape: tuple[int, ...]
    dtype: str

    def array(self, rng: np.random.RandomState) -> Array:
        if DTYPES[self.dtype].is_floating:
            return np.asarray(rng.uniform(self.low, self.high, self.shape)).astype(self.dtype)
        return np.asarray(rng.randint(int(self.low), int(self.high), self.shape)).astype(self.dtype)

    def __str__(self) -> str:
        method = "uniform" if DTYPES[self.dtype].is_floating else "randint"
        drawn = f"rng.{method}({self.low}, {self.high}, {self.shape})"
        return (
            f"{drawn}.astype('{self.dtype}')"
            if self.shape
            else f"np.array({drawn}, '{self.dtype}')"
        )


@dataclass(frozen=True)
class OpTestCase:
    suffix: str
    """The end of the name of its class."""
    case: Case
    seed: int
    draws: dict[TensorRef, Draw]
    """Empty if `prepare` or `choices` has had a hand in the values."""
    outputs: dict[TensorRef, Array]
    checked: tuple[TensorRef, ...]
    """The inputs whose gradients OpTest checks, and below, the outputs that it starts from."""
    ends: tuple[TensorRef, ...]
    doubt: float = 0.0
    """The error of OpTest's own differences, as a share of what it allows."""

    @property
    def is_too_small(self) -> bool:
        arrays = (self.case.tensors[ref] for ref in self.checked)
        return any(array.ndim and array.size < FEWEST for array in arrays)


@dataclass(frozen=True)
class OpTestChooser:
    spec: OpSpec
    references: References
    dtypes: Sequence[str]

    def choose(self) -> list[OpTestCase]:
        """Return the base class's case, then the others. Without a reference there are none."""
        plain = [name for name in self.dtypes if not DTYPES[name].is_half]
        plain = [name for name in plain if not DTYPES[name].is_complex]
        real = [name for name in _STEP_AND_LIMIT if name in plain]
        dtypes = real if real and self.spec.derivatives else list(dict.fromkeys(real + plain))
        if not dtypes or self.spec.random or self.references.has(VERIFY):
            return []
        short = ShortCases(self.spec, self.references, dtypes[0])
        recipe = self._large_enough(short)
        if (base := self._best("", short, recipe, usual=True)) is None:
            return []
        others = list(self._with_other_attributes(short, recipe, base))
        for dtype in dtypes[1:]:
            suffix = dtype.replace("float", "FP").replace("int", "Int").replace("bool", "Bool")
            other = ShortCases(self.spec, self.references, dtype)
            others.append(self._best(suffix[0].upper() + suffix[1:], other, recipe, usual=True))
        scalar = replace(recipe, layout=recipe.layouts.small(()))
        if {*scalar.shapes.values()} == {()}:
            others.append(self._best("ZeroDim", short, scalar, usual=True))
        return [
            base,
            *(
                each
                for each in others
                if each and each.doubt < _MARGIN
                if (each.checked, each.outputs.keys()) == (base.checked, base.outputs.keys())
            ),
        ]

    def _large_enough(self, short: ShortCases) -> Recipe:
        recipes = [next(short.checklist.sized(FEWEST * times)) for times in (1, 2, 4, 8)]

        def large_inputs(recipe: Recipe) -> int:
            shapes = recipe.shapes
            sizes = [math.prod(s) for k, s in shapes.items() if k.name in self.spec.differentiable]
            if sum(sizes) > _MOST_CHECKED:
                return 0
            return sum(size >= FEWEST for size in sizes)

        return max(recipes, key=large_inputs)

    def _with_other_attributes(
        self, short: ShortCases, recipe: Recipe, base: OpTestCase
    ) -> Iterator[OpTestCase | None]:
        names = [arg.name for arg in self.spec.call_args if not arg.is_tensor]
        seen = [{name: base.case.args[name] for name in names}]
        for _ in range(4 * _MORE_ATTRIBUTES):
            drawn = short.rounded(short.checklist.draw(recipe), 2).args
            if (fixed := {name: drawn[name] for name in names}) not in seen:
                seen.append(fixed)
                yield self._best(f"Case{len(seen) - 1}", short, replace(recipe, fixed=fixed))
            if len(seen) > _MORE_ATTRIBUTES:
                break

    def _best(
        self, suffix: str, short: ShortCases, recipe: Recipe, *, usual: bool = False
    ) -> OpTestCase | None:
        """Return the draw of a recipe on which OpTest's own differences are most exact."""
        template, found = short.valid(recipe, usual=usual), []
        if template is None:
            return None
        for seed, span in itertools.product(range(4), _SPANS):
            if tried := self._tried(suffix, short, template, seed, span):
                found.append(tried)
                if tried.doubt < _MARGIN:
                    break
        return min(found, key=lambda each: each.doubt, default=None)

    def _tried(
        self, suffix: str, short: ShortCases, template: Case, seed: int, span: tuple[float, float]
    ) -> OpTestCase | None:
        raw, rng = template.unprepared or template.args, np.random.RandomState(seed)
        constraints, tensors = Constraints.of(self.spec, raw), tensors_of(raw)
        draws = {
            ref: _draw(constraints.range(ref.name), array, span)
            for ref, array in tensors.items()
            if not constraints.choices(ref.name)
        }
        arrays = {ref: draw.array(rng) for ref, draw in draws.items()}
        drawn = replace(template, args=with_tensors(raw, arrays), unprepared=None)
        case = short.first_accepted([drawn])
        is_prepared = case and case.unprepared and _contents(case) != _contents(drawn)
        if is_prepared or len(draws) < len(tensors):
            case, draws = short.first_accepted([short.rounded(drawn, 3)]), {}
        if case is None:
            return None
        opinion = self.references.expect(case).opinions[0]
        refs = output_tensors(self.spec, case, len(opinion.narrow))
        query = gradient_query(self.spec, case, opinion.narrow, seed=0)
        chosen = OpTestCase(
            suffix, case, seed, draws, dict(zip(refs, opinion.narrow, strict=False)), (), ()
        )
        if query is None or case.dtype not in _STEP_AND_LIMIT or not refs:
            return chosen if refs else None
        sizes = {ref: case.tensors[ref].size for ref in query.wrt}
        checked = tuple(ref for ref, size in sizes.items() if size >= FEWEST) or query.wrt
        ends = query.used_outputs
        doubt = self.references.ask(_doubt, opinion.source, case.args, case.dtype, checked, ends)
        return replace(chosen, checked=checked, ends=tuple(refs[i] for i in ends), doubt=doubt)


def _draw(given: tuple[float, float] | None, like: Array, span: tuple[float, float]) -> Draw:
    kind = dtype_of(like)
    wanted = span if kind.is_floating else (0, 1) if kind.name == "bool" else (1, 9)
    least, most = given or (-math.inf, math.inf)
    low, high = max(wanted[0], least), min(wanted[1], most)
    if given and (low >= high or not kind.is_floating):
        low = least if math.isfinite(least) else most - 9
        high = min(most, low + (1 if kind.is_floating else 99))
    if not kind.is_floating:
        low, high = math.ceil(low), math.floor(high) + 1
    return Draw(low, high, like.shape, kind.name)


def _contents(case: Case) -> list[object]:
    return [case.label, *(array.tobytes() for array in case.tensors.values())]


def _doubt(
    module: ReferenceModule,
    source: str,
    args: Args,
    dtype: str,
    checked: Sequence[TensorRef],
    ends: list[int],
) -> float:
    """Return `OpTestCase.doubt`, by OpTest's own measure. This runs in the reference worker."""

    def differences(args: Args, ref: TensorRef, step: float) -> Array:
        array = tensors_of(args)[ref]

        def loss(index: int, change: float) -> float:
            moved = array.copy()
            moved.flat[index] += change
            outputs = module.outputs(source, with_tensors(args, {ref: moved}))
            return float(np.mean([outputs[end].astype(array.dtype).mean() for end in ends]))

        return np.array([(loss(i, step) - loss(i, -step)) / step / 2 for i in range(array.size)])

    step, limit = _STEP_AND_LIMIT[dtype]
    worst = 0.0
    for ref in checked:
        try:
            theirs = differences(args, ref, step)
            truth = differences(widen_args(args), ref, 2.7e-5)
        except (RefusedError, AbstainedError):
            return math.inf
        size = np.abs(theirs)
        if dtype == "float64":
            scaled = size * np.where(size <= 1e-8, 1e4, np.where(size <= 1e-6, 1e2, 1))
            size = np.where(size < 1e-10, 1e-3, scaled)
        else:
            size = np.where(size < 1e-3, 1, size)
        worst = max(
            worst, float(np.nan_to_num(np.abs(theirs - truth) / size, nan=np.inf).max(initial=0))
        )
    return worst / limit
