"""The few things that a person decides about an op, from which the rest of op.yaml is derived."""

import contextlib
import copy
from dataclasses import dataclass, field, replace
from typing import Any

from opkit.spec.entry import ForwardEntry
from opkit.spec.grammar import Arg, Output, did_you_mean, join, parse_args, parse_outputs
from opkit.spec.model import Problem, SpecError
from opkit.spec.op_spec import FORMAT, OpSpec
from opkit.spec.rules import needs_choices

_COPIES_META = {
    1: "UnchangedInferMeta",
    2: "GeneralBinaryGradInferMeta",
    3: "GeneralTernaryGradInferMeta",
    4: "GeneralQuaternaryGradInferMeta",
    5: "GeneralQuinaryGradInferMeta",
}


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


@dataclass(frozen=True, kw_only=True)
class Draft:
    """Text fields are in upstream's grammar. Nothing is checked until `to_spec`."""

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
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    builtin: str | None = None

    @classmethod
    def from_spec(cls, spec: OpSpec) -> "Draft":
        forward = spec.forward
        needs, no_gradient = None, []
        if spec.derivatives:
            first = spec.derivatives[0]
            needs = tuple(
                first.sources[arg.name].name
                for arg in first.entry.inputs
                if first.sources[arg.name].role != "output_grad"
                and arg.name not in first.entry.no_need_buffer
            )
            flowing = first.parent_names("output_grad")
            no_gradient = [out.name for out in forward.output if out.name not in flowing]
        return cls(
            name=spec.name,
            args=f"({join(forward.args)})",
            output=join(forward.output),
            dtypes=spec.dtypes,
            optional=forward.optional,
            backward=bool(spec.derivatives),
            backward_needs=needs,
            no_gradient=tuple(no_gradient),
            cases={name: domain.to_dict() for name, domain in spec.cases.items()},
            builtin=spec.builtin,
        )

    def to_spec(self, base: OpSpec | None = None) -> OpSpec:
        """With a `base`, what was written there by hand stays unless this draft changes it."""
        kernels = base.has_kernels if base else not self.builtin
        derived = self._derive(kernels)
        spec = OpSpec.parse(derived)
        if base is None:
            return spec
        merged = _merge(base.to_dict(), Draft.from_spec(base)._derive(kernels), derived)
        while True:
            try:
                return OpSpec.parse(merged)
            except SpecError as error:
                # A hand-written key names something that is gone: the derived one replaces it.
                if not _take_over(merged, derived, error.problems[0].key):
                    raise

    def with_signature(self, args: str, output: str) -> "Draft":
        """What was said of an argument or output that is now gone goes with it."""
        try:
            new_args, outputs = parse_args(args), parse_outputs(output)
        except ValueError:
            return replace(self, args=args, output=output)
        old_types = {arg.name: arg.type for arg in parse_args(self.args)}
        same = {arg.name for arg in new_args if old_types.get(arg.name) == arg.type}
        kept = same | {each.name for each in outputs}
        needs = self.backward_needs
        added = [arg.name for arg in new_args if arg.is_tensor and arg.name not in same]
        return replace(
            self,
            args=args,
            output=output,
            optional=tuple(name for name in self.optional if name in kept),
            backward_needs=None if needs is None else (*(n for n in needs if n in kept), *added),
            no_gradient=tuple(name for name in self.no_gradient if name in kept),
            cases={name: domain for name, domain in self.cases.items() if name in same},
        )

    def with_placeholders(self) -> "Draft":
        """With something to try for each attribute that would otherwise have nothing."""
        cases = dict(self.cases)
        with contextlib.suppress(ValueError):  # `to_spec` says what is wrong with the arguments.
            for arg in filter(needs_choices, parse_args(self.args)):
                item = {"str": "", "layout": "NCHW", "bool": True}.get(arg.type.kind, 1)
                cases.setdefault(arg.name, {"choices": [[item] if arg.type.is_list else item]})
        return replace(self, cases=cases)

    def _derive(self, kernels: bool) -> dict[str, Any]:
        forward: dict[str, Any] = {"op": self.name, "args": self.args, "output": self.output}
        if self.optional:
            forward["optional"] = join(self.optional)
        try:
            entry = ForwardEntry.parse(forward)
        except SpecError as error:
            raise SpecError([p.under("forward") for p in error.problems]) from None
        data: dict[str, Any] = {"format": FORMAT, "forward": entry.to_dict()}
        data |= {"dtypes": list(self.dtypes), "cases": copy.deepcopy(self.cases)}
        tensors = [arg.name for arg in entry.inputs] + [output.name for output in entry.output]
        for key in ("backward_needs", "no_gradient"):
            for name in set(getattr(self, key) or ()).difference(tensors):
                message = f"{name} is no input or output. {did_you_mean(name, tensors)}"
                raise SpecError([Problem((key,), message)])
        if self.builtin:
            data["builtin"] = self.builtin
        if kernels:
            data["forward"] |= self._forward_kernel(entry)
            if backward := self.backward and self._backward(entry):
                data["forward"]["backward"] = backward["backward_op"]
                data["backward"] = [backward]
        return data

    def _forward_kernel(self, entry: ForwardEntry) -> dict[str, Any]:
        infer_meta: dict[str, Any] = {"func": f"{camel_case(self.name)}InferMeta"}
        kernel: dict[str, Any] = {"func": self.name}
        by_kind: dict[str, str] = {arg.type.kind: arg.name for arg in reversed(entry.args)}
        if "place" in by_kind:
            params = [arg.name for arg in entry.args if arg.type.kind != "place"]
            infer_meta["param"], kernel["param"] = params, list(params)
        varying = [arg for arg in entry.inputs if not self.cases.get(arg.name, {}).get("dtype")]
        if entry.inputs and (len(entry.inputs) > 1 or "dtype" in by_kind):
            kernel["data_type"] = (varying or entry.inputs)[0].name
        elif "dtype" in by_kind:
            kernel["data_type"] = by_kind["dtype"]
        for kind, key in (("place", "backend"), ("layout", "layout")):
            if kind in by_kind:
                kernel[key] = by_kind[kind]
        return {"infer_meta": infer_meta, "kernel": kernel}

    def _backward(self, entry: ForwardEntry) -> dict[str, Any] | None:
        def has_gradient(arg: Arg) -> bool:
            domain = self.cases.get(arg.name, {})
            return domain.get("grad", True) and not str(domain.get("dtype")).startswith(
                ("int", "uint", "bool")
            )

        differentiated = [arg for arg in entry.inputs if has_gradient(arg)]
        flowing = [out for out in entry.visible_outputs if out.name not in self.no_gradient]
        if not differentiated or not flowing:
            return None
        needs = self.backward_needs
        needs = tuple(arg.name for arg in entry.inputs) if needs is None else needs
        # A gradient takes its shape from its input, so that stays even when its values go.
        inputs = [arg for arg in entry.inputs if arg.name in needs or arg in differentiated]
        kept = [_as_arg(out, out.name) for out in entry.output if out.name in needs]
        incoming = [_as_arg(out, f"{out.name}_grad") for out in flowing]
        plain = [Arg(arg.type_name, arg.name) for arg in entry.args]
        attributes = [arg for arg in plain if arg.type.kind not in ("tensor", "place")]
        named_outputs = [Output(out.is_list, out.name) for out in entry.output]
        name = f"{self.name}_grad"
        func = _COPIES_META.get(len(differentiated))
        if func is None or any(arg.type.is_list for arg in differentiated):
            func = f"{camel_case(name)}InferMeta"
        backward = {
            "backward_op": name,
            "forward": f"{self.name} ({join(plain)}) -> {join(named_outputs)}",
            "args": f"({join(inputs + kept + incoming + attributes)})",
            "output": join(_gradient_output(arg) for arg in differentiated),
            "infer_meta": {"func": func, "param": [arg.name for arg in differentiated]},
            "kernel": {"func": name, "data_type": incoming[0].name},
            "optional": join(arg.name for arg in inputs if arg.name in self.optional),
            "no_need_buffer": join(arg.name for arg in inputs if arg.name not in needs),
        }
        return {key: value for key, value in backward.items() if value}


def _as_arg(output: Output, name: str) -> Arg:
    return Arg("Tensor[]" if output.is_list else "Tensor", name)


def _gradient_output(arg: Arg) -> Output:
    size = f"{arg.name}.size()" if arg.type.is_list else None
    return Output(arg.type.is_list, f"{arg.name}_grad", size)


def _merge(base: Any, before: Any, after: Any) -> Any:
    """Apply to `base` the change from `before` to `after`. `None` stands for an absent key."""
    if before == after:
        return base
    if all(isinstance(value, dict) for value in (base, before, after)):
        merged = {
            key: _merge(base.get(key), before.get(key), after.get(key)) for key in base | after
        }
        return {key: value for key, value in merged.items() if value is not None}
    if all(isinstance(v, list) and v and isinstance(v[0], dict) for v in (base, before, after)):
        return [_merge(base[0], before[0], after[0]), *base[1:]]
    return copy.deepcopy(after)


def _take_over(merged: Any, derived: Any, key: tuple[str | int, ...]) -> bool:
    """Replace one key of an entry by the derived one. False if that changes nothing."""
    if key[:1] == ("forward",) and len(key) > 1:
        ours, theirs, name = merged["forward"], derived["forward"], key[1]
    elif key[:2] == ("backward", 0) and len(key) > 2 and "backward" in derived:
        ours, theirs, name = merged["backward"][0], derived["backward"][0], key[2]
    else:
        return False
    if ours.get(name) == theirs.get(name):
        return False
    ours.pop(name, None)
    if name in theirs:
        ours[name] = theirs[name]
    return True
