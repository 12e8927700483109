"""How a backward entry's names lead back to the entry that it differentiates.

A backward entry restates its parent in its `forward` line, and may rename everything there
(second-order entries always do). Its own arguments and outputs use those new names.
"""

from dataclasses import dataclass
from typing import Literal

from opkit.spec.entry import BackwardEntry, Entry
from opkit.spec.grammar import did_you_mean, join
from opkit.spec.model import Invalid


@dataclass(frozen=True)
class Source:
    role: Literal["arg", "output", "output_grad", "default"]
    name: str
    """In the parent."""


@dataclass(frozen=True)
class Derivative:
    entry: BackwardEntry
    sources: dict[str, Source]
    """Where each argument comes from."""
    gradient_of: dict[str, str]
    """For each output, the parent's input that it is the gradient of."""

    def parent_names(self, role: str) -> list[str]:
        return [source.name for source in self.sources.values() if source.role == role]


def link(parent: Entry, entry: BackwardEntry) -> Derivative:
    """Raises `Invalid` with a key of `entry`."""
    restated = entry.forward
    arg_types_agree = [a.type.cpp for a in restated.args] == [a.type.cpp for a in parent.args]
    outputs_agree = [o.is_list for o in restated.outputs] == [o.is_list for o in parent.output]
    if restated.name != parent.name or not arg_types_agree or not outputs_agree:
        args = join(f"{arg.type_name} {arg.name}" for arg in parent.args)
        expected = f"{parent.name} ({args}) -> {join(parent.output)}"
        raise Invalid("forward", message=f"does not match {parent.name}. Write: {expected}")

    known: dict[str, Source] = {}
    for output, original in zip(restated.outputs, parent.output, strict=True):
        known[output.name] = Source("output", original.name)
        known[f"{output.name}_grad"] = Source("output_grad", original.name)
    gradients = {}
    for arg, parent_arg in zip(restated.args, parent.args, strict=True):
        known[arg.name] = Source("arg", parent_arg.name)
        if arg.is_tensor:
            gradients[f"{arg.name}_grad"] = parent_arg.name

    sources = {}
    for arg in entry.args:
        source = known.get(arg.name) or Source("default", arg.name)
        if source.role == "default" and arg.default is None:
            hint = did_you_mean(arg.name, known)
            raise Invalid("args", message=f"{parent.name} gives no {arg.name}. {hint}")
        origin = parent.arg(source.name) if source.role == "arg" else None
        is_tensor = origin.is_tensor if origin else source.role != "default"
        if arg.is_tensor != is_tensor or (origin and origin.type.is_list != arg.type.is_list):
            raise Invalid("args", message=f"{arg} has another type in {parent.name}. Use the same")
        sources[arg.name] = source
    for output in entry.output:
        if output.name not in gradients:
            hint = did_you_mean(output.name, gradients)
            raise Invalid("output", message=f"{output.name} is no input's gradient. {hint}")
    return Derivative(entry, sources, {out.name: gradients[out.name] for out in entry.output})
