"""The whole of op.yaml."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from opkit.spec import rules
from opkit.spec.derivative import Derivative, link
from opkit.spec.domain import Domain, DTypeName
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.spec.grammar import NAME, Arg, did_you_mean
from opkit.spec.model import Invalid, Model

FORMAT = 1


def _check_format(value: object) -> int:
    if value != FORMAT or isinstance(value, bool):
        raise ValueError(
            f"this opkit reads format {FORMAT}, not {value!r}. Write 1, or upgrade opkit"
        )
    return FORMAT


def _check_dotted(name: str) -> str:
    if not re.fullmatch(rf"{NAME}(\.{NAME})+", name):
        raise ValueError(f"{name!r} is not a dotted name such as paddle.trace")
    return name


ApiName = Annotated[str, AfterValidator(_check_dotted)]


class Waiver(Model):
    check: str
    dtype: DTypeName | None = None
    reason: str = Field(min_length=1)


class OpSpec(Model):
    format: Annotated[int, PlainValidator(_check_format)]
    forward: ForwardEntry
    backward: tuple[BackwardEntry, ...] = ()
    dtypes: tuple[DTypeName, ...]
    builtin: ApiName | None = None
    same_as: ApiName | None = None
    random: bool = False
    waive: tuple[Waiver, ...] = ()
    cases: dict[str, Domain] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.forward.name

    @property
    def has_kernels(self) -> bool:
        """False for a built-in API, and for one composed in api.py."""
        forward = self.forward
        return not self.builtin and bool(forward.kernel or forward.infer_meta or forward.invoke)

    @property
    def call_args(self) -> tuple[Arg, ...]:
        """The arguments that references and Python APIs take: all but a `Place`."""
        return tuple(arg for arg in self.forward.args if arg.type.kind != "place")

    @cached_property
    def derivatives(self) -> tuple[Derivative, ...]:
        """First order, then second order and so on."""
        found: list[Derivative] = []
        unused = {entry.name: index for index, entry in enumerate(self.backward)}
        parent: Entry = self.forward
        key: tuple[str | int, ...] = ("forward",)
        while parent.backward:
            if parent.backward not in unused:
                message = f"no entry is called {parent.backward}. Add it under `backward`"
                raise Invalid(*key, "backward", message=message)
            index = unused.pop(parent.backward)
            key = ("backward", index)
            with _under(*key):
                found.append(link(parent, self.backward[index]))
            parent = self.backward[index]
        for name, index in unused.items():
            message = f"nothing leads to {name}. Add `backward: {name}` to {parent.name}"
            raise Invalid("backward", index, message=message)
        return tuple(found)

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (self.forward, *(derivative.entry for derivative in self.derivatives))

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The inputs whose gradients are checked, whenever they are floating."""
        names = [arg.name for arg in self.forward.inputs if self.domain(arg.name).grad]
        if not self.has_kernels:
            return tuple(names)
        have_one = self.derivatives[0].gradient_of.values() if self.derivatives else ()
        return tuple(name for name in names if name in have_one)

    def domain(self, name: str) -> Domain:
        return self.cases.get(name, _ANYTHING)

    def to_dict(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", exclude_defaults=True, exclude={"cases"})
        data["forward"] = self.forward.to_dict()
        data["backward"] = [entry.to_dict() for entry in self.backward]
        data["cases"] = {name: domain.to_dict() for name, domain in self.cases.items()}
        return {key: data[key] for key in OpSpec.model_fields if data.get(key)}

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if not self.dtypes:
            raise Invalid("dtypes", message="is empty. List at least one, such as float32")
        located: list[tuple[tuple[str | int, ...], Entry]] = [(("forward",), self.forward)]
        located += [(("backward", index), entry) for index, entry in enumerate(self.backward)]
        for key, entry in located:
            with _under(*key):
                rules.check_names(entry, compiled=self.has_kernels)
                if self.has_kernels:
                    rules.check_order(entry)
                    rules.check_kernel(entry)
        if self.has_kernels or self.backward:
            _ = self.derivatives
        names = [arg.name for arg in self.forward.args]
        for name in self.cases.keys() - names:
            raise Invalid("cases", name, message=f"is no argument. {did_you_mean(name, names)}")
        for arg in self.forward.args:
            with _under("cases", arg.name):
                rules.check_domain(self.forward, arg, self.domain(arg.name))
        with _under("cases"):
            rules.check_shape_names(self.cases)
        return self


_ANYTHING = Domain.model_construct()


@contextmanager
def _under(*key: str | int) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(*key, *error.key, message=str(error)) from None
