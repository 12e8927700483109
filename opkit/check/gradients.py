"""Judging one set of gradients.

torch's autograd sees every element. Finite differences see a sample, and every element that torch
objects to. Where they are sound they decide; where they find a kink, nothing does.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from opkit.check.case import show_array
from opkit.check.comparison import (
    Tolerance,
    coarsest,
    is_close,
    is_close_to_any,
    off_by_a_factor,
    overflowed,
)
from opkit.check.mismatch import Mismatch
from opkit.check.numerics import Slope, largest_finite, widen_args, widened
from opkit.check.outputs import compare_outputs, matching_opinions
from opkit.check.reference_module import VERIFY, Weights
from opkit.check.result import Verdict
from opkit.check.trial import Decided, Trial
from opkit.check.witnesses import Witnesses
from opkit.run.calls import Run
from opkit.spec.dtypes import DTYPES, Array

_MOST_SUSPECTS = 24
AT_KINKS = "gradients differ at kinks, ties or non-finite points, which were not judged"
_NOT_A_NUMBER = "a gradient is NaN or infinite at a kink, although inputs and outputs are finite"


def judge_gradients(trial: Trial, weights: Weights, run: Run) -> Verdict:
    witnesses = _witnesses(trial, weights)
    if not witnesses.autograd and all(run.gradients.get(k) is None for k in witnesses.inputs):
        return Verdict("skip", "neither the op nor torch has a gradient here")
    judge = _Judge(trial, witnesses)
    for label, array in witnesses.inputs.items():
        got = run.gradients.get(label)
        got = np.zeros_like(array) if got is None else got
        if (got.shape, got.dtype) != (array.shape, array.dtype):
            return Verdict(
                "fail",
                f"the gradient of {label} is {got.dtype.name} {list(got.shape)}, "
                f"and {label} is {array.dtype.name} {list(array.shape)}",
                symptom="shape",
                cause="A gradient is like its input. That of a broadcast input is summed back.",
            )
        if mismatch := judge.mismatch(label, got):
            verdict = mismatch.verdict(trial.case)
            verdict = replace(verdict, detail=verdict.detail + _cotangents_text(trial, weights))
            if run.gradients.get(label) is None:
                return replace(verdict, cause="The op gives this input no gradient at all.")
            return verdict
    if not judge.compared and any(array.size for array in witnesses.inputs.values()):
        return Verdict("skip", "no element has a sound gradient here", notes=tuple(judge.notes))
    return Verdict("pass", compared=judge.compared, notes=tuple(sorted(judge.notes)))


def _cotangents_text(trial: Trial, weights: Weights) -> str:
    given = [(i, array) for i, array in enumerate(weights.cotangents) if array is not None]
    if sum(array.size for _, array in given) > _MOST_SUSPECTS:
        return ""
    return "".join(
        f"\nwith {trial.output_name(i)}_grad = {show_array(array)}" for i, array in given
    )


def _witnesses(trial: Trial, weights: Weights) -> Witnesses:
    bench = trial.bench
    opinions = [] if trial.spec.random else matching_opinions(trial)
    if VERIFY in bench.references.functions or len(opinions) > 1:
        # A reference with other outputs, as in another order, has other gradients too.
        agreeing = [each for each in opinions if not compare_outputs(trial, [each]).is_failure]
        opinions = agreeing if agreeing or VERIFY in bench.references.functions else opinions
    sources = [opinion.source for opinion in opinions]
    witnesses = Witnesses(
        bench.references, trial.case, weights, sources, (bench.runner, bench.seed)
    )
    if not sources:
        outputs = trial.forward.outputs
        wide = witnesses.own_outputs(widen_args(trial.case.args)) or ()
        if [a.shape for a in wide] != [a.shape for a in outputs] or not all(
            is_close(got, other, Tolerance(coarsest(got), trial.length, scale=100)).all()
            for got, other in zip(outputs, wide, strict=True)
        ):
            reason = (
                "neither a reference nor the op in float64 gives these outputs to differentiate"
            )
            raise Decided(Verdict("skip", reason))
    return witnesses


@dataclass
class _Judge:
    trial: Trial
    witnesses: Witnesses
    compared: int = 0
    notes: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        inputs, outputs = self.trial.case.tensors.values(), self.trial.forward.outputs
        opinions = matching_opinions(self.trial)
        around = [*inputs, *outputs, *(array for each in opinions for array in each.narrow)]
        self._is_finite = all(np.isfinite(widened(array)).all() for array in around)
        has_finite_inputs = all(np.isfinite(widened(array)).all() for array in inputs)
        # At the edge of a dtype's range, any formula may overflow in one step or another.
        dtype = DTYPES[self.trial.case.dtype]
        is_extreme = largest_finite(*inputs, *outputs) > dtype.largest / 16
        self._can_convict = has_finite_inputs and not is_extreme
        self._sample = self.witnesses.sample() if self._can_convict else []

    def mismatch(self, label: str, got: Array) -> Mismatch | None:
        candidates = [each[label] for each in self.witnesses.autograd]
        outputs = self.trial.forward.outputs
        # What cancels in this gradient, as in 1 - t * t, may be multiplied by an input. Its
        # own counts only up to where such terms are exactly 0, or log's 1 / x would be lost in it.
        sizes = {name: largest_finite(array) for name, array in self.trial.case.tensors.items()}
        scale = max([1.0, min(sizes.pop(label, 1.0), 64.0), *sizes.values()])
        tolerance = Tolerance(coarsest(got, *outputs), self.trial.length, scale)
        unjudged = np.zeros(got.shape, bool)
        if len(candidates) == 2:
            unjudged = overflowed(*candidates)
        if candidates:
            objected = ~is_close_to_any(got, candidates, tolerance) & ~unjudged
            if objected.any():
                objected &= ~is_close_to_any(got, candidates, tolerance, self._wobble(label))
            if not objected.any():
                wobble = partial(self._wobble, label)
                objected = off_by_a_factor(got, candidates, tolerance, wobble) & ~unjudged
            self.compared += int((~objected & ~unjudged).sum()) * self._is_finite
        else:
            objected = np.asarray(~np.isfinite(widened(got)))
        if not self._can_convict:
            self.notes |= {AT_KINKS} if objected.any() else set()
            return None
        suspects = np.flatnonzero(objected)
        suspects = suspects[:: 1 + len(suspects) // _MOST_SUSPECTS].tolist()
        points = [(label, index) for index in suspects] + [p for p in self._sample if p[0] == label]
        slopes = self.witnesses.slopes(points)

        expected = widened(candidates[-1] if candidates else got).copy()
        wrong, source = np.zeros(got.shape, bool), ""
        for (_, index), slope in slopes.items():
            if unjudged.flat[index]:
                continue
            torch_value = expected.flat[index] if candidates else None
            witness = self._convicts(label, got, index, slope, torch_value, objected, tolerance)
            # One conviction proves the fault. The rest only fill in the picture.
            if witness and (source or not self.witnesses.hides_kink((label, index))):
                source = source or witness
                wrong.flat[index] = True
                if witness != "torch":
                    expected.flat[index] = slope.value if np.iscomplexobj(got) else slope.value.real
            elif witness or (objected.flat[index] and slope.kind != "sound"):
                is_number = np.isfinite(widened(got).flat[index]) or not self._is_finite
                self.notes.add(AT_KINKS if is_number else _NOT_A_NUMBER)
        if not source:
            return None
        if len(suspects) < objected.sum() and wrong.sum() >= len(suspects):
            wrong |= objected
        names = {"torch": "torch's autograd", "differences": "finite differencing"}
        return Mismatch(f"the gradient of {label}", got, expected, wrong, names[source])

    def _convicts(
        self,
        label: str,
        got: Array,
        index: int,
        slope: Slope,
        torch_value: complex | None,
        objected: Array,
        tolerance: Tolerance,
    ) -> str | None:
        """The witness against one element, if there is one."""
        if slope.kind == "kink":
            return None
        torch_objects = (
            torch_value is not None and objected.flat[index] and np.isfinite(torch_value)
        )
        if slope.kind == "vague":
            return "torch" if torch_objects and self._is_finite else None

        def fits(value: complex, wobble: float = 0.0) -> bool:
            allowed = tolerance.around(np.array(slope.value), wobble)
            return bool(abs(value - slope.value) <= slope.error + allowed)

        def fits_loosely(value: complex) -> bool:
            return fits(value) or fits(
                value, np.broadcast_to(self._wobble(label), got.shape).flat[index]
            )

        torch_fits = torch_value is not None and fits(torch_value)
        # An output that is NaN or infinite does not move, yet may depend on this input.
        if not self._is_finite and not (torch_fits and slope.value != 0):
            return None
        self.compared += torch_value is None or not self._is_finite
        if torch_fits:
            return "torch" if torch_objects else None
        if fits_loosely(widened(got).flat[index]):
            if torch_objects:
                self.notes.add("torch's gradient differs from finite differences, which decide")
            return None
        return "differences"

    def _wobble(self, label: str) -> Array | float:
        return self.witnesses.wobble.get(label, 0.0)
