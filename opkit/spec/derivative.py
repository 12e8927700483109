"""How a backward entry's names lead back to the entry that it differentiates.

A backward entry restates its parent in its `forward` line, and may rename everything there
(second-order entries always do). Its own arguments and outputs use those new names.
"""

from dataclasses import dataclass
from typing import Literal

from opkit.base.messages import Message
from opkit.spec.entry import BackwardEntry, Entry
from opkit.spec.grammar import did_you_mean, join
from opkit.spec.problems import Invalid


@dataclass(frozen=True)
class ArgSource:
    """What an argument of a backward entry is given."""

    role: Literal["arg", "output", "output_grad", "default"]
    name: str
    """The name that the parent has for it."""


@dataclass(frozen=True)
class Derivative:
    """A backward entry, with its names traced to those of its parent."""

    entry: BackwardEntry
    sources: dict[str, ArgSource]
    """Where each argument comes from."""
    gradient_of: dict[str, str]
    """For each output, the parent's input that it is the gradient of."""
    declared_sources: dict[str, ArgSource]
    """They differ from `sources` where a custom op has written an output over its input. Paddle
    keeps no copy of that input, so the gradient is given the output under the input's name."""

    def may_lack(self, name: str) -> bool:
        """Return whether the gradient of an unused output is absent. Otherwise it is zeros."""
        return name in self.entry.optional and not self.entry.is_custom

    def parent_names(self, role: str) -> list[str]:
        """Return the parent's names for the arguments that have this role."""
        return [source.name for source in self.sources.values() if source.role == role]


def link(parent: Entry, entry: BackwardEntry) -> Derivative:
    """Trace the names of `entry` to `parent`. Raises `Invalid` with a key of `entry`."""
    restated = entry.forward
    arg_types_agree = [a.type.cpp for a in restated.args] == [a.type.cpp for a in parent.args]
    outputs_agree = [o.is_list for o in restated.outputs] == [o.is_list for o in parent.output]
    if restated.name != parent.name or not arg_types_agree or not outputs_agree:
        args = join(f"{arg.type_name} {arg.name}" for arg in parent.args)
        expected = f"{parent.name} ({args}) -> {join(parent.output)}"
        message = Message(
            "does not match {op}. Write: {expected}", op=parent.name, expected=expected
        )
        raise Invalid("forward", message=message)

    known: dict[str, ArgSource] = {}
    for output, original in zip(restated.outputs, parent.output, strict=True):
        known[output.name] = ArgSource("output", original.name)
        known[f"{output.name}_grad"] = ArgSource("output_grad", original.name)
    gradients = {}
    for arg, parent_arg in zip(restated.args, parent.args, strict=True):
        known[arg.name] = ArgSource("arg", parent_arg.name)
        if arg.is_tensor:
            gradients[f"{arg.name}_grad"] = parent_arg.name

    sources = {}
    for arg in entry.args:
        source = known.get(arg.name) or ArgSource("default", arg.name)
        if source.role == "default" and arg.default is None:
            message = Message("{op} gives no {name}", op=parent.name, name=arg.name)
            raise Invalid("args", message=message, suggestion=did_you_mean(arg.name, known))
        origin = parent.arg(source.name) if source.role == "arg" else None
        is_tensor = origin.is_tensor if origin else source.role != "default"
        if arg.is_tensor != is_tensor or (origin and origin.type.is_list != arg.type.is_list):
            message = Message(
                "{arg} has another type in {op}. Use the same", arg=arg, op=parent.name
            )
            raise Invalid("args", message=message)
        sources[arg.name] = source
    for output in entry.output:
        if output.name not in gradients:
            message = Message("{name} is no input's gradient", name=output.name)
            raise Invalid(
                "output", message=message, suggestion=did_you_mean(output.name, gradients)
            )
    written = {
        ArgSource("arg", alias.input): ArgSource("output", alias.output)
        for alias in parent.inplace
        if parent.is_custom
    }
    return Derivative(
        entry,
        {name: written.get(source, source) for name, source in sources.items()},
        {output.name: gradients[output.name] for output in entry.output},
        sources,
    )
