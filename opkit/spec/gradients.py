"""The entries of backward.yaml that follow from a forward entry and a few choices."""

from dataclasses import dataclass, replace
from typing import Any

from opkit.spec.entry import BackwardEntry, ForwardEntry
from opkit.spec.grammar import (
    Arg,
    Output,
    camel_case,
    join,
    parse_args,
    parse_list,
    parse_outputs,
    parse_prototype,
)

_COPIES_META = {
    1: "UnchangedInferMeta",
    2: "GeneralBinaryGradInferMeta",
    3: "GeneralTernaryGradInferMeta",
    4: "GeneralQuaternaryGradInferMeta",
    5: "GeneralQuinaryGradInferMeta",
}
"""By the number of gradients, Paddle's function that gives each the shape of its input."""


@dataclass(frozen=True, kw_only=True)
class Gradients:
    """The choices from which an op's backward entries are derived."""

    forward: ForwardEntry
    needs: tuple[str, ...]
    """The inputs and outputs whose values the gradient kernel reads."""
    constants: tuple[str, ...]
    """The inputs and outputs that have no gradient."""
    invoke: str
    has_second_order: bool

    def entries(self) -> list[dict[str, Any]]:
        """Return the backward entries as plain data. There are none if nothing has a gradient."""
        first = self._first_order()
        if first is None:
            return []
        if not self.has_second_order:
            return [first]
        second = self._second_order(first)
        return [first | {"backward": second["backward_op"]}, second]

    def _first_order(self) -> dict[str, Any] | None:
        entry, needs = self.forward, self.needs
        differentiated = [arg for arg in entry.inputs if arg.name not in self.constants]
        flowing = [out for out in entry.visible_outputs if out.name not in self.constants]
        if not differentiated or not flowing:
            return None
        # A gradient takes its shape from its input, so that stays even when its values go.
        inputs = [arg for arg in entry.inputs if arg.name in needs or arg in differentiated]
        kept = [_as_arg(out, out.name) for out in entry.output if out.name in needs]
        incoming = [_as_arg(out, f"{out.name}_grad") for out in flowing]
        plain = [Arg(arg.type_name, arg.name) for arg in entry.args]
        attributes = [arg for arg in plain if arg.type.kind not in ("tensor", "place")]
        named_outputs = [Output(out.is_list, out.name) for out in entry.output]
        name = f"{entry.name}_grad"
        backward: dict[str, Any] = {
            "backward_op": name,
            "forward": f"{entry.name} ({join(plain)}) -> {join(named_outputs)}",
            "args": f"({join(inputs + kept + incoming + attributes)})",
            "output": join(_gradient_output(arg) for arg in differentiated),
            "infer_meta": _infer_meta_for(name, differentiated),
            "kernel": {"func": name, "data_type": incoming[0].name},
            "optional": join(
                arg.name
                for arg in inputs + kept + incoming
                if arg.name.removesuffix("_grad") in entry.optional
            ),
            "no_need_buffer": join(arg.name for arg in inputs if arg.name not in needs),
        }
        if self.invoke:
            backward |= {"invoke": self.invoke, "infer_meta": None, "kernel": None}
        return {key: value for key, value in backward.items() if value}

    def _second_order(self, first: dict[str, Any]) -> dict[str, Any]:
        """Return the gradient of `first`. Upstream restates that with grad_out for out_grad."""

        def renamed(name: str) -> str:
            return f"grad_{name.removesuffix('_grad')}" if name.endswith("_grad") else name

        args = [replace(arg, name=renamed(arg.name)) for arg in parse_args(first["args"])]
        outputs = [Output(out.is_list, renamed(out.name)) for out in parse_outputs(first["output"])]
        bare = parse_list(first.get("no_need_buffer", ""))
        inputs = [arg for arg in args if arg.is_tensor]
        varying = [arg for arg in inputs if arg.name not in bare and arg.name not in self.constants]
        incoming = [_as_arg(out, f"{out.name}_grad") for out in outputs]
        name = f"{self.forward.name}_double_grad"
        optional = [renamed(each) for each in parse_list(first.get("optional", ""))]
        if len(incoming) > 1:
            # An input that is frozen has no first gradient, so no gradient of that comes in.
            optional += [arg.name for arg in incoming]
        second = {
            "backward_op": name,
            "forward": f"{first['backward_op']} ({join(args)}) -> {join(outputs)}",
            "args": f"({join(inputs + incoming + args[len(inputs) :])})",
            "output": join(map(_gradient_output, varying)),
            "infer_meta": _infer_meta_for(name, varying),
            "kernel": {"func": name, "data_type": varying[-1].name},
            "optional": join(optional),
            "no_need_buffer": join(bare),
        }
        return {key: value for key, value in second.items() if value}


def keep_defaults(entry: dict[str, Any], old: BackwardEntry, forward: ForwardEntry) -> None:
    """Give a backward entry that was derived anew the defaults that its old form spelt out.

    Upstream gives one to an attribute that was added later, so that older programs still load.
    """

    def with_defaults(args: tuple[Arg, ...], before: tuple[Arg, ...]) -> str:
        names = [arg.name for arg in args]
        had = [names.index(a.name) for a in before if a.default is not None and a.name in names]
        first = min(had, default=len(args))
        tail = [arg if arg.default else forward.arg(arg.name) or arg for arg in args[first:]]
        is_in_order = all(arg.default is not None for arg in tail)
        return f"({join([*args[:first], *tail] if is_in_order else args)})"

    restated = parse_prototype(entry["forward"])
    args = with_defaults(restated.args, old.forward.args)
    entry["forward"] = f"{restated.name} {args} -> {join(restated.outputs)}"
    entry["args"] = with_defaults(parse_args(entry["args"]), old.args)


def _infer_meta_for(name: str, differentiated: list[Arg]) -> dict[str, Any]:
    func = _COPIES_META.get(len(differentiated))
    if func is None or any(arg.type.is_list for arg in differentiated):
        func = f"{camel_case(name)}InferMeta"
    return {"func": func, "param": [arg.name for arg in differentiated]}


def _as_arg(output: Output, name: str) -> Arg:
    return Arg("Tensor[]" if output.is_list else "Tensor", name)


def _gradient_output(arg: Arg) -> Output:
    size = f"{arg.name}.size()" if arg.type.is_list else None
    return Output(arg.type.is_list, f"{arg.name}_grad", size)
