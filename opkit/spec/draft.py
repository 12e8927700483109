"""The few things that a person decides about an op, from which the rest of op.yaml is derived."""

import contextlib
import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from opkit.base.messages import Message
from opkit.spec.entry import ForwardEntry
from opkit.spec.gradients import Gradients, keep_defaults
from opkit.spec.grammar import (
    Alias,
    Arg,
    camel_case,
    did_you_mean,
    join,
    parse_aliases,
    parse_args,
    parse_outputs,
)
from opkit.spec.merging import merge, take_over
from opkit.spec.names import unusable_names
from opkit.spec.op_spec import FORMAT, OpSpec
from opkit.spec.problems import Problem, SpecError
from opkit.spec.rules import needs_choices


def placeholder_choices(args: Iterable[Arg]) -> dict[str, list[Any]]:
    """Return something to try for each attribute that would otherwise have nothing."""
    found = {}
    for arg in filter(needs_choices, args):
        item = {"str": "", "layout": "NCHW", "bool": True}.get(arg.type.kind, 1)
        found[arg.name] = [[item] if arg.type.is_list else item]
    return found


def default_name(folder: str, builtin: str | None = None) -> str:
    """Return the name that an op has unless it is given one."""
    return builtin.rpartition(".")[2] if builtin else folder.replace("-", "_")


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The choices that the form and `Op.new` offer. Nothing is checked until `to_spec`.

    The text fields are in upstream's grammar.
    """

    name: str
    args: str
    output: str = "Tensor(out)"
    dtypes: tuple[str, ...] = ("float32", "float64")
    optional: tuple[str, ...] = ()
    backward: bool = True
    """Whether there is a gradient, if any input can have one."""
    backward_needs: tuple[str, ...] | None = None
    """The inputs and outputs whose values the gradient kernel reads. By default, all inputs."""
    no_gradient: tuple[str, ...] = ()
    """Outputs, such as indices, through which no gradient flows."""
    intermediate: tuple[str, ...] = ()
    inplace: str = ""
    view: str = ""
    invoke: str = ""
    """The op that this one calls, in place of having kernels."""
    backward_invoke: str = ""
    """The op that its gradient calls, in place of having kernels."""
    double_backward: bool = False
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    builtin: str | None = None
    same_as: str = ""
    summary: str = ""
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    out: bool = False
    custom: bool = False
    """Whether PD_BUILD_OP registers it. Its `no_gradient` then has the inputs without one too."""

    @classmethod
    def from_spec(cls, spec: OpSpec) -> "Draft":
        """Return the choices that a spec was derived from."""
        forward = spec.forward
        needs, no_gradient = None, []
        if spec.derivatives:
            first = spec.derivatives[0]
            needs = tuple(
                first.declared_sources[arg.name].name
                for arg in first.entry.inputs
                if first.declared_sources[arg.name].role != "output_grad"
                and arg.name not in first.entry.no_need_buffer
            )
            flowing = first.parent_names("output_grad")
            no_gradient = [out.name for out in forward.output if out.name not in flowing]
            if spec.is_custom:
                have_one = first.gradient_of.values()
                no_gradient += [arg.name for arg in forward.inputs if arg.name not in have_one]
        return cls(
            name=spec.name,
            args=f"({join(forward.args)})",
            output=join(forward.output),
            dtypes=spec.dtypes,
            optional=forward.optional,
            backward=bool(spec.derivatives),
            backward_needs=needs,
            no_gradient=tuple(no_gradient),
            intermediate=forward.intermediate,
            inplace=join(forward.inplace),
            view=join(forward.view),
            invoke=forward.invoke or "",
            backward_invoke=next((each.entry.invoke or "" for each in spec.derivatives), ""),
            double_backward=len(spec.derivatives) > 1,
            cases={name: domain.to_dict() for name, domain in spec.cases.items()},
            builtin=spec.builtin,
            same_as=spec.same_as or "",
            summary=spec.api.summary,
            aliases=spec.api.aliases,
            out=spec.api.out,
            custom=spec.is_custom,
        )

    def to_spec(self, base: OpSpec | None = None) -> OpSpec:
        """Return the spec that follows from these choices. Raises `SpecError`.

        With a `base`, what was written there by hand stays unless this draft changes it.
        """
        defines_entries = bool(base.defined_entries) if base else not self.builtin
        draft = self._with_new_constants(base) if self.custom else self
        derived = draft._derive(defines_entries)
        if defines_entries and (problems := unusable_names(derived, base, draft._constants)):
            raise SpecError(problems)
        spec = OpSpec.parse(derived)
        if base is None:
            return spec
        merged = merge(base.to_dict(), Draft.from_spec(base)._derive(defines_entries), derived)
        if spec.forward.args != base.forward.args:
            for entry, old in zip(merged.get("backward", ()), base.backward, strict=False):
                keep_defaults(entry, old, spec.forward)
        while True:
            try:
                return OpSpec.parse(merged)
            except SpecError as error:
                # A hand-written key names something that is gone: the derived one replaces it.
                if not take_over(merged, derived, error.problems[0].key):
                    raise

    def with_signature(self, args: str, output: str) -> "Draft":
        """Return this draft with other arguments and outputs.

        What was said of a tensor that is now gone is dropped, or follows a renamed output.
        """
        try:
            new_args, outputs = parse_args(args), parse_outputs(output)
        except ValueError:
            return replace(self, args=args, output=output)
        old_types = {arg.name: arg.type for arg in parse_args(self.args)}
        same = {arg.name for arg in new_args if old_types.get(arg.name) == arg.type}
        # What is valid for an int is valid for an int64_t too.
        old_kinds = {name: (each.kind, each.is_list) for name, each in old_types.items()}
        alike = {a.name for a in new_args if old_kinds.get(a.name) == (a.type.kind, a.type.is_list)}
        # By its old name, the new name of each tensor that stays.
        kept = {name: name for name in (*same, *(each.name for each in outputs))}
        old_names = [each.name for each in parse_outputs(self.output)]
        if len(old_names) == len(outputs):
            for old, new in zip(old_names, outputs, strict=True):
                if old not in kept and new.name not in old_names:
                    kept[old] = new.name

        def names(listed: Iterable[str]) -> tuple[str, ...]:
            return tuple(kept[name] for name in listed if name in kept)

        def aliases(text: str) -> str:
            pairs = (names([each.input, each.output]) for each in parse_aliases(text))
            return join(Alias(*pair) for pair in pairs if len(pair) == 2)

        needs = self.backward_needs
        added = [arg.name for arg in new_args if arg.is_tensor and arg.name not in same]
        return replace(
            self,
            args=args,
            output=output,
            optional=names(self.optional),
            backward_needs=None if needs is None else (*names(needs), *added),
            no_gradient=names(self.no_gradient),
            intermediate=names(self.intermediate),
            inplace=aliases(self.inplace),
            view=aliases(self.view),
            cases={name: domain for name, domain in self.cases.items() if name in alike},
            aliases={name: others for name, others in self.aliases.items() if name in same},
        )

    def with_placeholders(self) -> "Draft":
        """Return this draft with `choices` for each attribute that must have some."""
        cases = dict(self.cases)
        with contextlib.suppress(ValueError):  # `to_spec` says what is wrong with the arguments.
            for name, choices in placeholder_choices(parse_args(self.args)).items():
                cases.setdefault(name, {"choices": choices})
        return replace(self, cases=cases)

    def _derive(self, defines_entries: bool) -> dict[str, Any]:
        """Return op.yaml as plain data. Without `defines_entries`, it has a signature alone."""
        forward: dict[str, Any] = {"op": self.name, "args": self.args, "output": self.output}
        more = {"optional": join(self.optional), "intermediate": join(self.intermediate)}
        more |= {"inplace": self.inplace, "view": self.view, "invoke": self.invoke}
        forward |= {key: text for key, text in more.items() if text}
        try:
            entry = ForwardEntry.parse(forward)
        except SpecError as error:
            raise SpecError([p.under("forward") for p in error.problems]) from None
        data: dict[str, Any] = {"format": FORMAT, "forward": entry.to_dict()}
        data |= {"dtypes": list(self.dtypes), "cases": copy.deepcopy(self.cases)}
        aliases = {name: list(others) for name, others in self.aliases.items() if others}
        api = {"summary": self.summary, "aliases": aliases, "out": self.out}
        data["api"] = {key: value for key, value in api.items() if value}
        tensors = [arg.name for arg in entry.inputs] + [output.name for output in entry.output]
        for key in ("backward_needs", "no_gradient"):
            for name in set(getattr(self, key) or ()).difference(tensors):
                message = Message("{name} is no input or output", name=name)
                raise SpecError([Problem((key,), message, suggestion=did_you_mean(name, tensors))])
        if self.builtin:
            data["builtin"] = self.builtin
        if self.same_as:
            data["same_as"] = self.same_as
        if defines_entries:
            if not self.invoke:
                data["forward"] |= self._forward_kernel(entry)
            if self.backward and (entries := self._gradients(entry).entries()):
                data["forward"]["backward"] = entries[0]["backward_op"]
                data["backward"] = [*map(_as_custom, entries)] if self.custom else entries
        return data

    def _forward_kernel(self, entry: ForwardEntry) -> dict[str, Any]:
        """Return the keys `infer_meta` and `kernel` of the forward entry."""
        if self.custom:
            return {"kernel": {"func": self.name, "custom": True}}
        infer_meta: dict[str, Any] = {"func": f"{camel_case(self.name)}InferMeta"}
        kernel: dict[str, Any] = {"func": self.name.removesuffix("_")}
        # The first argument of each kind.
        by_kind: dict[str, str] = {arg.type.kind: arg.name for arg in reversed(entry.args)}
        if "place" in by_kind:
            params = [arg.name for arg in entry.args if arg.type.kind != "place"]
            infer_meta["param"], kernel["param"] = params, list(params)
        # The kernel is chosen by the dtype of an input, and one with a fixed dtype will not do.
        varying = [arg for arg in entry.inputs if not self.cases.get(arg.name, {}).get("dtype")]
        if entry.inputs and (len(entry.inputs) > 1 or "dtype" in by_kind):
            kernel["data_type"] = (varying or entry.inputs)[0].name
        elif "dtype" in by_kind:
            kernel["data_type"] = by_kind["dtype"]
        for kind, key in (("place", "backend"), ("layout", "layout")):
            if kind in by_kind:
                kernel[key] = by_kind[kind]
        return {"infer_meta": infer_meta, "kernel": kernel}

    @property
    def _constants(self) -> tuple[str, ...]:
        """The inputs and outputs that have no gradient."""
        return self.no_gradient if self.custom else (*self.no_gradient, *self._constant_by_cases)

    @property
    def _constant_by_cases(self) -> list[str]:
        def is_constant(domain: dict[str, Any]) -> bool:
            is_whole = str(domain.get("dtype")).startswith(("int", "uint", "bool"))
            return is_whole or not domain.get("grad", True)

        return [name for name, domain in self.cases.items() if is_constant(domain)]

    def _with_new_constants(self, base: OpSpec | None) -> "Draft":
        """Let `cases` decide only for new inputs, so that it never changes a registration."""
        had_gradient = base.forward.inputs if base and base.derivatives else ()
        old = [arg.name for arg in had_gradient]
        try:
            new = [
                arg.name for arg in parse_args(self.args) if arg.is_tensor and arg.name not in old
            ]
        except ValueError:
            return self  # `_derive` says what is wrong with the arguments.
        constants = [name for name in self._constant_by_cases if name in new]
        return replace(self, no_gradient=(*self.no_gradient, *constants))

    def _gradients(self, entry: ForwardEntry) -> Gradients:
        needs = self.backward_needs
        return Gradients(
            forward=entry,
            needs=tuple(arg.name for arg in entry.inputs) if needs is None else needs,
            constants=self._constants,
            invoke=self.backward_invoke,
            has_second_order=self.double_backward,
        )


def _as_custom(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a backward entry without what only PHI has."""
    kept = {k: value for k, value in entry.items() if k not in ("infer_meta", "no_need_buffer")}
    return kept | {"kernel": {"func": entry["backward_op"], "custom": True}}
