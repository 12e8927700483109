"""Finding arguments that torch accepts around a given main input.

Each parameter has a list of values that are worth trying, so a call is a position in each list. The
search starts from the positions that worked before, and changes one of them at a time. If torch
then refuses in a new way, the call has got further or has taken another path, so the search goes on
from there too. Changes of two positions at once come last.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from opkit.compat.generate.calls import (
    AtenCall,
    CallStyle,
    Default,
    TensorSpec,
    TorchAnswer,
    TorchRefusal,
    Value,
)
from opkit.compat.generate.candidates import choices, default_of, main_parameter_of, with_shape
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.signatures import AtenOverload, AtenParameter


@dataclass(frozen=True)
class Attempt:
    call: AtenCall
    answer: TorchAnswer
    main_input: TensorSpec
    positions: tuple[int, ...]
    """The position of each argument among its parameter's choices."""


@dataclass(frozen=True)
class ArgumentSearch:
    oracle: TorchOracle
    overload: AtenOverload
    style: CallStyle
    given: Mapping[str, Value]
    """Arguments that the user has chosen."""
    known_good: tuple[int, ...] = ()
    """The positions of a call that worked, from which the search starts."""

    def near(self, found: Attempt) -> "ArgumentSearch":
        return replace(self, known_good=found.positions)

    def first(
        self,
        main_inputs: Iterable[TensorSpec],
        trials: int,
        suits: Callable[[TorchAnswer], bool] = lambda _: True,
        fixed: Mapping[str, Value] | None = None,
    ) -> Attempt | None:
        """Return the first call that works and suits, in at most `trials` for each input."""
        for main_input in main_inputs:
            for found in islice(self.attempts(main_input, fixed), trials):
                if found.answer.has_no_kernel:
                    return None
                if not found.answer.refusal and suits(found.answer):
                    return found
        return None

    def attempts(
        self, main_input: TensorSpec, fixed: Mapping[str, Value] | None = None
    ) -> Iterator[Attempt]:
        """Yield calls with torch's answers, the nearest to what has worked before first."""
        parameters = self.overload.parameters
        lists = [self._choices(each, main_input, fixed or {}) for each in parameters]
        counts = [len(values) for values in lists]
        known = self.known_good or (0,) * len(lists)
        start = tuple(
            min(position, count - 1) for position, count in zip(known, counts, strict=True)
        )
        tried: set[tuple[int, ...]] = set()
        refusals: set[TorchRefusal | None] = set()
        # The loop below adds to `origins` while `singles` is still going through it.
        origins = [start]
        singles = (positions for origin in origins for positions in _neighbours(origin, counts))
        pairs = (two for one in _neighbours(start, counts) for two in _neighbours(one, counts))
        for positions in chain([start], singles, pairs):
            if positions in tried:
                continue
            tried.add(positions)
            chosen = zip(parameters, lists, positions, strict=True)
            arguments = {each.name: values[position] for each, values, position in chosen}
            call = AtenCall(self.overload, self.style, without_gaps(self.overload, arguments))
            answer = self.oracle.ask(call)
            if answer.refusal not in refusals:
                refusals.add(answer.refusal)
                origins.append(positions)
            yield Attempt(call, answer, main_input, positions)

    def _choices(
        self, parameter: AtenParameter, main_input: TensorSpec, fixed: Mapping[str, Value]
    ) -> list[Value]:
        if parameter.name in fixed:
            return [fixed[parameter.name]]
        values = choices(self.overload, parameter, main_input)
        if parameter.name not in self.given or parameter == main_parameter_of(self.overload):
            return values
        given = self.given[parameter.name]
        if parameter.holds_tensors and given is not None:
            return [with_shape(each, given) for each in values if each not in (None, Default())]
        return [given]


def without_gaps(overload: AtenOverload, arguments: Mapping[str, Value]) -> dict[str, Value]:
    """Return the arguments, with the defaults written out that C++ cannot leave out.

    It can leave out the last arguments only, and only those that have a default.
    """
    filled, is_last = dict(arguments), True
    for parameter in reversed(overload.parameters):
        is_absent = filled.setdefault(parameter.name, Default()) == Default()
        is_last = is_last and is_absent and parameter.has_default
        if is_absent and not is_last:
            filled[parameter.name] = default_of(parameter)
    return filled


def _neighbours(positions: tuple[int, ...], counts: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield what differs in one position. The likelier choices of every parameter come first."""
    for position in range(max(counts, default=0)):
        for index, count in enumerate(counts):
            if position < count:
                yield (*positions[:index], position, *positions[index + 1 :])
