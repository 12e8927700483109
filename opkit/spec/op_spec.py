"""The whole of op.yaml."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Annotated, Any

from opkit.base.messages import Message
from opkit.spec import rules
from opkit.spec.custom import Setup, check_custom
from opkit.spec.derivative import Derivative, link
from opkit.spec.domain import Domain, DTypeName
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.spec.expressions import check_expressions
from opkit.spec.grammar import NAME, Arg, did_you_mean
from opkit.spec.implementation import Implementation, kind_of
from opkit.spec.literals import evaluate
from opkit.spec.model import Model, checked_by, parsed_by, tidied_by
from opkit.spec.problems import Invalid, Key
from opkit.spec.python_api import PythonApi

FORMAT = 1

_LONGEST_LIST = 100_000


def _check_format(value: object) -> int:
    if value != FORMAT or isinstance(value, bool):
        raise ValueError(
            Message(
                "this opkit reads format {format}, not {given!r}. Write 1, or upgrade opkit",
                format=FORMAT,
                given=value,
            )
        )
    return FORMAT


def _check_dotted(name: str) -> str:
    if not re.fullmatch(rf"{NAME}(\.{NAME})+", name):
        raise ValueError(Message("{name!r} is not a dotted name such as paddle.trace", name=name))
    return name


def _check_reason(reason: str) -> str:
    if not reason:
        raise ValueError(Message("is empty. Say why the check is waived"))
    return reason


def _without_dash(value: object) -> object:
    """Unwrap an entry that was pasted from ops.yaml with its dash, as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _with_dash(value: object) -> object:
    return [value] if isinstance(value, dict) else value


ApiName = Annotated[str, checked_by(_check_dotted)]


@dataclass(frozen=True, kw_only=True)
class Waiver(Model):
    check: str
    dtype: DTypeName | None = None
    reason: Annotated[str, checked_by(_check_reason)]


@dataclass(frozen=True, kw_only=True)
class OpSpec(Model):
    format: Annotated[int, parsed_by(_check_format)]
    forward: Annotated[ForwardEntry, tidied_by(_without_dash)]
    backward: Annotated[tuple[BackwardEntry, ...], tidied_by(_with_dash)] = ()
    dtypes: tuple[DTypeName, ...]
    builtin: ApiName | None = None
    same_as: ApiName | None = None
    random: bool = False
    strict: bool = True
    """If not, the references are another framework's, and may have other conventions."""
    waive: tuple[Waiver, ...] = ()
    cases: dict[str, Domain] = field(default_factory=dict)
    api: PythonApi = field(default_factory=PythonApi)
    setup: Setup = field(default_factory=Setup)

    @property
    def name(self) -> str:
        return self.forward.name

    @property
    def kind(self) -> type[Implementation]:
        """The kind of op that this describes."""
        return kind_of(self)

    @property
    def is_custom(self) -> bool:
        return self.forward.is_custom

    @property
    def defined_entries(self) -> tuple[Entry, ...]:
        """The entries that say what runs, forward first. Those of an API only describe it."""
        return self.entries if self.kind.runs_its_entries else ()

    @property
    def compiled_entries(self) -> tuple[Entry, ...]:
        """The entries of an op whose C++ the kit builds, forward first. Other ops have none."""
        return self.entries if self.kind.is_compiled else ()

    @property
    def kernel_entries(self) -> dict[str, Entry]:
        """The entries whose kernel the kit builds, by the kernel's name."""
        return {entry.kernel.name: entry for entry in self.compiled_entries if entry.kernel}

    @property
    def call_args(self) -> tuple[Arg, ...]:
        """The arguments that references and Python APIs take: all but a `Place`."""
        return tuple(arg for arg in self.forward.args if arg.type.kind != "place")

    @cached_property
    def derivatives(self) -> tuple[Derivative, ...]:
        """The backward entries: first order, then second order and so on."""
        return self._link_derivatives()

    def _link_derivatives(self) -> tuple[Derivative, ...]:
        """Follow each entry's `backward` to the next. Raises `Invalid` if the chain is broken."""
        found: list[Derivative] = []
        unused = {entry.name: index for index, entry in enumerate(self.backward)}
        parent: Entry = self.forward
        key: Key = ("forward",)
        while parent.backward:
            if parent.backward not in unused:
                message = Message(
                    "no entry is called {name}. Add it under `backward`", name=parent.backward
                )
                raise Invalid(*key, "backward", message=message)
            index = unused.pop(parent.backward)
            key = ("backward", index)
            with _under(*key):
                found.append(link(parent, self.backward[index]))
            parent = self.backward[index]
        for name, index in unused.items():
            message = Message(
                "nothing leads to {name}. Add `backward: {name}` to {parent}",
                name=name,
                parent=parent.name,
            )
            raise Invalid("backward", index, message=message)
        return tuple(found)

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (self.forward, *(derivative.entry for derivative in self.derivatives))

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The inputs whose gradients are checked, whenever they are floating."""
        have_one = self.kind.inputs_with_gradient(self)
        names = [arg.name for arg in self.forward.inputs if arg.name in have_one]
        return tuple(name for name in names if self.domain(name).grad)

    def output_counts(self, entry: Entry, args: Mapping[str, Any]) -> dict[str, int]:
        """Return how many tensors each output has for these arguments. Raises `ValueError`."""
        # Some outputs have as many tensors as an argument has: an optional one that is written in
        # place of that argument, and a gradient.
        like = {
            alias.output: alias.input for alias in entry.inplace if alias.output in entry.optional
        }
        for derivative in self.derivatives:
            if derivative.entry is entry:
                sources = derivative.declared_sources
                own = {s.name: name for name, s in sources.items() if s.role == "arg"}
                like = {out: own[of] for out, of in derivative.gradient_of.items() if of in own}
        counts = {}
        for output in entry.output:
            if output.name in like:
                value = args[like[output.name]]
                count = len(value) if isinstance(value, list | tuple) else int(value is not None)
            else:
                count = evaluate(output.size or "1", args) if output.is_list else 1
            if not isinstance(count, int) or not 0 <= count <= _LONGEST_LIST:
                raise ValueError(
                    Message("{output} would hold {count} tensors", output=output, count=count)
                )
            counts[output.name] = count
        return counts

    def domain(self, name: str) -> Domain:
        return self.cases.get(name, _ANYTHING)

    def waives(self, check: str, dtype: str | None = None) -> Waiver | None:
        """Return the waiver of a check for this dtype or, given none, for all of them."""
        matching = (w for w in self.waive if w.check == check and w.dtype in (None, dtype))
        return next(matching, None)

    def to_dict(self) -> dict[str, Any]:
        data = Model.to_dict(replace(self, cases={}))
        data["forward"] = self.forward.to_dict()
        data["backward"] = [entry.to_dict() for entry in self.backward]
        data["cases"] = {name: domain.to_dict() for name, domain in self.cases.items()}
        data["api"] = {key: value for key, value in self.api.to_dict().items() if value}
        data["setup"] = self.setup.to_dict()
        keys = [each.name for each in fields(self)]
        return {key: data[key] for key in keys if data.get(key) or data.get(key) is False}

    def require_consistent(self) -> None:
        if not self.dtypes:
            raise Invalid("dtypes", message=Message("is empty. List at least one, such as float32"))
        located: list[tuple[Key, Entry]] = [(("forward",), self.forward)]
        located += [(("backward", index), entry) for index, entry in enumerate(self.backward)]
        for key, entry in located:
            with _under(*key):
                rules.check_names(entry)
                if self.kind.runs_its_entries:
                    rules.check_order(entry)
                if self.is_custom:
                    check_custom(entry, is_forward=entry is self.forward)
                elif self.kind.runs_its_entries:
                    rules.check_kernel(entry)
        if self.kind.runs_its_entries or self.backward:
            self._link_derivatives()
        names = [arg.name for arg in self.forward.args]
        for name in self.cases.keys() - names:
            raise Invalid(
                "cases",
                name,
                message=Message("is no argument"),
                suggestion=did_you_mean(name, names),
            )
        for arg in self.forward.args:
            with _under("cases", arg.name):
                rules.check_domain(self.forward, arg, self.domain(arg.name))
        with _under("cases"):
            check_expressions(self.forward, self.cases)
        with _under("api"):
            self.api.check_against(self.forward)
        if self.setup.to_dict() and not self.is_custom:
            raise Invalid("setup", message=Message("applies only to a custom op. Remove it"))
        inputs = [arg.name for arg in self.forward.inputs]
        rules.require_among("setup.on_host", self.setup.on_host, inputs)


_ANYTHING = Domain()


@contextmanager
def _under(*key: str | int) -> Iterator[None]:
    """Put `key` in front of the key of any `Invalid` that the block raises."""
    try:
        yield
    except Invalid as error:
        raise Invalid.of_problem(error.problem.under(*key)) from None
