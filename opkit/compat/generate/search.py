"""Finding arguments that torch accepts around a given input."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from opkit.compat.generate.calls import AtenCall, CallStyle, Default, TensorSpec, TorchAnswer, Value
from opkit.compat.generate.candidates import choices, default_of, main_parameter_of, with_shape
from opkit.compat.generate.oracle import TorchOracle
from opkit.compat.signatures import AtenParameter, Overload


@dataclass(frozen=True)
class Attempt:
    call: AtenCall
    answer: TorchAnswer
    main_input: TensorSpec
    places: tuple[int, ...]
    """Of each argument among its parameter's choices."""


@dataclass(frozen=True)
class ArgumentSearch:
    oracle: TorchOracle
    overload: Overload
    style: CallStyle
    given: Mapping[str, Value]
    """Arguments that the user has chosen."""
    known_good: tuple[int, ...] = ()

    def near(self, found: Attempt) -> "ArgumentSearch":
        return replace(self, known_good=found.places)

    def first(
        self,
        main_inputs: Iterable[TensorSpec],
        trials: int,
        suits: Callable[[TorchAnswer], bool] = lambda _: True,
        fixed: Mapping[str, Value] | None = None,
    ) -> Attempt | None:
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
        """Nearest first to what has worked before.

        One argument is changed at a time. A refusal in new words means that torch got further, or
        took another way, so the search goes on from there too. Pairs of changes come last.
        """
        parameters = self.overload.parameters
        lists = [self._choices(each, main_input, fixed or {}) for each in parameters]
        counts = [len(values) for values in lists]
        known = self.known_good or (0,) * len(lists)
        start = tuple(min(place, count - 1) for place, count in zip(known, counts, strict=True))
        leads, tried, heard = [start], set(), set()
        singles = (
            places for main_parameter in leads for places in _neighbours(main_parameter, counts)
        )
        pairs = (two for one in _neighbours(start, counts) for two in _neighbours(one, counts))
        for places in chain([start], singles, pairs):
            if places in tried:
                continue
            tried.add(places)
            chosen = zip(parameters, lists, places, strict=True)
            arguments = {each.name: values[place] for each, values, place in chosen}
            call = AtenCall(self.overload, self.style, without_gaps(self.overload, arguments))
            answer = self.oracle.ask(call)
            if (words := re.sub(r"\[.*\]|\(.*\)|\d+", "", answer.refusal)) not in heard:
                heard.add(words)
                leads.append(places)
            yield Attempt(call, answer, main_input, places)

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


def without_gaps(overload: Overload, arguments: Mapping[str, Value]) -> dict[str, Value]:
    """C++ can leave out the last arguments only, and only those that have a default."""
    filled, is_last = dict(arguments), True
    for parameter in reversed(overload.parameters):
        is_absent = filled.setdefault(parameter.name, Default()) == Default()
        is_last = is_last and is_absent and parameter.has_default
        if is_absent and not is_last:
            filled[parameter.name] = default_of(parameter)
    return filled


def _neighbours(places: tuple[int, ...], counts: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Each differs in one place. The likelier choices of every parameter come first."""
    for place in range(max(counts, default=0)):
        for index, count in enumerate(counts):
            if place < count:
                yield (*places[:index], place, *places[index + 1 :])
