"""Checks of the op in Paddle's static (PIR) graph, with its sizes known and unknown."""

from collections.abc import Iterator
from dataclasses import replace

from opkit.base.messages import Message, listed
from opkit.base.results import Verdict
from opkit.check.case_run import CaseRun, StopCheck
from opkit.check.cases.constraints import place_of_axis
from opkit.check.checks.definition import Check
from opkit.check.checks.reruns import Contrast, fullest_request, judge_variant
from opkit.check.failure import with_cause
from opkit.run.calls import Raised, Run
from opkit.run.host.targets import Ability
from opkit.run.tensors import TensorRef

_DYNAMIC = Message("the dynamic graph")
_STATIC = Contrast(Message("in a static graph"), _DYNAMIC)
_UNKNOWN_SIZE = Message(
    "While a static graph is built, a size may be -1. Compute with a size or compare it only if it "
    "is not negative, and give -1 for a size that follows from one that is not known."
)

_Unknown = dict[TensorRef, tuple[int, ...]]


def check_static(run: CaseRun) -> Verdict | None:
    """The static graph gives what the dynamic one gives, forward and backward."""
    if not run.case.is_structural:
        return None
    request = replace(fullest_request(run), mode="static")
    outcome = run.static_outcome = run.run(request)
    # Every op of ops.yaml runs in a static graph, and not every Python API does.
    if isinstance(outcome, Raised) and not run.spec.defined_entries:
        return Verdict("skip", Message("no static graph: {error:.200}", error=outcome.first_line))
    return judge_variant(run, request, outcome, _STATIC)


def check_unknown_sizes(run: CaseRun) -> Verdict | None:
    """A graph that is built with sizes of -1 infers no wrong shape, and gives the same results.

    An op of ops.yaml must take an unknown batch size. It may refuse any other, as a convolution
    does the size of its filter.
    """
    tensors = run.case.tensors.values()
    if not run.case.is_structural or not all(array.size for array in tensors):
        return None
    request = replace(fullest_request(run), mode="static")
    known = run.static_outcome or run.run(request)
    if not isinstance(known, Run) or judge_variant(run, request, known, _STATIC).is_failure:
        return None  # That is for `static` to report.
    verdict, notes = None, []
    for unknown, is_promised in _ways_to_be_unknown(run):
        changed = replace(request, unknown=unknown)
        outcome = run.run(changed)
        if isinstance(outcome, Raised) and outcome.is_refusal and not is_promised:
            notes = [Message("the op refuses some sizes of -1 in a static graph")]
            continue
        setting = Message("in a static graph with {shapes}", shapes=_shapes(run, unknown))
        try:
            verdict = judge_variant(run, changed, outcome, Contrast(setting, _DYNAMIC))
        except StopCheck as stop:
            verdict = stop.verdict
        if verdict and verdict.is_failure:
            return with_cause(verdict, _UNKNOWN_SIZE)
    if verdict is None:
        return Verdict("skip", notes[0]) if notes else None
    return replace(verdict, notes=tuple(notes))


def _ways_to_be_unknown(run: CaseRun) -> Iterator[tuple[_Unknown, bool]]:
    """Yield the batch size, then all sizes, then each input's alone. No way comes twice."""
    tensors = run.case.tensors
    names = {ref: _names_of_dimensions(run, ref) for ref in tensors}
    free = {ref: tuple(at for at, name in enumerate(names[ref]) if name) for ref in tensors}
    batch = next((own[0] for own in names.values() if own), None)
    ways = [{k: tuple(at for at in free[k] if names[k][at] == batch) for k in tensors}, free]
    ways += [{ref: free[ref]} for ref in list(tensors)[:3]]
    seen: list[_Unknown] = [{}]
    for index, way in enumerate(ways):
        unknown = {ref: dims for ref, dims in way.items() if dims}
        if unknown not in seen:
            seen.append(unknown)
            yield unknown, index == 0 and bool(run.spec.defined_entries)


def _names_of_dimensions(run: CaseRun, ref: TensorRef) -> list[str | None]:
    """Return a name for each dimension. One whose size `cases` fixes or computes has none."""
    rank, pattern = run.case.tensors[ref].ndim, run.spec.domain(ref.name).shape
    spare = rank - sum(not dim.variadic for dim in pattern or ())
    names: list[str | None] = []
    for dim in pattern or ():
        if dim.variadic:
            # Broadcasting lines dimensions up from the last.
            group: list[str | None] = [f"{dim.text}.{at - spare}" for at in range(spare)]
            if dim.along and not dim.along[1].is_free:
                place = place_of_axis(run.case.args.get(dim.along[0]), spare)
                group = [None if at == place else name for at, name in enumerate(group)]
            names += group
        else:
            names.append(dim.text if dim.is_free else None)
    return names if len(names) == rank else [str(at - rank) for at in range(rank)]


def _shapes(run: CaseRun, unknown: _Unknown) -> Message:
    return listed(
        f"{ref} {[-1 if at in unknown.get(ref, ()) else n for at, n in enumerate(array.shape)]}"
        for ref, array in run.case.tensors.items()
    )


CHECKS = (
    Check("static", check_static, Ability.STATIC_GRAPH, is_quick=False),
    Check(
        "unknown_sizes",
        check_unknown_sizes,
        Ability.STATIC_GRAPH,
        is_quick=False,
        infer_meta_sets=("dims",),
    ),
)
